package assign_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key")

func TestTableWithRowsIsAdoptedOnlyIfTheUserSaysHow(t *testing.T) {
	for _, existing := range []applier.Existing{"", applier.Replace, applier.Keep} {
		x := sqltest.Open(t, applier.DatabaseOptions{Existing: existing})
		x.Exec("CREATE TABLE items (id int PRIMARY KEY)", "INSERT INTO items VALUES (9)")
		table, _, err := x.Assigner.TableFor(items)
		if existing == "" {
			sqltest.Fails(t, err, "didn't write", "--existing")
			continue
		}
		sqltest.Must(t, err)
		if table.Made || table.Shared != (existing == applier.Keep) {
			t.Errorf("with %s the entry is %+v", existing, table.Entry)
		}
	}
}

func TestTablesTradeNames(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	goods := sqltest.Table(2, "goods", "id int key")
	x.Copy(items, "1")
	x.Copy(goods, "2")
	for _, next := range []*schema.Table{sqltest.Renamed(items, "goods"), sqltest.Renamed(goods, "items")} {
		sqltest.Must(t, x.Assigner.Follow(x.Table(next), next))
		sqltest.Must(t, x.Editor.Alter(x.Table(next), next))
		if isDisplaced := x.Table(goods).Displaced; isDisplaced != (next.ID == items.ID) {
			t.Errorf("after the rename to %s, the second table is displaced: %t", next.Name, isDisplaced)
		}
	}
	x.Commit()
	x.Has("SELECT items.id, goods.id FROM items, goods", "2|1")
}

func TestRenameOntoSomethingOfTheUsers(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items, "1")
	x.Exec("CREATE TABLE mine (id int)", "CREATE VIEW report AS SELECT 1")
	sqltest.NeedsCopy(t, x.Assigner.Follow(x.Table(items), sqltest.Renamed(items, "mine")), "can't follow", items.ID)
	sqltest.Fails(t, x.Assigner.Follow(x.Table(items), sqltest.Renamed(items, "report")), "view report", "DROP VIEW")
}
