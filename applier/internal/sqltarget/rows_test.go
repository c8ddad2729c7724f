package sqltarget_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestCopyThenChanges(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "name text", "note text")
		r.copy(items, "1|apple|a", "2|pear|-", "3|fig|c", "4|plum|d")
		r.expect("SELECT * FROM items", "1|apple|a", "2|pear|NULL", "3|fig|c", "4|plum|d")
		r.Commit(insert(items, "5|it's \\ a\ttab\n|"), update(items, "", "1|quince|?"), remove(items, "2|?|?"))
		r.Commit(update(items, "3|?|?", "0|?|?"), update(items, "4|?|?", "3|plum|d"), update(items, "0|?|?", "4|?|moved"))
		r.Commit(insert(items, "6|brief|x"), update(items, "", "6|?|y"), update(items, "6|?|?", "7|?|?"), insert(items, "6|again|z"))
		r.expect("SELECT * FROM items", "1|quince|a", "3|plum|d", "4|fig|moved", "5|it's \\ a\ttab\n|", "6|again|z", "7|brief|y")
		r.stop()
		r.Commit(insert(items, "8|lost|-"), truncate(items), insert(items, "1|last|-"))
		r.expect("SELECT * FROM items", "1|last|NULL")
	})
}

func TestKeysThatDifferOnlyByCollation(t *testing.T) {
	conform(t, func(r *rig) {
		blind := mysqlTable(1, "blind", "name text key", "n int")
		exact := table(2, "exact", "name text key", "n int")
		r.copy(blind, "a|1", "b|2", "c|3")
		r.copy(exact, "k|1", "K|2", "k |3")
		r.catchUp()
		r.Commit(update(blind, "a|1", "A|1"), remove(blind, "b|2"), insert(blind, "B|4"), update(blind, "B|4", "b |5"),
			update(blind, "c|?", "C|?"),
			update(exact, "", "K|20"), remove(exact, "k|?"))
		r.expect("SELECT * FROM blind", "A|1", "b |5", "C|3")
		r.has("SELECT * FROM exact", "K|20", "k |3")
	})
}

func TestKeylessChangesHitOneExactRow(t *testing.T) {
	conform(t, func(r *rig) {
		hits := table(1, "hits", "page text", "weight real", "detail json", "rowid point")
		r.copy(hits, `a|0.1|{"x": 1}|(1,2)`, `a|0.1|{"x": 1}|(1,2)`, `a|0.1|{"x": 1}|(1,2)`, `A|0.1|{"x": 1}|(1,2)`,
			`a |0.1|{"x": 1}|(1,2)`, "-|-|-|-", "-|-|-|-")
		r.Commit(remove(hits, `A|0.1|{"x": 1}|(1,2)`), update(hits, `a |0.1|{"x": 1}|(1,2)`, `padded|0.1|?|(1,2)`),
			remove(hits, `a|0.1|{"x": 1}|(1,2)`), update(hits, "-|-|-|-", "named|-|-|-"))
		r.expect("SELECT page FROM hits", "a", "a", "padded", "named", "NULL")
		r.Commit(remove(hits, "never|-|-|-"))
		r.needsCopy(hits)
		r.copy(hits, "one|-|-|-", "one|-|-|-")
		r.expect("SELECT page FROM hits", "one", "one")
	})
}

