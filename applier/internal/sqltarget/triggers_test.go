package sqltarget_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"rowrelay/replicator"
	mysqlsource "rowrelay/replicator/mysql"
	postgressource "rowrelay/replicator/postgres"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// The documented grants.
const (
	mysqlReads  = "SELECT, LOCK TABLES"
	mysqlWrites = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"
)

// withSource returns a database of the target's engine, whose triggers count as the source's. SQLite's is on PostgreSQL.
func (r *rig) withSource() *rig {
	source := newRig(r.T, strings.Replace(r.engine, onSQLite, onPostgres, 1))
	r.readTriggersAt(source, source.options.URL)
	return source
}

func (r *rig) readTriggersAt(source *rig, url string) {
	open := postgressource.New
	if source.isMySQL() {
		open = mysqlsource.New
	}
	opened, err := open(replicator.Options{URL: url, Pipeline: "shop"})
	r.must(err)
	r.Triggers = func(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
		reader := opened.Triggers()
		defer reader.Close()
		if source.isMySQL() {
			query.Table.Namespace = source.server.Name
		}
		return reader.Read(ctx, query)
	}
}

// userWith returns the URL of a new user of MySQL's.
func (r *rig) userWith(privileges string) string {
	user := r.server.NewUser(r.T)
	r.exec("GRANT " + privileges + " ON " + r.server.Name + ".* TO " + user)
	return r.server.URLAs(user, testenv.Password)
}

// stamp makes a trigger that overwrites the column "stamp" of each new or changed row.
func (r *rig) stamp(name, table, value string) {
	r.Helper()
	switch r.engine {
	case onPostgres:
		r.exec("CREATE FUNCTION "+name+"() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.stamp := "+value+"; RETURN NEW; END'",
			"CREATE TRIGGER "+name+" BEFORE INSERT OR UPDATE ON "+table+" FOR EACH ROW EXECUTE FUNCTION "+name+"()")
	case onSQLite:
		r.exec("CREATE TRIGGER " + name + " AFTER INSERT ON " + table + " BEGIN " +
			"UPDATE " + table + " SET stamp = " + value + " WHERE id = NEW.id; END")
	default:
		r.exec("CREATE TRIGGER " + name + " BEFORE INSERT ON " + table + " FOR EACH ROW SET NEW.stamp = " + value)
	}
}

const createStamped = "CREATE TABLE items (id int PRIMARY KEY, stamp int)"

func stampedItems() *schema.Table { return table(1, "items", "id int key", "stamp int") }

func (r *rig) checkTriggers() error {
	return r.target().CheckTriggers(r.Context(), r.Owner.Pipeline, r.Source())
}

// getPastTriggers follows the refusal of an engine that can't turn triggers off.
func (r *rig) getPastTriggers(names ...string) {
	r.Helper()
	if r.engine != onPostgres {
		r.cure(r.faults(true, append(names, "DROP TRIGGER")...))
	}
}

func TestSharedTriggersDontRunAgain(t *testing.T) {
	conform(t, func(r *rig) {
		for _, db := range []*rig{r, r.withSource()} {
			db.exec("CREATE TABLE plain (id int PRIMARY KEY)", createStamped, "CREATE TABLE others (id int PRIMARY KEY, stamp int)")
			db.stamp("one", "items", "91")
			db.stamp("two", "others", "92")
		}
		plain := table(3, "plain", "id int key")
		items := stampedItems()
		others := table(2, "others", "id int key", "stamp int")
		r.copy(plain, "1")
		r.copy(items, "1|1", "2|2")
		r.copy(others, "1|1")
		if r.engine != onPostgres {
			refusal := r.faults(true, "one on ", "two on ")
			r.mentions(r.checkTriggers().Error(), refusal.Error())
			r.has("SELECT id FROM plain UNION ALL SELECT id FROM items")
			r.cure(refusal)
		}
		r.must(r.checkTriggers())
		r.expect("SELECT * FROM items UNION ALL SELECT * FROM others", "1|1", "2|2", "1|1")
		r.Commit(insert(items, "3|3"), insert(plain, "2"), update(items, "", "1|4"), record(schema.Repair, items, "", "2|5"))
		r.expect("SELECT * FROM items", "1|4", "2|5", "3|3")
		r.copy(items, "1|6", "4|7")
		r.expect("SELECT * FROM items", "1|6", "4|7")
	})
}

