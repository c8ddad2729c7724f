package sqltarget_test

import (
	"strings"
	"testing"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

func TestTableThatGoesStaleKeepsNoHalfOfATransaction(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		other := table(2, "other", "id int key")
		r.copy(items, "1|1", "2|2")
		r.copy(other)
		r.catchUpAndStop()

		// The target has the whole transaction in hand when the table goes stale. The DDL makes it write early.
		r.Commit(update(items, "", "1|7"), define(altered(other, "id int key", "n int")), record(schema.Cascade, items, "?|2", ""))
		run, wake := r.freeze(func(w *rowbatch.Write) bool { return strings.HasPrefix(w.SQL, "ALTER") })
		r.MarkStale(items.ID)
		wake()
		run.CatchUp(r.T)
		r.has("SELECT * FROM items", "1|1", "2|2")
	})
}

func TestNotesAreCountedOnceThroughACrash(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY)")
		r.options.Existing = "keep"
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.catchUpAndStop()
		r.Commit(truncate(items), insert(items, "2"), truncate(items))
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if w.SQL == rowbatch.Commit && r.Warnings() != "" {
				return errCrash
			}
			return send()
		}
		r.mentions(r.failure().Error(), "crash")
		r.has("SELECT id FROM items", "1")
		r.intercept = nil
		r.expect("SELECT id FROM items", "1", "2")
		r.mentions(r.Warnings(), "truncated", "(count: 2)")
	}, onSQLite)
}
