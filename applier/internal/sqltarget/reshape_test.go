package sqltarget_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/testenv"
)

// neverEmpty adds a reader of items, which looks after each statement that may commit.
func (r *rig) neverEmpty() {
	inner := r.intercept
	r.intercept = func(w *rowbatch.Write, send func() error) error {
		return inner(w, func() error {
			if err := send(); err != nil || !r.mayCommit(w) {
				return err
			}
			if err := testenv.ExpectRows(r.db, "SELECT count(*) FROM items", "3"); err != nil {
				r.Errorf("after %s: %v", w.SQL, err)
			}
			return nil
		})
	}
}

// reshapings are repeat copies under another definition. The old rows with n of 1 and 2 stay, that
// with 3 goes, and one with 4 is new.
var reshapings = map[string]struct{ from, old, to, copied string }{
	"retype":           {"id int key,n int,v short", "1|1|5 2|2|6 3|3|7", "id int key,n int,v int", "1|1|5 2|2|60 4|4|8"},
	"retype of misfit": {"id int key,n int,v short", "1|1|x 2|2|6 3|3|7", "id int key,n int,v int", "1|1|5 2|2|6 4|4|8"},
	"retype of key":    {"id short key,n int", "01|1 02|2 03|3", "id int key,n int", "1|1 2|2 4|4"},
	"rewritten key":    {"id short key,n int", "a|1 b|2 c|3", "id int key,n int", "7|1 8|2 9|4"},
	"new key":          {"id int key,n int", "1|1 2|2 3|3", "id int,n int,code short key", "1|1|a 2|2|b 4|4|c"},
	"key over twins":   {"id int key,n int,v int", "1|1|0 2|2|0 3|3|0", "id int,n int,v int key", "1|1|1 2|2|2 4|4|3"},
	"key dropped":      {"id int key,n int,v int", "1|1|0 2|2|0 3|3|0", "id int,n int,v int", "1|1|9 2|2|9 4|4|9"},
	"keyless":          {"n int,v json", "1|{} 2|- 3|{}", "n int,v json", "1|{} 2|- 4|{}"},
	"keyless retype":   {"n int,v short", "1|x 2|y 3|z", "n int,v int", "1|1 2|1 4|1"},
}

func TestReshapingKeepsWhatTheUserAdded(t *testing.T) {
	t.Parallel()
	for name, change := range reshapings {
		t.Run(name, func(t *testing.T) {
			conform(t, func(r *rig) {
				// MySQL's table has no trigger. MariaDB's has one, whose body the documented grants hide.
				hasTrigger := r.engine != onMySQL
				if r.engine == onMariaDB {
					r.asPlainUser()
				}
				items := table(1, "items", strings.Split(change.from, ",")...)
				r.copy(items, strings.Fields(change.old)...)
				r.catchUpAndStop()
				r.exec("ALTER TABLE items ADD mine varchar(9) NOT NULL DEFAULT 'un,set' CHECK (mine <> ')')", "UPDATE items SET mine = n",
					"CREATE INDEX by_mine ON items (mine)", "CREATE TABLE audit (n int)")
				if hasTrigger {
					r.auditInserts()
				}
				r.intercept = func(_ *rowbatch.Write, send func() error) error { return send() }
				if r.isMySQL() && name == "rewritten key" { // which takes every step
					r.crashEverywhere()
				}
				r.neverEmpty()
				items = altered(items, strings.Split(change.to, ",")...)
				r.MarkStale(items.ID) // as it is until its copy; MySQL has rebuilt it for the check
				r.copy(items, strings.Fields(change.copied)...)
				r.must(r.recover())

				var columns []string
				for _, column := range items.Columns {
					columns = append(columns, column.Name)
				}
				copied := strings.Fields(strings.ReplaceAll(change.copied, "-", "NULL"))
				r.has("SELECT "+strings.Join(columns, ", ")+" FROM items", copied...)
				r.has("SELECT n, mine FROM items", "1|1", "2|2", "4|un,set")
				if noted := strings.Contains(r.Warnings(), "other keys"); noted != (name == "rewritten key") && name != "retype of key" {
					r.Fatalf("the warnings are: %s", r.Warnings())
				}
				r.tablesAre("items", "audit")
				if hasTrigger {
					r.has("SELECT DISTINCT n FROM audit WHERE n = 4", "4")
				}
				if _, err := r.db.Exec("UPDATE items SET mine = ')'"); err == nil {
					r.Fatal("the user's check is gone")
				}
				r.exec(r.dropIndex("by_mine", "items"))
			})
		})
	}
}

// count adds one to the user's column if that needs no wait, and reports whether it did.
func (r *rig) count() bool {
	tx, err := r.db.Begin()
	r.must(err)
	defer func() { _ = tx.Rollback() }()
	hurry := "SET LOCAL lock_timeout = 5"
	if r.isMySQL() {
		hurry = "SELECT n FROM items FOR UPDATE NOWAIT"
	}
	_, err = tx.Exec(hurry)
	if err == nil {
		_, err = tx.Exec("UPDATE items SET mine = mine + 1 WHERE n = 1")
	}
	return err == nil && tx.Commit() == nil
}

