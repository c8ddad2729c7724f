package replicator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
)

// copyOf copies tables a, b, c and so on, and returns the records. A row "skip" or "fail" ends
// its table's scan, and one in capitals fills a chunk.
func copyOf(t *testing.T, readers int, rows ...[]string) (records string, err error) {
	log := logtest.New()
	var tables []*schema.Table
	for i := range rows {
		name := schema.Name{Local: string(rune('a' + i))}
		tables = append(tables, &schema.Table{ID: log.NewTableID(), Name: name, Columns: make([]schema.Column, 1)})
		if err := log.Define(tables[i]); err != nil {
			t.Fatal(err)
		}
	}
	var scan replicator.Scan = func(_ context.Context, table *schema.Table, emit func(schema.Row) error) error {
		var reused schema.Row
		for _, value := range rows[slices.Index(tables, table)] {
			switch {
			case value == "skip":
				return replicator.ErrSkip
			case value == "fail":
				return errors.New("unreadable")
			case value != strings.ToLower(value):
				value += strings.Repeat(" ", 300<<10)
			}
			reused = reused[:0].AppendData([]byte(value))
			if err := emit(reused); err != nil {
				return err
			}
		}
		return nil
	}
	err = replicator.Copy(t.Context(), log, replicator.Snapshot{Scans: slices.Repeat([]replicator.Scan{scan}, readers)}, tables)
	var got []string
	for _, r := range log.Records() {
		switch r.Op {
		case schema.CopyBegin:
			got = append(got, "<"+r.Table.Name.Local)
		case schema.Read:
			value, _ := r.After.Next()
			got = append(got, fmt.Sprintf("%.1s:%04b", value.Data, r.Edge))
		case schema.CopyEnd:
			got = append(got, r.Table.Name.Local+">")
		}
	}
	return strings.Join(got, " "), err
}

func TestCopyMarksEdgesAcrossEmptyAndSkippedTables(t *testing.T) {
	for readers := 1; readers <= 3; readers++ {
		got, err := copyOf(t, readers, nil, []string{"1", "2", "3"}, nil, []string{"4"}, nil, []string{"skip"})
		if want := "<a a> <b 1:0101 2:0000 3:0010 b> <c c> <d 4:1011 d> <e e>"; err != nil || got != want {
			t.Errorf("%d readers: got %s, %v; want %s", readers, got, err, want)
		}
	}
}

func TestLargeTablesTakeTurns(t *testing.T) {
	got, err := copyOf(t, 2, []string{"A", "B", "C"}, []string{"X", "Y"}, []string{"1"})
	if want := "<a A:0101 <b X:0001 B:0000 Y:0010 b> C:0010 a> <c 1:1011 c>"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestFailedScanEndsTheOthers(t *testing.T) {
	for _, end := range []string{"fail", "skip"} { // a skip after rows would leave half a table
		got, err := copyOf(t, 2, slices.Repeat([]string{"A"}, 20), []string{"X", "Y", end})
		if err == nil || !strings.HasPrefix(err.Error(), "copy b: ") || strings.Contains(got, ">") {
			t.Errorf("%s: got %s, %v", end, got, err)
		}
	}
}
