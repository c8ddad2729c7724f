package sqltarget_test

import (
	"testing"

	"rowrelay/schema"
)

// step is a source transaction, and what a query gives after it.
type step struct {
	records []schema.Record
	query   string
	want    []string
}

type script []step

func (s *script) add(records ...schema.Record) { *s = append(*s, step{records: records}) }

func (s script) gives(query string, want ...string) {
	s[len(s)-1].query = query
	s[len(s)-1].want = want
}

// play runs a script step by step, with a crash at every point, and then as one backlog.
func play(t *testing.T, s script, tables ...string) {
	t.Parallel()
	t.Run("crashing", func(t *testing.T) {
		conform(t, func(r *rig) {
			r.crashEverywhere()
			for _, step := range s {
				r.Commit(step.records...)
				r.must(r.recover())
				if step.query != "" {
					r.has(step.query, step.want...)
				}
			}
			r.tablesAre(tables...)
		})
	})
	t.Run("backlog", func(t *testing.T) {
		conform(t, func(r *rig) {
			for _, step := range s {
				r.Commit(step.records...)
			}
			r.expect(s[len(s)-1].query, s[len(s)-1].want...)
			r.tablesAre(tables...)
		})
	})
}

func TestColumnChanges(t *testing.T) {
	var s script
	v := table(1, "items", "id int key", "a short", "b short")
	v.Indexes = []schema.Index{{Name: "by_a", Columns: []schema.ColumnID{v.Columns[1].ID}}}
	alter := func(columns ...string) schema.Record {
		v = altered(v, columns...)
		return define(v)
	}
	s.add(beginCopy(v), read(v, "1|a1|b1"), endCopy(v))

	s.add(insert(v, "2|a2|b2"), alter("id int key", "a short", "b short", "n int fill=7", "note text fill=it's"), insert(v, "3|a3|b3|3|-"))
	s.gives("SELECT * FROM items", "1|a1|b1|7|it's", "2|a2|b2|7|it's", "3|a3|b3|3|NULL")

	s.add(alter("id int key", "a short was=b", "b short was=a", "n int", "note text"), update(v, "", "1|x|?|?|?"))
	s.gives("SELECT id, a, b FROM items", "1|x|a1", "2|b2|a2", "3|b3|a3")

	// The names stay where they are, and the columns trade places under them.
	s.add(alter("id int key", "a short was=b", "b short was=a", "n bigint", "note text"), update(v, "", "2|?|?|5000000000|?"))
	s.gives("SELECT id, a, b, n FROM items", "1|a1|x|7", "2|a2|b2|5000000000", "3|a3|b3|3")

	s.add(alter("n bigint", "id int key", "b long was=a", "fresh int"), insert(v, "4|4|longer than twenty characters|4"))
	s.gives("SELECT n, id, b, fresh FROM items", "7|1|a1|NULL", "5000000000|2|a2|NULL", "3|3|a3|NULL",
		"4|4|longer than twenty characters|4")

	s.add(alter("n bigint key", "id int", "b long"), insert(v, "8|1|twin"), insert(v, "9|-|none"), remove(v, "4|?|?"))
	s.gives("SELECT n, id FROM items", "7|1", "5000000000|2", "3|3", "8|1", "9|NULL")

	s.add(alter("n bigint", "b long"), insert(v, "8|twin"), remove(v, "3|a3"), remove(v, "9|none"))
	s.gives("SELECT n, b FROM items", "7|a1", "5000000000|a2", "8|twin", "8|twin")
	play(t, s, "items")
}

func TestTableChanges(t *testing.T) {
	var s script
	left := mysqlTable(1, "a", "id int key")
	right := mysqlTable(2, "b", "id int key")
	s.add(beginCopy(left), read(left, "1"), endCopy(left), beginCopy(right), read(right, "2"), endCopy(right))

	left = renamed(left, "b")
	right = renamed(right, "a")
	s.add(define(left), define(right), insert(left, "11"))
	s.gives("SELECT 'a', id FROM a UNION SELECT 'b', id FROM b", "a|2", "b|1", "b|11")

	// As gh-ost does it.
	ghost := mysqlTable(3, "_a_gho", "id int key", "name text")
	s.add(beginCopy(ghost), endCopy(ghost), insert(ghost, "2|two"))
	right = renamed(right, "_a_del")
	ghost = renamed(ghost, "a")
	s.add(define(ghost), define(right))
	s.add(dropped(right), truncate(left), insert(ghost, "3|three"))
	s.gives("SELECT * FROM a UNION SELECT id, 'b' FROM b UNION SELECT id, 'kept' FROM _a_del", "2|two", "3|three", "2|kept")

	// A new table takes the name of a dropped one, and then a renamed one does.
	again := mysqlTable(4, "a", "name text key", "day date")
	s.add(dropped(ghost), beginCopy(again), read(again, "x|-"), endCopy(again))
	s.gives("SELECT * FROM a", "x|NULL")
	again = renamed(again, "b")
	s.add(dropped(left), define(again), insert(again, "y|-"))
	s.gives("SELECT * FROM b", "x|NULL", "y|NULL")
	play(t, s, "_a_del", "b")
}

