package sqltarget_test

import (
	"strings"
	"testing"

	"rowrelay/testenv"
)

// asWriter connects as a new user of PostgreSQL's who may write all tables, and returns its name.
func (r *rig) asWriter() string {
	user := r.server.NewUser(r.T)
	r.exec("GRANT ALL ON SCHEMA public TO "+user, "GRANT ALL ON ALL TABLES IN SCHEMA public TO "+user)
	r.options.URL = r.server.URLAs(user, testenv.Password)
	return user
}

// withSharedStamp gives the target and a source the table "items", with one trigger.
func (r *rig) withSharedStamp() {
	for _, db := range []*rig{r, r.withSource()} {
		db.exec(createStamped)
		db.stamp("shared", "items", "9")
	}
}

// audit makes a trigger that notes the ids of a table's changed rows in the table "audit".
func (r *rig) audit(table string) {
	r.exec("CREATE TABLE IF NOT EXISTS audit (id int)",
		"CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS "+
			"'BEGIN INSERT INTO audit VALUES (coalesce(NEW.id, OLD.id)); RETURN NULL; END'",
		`CREATE TRIGGER "my audit" AFTER INSERT OR UPDATE OR DELETE ON `+table+" FOR EACH ROW EXECUTE FUNCTION audit()")
}

func TestReplicaRoleIsRefusedWithItsCure(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.asWriter()
		r.copy(stampedItems(), "1|1")
		cure := "GRANT SET ON PARAMETER session_replication_role"
		if strings.HasPrefix(r.server.Value(r.T, "SHOW server_version_num"), "14") {
			cure = `DISABLE TRIGGER "shared"`
		}
		r.mentions(r.checkTriggers().Error(), cure)
		r.cure(r.faults(true, "shared on public.items", cure))
		r.expect("SELECT * FROM items", "1|1")
	}, onPostgres)
}

func TestUserWhoIsAlwaysAReplicaNeedsNoGrant(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.exec("ALTER ROLE "+r.asWriter()+" SET session_replication_role = replica", "ALTER TABLE items ENABLE REPLICA TRIGGER shared")
		r.copy(stampedItems(), "1|1")
		r.cure(r.faults(true, "enabled for replicas"))
		r.Commit(insert(stampedItems(), "2|2"))
		r.expect("SELECT * FROM items", "1|1", "2|2")
	}, onPostgres)
}

func TestSharedTriggerThatIsOffNeedsNoGrant(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.asWriter()
		r.exec("ALTER TABLE items DISABLE TRIGGER shared")
		r.copy(stampedItems(), "1|1")
		r.catchUp()
		r.exec("ALTER TABLE items ENABLE REPLICA TRIGGER shared")
		r.Commit(insert(stampedItems(), "2|2"))
		r.expect("SELECT * FROM items", "1|1", "2|2")
	}, onPostgres)
}

func TestOwnTriggerBesideASharedOne(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.audit("items")
		r.exec("ALTER TABLE items ENABLE ALWAYS TRIGGER shared")
		r.copy(stampedItems(), "1|1")
		r.cure(r.faults(true, `ENABLE TRIGGER "shared"`, `ENABLE ALWAYS TRIGGER "my audit"`))
		r.Commit(insert(stampedItems(), "2|2"))
		r.expect("SELECT * FROM items", "1|1", "2|2")
		r.has("SELECT * FROM audit", "1", "2")
	}, onPostgres)
}

