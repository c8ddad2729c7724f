package ddl_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "a text", "b text")

func withItems(t *testing.T) *sqltest.Target {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items, "1|x|y")
	return x
}

func TestColumnsAreFollowedByTheirIDs(t *testing.T) {
	x := withItems(t)
	next := sqltest.Altered(items, "id int key", "a text was=b", "n int fill=7")
	sqltest.Must(t, x.Editor.Alter(x.Table(items), next))
	x.Commit()
	x.Has("SELECT id, a, n FROM items", "1|y|7")
	if x.Start(sqltest.Owner).Table(items).Definition.Version != next.Version {
		t.Error("the entry wasn't stored with the change")
	}
}

func TestChangeThatTheRowsCantFollowAsksForACopy(t *testing.T) {
	x := withItems(t)
	err := x.Editor.Alter(x.Table(items), sqltest.Altered(items, "id int", "code int key"))
	sqltest.NeedsCopy(t, err, "in place", items.ID)
}

func TestUsersTableLosesNoColumn(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Exec("CREATE TABLE items (id int PRIMARY KEY, a text)")
	x.Copy(items, "1|x|y")
	sqltest.Must(t, x.Editor.Alter(x.Table(items), sqltest.Altered(items, "id int key", "c text was=a")))
	x.Commit()
	x.Has("SELECT id, c, b FROM items", "1|x|y")
}

func TestIndexMakesWayForADropOfItsColumn(t *testing.T) {
	x := withItems(t)
	const indexes = "SELECT count(*) FROM sqlite_schema WHERE name LIKE 'by_a_%'"
	indexed := sqltest.Renamed(items, "items")
	indexed.Indexes = []schema.Index{{Name: "by_a", Columns: []schema.ColumnID{items.Columns[1].ID}}}
	sqltest.Must(t, x.Editor.Alter(x.Table(items), indexed))
	sqltest.Must(t, x.Editor.FollowIndexes(x.Table(items)))
	x.Has(indexes, "1")
	sqltest.Must(t, x.Editor.Alter(x.Table(items), sqltest.Altered(indexed, "id int key", "b text")))
	x.Commit()
	x.Has(indexes, "0")
}
