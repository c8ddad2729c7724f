package staging_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "n int")

const stagingTables = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name LIKE '%staging%'"

func TestOnlyACopyOntoRowsIsStaged(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Load(items, "1|1", "2|2")
	x.Has(stagingTables, "0")
	x.Load(items, "2|20", "3|30")
	x.Has(stagingTables, "1")
	x.Has("SELECT * FROM items", "1|1", "2|2")
	sqltest.Must(t, x.Merger.MergeEnded())
	x.Has("SELECT * FROM items", "2|20", "3|30")
	x.Has(stagingTables, "0")
}

func TestMergeIntoASharedTableLeavesOtherRows(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{Existing: applier.Keep})
	x.Exec("CREATE TABLE items (id int PRIMARY KEY, n int)", "INSERT INTO items VALUES (1, 0), (9, 0)")
	x.Copy(items, "1|1", "2|2")
	x.Has("SELECT * FROM items ORDER BY id", "1|1", "2|2", "9|0")
}

func TestUsersValuesFollowTheirRowsToANewKey(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items, "1|1", "2|2")
	x.Exec("ALTER TABLE items ADD mine int DEFAULT 0", "UPDATE items SET mine = 10 * id")
	x.Copy(sqltest.Altered(items, "id int", "n int", "code text key"), "2|2|b", "3|3|c")
	x.Has("SELECT code, mine FROM items ORDER BY code", "b|20", "c|0")
}

func TestStaleCopyIsDiscardedAndNotMerged(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items, "1|1")
	x.Store.Progress().TakeCommit(100)
	x.Load(items, "2|2")
	x.Feed.LeftOut = []schema.TableID{items.ID}
	sqltest.Must(t, x.Merger.MergeEnded())
	sqltest.Must(t, x.Copier.DiscardStale(x.Table(items)))
	x.Commit()
	x.Has("SELECT * FROM items", "1|1")
	x.Has(stagingTables, "0")
}