func TestBulkPathsTakeAwkwardRows(t *testing.T) {
	test := func(r *rig) {
		r.BatchSize = 10000
		items := mysqlTable(1, "items", "id int key", "name text", "data blob", "state enum")
		postings := mysqlTable(2, "postings", "n int")
		r.copy(items, "1500|taken|-|1")
		r.copy(postings)
		r.catchUp()
		r.Commit(slices.Concat(many(0, 1400, items, insert, "%d|\\N\t'\r\né|\x00\xff\\|2"), many(0, 1400, postings, insert, "%d"))...)
		r.expect("SELECT count(*), min(name), max(length(data)), min(state) FROM items WHERE id < 1400", "1400|\\N\t'\r\né|3|b")
		r.Commit(many(1400, 2600, items, insert, "%d|new|-|1")...)
		r.expect("SELECT count(*) FROM items WHERE name = 'new'", "1200")
		r.Commit(many(1, 2600, items, remove, "%d|?|?|?")...)
		r.expect("SELECT id FROM items", "0")
		r.has("SELECT count(*), count(DISTINCT n) FROM postings", "1400|1400")
	}
	t.Run("load data", func(t *testing.T) {
		r := newRig(t, onMySQL) // no other test runs meanwhile
		r.exec("SET GLOBAL local_infile = ON")
		defer r.exec("SET GLOBAL local_infile = OFF")
		const loads = "SHOW GLOBAL STATUS LIKE 'Com_load'"
		before := r.server.Value(t, loads)
		test(r)
		if r.server.Value(t, loads) == before {
			t.Fatal("LOAD DATA wasn't used")
		}
	})
	conform(t, test)
}

func TestLargeTransactionIsNeverSeenInPart(t *testing.T) {
	conform(t, func(r *rig) {
		postings := table(1, "postings", "n int", "pad text")
		r.copy(postings)
		r.catchUp()
		r.Commit(many(0, 3000, postings, insert, "%d|"+strings.Repeat("x", 4000))...)
		testenv.Eventually(r.T, func() error {
			rows, err := testenv.QueryRows(r.db, "SELECT count(*) FROM postings")
			if err == nil && rows[0] != "0" && rows[0] != "3000" {
				return testenv.Abort(fmt.Errorf("saw %s rows", rows[0]))
			}
			return testenv.ExpectRows(r.db, "SELECT count(*) FROM postings", "3000")
		})
	})
}

func TestLargeValue(t *testing.T) {
	conform(t, func(r *rig) {
		files := mysqlTable(1, "files", "id int key", "data blob")
		data := strings.Repeat("\x00'\\\xff", 3<<20) // which would be past MariaDB's packet if it were escaped
		r.Copy(files, feedtest.Row("1", data))
		r.catchUp()
		var got []byte
		r.must(r.db.QueryRow("SELECT data FROM files").Scan(&got))
		if sha256.Sum256(got) != sha256.Sum256([]byte(data)) {
			r.Fatalf("got another value, of %d bytes", len(got))
		}
		if r.engine == onMariaDB {
			r.Commit(schema.Record{Op: schema.Insert, Table: files, After: feedtest.Row("2", data+data)})
			_ = r.faults(false, "files", "id=2", "max_allowed_packet")
		}
	})
}

func TestMySQLOddValuesStayWithinTheEngine(t *testing.T) {
	conform(t, func(r *rig) {
		odd := mysqlTable(1, "odd", "id int key", "day date", "state enum")
		const query = "SELECT id, concat(day), state + 0 FROM odd"
		r.copy(odd, "0|0000-00-00|0", "1|2024-02-31|1")
		r.Commit(update(odd, "", "1|?|0"), insert(odd, "2|2024-00-00|2"))
		r.expect(query, "0|0000-00-00|0", "1|2024-02-31|0", "2|2024-00-00|2")
		r.copy(odd, "1|2024-02-31|1", "2|0000-00-00|0", "3|-|0")
		r.expect(query, "1|2024-02-31|1", "2|0000-00-00|0", "3|NULL|0")
	}, onMySQL, onMariaDB)
}

func TestSubstitutesAreCountedOrRefused(t *testing.T) {
	conform(t, func(r *rig) {
		days := table(1, "days", "id int key", "day date")
		odd := "infinity"
		if r.engine == onPostgres {
			days = mysqlTable(1, "days", "id int key", "day date")
			odd = "2021-02-31"
		}
		r.copy(days, "1|"+odd, "2|2024-01-01")
		r.catchUp()
		r.Commit(insert(days, "3|"+odd))
		r.expect("SELECT count(*) FROM days", "3")
		r.mentions(r.Warnings(), "days", "column day", "(count: 2)")
		r.stop()
		r.options.Strict = true
		r.Commit(insert(days, "4|"+odd))
		_ = r.faults(false, "days", "id=4", "column day")
	}, servers...)
}

