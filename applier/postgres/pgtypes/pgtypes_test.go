package pgtypes

import (
	"testing"

	"rowrelay/schema"
)

// The tests of package typemap try this mapping on real servers, beside the others.

func TestMap(t *testing.T) {
	for _, c := range []struct {
		from schema.Engine
		of   schema.Type
		raw  string
		// declared is the column's type, and literal the SQL for the value.
		declared, literal string
	}{
		{schema.Postgres, schema.Type{Kind: schema.Money, Native: "money"}, "$1.00", "money", "CAST('$1.00' AS money)"},
		{schema.MySQL, schema.Type{Kind: schema.Enum, Labels: []string{"a", "it's"}}, "2", "text", "CAST('it''s' AS text)"},
		{schema.MySQL, schema.Type{Kind: schema.Bytes}, "\x00\xff", "bytea", `CAST('\x00ff' AS bytea)`},
		{schema.MySQL, schema.Type{Kind: schema.Date}, "0000-00-00", "date", "CAST('-infinity' AS date)"},
	} {
		m, err := Target{}.Map(&schema.Table{Engine: c.from, Columns: []schema.Column{{Name: "v", Type: c.of}}})
		if err != nil {
			t.Fatal(err)
		}
		column := &m.Columns[0]
		data, outcome, err := column.Convert(nil, []byte(c.raw))
		literal := string(column.AppendLiteral(nil, data, outcome))
		if column.Type != c.declared || literal != c.literal || err != nil {
			t.Errorf("%s's %s %q gives %s as %q, %v", c.from, c.of.Kind, c.raw, literal, column.Type, err)
		}
	}
}
