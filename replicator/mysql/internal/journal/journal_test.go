package journal_test

import (
	"slices"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/journal"
	"rowrelay/schema"
)

type fakeLog struct {
	replicator.Log
	stale []string
}

func (l *fakeLog) Define(*schema.Table) error            { return nil }
func (l *fakeLog) Append(*schema.Record) error           { return nil }
func (l *fakeLog) Commit([]byte) error                   { return nil }
func (l *fakeLog) Rollback() error                       { return nil }
func (l *fakeLog) Stale(_ schema.TableID, reason string) { l.stale = append(l.stale, reason) }

func named(name string) *schema.Table { return &schema.Table{ID: 1, Name: schema.Name{Local: name}} }

func TestOnlyACommitChangesTheLastState(t *testing.T) {
	j := journal.New(&fakeLog{}, replicator.State{Tables: []*schema.Table{named("old")}}, nil)
	_ = j.Define(named("abandoned"))
	if !j.MayHaveChangedHistory() || !slices.Equal(j.Renamed(), []schema.TableID{1}) {
		t.Errorf("a rename went unnoticed: %v", j.Renamed())
	}
	_ = j.Rollback()
	if name := j.LastState().Tables[0].Name.Local; name != "old" || j.IsDirty() {
		t.Errorf("after a rollback the table is %s, and the journal is dirty: %t", name, j.IsDirty())
	}
	_ = j.Define(named("new"))
	_ = j.Commit([]byte("position"))
	if state := j.LastState(); state.Tables[0].Name.Local != "new" || string(state.Position) != "position" {
		t.Errorf("after a commit the state is %+v", state)
	}
}

func TestATableIsMarkedStaleOnceForEachCopy(t *testing.T) {
	log := &fakeLog{}
	j := journal.New(log, replicator.State{}, nil)
	copyBegins := &schema.Record{Op: schema.CopyBegin, Table: named("t")}
	j.AwaitFirstCopy(1)
	j.Stale(1, "before the first copy")
	if j.IsDirty() || !j.IsIncomplete() {
		t.Error("a mark that was left out must make the transaction incomplete, and not dirty")
	}
	_ = j.Append(copyBegins)
	j.Stale(1, "first")
	j.Stale(1, "repeated")
	_ = j.Append(copyBegins)
	j.Stale(1, "after a copy")
	_ = j.Rollback()
	j.Stale(1, "after a rollback")
	if !slices.Equal(log.stale, []string{"first", "after a copy", "after a rollback"}) {
		t.Errorf("the log got %q", log.stale)
	}
}