func TestCascades(t *testing.T) {
	conform(t, func(r *rig) {
		members := mysqlTable(1, "members", "team int key", "n int key")
		desks := mysqlTable(2, "desks", "id int key", "team int", "n int")
		tree := mysqlTable(3, "tree", "id int key", "parent int")
		desks.ForeignKeys = []schema.ForeignKey{{
			Columns: []schema.ColumnID{
				101, 102,
			}, Parent: 1, ParentColumns: []schema.ColumnID{100, 101}, OnDelete: schema.SetNullAction, OnUpdate: schema.CascadeAction,
		}}
		tree.ForeignKeys = []schema.ForeignKey{{
			Columns: []schema.ColumnID{101}, Parent: 3, ParentColumns: []schema.ColumnID{100}, OnDelete: schema.CascadeAction,
		}}
		r.copy(members, "1|1", "1|2", "2|1", "3|1")
		r.copy(desks, "10|1|1", "11|1|2", "20|2|1", "30|3|1")
		r.copy(tree, "1|-", "2|1", "3|2", "4|3", "5|-")
		r.Commit(insert(members, "1|3"), insert(desks, "12|1|3"), record(schema.Cascade, members, "1|?", ""),
			record(schema.Cascade, members, "2|?", "22|?"),
			remove(tree, "1|-"), record(schema.Cascade, tree, "?|1", ""))
		r.expect("SELECT * FROM members", "22|1", "3|1")
		r.has("SELECT * FROM desks", "10|NULL|NULL", "11|NULL|NULL", "12|NULL|NULL", "20|22|1", "30|3|1")
		r.has("SELECT id FROM tree", "5")

		r.Commit(beginCopy(members), record(schema.Cascade, members, "3|?", ""))
		r.needsCopy(desks)
	})
}

func TestCascadeBetweenTheUsersTypes(t *testing.T) {
	conform(t, func(r *rig) {
		const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
		r.exec("CREATE TABLE teams (id bigint PRIMARY KEY, tag char(32))", "CREATE TABLE desks (team smallint, tag char(36))")
		teams := mysqlTable(1, "teams", "id int key", "tag uuid")
		desks := mysqlTable(2, "desks", "team int", "tag uuid")
		desks.ForeignKeys = []schema.ForeignKey{
			{Columns: []schema.ColumnID{100}, Parent: 1, ParentColumns: []schema.ColumnID{100}, OnUpdate: schema.CascadeAction},
			{Columns: []schema.ColumnID{101}, Parent: 1, ParentColumns: []schema.ColumnID{101}, OnDelete: schema.CascadeAction},
		}
		r.copy(teams, "1|"+id)
		r.copy(desks, "1|"+id)
		r.Commit(record(schema.Cascade, teams, "1|?", "2|?"))
		r.expect("SELECT team FROM desks", "2")
		r.Commit(record(schema.Cascade, teams, "2|?", ""))
		r.needsCopy(desks)
	})
}

func TestCascadeOnCaseBlindText(t *testing.T) {
	conform(t, func(r *rig) {
		posts := mysqlTable(1, "posts", "id int key", "author text")
		r.copy(posts, "1|ann", "2|ANN", "3|bob")
		r.Commit(record(schema.Cascade, posts, "?|Ann", ""))
		if r.isMySQL() {
			r.exec("CREATE TABLE theirs (id int PRIMARY KEY, author varchar(191) COLLATE utf8mb4_general_ci)")
			theirs := mysqlTable(2, "theirs", "id int key", "author text")
			r.copy(theirs, "1|ann", "2|ANN", "3|bob")
			r.Commit(record(schema.Cascade, theirs, "?|Ann", ""))
			r.expect("SELECT id FROM posts UNION ALL SELECT id FROM theirs", "3", "3")
		} else {
			r.needsCopy(posts)
		}
	})
}
