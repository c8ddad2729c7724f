package bookkeeping_test

import (
	"errors"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

func entryOf(definition *schema.Table) bookkeeping.Entry {
	name := schema.Name{Local: definition.Name.Local}
	return bookkeeping.Entry{ID: definition.ID, Definition: definition, Name: name, Wanted: definition.Name}
}

// Earlier releases read these names, and find the identity first.
func TestStoredNamesStayAsTheyAre(t *testing.T) {
	e := bookkeeping.Entry{Identity: catalog.Identity{ID: "7"}, Displaced: true, Copy: bookkeeping.Ended, PendingDDL: []string{"x"}}
	got := bookkeeping.Encode(e)
	for _, want := range []string{`{"incarnation":{"id":"7"},"id":0,`, `"parked":true`, `"copy":"ended"`, `"owed":["x"]}`} {
		if !strings.Contains(got, want) {
			t.Errorf("want %s in %s", want, got)
		}
	}
}

func TestEntriesAndNotesGoWithTheCheckpoint(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	kept := sqltest.Table(1, "kept", "id int key")
	lost := sqltest.Table(2, "lost", "id int key")
	x.Store.Keep(entryOf(kept))
	x.Store.Note(x.Table(kept), "it differs")
	x.Store.Progress().TakeCommit(5)
	x.Commit()

	x.Store.Keep(entryOf(lost))
	x.Store.Note(x.Table(lost), "it differs")
	x.Store.Progress().TakeCommit(9)
	sqltest.Must(t, x.Store.Abandon())
	x.Commit()
	if x.Table(kept) == nil || x.Table(lost) != nil || len(x.Feed.Notes) != 1 {
		t.Errorf("have the tables %v and the notes %v", x.Store.Tables().All(), x.Feed.Notes)
	}
	x.Has("SELECT name, seq FROM _rowrelay_tables, _rowrelay_checkpoints", "kept|5")
}

func TestNewLeaderKeepsTheOldOneOut(t *testing.T) {
	old := sqltest.Open(t, applier.DatabaseOptions{})
	leader := sqltest.Owner
	leader.Fence++
	old.Start(leader)
	if err := old.Store.CheckUnmoved(); !errors.Is(err, dialect.ErrCheckpointMoved) {
		t.Errorf("the old leader's check gives %v", err)
	}
	if err := old.Store.Commit(); !errors.Is(err, rowbatch.ErrNoRow) {
		t.Errorf("the old leader's commit gives %v", err)
	}
}

func TestDamagedEntryIsRefusedWithItsCure(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(sqltest.Table(1, "items", "id int key"))
	x.Exec("UPDATE _rowrelay_tables SET state = '{'")
	sqltest.Fails(t, x.Store.Load(), "damaged", "DELETE FROM")
}

func TestNamesThatTheTargetTakesForEqualAreKeptApart(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(sqltest.Table(1, "items", "id int key"))
	for _, local := range []string{"Items", "_rowrelay_tables"} {
		name, other, err := x.Store.Tables().NameFor(sqltest.Table(2, local, "id int key"))
		if strings.EqualFold(name.Local, local) || other != nil || err != nil {
			t.Errorf("%s gets the name %s, displaces %v, or fails: %v", local, name, other, err)
		}
	}
}
