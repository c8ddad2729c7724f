package sqltarget_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// freeze starts a session that stops before the first write that passes a test, and returns once it has.
func (r *rig) freeze(at func(w *rowbatch.Write) bool) (run *feedtest.Run, wake func()) {
	frozen := make(chan struct{})
	woken := make(chan struct{})
	stop := sync.OnceFunc(func() {
		close(frozen)
		<-woken
	})
	r.intercept = func(w *rowbatch.Write, send func() error) error {
		if at(w) {
			stop()
		}
		return send()
	}
	run = r.start()
	wake = sync.OnceFunc(func() { close(woken) })
	r.Cleanup(wake)
	r.run = nil
	r.intercept = nil
	<-frozen
	return run, wake
}

// freezeBeforeCommit starts a session that stops before it commits rows.
func (r *rig) freezeBeforeCommit() (run *feedtest.Run, wake func()) {
	written := false
	return r.freeze(func(w *rowbatch.Write) bool {
		written = written || w.Layout != nil
		return written && w.SQL == rowbatch.Commit
	})
}

func TestNewLeaderEvictsAFrozenOne(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		postings := table(1, "postings", "n int")
		r.copy(postings, "1")
		r.catchUpAndStop()

		// The old leader holds the rows, and the checkpoint's.
		r.Commit(insert(postings, "2"), remove(postings, "1"))
		old, wake := r.freezeBeforeCommit()
		r.expect("SELECT n FROM postings", "2")
		wake()
		_ = old.Failure(r.T)
		r.stop()

		// The old leader is about to run DDL, which in MySQL no checkpoint could take back.
		wider := altered(postings, "n int", "note text")
		r.Commit(define(wider))
		old, wake = r.freeze(func(w *rowbatch.Write) bool { return strings.HasPrefix(w.SQL, "ALTER") })
		r.Commit(define(altered(wider, "n int")))
		r.catchUp()
		wake()
		_ = old.Failure(r.T)
		r.expect("SELECT * FROM postings", "2")
	}, servers...)
}

func TestCheckpointMovesByCompareAndSet(t *testing.T) {
	conform(t, func(r *rig) {
		postings := table(1, "postings", "n int")
		r.copy(postings)
		for _, column := range []string{"fence", "seq"} {
			r.catchUp()
			r.exec("UPDATE _rowrelay_checkpoints SET " + column + " = " + column + " + 1")
			r.Commit(truncate(postings), insert(postings, "1"), insert(postings, "2"))
			r.mentions(r.failure().Error(), "taken over")
			r.has("SELECT n FROM postings")
			r.exec("UPDATE _rowrelay_checkpoints SET " + column + " = " + column + " - 1")
			r.expect("SELECT n FROM postings", "1", "2")
			r.Commit(truncate(postings))
		}
	})
}

func TestOldLeaderCannotEvictANewOne(t *testing.T) {
	conform(t, func(r *rig) {
		postings := table(1, "postings", "n int")
		r.Owner.Fence = 5
		r.copy(postings, "1")
		r.catchUp()
		old := r.another()
		old.Owner.Log = r.Owner.Log
		old.copy(postings, "9")
		old.mentions(old.failure().Error(), "taken over")
		r.Commit(insert(postings, "2"))
		r.expect("SELECT n FROM postings", "1", "2")
	})
}

func TestRestoredDataFolder(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "name text")
		r.Owner.Fence = 5
		r.copy(items, "1|lost")
		r.Commit(define(altered(items, "id int key", "name text", "later int")))
		r.catchUpAndStop()

		// The restored log gives the same numbers to other records.
		restored := r.another()
		restored.Owner.Log = r.Owner.Log
		restored.Void = schema.Position{Seq: r.Delivered()}
		restored.copy(items, "2|kept")
		err := restored.failure()
		fenced, is := errors.AsType[*applier.Fenced](err)
		if !is || fenced.Fence != r.Owner.Fence {
			r.Fatalf("want fence %d, got: %v", r.Owner.Fence, err)
		}
		restored.Owner.Fence = fenced.Fence
		restored.expect("SELECT * FROM items", "2|kept")
	})
}

func TestLaterFormatIsRefused(t *testing.T) {
	conform(t, func(r *rig) {
		r.copy(table(1, "postings", "n int"))
		r.catchUpAndStop()
		r.exec("UPDATE _rowrelay_checkpoints SET format = 2")
		_ = r.faults(true, "format 2")
	}, onSQLite)
}

func TestSecondPipelineIsRefused(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.catchUpAndStop()
		other := r.another()
		other.options.Existing = "replace"
		other.copy(items, "2")
		_ = other.faults(true, "items", "pipeline shop")
		r.has("SELECT id FROM items", "1")

		r.must(r.target().Release(context.Background(), r.Owner))
		other.expect("SELECT id FROM items", "2")
		other.stop()

		third := r.another()
		third.Owner.Pipeline = "third"
		third.options.Existing = "replace"
		third.copy(items, "3")
		third.cure(third.faults(true, "items", "pipeline other"))
		third.expect("SELECT id FROM items", "3")
		third.stop()

		// A table that is gone belongs to whoever makes it next.
		r.exec("DROP TABLE items")
		r.expect("SELECT id FROM items", "1")
		third.Commit(insert(items, "4"))
		third.needsCopy(items)
		third.copy(items, "4")
		_ = third.faults(true, "items", "pipeline shop")
	})
}

func TestRaceForOneTable(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY)")
		items := table(1, "items", "id int key")
		other := r.another()
		other.copy(items, "1")
		loser, wake := other.freeze(func(w *rowbatch.Write) bool { return w.Layout != nil })
		r.copy(items, "2")
		r.catchUp()
		wake()
		r.mentions(loser.Failure(r.T).Error(), "items", "pipeline shop")
		r.has("SELECT id FROM items", "2")
	}, servers...)
}