func TestOtherTablesKeepTheirTriggersAndForeignKeys(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.exec("CREATE TABLE parts (id int PRIMARY KEY, item int REFERENCES items)",
			"CREATE TABLE notes (part int REFERENCES parts ON DELETE CASCADE)")
		r.audit("parts")
		items := stampedItems()
		parts := table(2, "parts", "id int key", "item int")
		r.copy(parts, "10|1")
		r.copy(items, "1|1")
		r.expect("SELECT * FROM parts", "10|1")
		r.exec("INSERT INTO notes VALUES (10)")
		r.Commit(insert(items, "2|2"), insert(parts, "20|2"), update(items, "", "1|3"), remove(parts, "10|?"))
		r.expect("SELECT * FROM items", "1|3", "2|2")
		r.has("SELECT * FROM audit", "10", "20", "10")
		r.has("SELECT * FROM notes")
		r.Commit(truncate(parts), truncate(items), insert(items, "4|4"))
		r.expect("SELECT * FROM items UNION ALL SELECT * FROM parts", "4|4")
		r.has("SELECT count(*) FROM audit", "4")
		r.Commit(insert(items, "5|5"), insert(parts, "30|6"))
		_ = r.faults(false, "parts", "id=30", "foreign key")
	}, onPostgres)
}

func TestUnmirroredChildKeepsItsCascade(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		r.exec("CREATE TABLE notes (id int PRIMARY KEY, item int REFERENCES items ON DELETE CASCADE)",
			"CREATE TABLE remarks (note int REFERENCES notes ON DELETE CASCADE)")
		items := stampedItems()
		r.copy(items, "1|1", "2|2", "3|3")
		r.Commit(remove(items, "3|?"))
		r.expect("SELECT * FROM items", "1|1", "2|2")
		r.exec("INSERT INTO notes VALUES (10, 1), (20, 2)", "INSERT INTO remarks VALUES (10), (20)")
		r.audit("notes")
		r.Commit(remove(items, "1|?"))
		r.cure(r.faults(true, "notes_item_fkey of public.notes", "remarks", "my audit"))
		r.expect("SELECT id FROM notes UNION ALL SELECT note FROM remarks", "20", "20")
		r.has("SELECT * FROM audit", "10")
	}, onPostgres)
}

func TestCascadeSetsOffNoSharedTrigger(t *testing.T) {
	conform(t, func(r *rig) {
		for _, db := range []*rig{r, r.withSource()} {
			db.exec("CREATE TABLE kinds (id int PRIMARY KEY, wider int REFERENCES kinds)",
				"CREATE TABLE items (id int PRIMARY KEY, kind int REFERENCES kinds ON UPDATE CASCADE ON DELETE CASCADE)")
			db.audit("items")
		}
		kinds := table(1, "kinds", "id int key", "wider int")
		items := table(2, "items", "id int key", "kind int")
		r.copy(kinds, "1|-", "2|-")
		r.copy(items, "10|1", "20|2")
		r.Commit(update(kinds, "1|?", "3|-"), update(items, "", "10|3"), remove(kinds, "2|?"), remove(items, "20|?"))
		r.expect("SELECT * FROM items", "10|3")
		r.has("SELECT * FROM audit")
		r.Commit(insert(kinds, "4|5"))
		_ = r.faults(false, "kinds", "foreign key")
	}, onPostgres)
}

func TestBackfillFiresNoSharedTrigger(t *testing.T) {
	conform(t, func(r *rig) {
		r.withSharedStamp()
		items := stampedItems()
		r.copy(items, "1|1")
		r.catchUp()
		r.exec("ALTER TABLE items ADD added int")
		r.Commit(define(altered(items, "id int key", "stamp int", "added int fill=5")))
		r.expect("SELECT * FROM items", "1|1|5")
	}, onPostgres)
}

func TestOwnTriggerThatMakesPartitions(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec(createStamped, `CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
				EXECUTE format('CREATE TABLE items_%s () INHERITS (items)', NEW.id);
				EXECUTE format('INSERT INTO items_%s SELECT ($1).*', NEW.id) USING NEW;
				RETURN NULL; END$$`,
			"CREATE TRIGGER route BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION route()")
		items := stampedItems()
		r.copy(items)
		r.catchUp()
		r.Commit(insert(items, "1|1"), insert(items, "2|2"))
		r.catchUp()
		r.Commit(update(items, "", "1|3"))
		r.expect("SELECT tableoid::regclass, * FROM items", "items_1|1|3", "items_2|2|2")
	}, onPostgres)
}