func TestSameTriggerUnderAnotherName(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		source.exec(createStamped)
		source.stamp("theirs", "items", "9")
		r.exec(createStamped)
		r.stamp("ours", "items", " 9")
		r.copy(stampedItems(), "1|1")
		r.getPastTriggers("ours")
		r.expect("SELECT * FROM items", "1|1")
	}, servers...)
}

func TestOwnTriggerFiresWithTheLeastGrants(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		source.exec(createStamped)
		source.stamp("theirs", "items", "8")
		r.exec(createStamped)
		r.stamp("ours", "items", "9")
		if r.engine != onSQLite {
			r.asPlainUser()
		}
		if r.engine == onPostgres {
			r.exec("GRANT ALL ON items TO PUBLIC")
		}
		r.copy(stampedItems(), "1|1")
		r.Commit(insert(stampedItems(), "2|2"))
		r.expect("SELECT * FROM items", "1|9", "2|9")
	})
}

func TestMigrationAddsATriggerOnBothSides(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		items := stampedItems()
		source.exec(createStamped)
		r.copy(items, "1|1")
		r.Commit(insert(items, "2|2"))
		r.catchUp()
		source.stamp("late", "items", "9")
		r.stamp("late", "items", "9")
		r.Commit(insert(items, "3|3"))
		r.getPastTriggers("late")
		r.expect("SELECT * FROM items", "1|1", "2|2", "3|3")
	})
}

func TestTriggerReachesTheTargetFirst(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		items := stampedItems()
		source.exec(createStamped)
		r.copy(items, "1|1")
		r.catchUp()
		r.stamp("late", "items", "9")
		r.Commit(insert(items, "2|2"))
		r.expect("SELECT * FROM items", "1|1", "2|9")
		source.stamp("late", "items", "9")
		r.Commit(insert(items, "3|3"))
		r.needsCopy(items)
		r.copy(items, "1|1", "2|2", "3|3")
		r.getPastTriggers("late")
		r.expect("SELECT * FROM items", "1|1", "2|2", "3|3")
	})
}

func TestTriggersAreRememberedWhileTheSourceIsDown(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		items := stampedItems()
		others := table(2, "others", "id int key", "stamp int")
		for _, db := range []*rig{r, source} {
			db.exec(createStamped, "CREATE TABLE others (id int PRIMARY KEY, stamp int)")
			db.stamp("shared", "items", "8")
		}
		r.stamp("own", "others", "9")
		r.copy(items)
		r.copy(others)
		r.catchUpAndStop()

		// The source has renamed the table, and the log doesn't say so yet.
		source.exec("ALTER TABLE items RENAME TO goods")
		r.Commit(insert(items, "1|1"))
		r.expect("SELECT * FROM items", "1|1")
		r.stop()

		errDown := errors.New("the source is down")
		r.Triggers = func(context.Context, schema.TriggerQuery) (schema.TriggerList, error) {
			return schema.TriggerList{}, errDown
		}
		r.Commit(insert(items, "2|2"), insert(others, "3|3"))
		r.expect("SELECT * FROM items UNION ALL SELECT * FROM others", "1|1", "2|2", "3|9")
		r.stamp("unjudged", "others", "7")
		r.Commit(insert(others, "4|4"))
		if err := r.failure(); !errors.Is(err, errDown) {
			r.Fatalf("want the target to wait for the source, got: %v", err)
		}
	}, onPostgres)
}

func TestHiddenTriggers(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ source, target bool }{"source": {true, false}, "target": {false, true}, "both": {true, true}}
	for name, hides := range cases {
		t.Run(name, func(t *testing.T) {
			conform(t, func(r *rig) {
				source := r.withSource()
				made := table(2, "made", "id int key")
				source.exec("CREATE TABLE made (id int PRIMARY KEY)")
				if hides.source {
					r.readTriggersAt(source, source.userWith(mysqlReads))
				}
				if hides.target {
					r.options.URL = r.userWith(mysqlWrites)
				}
				r.copy(made, "1")
				r.expect("SELECT * FROM made", "1")
				r.stop()
				for _, db := range []*rig{r, source} {
					db.exec(createStamped)
					db.stamp("shared", "items", "9")
				}
				r.copy(stampedItems(), "1|1")
				if hides.source && hides.target && r.engine == onMySQL {
					r.cure(r.faults(true, "items", "GRANT TRIGGER"))
				}
				r.getPastTriggers("shared")
				r.expect("SELECT * FROM items", "1|1")
			}, onMySQL, onMariaDB)
		})
	}
}

