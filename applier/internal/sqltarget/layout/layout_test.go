package layout_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

func mapper(t *testing.T, strict bool) *layout.Mapper {
	return layout.NewMapper(&sqltest.Open(t, applier.DatabaseOptions{}).Tx.Traits().Syntax, strict)
}

func column(name, columnType string) catalog.Column {
	return catalog.Column{Existing: typemap.Existing{Name: name, Type: columnType}}
}

func noDetails(string) ([][]string, error) { return nil, nil }

var name = schema.Name{Local: "items"}

func TestOnlyTheKeyIsNotNull(t *testing.T) {
	l, err := mapper(t, false).Own(name, sqltest.Table(1, "items", "id int key", "note text"))
	sqltest.Must(t, err)
	const want = `CREATE TABLE "items" ("id" INTEGER NOT NULL, "note" TEXT, PRIMARY KEY ("id"))`
	if got := l.Create(l.SQL); got != want {
		t.Errorf("got %s", got)
	}
}

func TestColumnsAreBoundExactlyBeforeWhateverTheCase(t *testing.T) {
	l, err := mapper(t, false).Own(name, sqltest.Table(1, "items", "id int key", "note text", "added int"))
	sqltest.Must(t, err)
	found := &catalog.Table{Columns: []catalog.Column{column("NOTE", "text"), column("note", "text"), column("ID", "int")}}
	bound := l.Bind(found)
	if bound[0].Name != "ID" || bound[1].Name != "note" || bound[2] != nil || !l.LacksColumn(found) {
		t.Errorf("bound %v", bound)
	}
	if extra := l.ExtraColumns(found); len(extra) != 1 || extra[0].Name != "NOTE" {
		t.Errorf("the user's own columns are %v", extra)
	}
}

func TestValueWithNoEqualIsCountedOrRefused(t *testing.T) {
	codes := sqltest.Table(1, "items", "code text")
	found := &catalog.Table{Columns: []catalog.Column{column("code", "integer")}}
	convert := func(m *layout.Mapper, stored bool) error {
		l, err := m.Users(name, codes, found, noDetails)
		sqltest.Must(t, err)
		_, _, err = l.Convert(nil, 0, []byte("007"), stored)
		return err
	}

	lenient := mapper(t, false)
	sqltest.Must(t, convert(lenient, true))
	sqltest.Must(t, convert(lenient, false))
	if notes := lenient.TakeSubstitutes(); len(notes) != 1 || notes[0].Count != 1 || lenient.HasSubstitutes() {
		t.Errorf("want the stored value counted once, got %v", notes)
	}

	strict := mapper(t, true)
	sqltest.Must(t, convert(strict, false))
	err := convert(strict, true)
	sqltest.Fails(t, layout.RefuseRows("items", err), "column code", "no equal", applier.AllowSubstitutes)
}
