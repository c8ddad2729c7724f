package mytypes

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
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
		{schema.MySQL, schema.Type{Kind: schema.Bits, Native: "bit(9)"}, "\x01\x01", "bit(9)", "257"},
		{schema.Postgres, schema.Type{Kind: schema.Money}, "-$1,000.50", "decimal(19,2)", "-1000.50"},
		{schema.Postgres, schema.Type{Kind: schema.Bytes}, `\x00ff`, "longblob", "_binary X'00ff'"},
		{schema.Postgres, schema.Type{Kind: schema.Date}, "infinity", "date", "'9999-12-31'"},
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

func TestSmallPagesLimitKeysAndRows(t *testing.T) {
	table := &schema.Table{Engine: schema.Postgres, Key: []int{1}, Columns: []schema.Column{
		{Name: "id", Type: schema.Type{Kind: schema.Int, Length: 4}},
		{Name: "code", Type: schema.Type{Kind: schema.Text, Base: "varchar", Length: 250}},
	}}
	for i := range 60 {
		table.Columns = append(table.Columns, schema.Column{Name: fmt.Sprint("v", i), Type: schema.Type{Kind: schema.Text, Base: "text"}})
	}
	for pageBytes, tight := range map[int]bool{4096: true, 8192: false} {
		target := Target{Version: 80400, InnoDB: InnoDB{PageBytes: pageBytes}}
		packed, err := target.Pack(table)
		if err != nil {
			t.Fatal(err)
		}
		m, err := target.Map(packed)
		if err != nil {
			t.Fatal(err)
		}
		if typemap.IsPacked(packed) != tight || (m.KeyHash != nil) != tight {
			t.Errorf("with pages of %d bytes, the pack is %q and the key's hash %v", pageBytes, m.Pack, m.KeyHash)
		}
		if part := m.IndexParts([]int{2})[0]; strings.HasSuffix(part, "(192)") != tight {
			t.Errorf("with pages of %d bytes, an index is on %s", pageBytes, part)
		}
	}
}
