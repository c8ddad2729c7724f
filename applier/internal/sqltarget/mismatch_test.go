package sqltarget_test

import (
	"strings"
	"testing"

	"rowrelay/schema"
)

func (r *rig) followCure(err error) {
	r.Helper()
	_, statement, found := strings.Cut(err.Error(), "run: ")
	if !found {
		r.Fatalf("no statement in: %v", err)
	}
	_, err = r.db.Exec(statement)
	r.must(err)
}

func TestColumnThatTakesNoValueIsRefusedBeforeTheCopy(t *testing.T) {
	t.Parallel()
	for name, existing := range map[string]string{"empty": "", "with rows": "INSERT INTO items VALUES (9, '2020-01-01', 1)"} {
		t.Run(name, func(t *testing.T) {
			conform(t, func(r *rig) {
				r.exec(`CREATE TABLE items (id int PRIMARY KEY, "N n" date DEFAULT '2020-01-01', day int)`)
				if existing != "" {
					r.exec(existing)
					r.options.Existing = "replace"
				}
				items := table(1, "items", "id int key", "n int", "day date")
				items.Columns[1].Name = "N n"
				r.copy(items, "1|-|-", "2|20240229|2024-02-29")
				_, checked := r.target().Check(r.Context(), "shop", []*schema.Table{items})
				err := r.faults(false, "column N n is date", "column day is int")
				if checked == nil || !strings.Contains(err.Error(), checked.Error()) {
					r.Errorf("check says %v, and the pipeline %v", checked, err)
				}
				r.has("SELECT id FROM items WHERE id < 9")
				r.followCure(err)
				r.expect(`SELECT id, CONCAT("N n", ' ', day) FROM items WHERE id = 2`, "2|20240229 2024-02-29")
			}, servers...)
		})
	}
}

func TestUserMayRetypeAColumnBeforeTheSourceDoes(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, day int)")
		items := table(1, "items", "id int key", "day int")
		r.copy(items, "1|-")
		r.catchUp()
		r.exec("ALTER TABLE items DROP COLUMN day", "ALTER TABLE items ADD COLUMN day date")
		r.Commit(insert(items, "2|-"))
		r.expect("SELECT id FROM items", "1", "2")
		r.Commit(insert(items, "3|20240229"))
		_ = r.faults(false, "id=3", "takes no value")
		r.MarkStale(items.ID)
		r.copy(altered(items, "id int key", "day date"), "3|2024-02-29")
		r.expect("SELECT CONCAT(day, '') FROM items", "2024-02-29")
	}, servers...)
}

func TestSourcesRetypeReachesTheUsersColumn(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, price decimal(9,3), label varchar(9))")
		items := mysqlTable(1, "items", "id int key", "price decimal", "label decimal")
		r.copy(items, "1|1.5|1.5")
		items = altered(items, "id int key", "price finer", "label decimal")
		r.Commit(define(items))
		r.expect("SELECT label FROM items", "1.5")
		items = altered(items, "id int key", "price finer", "label finer")
		r.Commit(define(items))
		r.needsCopy(items)
		r.copy(items, "1|1.50|1.50")
		r.expect("SELECT label FROM items", "1.50")
	})
}

func TestSourcesRetypeNeverCastsATranslatedValue(t *testing.T) {
	conform(t, func(r *rig) {
		const digits = "a0eebc999c0b4ef8bb6d6bb9bd380a11"
		items := table(1, "items", "id int key", "tag long")
		r.copy(items, "1|"+digits)
		r.catchUp()
		r.exec("ALTER TABLE items ALTER tag TYPE uuid USING CAST(tag AS uuid)")
		items = altered(items, "id int key", "tag text")
		r.Commit(define(items))
		r.needsCopy(items)
		r.copy(items, "1|"+digits)
		r.expect("SELECT tag FROM items", digits)
	}, onPostgres)
}

func TestTextThatAnEarlierReleaseWroteIsCopiedAgain(t *testing.T) {
	conform(t, func(r *rig) {
		const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
		r.exec("CREATE TABLE plain (id char(36) PRIMARY KEY)", "CREATE TABLE items (id varbinary(40) PRIMARY KEY)",
			"CREATE TABLE noted (id varbinary(40) PRIMARY KEY, note int)")
		items := mysqlTable(1, "items", "id uuid key")
		noted := mysqlTable(2, "noted", "id uuid key")
		r.copy(items, id)
		r.copy(noted, id)
		r.copy(mysqlTable(3, "plain", "id uuid key"), id)
		r.catchUpAndStop()
		r.exec("UPDATE items SET id = '"+id+"'", "UPDATE noted SET note = 7")
		r.exec("UPDATE _rowrelay_tables SET state = replace(state, 'by_value', 'x')")
		_ = r.faults(false, "noted", "convert those values")
		r.MarkStale(noted.ID)
		r.needsCopy(items)
		r.copy(items, id)
		r.copy(noted, id)
		r.expect("SELECT length(items.id), note FROM items, noted", "16|7")
	}, onSQLite, onMySQL)
}

func TestKeysThatDifferOnlyInSpellingAreNeverMerged(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id bigint PRIMARY KEY, n int)")
		items := table(1, "items", "id short key", "n int")
		r.copy(items, "7|1", "9007199254740992|2", "9007199254740993|3")
		r.catchUp()
		r.copy(items, "7|1", "9007199254740993|4")
		r.expect("SELECT * FROM items", "7|1", "9007199254740993|4")
		r.copy(items, "7|1", " 7|2")
		_ = r.faults(false, "items")
		r.has("SELECT * FROM items", "7|1", "9007199254740993|4")
	}, servers...)
}

func TestKeyIsMergedAsItsValue(t *testing.T) {
	conform(t, func(r *rig) {
		if !r.isMySQL() {
			r.exec("CREATE TABLE items (id jsonb PRIMARY KEY, n int)")
			items := mysqlTable(1, "items", "id set key", "n int")
			r.copy(items, "1|1", "3|2")
			r.expect(`SELECT replace(CAST(id AS text), ' ', ''), n FROM items`, `["a"]|1`, `["a","b"]|2`)
			return
		}
		r.exec("CREATE TABLE items (e enum('b','a'), s set('a','b'), y year, n int, PRIMARY KEY (e, s, y))",
			"CREATE TABLE cut (e enum('b','a') PRIMARY KEY)")
		items := table(1, "items", "e text key", "s text key", "y text key", "n int")
		cut := mysqlTable(2, "cut", "e text key")
		cut.KeyPrefixes = []int{5}
		r.copy(items, "a|a,b|0|1", "b|b|2001|2")
		r.copy(cut, "a")
		r.catchUp()
		r.copy(items, "a|a,b|0|3")
		r.expect("SELECT e, s, y + 0, n FROM items", "a|a,b|0|3")
		r.has("SELECT * FROM cut", "a")
	})
}

func TestUsersEnumMayGainALabelWhileRunning(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TYPE mood AS ENUM ('ok')", "CREATE TABLE items (id int PRIMARY KEY, mood mood)")
		items := table(1, "items", "id int key", "mood text")
		r.copy(items, "1|ok")
		r.catchUp()
		r.Commit(insert(items, "2|ok"))
		r.catchUp()
		r.exec("ALTER TYPE mood ADD VALUE 'glad'")
		r.Commit(insert(items, "3|glad"))
		r.expect("SELECT mood FROM items WHERE id = 3", "glad")
	}, onPostgres)
}
