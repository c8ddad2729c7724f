package codec

import (
	"fmt"
	"testing"

	"rowrelay/schema"
)

func TestShowKey(t *testing.T) {
	table := &schema.Table{Engine: schema.MySQL, Columns: []schema.Column{
		{Name: "id", Type: schema.Type{Kind: schema.Int}},
		{Name: "size", Type: schema.Type{Kind: schema.Enum, Labels: []string{"S", "M"}}},
		{Name: "secret", Masked: true},
		{Name: "tag", Type: schema.Type{Kind: schema.Bytes}},
	}}
	row := schema.Row(nil).AppendData([]byte("7")).AppendData([]byte("2")).AppendNull().AppendData([]byte{0xab})
	if got := ShowKey(table, row); got != `(id=7, size="M", secret=(masked))` {
		t.Errorf("without a key: %s", got)
	}
	if got := ShowTargetKey(table, row); got != `(id=7, size="2", secret=(masked))` {
		t.Errorf("from a target: %s", got)
	}
	table.Key = []int{3}
	if got := ShowKey(table, row); got != `(tag="0xab")` {
		t.Errorf("with a key: %s", got)
	}
}

func TestTraits(t *testing.T) {
	record := &schema.Record{Offset: 1<<32 | 0xAB, Origin: &schema.Origin{File: "binlog.000002"}}
	for engine, want := range map[schema.Engine]string{
		schema.Postgres: "public false 1/AB",
		schema.MySQL:    "shop true binlog.000002:4294967467",
	} {
		c := For(engine)
		if got := fmt.Sprintf("%s %t %s", c.DefaultNamespace("shop"), c.FoldsColumnNames(), c.LogPosition(record)); got != want {
			t.Errorf("%s: got %s, want %s", engine, got, want)
		}
		if got := c.LogPosition(&schema.Record{Origin: &schema.Origin{}}); got != "" {
			t.Errorf("%s spells an unknown position as %s", engine, got)
		}
	}
}
