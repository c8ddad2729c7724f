package txn_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/applier/internal/sqltarget/sqltext"
)

var items = sqltest.Table(1, "items", "id int key", "n int")

func withItems(t *testing.T) *sqltest.Target {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Exec("CREATE TABLE items (id int PRIMARY KEY, n int CHECK (n <> 13))")
	x.Copy(items, "1|1")
	return x
}

func TestStatementSeesHeldRowsAndReadersDont(t *testing.T) {
	x := withItems(t)
	x.Apply(sqltest.Insert(items, "2|2"))
	rows, err := x.Tx.CountRows("items", sqltext.True)
	if rows != 2 || err != nil {
		t.Fatalf("got %d rows, %v", rows, err)
	}
	x.Has("SELECT id FROM items", "1")
	x.Apply(sqltest.Insert(items, "3|3"))
	sqltest.Must(t, x.Tx.Rollback())
	x.Commit()
	x.Has("SELECT id FROM items", "1")
}

func TestRefusedRowsAreNotTakenForTheNextStatements(t *testing.T) {
	x := withItems(t)
	x.Apply(sqltest.Insert(items, "2|13"))
	err := x.Tx.Exec("SELECT 1")
	failed := x.Tx.Search().Refusal(err)
	if failed == nil || x.Tx.IsRefusal(err) || !failed.Write.Origin.Records.Covers(x.Tx.Seq()) {
		t.Errorf("want the refusal of the last record, got %#v", err)
	}
}

func TestRefusedTryUndoesOnlyItself(t *testing.T) {
	x := withItems(t)
	x.Apply(sqltest.Insert(items, "2|2"))
	if err := x.Tx.TryExec("DELETE FROM items", "DROP TABLE absent"); x.Tx.Cause(err) != dialect.Missing {
		t.Fatalf("got %v", err)
	}
	x.Commit()
	x.Has("SELECT id FROM items", "1", "2")
}

func TestTruncationKeepsItsPlaceAmongChanges(t *testing.T) {
	x := withItems(t)
	x.Apply(sqltest.Insert(items, "2|2"))
	x.Tx.Truncate(x.Table(items).Sink.Layout)
	sqltest.Must(t, x.Tx.EndTruncation())
	x.Apply(sqltest.Insert(items, "3|3"))
	x.Commit()
	x.Has("SELECT id FROM items", "3")
}
