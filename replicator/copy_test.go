package replicator_test

import (
	"fmt"
	"slices"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
)

func TestCopyMarksEdgesAcrossEmptyTables(t *testing.T) {
	log := logtest.New()
	rows := map[string][]string{"b": {"1", "2", "3"}, "d": {"4"}}
	var tables []*schema.Table
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		tables = append(tables, &schema.Table{ID: log.NewTableID(), Name: schema.Name{Local: name}, Columns: make([]schema.Column, 1)})
		if err := log.Define(tables[len(tables)-1]); err != nil {
			t.Fatal(err)
		}
	}
	scan := func(table *schema.Table, emit func(schema.Row) error) error {
		var reused schema.Row
		for _, value := range rows[table.Name.Local] {
			reused = reused[:0].AppendData([]byte(value))
			if err := emit(reused); err != nil {
				return err
			}
		}
		return nil
	}
	if err := replicator.Copy(log, replicator.Snapshot{Scan: scan}, tables); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range log.Records() {
		switch r.Op {
		case schema.CopyBegin:
			got = append(got, "<"+r.Table.Name.Local)
		case schema.Read:
			got = append(got, fmt.Sprintf("%s:%04b", logtest.Format(r.After), r.Edge))
		case schema.CopyEnd:
			got = append(got, r.Table.Name.Local+">")
		}
	}
	want := []string{"<a", "a>", "<b", "1:0101", "2:0000", "3:0010", "b>", "<c", "c>", "<d", "4:1011", "d>", "<e", "e>"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
