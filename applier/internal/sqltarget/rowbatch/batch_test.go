package rowbatch_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "a text", "b text")

var kinds = map[rowbatch.Kind]string{
	rowbatch.Insert: "insert", rowbatch.Upsert: "upsert", rowbatch.Delete: "delete", rowbatch.Update: "update",
}

func destination(t *testing.T, table *schema.Table) rowbatch.Destination {
	l, err := sqltest.Open(t, applier.DatabaseOptions{}).Binder.Mapper().Own(table.Name, table)
	sqltest.Must(t, err)
	return rowbatch.Destination{Layout: l, Found: &catalog.Table{}}
}

// expect checks each write's table and kind, and the text of its cells.
func expect(t *testing.T, writes []*rowbatch.Write, want ...string) {
	t.Helper()
	var got []string
	for _, w := range writes {
		text, err := io.ReadAll(&rowbatch.Lines{Write: w})
		sqltest.Must(t, err)
		got = append(got, w.Layout.Name.Local+" "+kinds[w.Kind]+" "+strings.NewReplacer("\t", "|", "\n", ";").Replace(string(text)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestChangesOfOneKeyAreFolded(t *testing.T) {
	var batch rowbatch.Batch
	to := destination(t, items)
	to.Folds = true
	sink := batch.NewSink(to, false)
	for _, record := range []schema.Record{
		sqltest.Insert(items, "2|x|y"), sqltest.Update(items, "", "2|?|z"),
		sqltest.Insert(items, "3|x|y"), sqltest.Delete(items, "3|?|?"), sqltest.Update(items, "", "3|late|?"),
		sqltest.Update(items, "4|?|?", "1|moved|-"),
		sqltest.Update(items, "", "5|patched|?"),
	} {
		sqltest.Must(t, batch.Apply(sink, &record))
	}
	expect(t, batch.Take(), "items delete 3;4;", `items upsert 1|moved|\N;2|x|z;`, "items update patched|5;")
	expect(t, batch.Take())
}

func TestOrderedTablesKeepTheSourcesOrder(t *testing.T) {
	var batch rowbatch.Batch
	parts := sqltest.Table(2, "parts", "id int key")
	sinks := map[*schema.Table]*rowbatch.Sink{}
	for _, table := range []*schema.Table{items, parts} {
		to := destination(t, table)
		to.Ordered = true
		sinks[table] = batch.NewSink(to, false)
	}
	apply := func(record schema.Record) { sqltest.Must(t, batch.Apply(sinks[record.Table], &record)) }
	apply(sqltest.Insert(parts, "1"))
	apply(sqltest.Insert(items, "1|a|b"))
	apply(sqltest.Insert(parts, "2"))
	apply(sqltest.Insert(parts, "3"))
	batch.Label(rowbatch.Origin{})
	apply(sqltest.Insert(parts, "4"))
	expect(t, batch.Take(), "parts insert 1;", "items insert 1|a|b;", "parts insert 2;3;", "parts insert 4;")
}

func TestUpgrade(t *testing.T) {
	record := sqltest.Insert(items, "1|x|y")
	upgraded, err := rowbatch.Upgrade(&record, sqltest.Altered(items, "b text", "id bigint key", "n int fill=7", "empty int"))
	sqltest.Must(t, err)
	if want := sqltest.Row("y|1|7|-"); !bytes.Equal(upgraded.After, want) {
		t.Errorf("got %q, want %q", upgraded.After, want)
	}
	_, err = rowbatch.Upgrade(&record, sqltest.Altered(items, "id int key", "a int"))
	sqltest.NeedsCopy(t, err, "key or types", items.ID)
}
