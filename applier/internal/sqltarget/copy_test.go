package sqltarget_test

import (
	"fmt"
	"testing"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestRepeatCopyShowsOldRowsThenNew(t *testing.T) {
	conform(t, func(r *rig) {
		// Another session looks after each of the target's commits, and each statement that may commit.
		filled := false
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if err := send(); err != nil || !filled || !r.mayCommit(w) {
				return err
			}
			rows, err := testenv.QueryRows(r.db, "SELECT count(*) FROM items")
			if err == nil && rows[0] != "3" {
				err = fmt.Errorf("a reader found %s rows after: %s", rows[0], w.SQL)
			}
			return err
		}
		items := table(1, "items", "id int key", "name short")
		r.copy(items, "1|same", "2|old", "3|gone")
		r.catchUpAndStop()
		filled = true

		r.Commit(beginCopy(items), read(items, "1|same"), read(items, "2|OLD"))
		r.Commit(insert(items, "4|new"), update(items, "", "9|?"), remove(items, "8|?"))
		r.expect("SELECT * FROM items", "1|same", "2|old", "3|gone")
		r.Commit(endCopy(items))
		r.expect("SELECT * FROM items", "1|same", "2|OLD", "4|new")

		// The definition is ahead when the copy begins, and moves on before it ends.
		items = altered(items, "id bigint", "name short key")
		r.Commit(beginCopy(items), read(items, "1|a"), read(items, "1|b"))
		items = altered(items, "id bigint", "name short key", "n int fill=5")
		r.Commit(define(items), read(items, "2|c|6"))
		r.expect("SELECT * FROM items", "1|same", "2|OLD", "4|new")
		r.Commit(endCopy(items))
		r.expect("SELECT * FROM items", "1|a|5", "1|b|5", "2|c|6")
		r.tablesAre("items")
	})
}

func TestCopyIsMergedBeforeLaterTransactions(t *testing.T) {
	conform(t, func(r *rig) {
		debits := table(1, "debits", "n int")
		credits := table(2, "credits", "n int")
		r.copy(debits, "1")
		r.copy(credits, "1")
		r.catchUpAndStop()
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if err := send(); err != nil || w.SQL != rowbatch.Commit {
				return err
			}
			return testenv.ExpectRows(r.db, "SELECT (SELECT sum(n) FROM debits) - (SELECT sum(n) FROM credits)", "0")
		}
		r.copy(debits, "1")
		r.Commit(insert(debits, "2"), insert(credits, "2"))
		r.expect("SELECT n FROM debits", "1", "2")
	})
}

func TestInterruptedCopies(t *testing.T) {
	var s script
	postings := table(1, "postings", "n int")
	s.add(beginCopy(postings), read(postings, "1"))
	s.add(beginCopy(postings), read(postings, "1"), read(postings, "2"), endCopy(postings))
	s.gives("SELECT * FROM postings", "1", "2")

	s.add(beginCopy(postings), read(postings, "3"))
	postings = altered(postings, "n bigint key", "note text")
	s.add(beginCopy(postings), read(postings, "4|x"))
	s.gives("SELECT * FROM postings", "1", "2")
	postings = renamed(postings, "book")
	s.add(define(postings), endCopy(postings), insert(postings, "5|y"))
	s.gives("SELECT * FROM book", "4|x", "5|y")
	play(t, s, "book")
}

func TestTableDroppedWhileCopiedKeepsItsRows(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.Commit(beginCopy(items), read(items, "2"))
		r.catchUp()
		r.Commit(dropped(items))
		r.expect("SELECT * FROM items", "1")
		r.tablesAre("items")
	})
}

// loadTwo commits chunks of two tables that are large enough for a loader.
func loadTwo(r *rig, a, b *schema.Table, from int) {
	r.Commit(append(many(from, from+1500, a, read, "%d|a"), many(from, from+1200, b, read, "%d|b")...)...)
}

func TestCopiesAreLoadedSideBySide(t *testing.T) {
	conform(t, func(r *rig) {
		a := table(1, "a", "id int key", "note text")
		b := table(2, "b", "id int key", "note text")
		r.BatchSize = 5000
		r.Commit(beginCopy(a), beginCopy(b))
		r.catchUpAndStop()

		// The loader commits b's rows, and the session crashes before its checkpoint.
		loadTwo(r, a, b, 0)
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if w.Layout != nil && w.Layout.Source.ID == a.ID {
				return errCrash
			}
			return send()
		}
		r.mentions(r.failure().Error(), "crash")
		r.has("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)", "0|1200")
		r.intercept = nil
		r.expect("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)", "1500|1200")
		r.stop()

		// An old leader's loader is frozen with its rows, which the next copy doesn't have.
		loadTwo(r, a, b, 2000)
		old, wake := r.freeze(func(w *rowbatch.Write) bool { return w.Layout != nil && w.Layout.Source.ID == b.ID })
		r.MarkStale(b.ID)
		r.copy(b, "1|new")
		r.Commit(endCopy(a))
		r.catchUp()
		wake()
		_ = old.Failure(r.T)
		r.expect("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)", "3000|1")
	}, servers...)
}