func TestTheCommentOfADumpDoesntVouchForHiddenTriggers(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		source.exec("CREATE TABLE made (id int PRIMARY KEY)")
		r.readTriggersAt(source, source.userWith(mysqlReads))
		r.options.URL = r.userWith(mysqlWrites)
		r.copy(table(2, "made", "id int key"), "1")
		r.expect("SELECT * FROM made", "1")
		r.stop()
		r.must(r.checkTriggers())

		for _, db := range []*rig{r, source} {
			db.exec(createStamped + " COMMENT 'made by rowrelay'")
			db.stamp("shared", "items", "9")
		}
		r.copy(stampedItems(), "1|1")
		refusal := r.faults(true, "items", "GRANT TRIGGER")
		r.mentions(r.checkTriggers().Error(), refusal.Error())
		r.cure(refusal)
		r.getPastTriggers("shared")
		r.expect("SELECT * FROM items", "1|1")
	}, onMySQL)
}

func TestHiddenTriggerThatComesLaterIsUndone(t *testing.T) {
	conform(t, func(r *rig) {
		source := r.withSource()
		items := stampedItems()
		source.exec(createStamped)
		r.options.URL = r.userWith(mysqlWrites)
		r.copy(items, "1|1")
		r.catchUp()
		r.stamp("late", "items", "9")
		source.stamp("late", "items", "9")
		r.Commit(insert(items, "2|2"))
		r.needsCopy(items)
		r.copy(items, "1|1", "2|2")
		r.getPastTriggers("late")
		r.expect("SELECT * FROM items", "1|1", "2|2")
	}, onMySQL)
}

func TestOnUpdateCurrentTimestampKeepsTheSourcesValue(t *testing.T) {
	conform(t, func(r *rig) {
		const stamped = " datetime DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP"
		r.exec("CREATE TABLE items (id int, day" + stamped + ", parent int, changed" + stamped +
			", mine" + stamped + ", PRIMARY KEY (id, day))")
		items := mysqlTable(1, "items", "id int key", "day date key", "parent int", "changed date")
		for _, p := range []int{1, 3} {
			items.Columns[p].Type = schema.Type{Kind: schema.Timestamp, Native: "datetime", Base: "datetime"}
		}
		const then = "2005-05-24 00:00:00"
		const years = "SELECT id, year(day), parent, year(changed), year(mine) > 2001 FROM items"
		r.copy(items, "1|"+then+"|1|"+then, "2|"+then+"|2|"+then, "3|"+then+"|3|"+then)
		r.catchUp()
		r.Commit(update(items, "", "1|"+then+"|7|?"), record(schema.Cascade, items, "?|?|2|?", "?|?|8|?"))
		r.expect(years, "1|2005|7|2005|1", "2|2005|8|2005|1", "3|2005|3|2005|0")

		// The same migration has added the column in the target already.
		r.exec("ALTER TABLE items ADD added int")
		wider := items.Clone()
		wider.Version++
		added := schema.Column{ID: 999, Name: "added", Type: mysqlTypes["int"], Backfill: &schema.Value{Data: []byte("5")}}
		wider.Columns = append(wider.Columns, added)
		r.Commit(define(wider))
		r.expect("SELECT DISTINCT year(day), year(changed), added FROM items", "2005|2005|5")
	}, onMySQL, onMariaDB)
}

func TestInheritedRowsBelongToTheirOwnTable(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec(createStamped, "CREATE TABLE inheritors (PRIMARY KEY (id)) INHERITS (items)")
		items := stampedItems()
		inheritors := table(2, "inheritors", "id int key", "stamp int")
		const both = "SELECT tableoid::regclass, * FROM items"
		r.copy(inheritors, "1|1", "2|2")
		r.copy(items, "1|3", "2|4")
		r.Commit(update(items, "", "1|5"), remove(items, "2|?"))
		r.expect(both, "inheritors|1|1", "inheritors|2|2", "items|1|5")
		r.copy(items, "2|6")
		r.expect(both, "inheritors|1|1", "inheritors|2|2", "items|2|6")
		r.Commit(truncate(items))
		r.expect(both, "inheritors|1|1", "inheritors|2|2")
	}, onPostgres)
}