func TestReshapingLosesNoWriteOfTheUsers(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rewritten key", "keyless"} {
		t.Run(name, func(t *testing.T) {
			conform(t, func(r *rig) {
				change := reshapings[name]
				counted := 0
				items := table(1, "items", strings.Split(change.from, ",")...)
				r.copy(items, strings.Fields(change.old)...)
				r.catchUpAndStop()
				r.exec("ALTER TABLE items ADD mine int NOT NULL DEFAULT 0")
				r.intercept = func(_ *rowbatch.Write, send func() error) error {
					if r.count() {
						counted++
					}
					return send()
				}
				r.MarkStale(items.ID)
				r.copy(altered(items, strings.Split(change.to, ",")...), strings.Fields(change.copied)...)
				r.catchUpAndStop()
				r.has("SELECT mine FROM items WHERE n IN (1, 4)", strconv.Itoa(counted), "0")
			}, servers...)
		})
	}
}

func (r *rig) auditInserts() {
	if r.engine == onPostgres {
		r.exec("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NEW; END'",
			"CREATE TRIGGER note AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION note()")
	} else {
		r.exec("CREATE TRIGGER note AFTER INSERT ON items FOR EACH ROW BEGIN INSERT INTO audit VALUES (NEW.n); END")
	}
}

func (r *rig) dropIndex(index, table string) string {
	if r.isMySQL() {
		return "DROP INDEX " + index + " ON " + table
	}
	return "DROP INDEX " + index
}

func TestMergeThatReinsertsKeepsOwnValues(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE seats (id int PRIMARY KEY, place int UNIQUE, mine int)")
		seats := table(1, "seats", "id int key", "place int")
		r.copy(seats, "1|1", "2|2")
		r.catchUp()
		r.exec("UPDATE seats SET mine = id")
		r.copy(seats, "1|2", "2|1")
		r.expect("SELECT * FROM seats", "1|2|1", "2|1|2")
	})
}

func TestEqualRowsKeepTheirOwnValues(t *testing.T) {
	conform(t, func(r *rig) {
		large := fmt.Sprintf(`"%s"`, strings.Repeat("x", 1<<20))
		items := table(1, "items", "n int", "doc json", "at point")
		r.copy(items, "1|"+large+"|(1,2)", "1|"+large+"|(1,2)")
		r.catchUp()
		r.exec("ALTER TABLE items ADD mine json", "UPDATE items SET mine = doc")
		r.copy(items, "1|"+large+"|(1,2)", "1|"+large+"|(1,2)", "1|"+large+"|(1,2)")
		r.expect("SELECT count(*), count(mine) FROM items", "3|2")
	})
}

func TestRetypeOfAParentKeepsItsChildren(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "v short")
		r.copy(items, "1|x")
		r.catchUp()
		r.exec("CREATE TABLE notes (item int, FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE)", "INSERT INTO notes VALUES (1)")
		r.copy(altered(items, "id int key", "v int"), "1|5")
		r.expect("SELECT * FROM items, notes", "1|5|1")
		r.exec("DELETE FROM items")
		r.has("SELECT * FROM notes")
	}, servers...)
}

func TestPublishedTableStaysWritable(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE PUBLICATION onward FOR ALL TABLES")
		keyed := table(1, "keyed", "id int key", "n int")
		keyless := table(2, "keyless", "n int")
		r.copy(keyed, "1|1")
		r.copy(keyless, "1")
		r.Commit(update(keyless, "1", "2"))
		r.Commit(beginCopy(keyless), read(keyless, "2"), update(keyless, "2", "3"), endCopy(keyless))
		r.expect("SELECT * FROM keyless", "3")
		r.exec("ALTER TABLE keyed REPLICA IDENTITY USING INDEX keyed_pkey")
		for n, columns := range [][]string{{"id int", "n int key"}, {"id int", "n int"}, {"id int key", "n int"}} {
			keyed = altered(keyed, columns...)
			r.Commit(define(keyed), update(keyed, fmt.Sprint("1|", n+1), fmt.Sprint("1|", n+2)))
			r.expect("SELECT * FROM keyed", fmt.Sprint("1|", n+2))
		}
	}, onPostgres)
}

func TestNamesakesTradeNamespaces(t *testing.T) {
	conform(t, func(r *rig) {
		near := table(1, "price", "id int key")
		far := r.farTable(2, "price")
		r.copy(near, "1")
		r.copy(far, "2")
		r.catchUp()
		near = renamed(near, "price")
		far = renamed(far, "price")
		near.Name, far.Name = far.Name, near.Name
		r.Commit(define(near), define(far))
		r.expect("SELECT * FROM price, "+near.Name.String()+" AS other", "2|1")
	}, servers...)
}