func TestEnumLabels(t *testing.T) {
	conform(t, func(r *rig) {
		labelled := func(t *schema.Table, native string, labels ...string) *schema.Table {
			t.Columns[1].Type = mysqlTypes["enum"]
			if t.Engine == schema.Postgres {
				name := schema.Name{Namespace: "public", Local: "mood"}
				t.Types = []schema.UserType{{Name: name, Form: schema.EnumForm, Labels: labels}}
				t.Columns[1].Type = schema.Type{Kind: schema.Enum, Base: "mood", Defined: &name}
			}
			t.Columns[1].Type.Native = native
			t.Columns[1].Type.Labels = labels
			return t
		}
		const mood = `"public"."mood"`
		columns := []string{"id int key", "state enum"}
		p := labelled(table(1, "p", columns...), mood, "a", "b")
		m := labelled(mysqlTable(2, "m", columns...), "enum('a','b')", "a", "b")
		r.copy(p, "1|b")
		r.copy(m, "1|2")
		r.catchUp()
		p2 := labelled(altered(p, columns...), mood, "a", "new", "b")
		m2 := labelled(altered(m, columns...), "enum('a','new','b')", "a", "new", "b")
		r.Commit(insert(p, "2|a"), define(p2), insert(p2, "3|new"))
		r.Commit(define(m2), insert(m2, "3|2"))
		r.expect("SELECT * FROM p", "1|b", "2|a", "3|new")
		r.has("SELECT * FROM m", "1|b", "3|new")
	})
}

func TestRetypeThatNeedsACopy(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n text")
		if r.engine == onPostgres {
			items = mysqlTable(1, "items", "id int key", "n text")
		}
		r.copy(items, "1|007")
		r.catchUp()
		items = altered(items, "id int key", "n int")
		r.Commit(define(items), insert(items, "2|8"))
		r.needsCopy(items)
		r.Commit(beginCopy(items), read(items, "1|7"))
		r.expect("SELECT * FROM items", "1|007")
		r.Commit(read(items, "2|8"), endCopy(items))
		r.expect("SELECT * FROM items", "1|7", "2|8")
		r.tablesAre("items")
	})
}

func TestTargetChangedByHand(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|1")
		for _, damage := range []string{"ALTER TABLE items DROP COLUMN n", "DROP TABLE items"} {
			r.Commit(update(items, "", "1|2"))
			r.catchUp()
			r.exec(damage)
			r.Commit(update(items, "", "1|3"))
			r.needsCopy(items)
			r.copy(items, "1|3")
			r.expect("SELECT * FROM items", "1|3")
		}
	})
}

func TestIndexesFollowTheSource(t *testing.T) {
	conform(t, func(r *rig) {
		query := "SELECT count(DISTINCT index_name) FROM information_schema.statistics " +
			"WHERE table_schema = database() AND index_name LIKE 'by_name%' AND non_unique"
		switch r.engine {
		case onPostgres:
			query = "SELECT count(*) FROM pg_indexes WHERE indexname LIKE 'by_name%' AND indexdef NOT LIKE '%UNIQUE%'"
		case onSQLite:
			query = "SELECT count(*) FROM sqlite_schema WHERE name LIKE 'by_name%' AND sql NOT LIKE '%UNIQUE%'"
		}
		items := table(1, "items", "id int key", "name short")
		items.Indexes = []schema.Index{{Name: "by_name", Columns: []schema.ColumnID{items.Columns[1].ID}}}
		r.Commit(beginCopy(items), read(items, "1|a"))
		r.expect(query, "0")
		r.Commit(endCopy(items))
		r.expect(query, "1")
		items = altered(items, "id int key", "name long")
		r.Commit(define(items))
		r.expect(query, "1")
		items = renamed(items, "items")
		items.Indexes = nil
		r.Commit(define(items))
		r.expect(query, "0")
	})
}
