package loaders_test

import (
	"slices"
	"strconv"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/loaders"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

// writesOf returns what a batch makes of so many rows of one kind.
func writesOf(t *testing.T, op schema.Op, rows int) []*rowbatch.Write {
	items := sqltest.Table(1, "items", "id int key")
	l, err := sqltest.Open(t, applier.DatabaseOptions{}).Binder.Mapper().Own(items.Name, items)
	sqltest.Must(t, err)
	var batch rowbatch.Batch
	sink := batch.NewSink(rowbatch.Destination{Layout: l, Folds: true}, true)
	for n := range rows {
		sqltest.Must(t, batch.Apply(sink, new(sqltest.Record(op, items, "", strconv.Itoa(n)))))
	}
	return batch.Take()
}

func TestLargeCopyIsSplitWithoutLosingARow(t *testing.T) {
	own, loads := loaders.Split(writesOf(t, schema.Read, 2501))
	if len(own) != 1 || len(loads) != 1 {
		t.Fatalf("got %d writes and %d loads", len(own), len(loads))
	}
	distinct := map[string]bool{}
	for _, row := range slices.Concat(own[0].After, loads[0].After) {
		distinct[string(row)] = true
	}
	if len(distinct) != 2501 || own[0].Len()+loads[0].Len() != 2501 {
		t.Errorf("%d rows are left", len(distinct))
	}
}

func TestOnlyLargeCopiesGetLoaders(t *testing.T) {
	for name, writes := range map[string][]*rowbatch.Write{
		"few rows":          writesOf(t, schema.Read, 1999),
		"inserts":           writesOf(t, schema.Insert, 2501),
		"a statement":       append(writesOf(t, schema.Read, 2501), rowbatch.Statements("DELETE FROM items")...),
		"one table's twice": append(writesOf(t, schema.Read, 1500), writesOf(t, schema.Read, 1500)...),
	} {
		if own, loads := loaders.Split(writes); len(loads) > 0 || len(own) != len(writes) {
			t.Errorf("%s: got %d writes and %d loads", name, len(own), len(loads))
		}
	}
}
