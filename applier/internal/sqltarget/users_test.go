package sqltarget_test

import (
	"errors"
	"testing"

	"rowrelay/applier"
	"rowrelay/testenv"
)

func TestUsersColumns(t *testing.T) {
	conform(t, func(r *rig) {
		identity := map[string]string{
			onPostgres: "GENERATED ALWAYS AS IDENTITY", onMySQL: "AUTO_INCREMENT", onMariaDB: "AUTO_INCREMENT",
		}[r.engine]
		r.exec(`CREATE TABLE items (mine varchar(9) DEFAULT 'unset', "Name" varchar(30), ` +
			`twice int GENERATED ALWAYS AS (n * 2) STORED, n int, id integer ` + identity + " PRIMARY KEY)")
		items := table(1, "items", "id int key", "name short", "n int", "twice int")
		r.copy(items, "0|zero|0|0", "1|one|1|2")
		r.expect("SELECT * FROM items", "unset|zero|0|0|0", "unset|one|2|1|1")
		r.exec("UPDATE items SET mine = 'set'")
		r.Commit(update(items, "", "0|nil|4|8"), update(items, "1|?|?|?", "2|two|2|4"))
		r.expect(`SELECT id, "Name", twice FROM items`, "0|nil|8", "2|two|4")
		r.copy(items, "0|again|4|8")
		r.expect("SELECT * FROM items", "set|again|8|4|0")

		// A column is renamed and added, but never dropped or retyped.
		items = altered(items, "id bigint key", "title long was=name", "added int fill=3")
		r.Commit(define(items), insert(items, "5|five|-"))
		r.expect("SELECT id, title, n, added FROM items", "0|again|4|3", "5|five|NULL|NULL")
		if r.engine != onSQLite {
			r.Commit(insert(items, "6|fits|-"), insert(items, "7|this is longer than thirty characters|-"), insert(items, "8|fits|-"))
			_ = r.faults(false, "items", "id=7")
		}
	})
}

func TestUsersUniqueKeySeesTheSourcesOrder(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE seats (id int PRIMARY KEY, place int UNIQUE)")
		seats := table(1, "seats", "id int key", "place int")
		r.copy(seats, "1|1", "2|2")
		r.catchUp()
		r.Commit(update(seats, "", "1|0"), update(seats, "", "2|1"), update(seats, "", "1|2"))
		r.expect("SELECT * FROM seats", "1|2", "2|1")
		r.copy(seats, "1|1", "2|2")
		r.expect("SELECT * FROM seats", "1|1", "2|2")
		r.Commit(insert(seats, "3|2"))
		_ = r.faults(false, "seats", "id=3")
		r.has("SELECT * FROM seats", "1|1", "2|2")
	})
}

// swapUnderChildren gives a parent table a new copy in which its unique values have changed places.
func (r *rig) swapUnderChildren(onDelete string) {
	r.exec("CREATE TABLE seats (id int PRIMARY KEY, place int, CONSTRAINT one_place UNIQUE (place))",
		"CREATE TABLE tickets (id int PRIMARY KEY, seat int, FOREIGN KEY (seat) REFERENCES seats (id) ON DELETE "+onDelete+")")
	seats := table(1, "seats", "id int key", "place int")
	tickets := table(2, "tickets", "id int key", "seat int")
	r.copy(seats, "1|1", "2|2")
	r.copy(tickets, "7|1")
	r.catchUp()
	r.copy(seats, "1|2", "2|1")
}

const seatsAndTickets = "SELECT * FROM seats UNION ALL SELECT * FROM tickets"

func TestCopyMovesUniqueValuesBetweenParents(t *testing.T) {
	conform(t, func(r *rig) {
		r.swapUnderChildren("NO ACTION")
		r.expect(seatsAndTickets, "1|2", "2|1", "7|1")
	})
}

func TestCopyNeverSetsOffACascadeToMoveUniqueValues(t *testing.T) {
	conform(t, func(r *rig) {
		r.swapUnderChildren("CASCADE")
		if r.engine == onPostgres {
			_ = r.faults(false, "one_place", "DEFERRABLE")
			r.exec("ALTER TABLE seats DROP CONSTRAINT one_place, ADD UNIQUE (place) DEFERRABLE")
		}
		r.expect(seatsAndTickets, "1|2", "2|1", "7|1")
	})
}

func TestChildWaitsForAParentWhoseCopyIsInTheSameBatch(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE parents (id int PRIMARY KEY)", "CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents)")
		parents := table(1, "parents", "id int key")
		children := table(2, "children", "id int key", "parent int")
		r.copy(parents, "1")
		r.copy(children)
		r.catchUpAndStop()
		r.MarkStale(parents.ID)
		r.Commit(insert(parents, "2"), insert(children, "7|2"))
		r.copy(parents, "1", "2")
		r.needsCopy(children)
		r.copy(children, "7|2")
		r.expect("SELECT * FROM children", "7|2")
	}, onPostgres)
}

