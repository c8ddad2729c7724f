package sqltarget_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/schema"
)

// freeze starts a session that stops before the first write that passes a test, and returns once it has.
func (r *rig) freeze(at func(w *sqltarget.Write) bool) (run *feedtest.Run, wake func()) {
	frozen, woken := make(chan struct{}), make(chan struct{})
	stop := sync.OnceFunc(func() { close(frozen); <-woken })
	r.intercept = func(w *sqltarget.Write, send func() error) error {
		if at(w) {
			stop()
		}
		return send()
	}
	run, wake = r.start(), sync.OnceFunc(func() { close(woken) })
	r.Cleanup(wake)
	r.run, r.intercept = nil, nil
	<-frozen
	return run, wake
}

func TestNewLeaderEvictsAFrozenOne(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		ledger := table(1, "ledger", "n int")
		r.copy(ledger, "1")
		r.settle()
		r.stop()

		// The old leader holds the rows, and the checkpoint's.
		r.Commit(insert(ledger, "2"), remove(ledger, "1"))
		written := false
		old, wake := r.freeze(func(w *sqltarget.Write) bool {
			written = written || w.Layout != nil
			return written && w.SQL == "COMMIT"
		})
		r.expect("SELECT n FROM ledger", "2")
		wake()
		_ = old.Failure(r.T)
		r.stop()

		// The old leader is about to run DDL, which in MySQL no checkpoint could take back.
		wider := altered(ledger, "n int", "note text")
		r.Commit(define(wider))
		old, wake = r.freeze(func(w *sqltarget.Write) bool { return strings.HasPrefix(w.SQL, "ALTER") })
		r.Commit(define(altered(wider, "n int")))
		r.settle()
		wake()
		_ = old.Failure(r.T)
		r.expect("SELECT * FROM ledger", "2")
	}, servers...)
}

func TestCheckpointMovesByCompareAndSet(t *testing.T) {
	conform(t, func(r *rig) {
		ledger := table(1, "ledger", "n int")
		r.copy(ledger)
		for _, column := range []string{"fence", "seq"} {
			r.settle()
			r.exec("UPDATE _rowrelay_checkpoints SET " + column + " = " + column + " + 1")
			r.Commit(truncate(ledger), insert(ledger, "1"), insert(ledger, "2"))
			r.mentions(r.failure().Error(), "taken over")
			r.has("SELECT n FROM ledger")
			r.exec("UPDATE _rowrelay_checkpoints SET " + column + " = " + column + " - 1")
			r.expect("SELECT n FROM ledger", "1", "2")
			r.Commit(truncate(ledger))
		}
	})
}

func TestOldLeaderCannotOustANewOne(t *testing.T) {
	conform(t, func(r *rig) {
		ledger := table(1, "ledger", "n int")
		r.Owner.Fence = 5
		r.copy(ledger, "1")
		r.settle()
		old := r.another()
		old.Owner.Log = r.Owner.Log
		old.copy(ledger, "9")
		old.mentions(old.failure().Error(), "taken over")
		r.Commit(insert(ledger, "2"))
		r.expect("SELECT n FROM ledger", "1", "2")
	})
}

func TestRestoredDataFolder(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "name text")
		r.Owner.Fence = 5
		r.copy(items, "1|lost")
		r.Commit(define(altered(items, "id int key", "name text", "later int")))
		r.settle()
		r.stop()

		// The restored log gives the same numbers to other records.
		restored := r.another()
		restored.Owner.Log, restored.Void = r.Owner.Log, schema.Position{Seq: r.Delivered()}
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
		r.copy(table(1, "ledger", "n int"))
		r.settle()
		r.stop()
		r.exec("UPDATE _rowrelay_checkpoints SET format = 2")
		_ = r.faults(true, "format 2")
	}, onSQLite)
}

func TestSecondPipelineIsRefused(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.settle()
		r.stop()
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
		loser, wake := other.freeze(func(w *sqltarget.Write) bool { return w.Layout != nil })
		r.copy(items, "2")
		r.settle()
		wake()
		r.mentions(loser.Failure(r.T).Error(), "items", "pipeline shop")
		r.has("SELECT id FROM items", "2")
	}, servers...)
}
