package sqltarget_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// refuses waits for the refusal of the record that lies so far past a position, and then leaves that record out.
func (r *rig) refuses(start uint64, offset int, words ...string) error {
	r.Helper()
	err := r.faults(false, words...)
	refusal, is := errors.AsType[*applier.Refusal](err)
	if want := start + uint64(offset); !is || refusal.Seq != want {
		r.Fatalf("want the refusal of record %d, got %#v: %v", want, refusal, err)
	}
	r.Skip(refusal.Seq)
	return err
}

// catchUpAndStop stops the target once it has all, and returns its position.
func (r *rig) catchUpAndStop() uint64 {
	r.Helper()
	r.catchUp()
	r.stop()
	return r.Delivered()
}

// forbid makes the target refuse a value of n, in a way that doesn't keep rowrelay from folding changes.
func (r *rig) forbid(name string, n int) {
	r.exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, n int CHECK (n <> %d), note text)", name, n))
}

// forbidDeletes makes the target refuse to delete the row with an id.
func (r *rig) forbidDeletes(name string, id int) {
	trigger := fmt.Sprintf("CREATE TRIGGER keep BEFORE DELETE ON %s FOR EACH ROW ", name)
	switch r.engine {
	case onPostgres:
		r.exec("CREATE TABLE mine (id int REFERENCES "+name+")", fmt.Sprintf("INSERT INTO mine VALUES (%d)", id))
	case onSQLite:
		r.exec(trigger + fmt.Sprintf("WHEN OLD.id = %d BEGIN SELECT RAISE(ROLLBACK, 'kept'); END", id))
	default:
		r.exec(trigger + fmt.Sprintf("IF OLD.id = %d THEN SIGNAL SQLSTATE '45000'; END IF", id))
	}
}

func TestRefusalNamesOneOfTheFoldedChanges(t *testing.T) {
	conform(t, func(r *rig) {
		r.forbid("items", 13)
		items := table(1, "items", "id int key", "n int", "note text")
		r.copy(items)
		start := r.catchUpAndStop()
		r.Commit(insert(items, "1|1|earlier"))
		r.Commit(insert(items, "2|2|same"), update(items, "", "2|13|?"), update(items, "", "2|?|later"))
		r.Commit(insert(items, "3|3|after"))
		err := r.refuses(start, 4, "items", "id=2")
		if _, whole := errors.AsType[*applier.TableError](err); whole {
			r.Fatal("the table is refused as a whole")
		}
		r.has("SELECT * FROM items", "1|1|earlier")
		r.expect("SELECT * FROM items", "1|1|earlier", "2|2|later", "3|3|after")
	})
}

func TestRefusalInALargeTransactionIsFoundInBulk(t *testing.T) {
	conform(t, func(r *rig) {
		r.forbid("items", 13)
		items := table(1, "items", "id int key", "n int", "note text")
		r.copy(items)
		start := r.catchUpAndStop()
		var singles atomic.Int64
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if w.Len() == 1 {
				singles.Add(1)
			}
			return send()
		}
		r.BatchSize = 20
		format := "%d|0|" + strings.Repeat("x", 60000)
		r.Commit(slices.Concat(many(0, 170, items, insert, format), []schema.Record{insert(items, "999|13|-")})...)
		_ = r.refuses(start, 171, "id=999")
		r.has("SELECT count(*) FROM items", "0")
		if singles.Load() > 20 {
			r.Fatalf("%d rows were written one by one", singles.Load())
		}
	}, onPostgres, onSQLite)
}

func TestRefusedRowOfACopy(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		events := mysqlTable(1, "events", "id int key", "day date")
		if r.isMySQL() {
			events = table(1, "events", "id int key", "day date")
		}
		rows := many(0, 2500, events, read, "%d|2020-01-01")
		rows[1700] = read(events, map[bool]string{true: "1700|infinity", false: "1700|2021-02-31"}[r.isMySQL()])
		r.Commit(beginCopy(events))
		start := r.catchUpAndStop()
		r.Commit(rows...)
		r.Commit(endCopy(events))
		err := r.refuses(start, 1701, "events", "id=1700")
		if whole, is := errors.AsType[*applier.TableError](err); !is || whole.Table != events.ID {
			r.Fatalf("the error doesn't name the table: %v", err)
		}
		r.expect("SELECT count(*) FROM events", "2499")
	}, servers...)
}

func TestRefusedDeleteTruncationAndCascade(t *testing.T) {
	conform(t, func(r *rig) {
		first := table(1, "one", "id int key")
		items := table(2, "items", "id int key", "n int")
		last := table(3, "three", "id int key")
		r.copy(first, "1")
		r.copy(items, "1|1", "2|2")
		r.copy(last, "1")
		start := r.catchUpAndStop()
		r.forbidDeletes("items", 1)
		if r.engine == onPostgres { // so that the first table can't be emptied before the others
			r.exec("ALTER TABLE three ADD FOREIGN KEY (id) REFERENCES one")
		}
		r.Commit(update(items, "1|1", "1|5"), remove(items, "1|5"))
		r.Commit(remove(items, "2|2"), record(schema.Cascade, items, "?|5", ""))
		r.Commit(truncate(first), truncate(items), truncate(last))
		_ = r.refuses(start, 2, "id=1")
		_ = r.refuses(start, 5, "cascade")
		_ = r.refuses(start, 8, "items", "truncation")
		r.expect("SELECT n FROM items UNION ALL SELECT id FROM one UNION ALL SELECT id FROM three", "5")
	})
}

func TestRefusalByADeferredCheck(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE parents (id int PRIMARY KEY)",
			"CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents DEFERRABLE)")
		parents := table(1, "parents", "id int key")
		children := table(2, "children", "id int key", "parent int")
		r.copy(parents)
		r.copy(children)
		start := r.catchUpAndStop()
		r.BatchSize = 7
		r.Commit(insert(children, "1|1"), insert(parents, "1"))
		// Each of these children is an orphan for a while, and one stays so.
		r.Commit(insert(children, "2|2"), insert(children, "3|3"), insert(children, "4|4"), insert(parents, "2"), insert(parents, "4"))
		_ = r.refuses(start, 5, "children", "id=3")
		r.has("SELECT id FROM children", "1")
		r.expect("SELECT id FROM children", "1", "2", "4")

		// DDL runs the checks before the commit does.
		start = r.catchUpAndStop()
		r.Commit(insert(children, "5|4"))
		r.Commit(remove(parents, "2"), insert(parents, "6"), define(altered(parents, "id int key", "note text")))
		_ = r.refuses(start, 3, "parents", "id=2")
		r.expect("SELECT id FROM parents", "1", "2", "4", "6")
		r.tablesAre("parents", "children")
		r.has("SELECT proname FROM pg_proc WHERE proname LIKE '%rowrelay%'")
	}, onPostgres)
}

func TestWhatIsRefusedOnlyInBulkArrives(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items)
		r.catchUpAndStop()
		r.exec(`CREATE FUNCTION few() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN IF (SELECT count(*) FROM added) > 1 THEN RAISE ''too many''; END IF; RETURN NULL; END'`,
			"CREATE TRIGGER few AFTER INSERT ON items REFERENCING NEW TABLE AS added EXECUTE FUNCTION few()")
		r.Commit(many(0, 3, items, insert, "%d")...)
		r.expect("SELECT id FROM items", "0", "1", "2")
	}, onPostgres)
}