func TestUsersForeignKeys(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE parents (id int PRIMARY KEY)",
			"CREATE TABLE children (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parents (id))")
		children := table(1, "children", "id int key", "parent int")
		parents := table(2, "parents", "id int key")
		const both = "SELECT id FROM children UNION ALL SELECT id FROM parents"
		r.Commit(beginCopy(children), read(children, "10|1"), endCopy(children), beginCopy(parents))
		r.catchUp()
		r.Commit(read(parents, "1"), insert(children, "11|1"), endCopy(parents))
		r.expect(both, "1", "10", "11")
		r.Commit(insert(parents, "2"), update(children, "", "10|2"), remove(children, "11|?"), remove(parents, "1"))
		r.expect(both, "2", "10")
		r.copy(parents, "3")
		r.copy(children, "30|3")
		r.expect(both, "3", "30")
		r.Commit(truncate(parents), truncate(children))
		r.expect(both)
		if r.engine != onPostgres {
			return
		}
		r.mentions("["+r.Warnings()+"]", "[]")
		r.copy(children, "40|4")
		testenv.Eventually(r.T, func() error {
			if r.Stalled() == nil {
				return errors.New("the target doesn't say that it waits")
			}
			return nil
		})
		r.mentions(r.Stalled().Error(), "children", "foreign key")
		r.copy(parents, "4")
		r.expect(both, "4", "40")
	})
}

func TestUsersTriggersSeeEachChangeOnce(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, n int)", "CREATE TABLE audit (n int)")
		if r.engine == onPostgres {
			r.exec("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NEW; END'",
				"CREATE TRIGGER note AFTER UPDATE ON items FOR EACH ROW EXECUTE FUNCTION note()")
		} else {
			r.exec("CREATE TRIGGER note AFTER UPDATE ON items FOR EACH ROW BEGIN INSERT INTO audit VALUES (NEW.n); END")
		}
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|0", "2|0")
		r.catchUp()
		r.Commit(update(items, "", "1|1"), update(items, "", "1|2"))
		r.catchUp()
		r.copy(items, "1|2", "2|3")
		r.expect("SELECT n FROM audit", "1", "2", "3")
	})
}

func TestExistingRows(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, name varchar(9))", "INSERT INTO items VALUES (1, 'user'), (2, 'user')")
		items := table(1, "items", "id int key", "name short")
		r.copy(items, "2|shop", "3|shop")
		_ = r.faults(true, "items", "replace", "keep")

		r.options.Existing = applier.Keep
		r.expect("SELECT * FROM items", "1|user", "2|shop", "3|shop")
		other := r.another()
		other.copy(items, "4|other")
		other.catchUp()
		r.Commit(remove(items, "3|?"), truncate(items), insert(items, "1|shop"))
		r.expect("SELECT * FROM items", "1|shop", "2|shop", "4|other")
		r.mentions(r.Warnings(), "items", "truncated")

		third := r.another()
		third.options.Existing = applier.Replace
		third.copy(items)
		_ = third.faults(true, "items", "belongs to")

		// The setting changes, and changes back.
		r.stop()
		r.options.Existing = applier.Replace
		_ = r.faults(true, "items", "pipeline other")
		other.stop()
		r.must(other.target().Release(r.Context(), other.Owner))
		r.needsCopy(items)
		r.copy(items, "1|shop")
		r.expect("SELECT * FROM items", "1|shop")
		r.stop()
		r.options.Existing = applier.Keep
		r.exec("INSERT INTO items VALUES (5, 'user')")
		r.copy(items, "1|again")
		r.expect("SELECT * FROM items", "1|again", "5|user")
	})
}

func TestViewThatBlocksDDLIsNamed(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int", "note text")
		r.copy(items, "1|2|x")
		changes := [][]string{{"id int key", "n int"}}
		if r.engine == onPostgres {
			changes = append(changes, []string{"id int key", "n bigint"})
		}
		for _, columns := range changes {
			r.catchUp()
			r.exec("CREATE VIEW report AS SELECT id, " + items.Columns[len(items.Columns)-1].Name + " FROM items")
			items = altered(items, columns...)
			r.Commit(define(items))
			_ = r.faults(false, "items", "report")
			r.exec("DROP VIEW report")
			r.expect("SELECT * FROM items", "1|2")
		}
	}, onPostgres, onSQLite)
}

func TestUsersLooseKeyNeverMergesRows(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE tags (name varchar(20) COLLATE utf8mb4_general_ci PRIMARY KEY, n int)")
		tags := table(1, "tags", "name short key", "n int")
		r.copy(tags, "a|1")
		r.expect("SELECT * FROM tags", "a|1")
		r.Commit(insert(tags, "A|2"))
		_ = r.faults(false, "tags", `name="A"`)
		r.MarkStale(tags.ID)
		r.copy(tags, "a|1", "A|2")
		_ = r.faults(false, "tags")
		r.has("SELECT * FROM tags", "a|1")
	}, onMySQL, onMariaDB)
}
