package sqltarget_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// replaceItems puts a table with an old row in the place of items. As in a dump it has the mark, but on SQLite, which has no other sign.
func (r *rig) replaceItems() {
	create := "CREATE TABLE items (id int PRIMARY KEY, n int)"
	if r.isMySQL() {
		create += " COMMENT '" + catalog.Mark + "'"
	}
	r.exec("DROP TABLE items", create, "INSERT INTO items VALUES (9, 9)")
}

// loses waits for the target to ask for a copy of a table, for a reason.
func (r *rig) loses(table *schema.Table, reason string) {
	r.Helper()
	err := r.failure()
	needs, is := errors.AsType[*applier.NeedsCopy](err)
	if !is || fmt.Sprint(needs.Tables) != fmt.Sprint([]schema.TableID{table.ID}) {
		r.Fatalf("want a copy of %s, got: %v", table.Name, err)
	}
	r.mentions(needs.Reason, reason)
	r.MarkStale(table.ID)
}

func TestLossBetweenSessionsIsCopiedAgain(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|1")
		for i, reason := range []string{"column is gone", "replaced"} {
			r.catchUpAndStop()
			if reason == "replaced" {
				r.replaceItems()
			} else {
				r.exec("ALTER TABLE items DROP COLUMN n")
			}
			r.stands(fmt.Sprintf("at %d, missing [1], staged []", 4+4*i))
			r.loses(items, reason)
			r.copy(items, "1|1")
			r.expect("SELECT id, n FROM items", "1|1")
			r.stands(fmt.Sprintf("at %d, missing [], staged []", 8+4*i))
		}
	})
}

func TestOwnDDLDoesNotHideAReplacement(t *testing.T) {
	t.Parallel()
	items := table(1, "items", "id int key", "n int")
	var rigs []*rig // which wait at the same time
	for _, engine := range append([]string{onSQLite}, servers...) {
		r := newRig(t, engine)
		r.copy(items, "1|1")
		r.catchUp()
		r.replaceItems()
		r.Commit(define(altered(items, "id int key", "n int", "note text")))
		rigs = append(rigs, r)
	}
	for _, r := range rigs {
		r.loses(items, "replaced")
	}
}

func TestBusySessionNoticesAReplacement(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		busy := table(2, "busy", "n int")
		r.BatchSize = 1
		r.copy(items, "1|1")
		r.copy(busy)
		r.catchUpAndStop()
		replaced := false
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			if w.Layout != nil && !replaced {
				replaced = true
				r.replaceItems()
			}
			if replaced && w.SQL == rowbatch.Commit { // so the feed is never empty
				r.Commit(insert(busy, "1"))
			}
			return send()
		}
		r.Commit(insert(busy, "1"))
		r.loses(items, "replaced")
	}, onPostgres)
}

func TestUsersAdditionsAndEarlierEntriesNeedNoCopy(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|1")
		r.catchUpAndStop()
		r.exec("CREATE INDEX mine ON items (n)", "ALTER TABLE items ADD COLUMN note text")
		r.stands("at 4, missing [], staged []")
		r.catchUpAndStop()

		r.exec("UPDATE _rowrelay_tables SET state = replace(state, 'incarnation', 'unknown')")
		r.stands("at 4, missing [], staged []")
		r.Commit()
		r.catchUpAndStop()
		r.replaceItems()
		r.stands("at 5, missing [1], staged []")
	})
}

func TestCopyMeetsARestoreThatAddsKeysLast(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|1")
		r.catchUpAndStop()
		r.exec("ALTER TABLE _rowrelay_checkpoints DROP CONSTRAINT _rowrelay_checkpoints_pkey")
		r.exec("DROP TABLE items", "CREATE TABLE items (id int NOT NULL, n int)")
		_, cure, _ := strings.Cut(r.failure().Error(), "restore of the target seems to be under way; if none is, run: ")
		r.exec(cure)

		r.loses(items, "replaced")
		r.Commit(beginCopy(items), read(items, "1|1"))
		r.catchUp()
		r.exec("INSERT INTO items VALUES (1, 0), (9, 9)", "ALTER TABLE items ADD PRIMARY KEY (id)")
		r.Commit(endCopy(items))
		r.expect("SELECT id, n FROM items", "1|1")
	}, onPostgres)
}

// The documented grants hide MariaDB's ids, and its create_time changes with the session's own DDL too.
func TestReplacementIsToldByTimeWithoutIDs(t *testing.T) {
	conform(t, func(r *rig) {
		nextSecond := func() {
			const query = "SELECT create_time < now() - INTERVAL 1 SECOND FROM information_schema.tables " +
				"WHERE table_schema = database() AND table_name = 'items'"
			testenv.Eventually(r.T, func() error { return testenv.ExpectRows(r.db, query, "1") })
		}
		r.asPlainUser()
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.catchUpAndStop()
		nextSecond()
		r.crashEverywhere()
		items = altered(items, "id int key", "n int fill=1")
		r.Commit(define(items))
		r.must(r.recover())
		r.stop()
		r.intercept = nil
		r.stands("at 6, missing [], staged []")
		r.has(`SELECT count(*) FROM _rowrelay_tables WHERE state LIKE '%incarnation__{_created%'`, "1")
		nextSecond()
		r.replaceItems()
		r.loses(items, "replaced")
	}, onMariaDB)
}

func TestTruncationInTheTargetIsToldFromARewrite(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id)", "CREATE TABLE one PARTITION OF parted FOR VALUES IN (1)",
			"CREATE TABLE two PARTITION OF parted FOR VALUES IN (2)")
		items := table(1, "items", "id int key", "n int")
		parted := table(2, "parted", "id int key")
		r.copy(items, "1|1")
		r.copy(parted, "1", "2")
		r.catchUp()
		for _, harmless := range []string{"ALTER TABLE items ALTER n TYPE bigint", "CREATE TABLE rest PARTITION OF parted DEFAULT"} {
			r.stop()
			r.exec(harmless)
			r.catchUp()
		}
		r.stop()
		r.exec("TRUNCATE items, one", "INSERT INTO items VALUES (2, 2)")
		r.needsCopy(items, parted)
		r.copy(items, "1|1")
		r.copy(parted, "1", "2")
		r.expect("SELECT id FROM items UNION ALL SELECT id FROM parted", "1", "1", "2")
	}, onPostgres)
}

// The server is private, since another test's open transaction would keep the rows from being frozen.
func TestVacuumFullCausesNoCopy(t *testing.T) {
	t.Parallel()
	r := rigOn(t, testenv.StartPostgres(t, "fsync=off"))
	items := table(1, "items", "id int key")
	r.copy(items, "1")
	r.catchUpAndStop()
	r.exec("VACUUM FULL items")
	r.Commit(insert(items, "2"))
	r.expect("SELECT id FROM items", "1", "2")
}
