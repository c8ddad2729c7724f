package binding_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "n int")

func TestWhatTheUserAddedDecidesHowRowsAreWritten(t *testing.T) {
	type how struct{ folds, ordered, extra, staged bool }
	for columns, want := range map[string]how{
		"id int PRIMARY KEY, n int":            {folds: true},
		"id int PRIMARY KEY, n int, mine text": {folds: true, extra: true},
		"id int PRIMARY KEY, n int UNIQUE":     {ordered: true, staged: true},
		"id int, n int":                        {staged: true},
	} {
		x := sqltest.Open(t, applier.DatabaseOptions{})
		x.Exec("CREATE TABLE items (" + columns + ")")
		e := &bookkeeping.Entry{ID: items.ID, Definition: items, Name: schema.Name{Local: "items"}}
		visible, err := x.Binder.Whole(e)
		sqltest.Must(t, err)
		if got := (how{visible.Folds, visible.Ordered, visible.Extra, binding.NeedsStaging(visible, e, items)}); got != want {
			t.Errorf("%s: got %+v, want %+v", columns, got, want)
		}
	}
}

func TestTableThatLacksSomethingGetsNoSink(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items)
	x.Exec("ALTER TABLE items DROP COLUMN n")
	_, err := x.Binder.Visible(&x.Table(items).Entry)
	sqltest.Must(t, err)
	sqltest.NeedsCopy(t, x.Binder.Reopen(x.Table(items)), failure.ColumnGone, items.ID)
	x.Exec("DROP TABLE items")
	sqltest.NeedsCopy(t, x.Binder.Reopen(x.Table(items)), failure.TableGone, items.ID)
}
