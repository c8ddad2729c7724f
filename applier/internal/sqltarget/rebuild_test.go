package sqltarget_test

import (
	"testing"

	"rowrelay/schema"
)

// moved is a table's next version under another name, as a source defines it.
func moved(old *schema.Table, name string) *schema.Table {
	next := renamed(old, name)
	next.Follow(old)
	return next
}

func TestAToolsTablesGoWhenTheSourceDropsThem(t *testing.T) {
	conform(t, func(r *rig) {
		// The first two are the user's own.
		old := mysqlTable(1, "_a_old", "id int key")
		draft := mysqlTable(2, "_a_new", "id int key")
		a := mysqlTable(3, "a", "id int key")
		ghost := mysqlTable(4, "_a_gho", "id int key", "name text")
		notes := mysqlTable(5, "_a_ghc", "id int key", "hint text")
		abandoned := mysqlTable(6, "__a_new", "id int key", "n int")
		for _, table := range []*schema.Table{old, draft, a} {
			r.copy(table, "1")
		}
		for _, table := range []*schema.Table{ghost, notes, abandoned} {
			r.copy(table, "1|2")
		}
		a = moved(a, "_a_20260101120000_del")
		ghost = moved(ghost, "a")
		r.Commit(dropped(abandoned))
		r.catchUp()
		r.Commit(define(a), define(ghost))
		r.Commit(dropped(a), dropped(notes), dropped(old), dropped(draft))
		r.expect("SELECT * FROM a", "1|2")
		r.tablesAre("a", "_a_old", "_a_new")
	})
}

func TestASwapLeavesTheUsersAdditionsUnderTheTablesName(t *testing.T) {
	conform(t, func(r *rig) {
		cases := map[string]string{"c": "ALTER TABLE c ADD mine int", "i": "CREATE INDEX mine ON i (n)"}
		if r.engine == onPostgres {
			cases["g"] = "GRANT SELECT ON g TO PUBLIC"
		}
		var id schema.TableID
		var names []string
		for name, addition := range cases {
			id += 2
			names = append(names, name)
			old := mysqlTable(id-1, name, "id int key", "n int")
			next := mysqlTable(id, "_"+name+"_new", "id int key", "n int", "added text")
			if name == "i" {
				next.Name.Local = "named_by_the_user"
			}
			r.copy(old, "1|1")
			r.copy(next, "1|1|x")
			r.catchUp()
			r.exec(addition)
			if name == "c" {
				r.exec("UPDATE c SET mine = 7")
			}
			old = moved(old, "_"+name+"_old")
			next = moved(next, name)
			r.Commit(define(old), define(next))
			r.needsCopy(old)
			r.needsCopy(next)
			// Either copy may come first.
			if name == "c" {
				r.copy(old, "1|1")
			}
			r.copy(next, "1|1|x", "2|2|y")
			if name == "i" {
				r.copy(old, "1|1")
			}
			r.Commit(dropped(old))
			r.expect("SELECT id, n, added FROM "+name, "1|1|x", "2|2|y")
		}
		r.tablesAre(names...)
		r.has("SELECT id, mine FROM c", "1|7", "2|NULL")
		switch {
		case r.isMySQL():
			r.exec("DROP INDEX mine ON i")
		case r.engine == onSQLite:
			r.has("SELECT tbl_name FROM sqlite_schema WHERE name = 'mine'", "i")
		default:
			r.has("SELECT tablename FROM pg_indexes WHERE indexname = 'mine'", "i")
			r.has("SELECT has_table_privilege('public', 'g', 'SELECT')::text", "true")
		}
	})
}

func TestATableThatReplacesADroppedOneKeepsTheUsersColumns(t *testing.T) {
	conform(t, func(r *rig) {
		old := table(1, "rate", "id int key")
		next := table(2, "rate_next", "id int key", "n int")
		r.copy(old, "1")
		r.copy(next, "1|2")
		r.catchUp()
		r.exec("ALTER TABLE rate ADD mine int", "UPDATE rate SET mine = 7")
		next = moved(next, "rate")
		r.Commit(dropped(old), define(next))
		r.needsCopy(next)
		r.copy(next, "1|2")
		r.expect("SELECT id, n, mine FROM rate", "1|2|7")
		r.tablesAre("rate")
	})
}
