package litetypes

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
		{schema.Postgres, schema.Type{Kind: schema.Bytes}, `\x00ff`, "BLOB", "X'00ff'"},
		{schema.Postgres, schema.Type{Kind: schema.TimestampTZ}, "0044-03-15 12:00:00+00 BC", "TEXT", "'0044-03-15 12:00:00+00:00 BC'"},
		{schema.MySQL, schema.Type{Kind: schema.TimestampTZ}, "2024-02-29 12:00:00", "TEXT", "'2024-02-29 12:00:00+00:00'"},
		{schema.MySQL, schema.Type{Kind: schema.Int, Length: 8, Unsigned: true}, "7", "", "7"},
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
