package mysql_test

import (
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/testenv"
)

const users = `CREATE TABLE users (id INT PRIMARY KEY, name TEXT, pw VARCHAR(20) DEFAULT 'hunter2');
	INSERT INTO users (id, name) VALUES (1, 'ann')`

func (m *mirror) expectColumns(table, want string) {
	m.Helper()
	if got := m.log.Columns(table); got != want {
		m.Errorf("%s has the columns %q, want %q", table, got, want)
	}
}

func (m *mirror) expectNoLeak() {
	m.Helper()
	if found := m.log.Find("hunter2"); found != "" {
		m.Errorf("an excluded value is in %s", found)
	}
}

func (m *mirror) expectWarning(text string) {
	m.Helper()
	if !strings.Contains(m.log.Warnings(), text) {
		m.Errorf("the warnings lack %q:\n%s", text, m.log.Warnings())
	}
}

func TestAnExclusionIsCheckedWhenItIsFirstGiven(t *testing.T) {
	m := newMirror(t, testenv.MySQL(t), users, "CREATE TABLE Keys2 (id INT PRIMARY KEY)")
	m.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pwd"}}
	_ = m.expectFault(`"users.pwd" matches no column`, `the nearest is "users.pw"`)
	if _, err := m.source().Check(t.Context()); err == nil || !strings.Contains(err.Error(), "users.pwd") {
		t.Errorf("the check gave %v", err)
	}
	m.options.Filter.ExcludeColumns = []string{"users.PW"}
	m.start().offline("ALTER TABLE users DROP pw")
	m.capture.Stop()
	m.log.ForgetPosition()
	m.start().expectWarning(`"users.PW" matches no column`)
	m.capture.Stop()
	m.options.Filter.ExcludeTables = []string{"keys2"}
	_ = m.expectFault(`"keys2" matches no table`, `the nearest is "Keys2"`)
	m.expectNoLeak()
}

func TestAnotherPipelinesPackStaysOut(t *testing.T) {
	const packed = ` (id INT PRIMARY KEY, rowrelay_pack LONGBLOB, rowrelay_pack_ LONGBLOB INVISIBLE COMMENT 'made by rowrelay',
		name TEXT AS (SUBSTRING_INDEX(rowrelay_pack_, ',', 1)), pw TEXT AS (SUBSTRING_INDEX(rowrelay_pack_, ',', -1)))`
	const row = " (id, rowrelay_pack_) VALUES (1, 'ann,hunter2')"
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, "CREATE TABLE early"+packed, "INSERT INTO early"+row)
		m.options.Filter = replicator.Filter{ExcludeColumns: []string{"*.pw"}}
		m.start().live("CREATE TABLE late"+packed, "INSERT INTO late"+row, "UPDATE early SET rowrelay_pack_ = 'bea,hunter2'")
		m.expect("early", "1|NULL|bea")
		m.expect("late", "1|NULL|ann")
		m.expectNoLeak()
	})
}

func TestAnExclusionFollowsRenames(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		other := server.NewDatabase(t).Name
		m := newMirror(t, server, users, "CREATE TABLE cards (n INT PRIMARY KEY, pan TEXT); INSERT INTO cards VALUES (1, 'hunter2')")
		m.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pw"}, ExcludeTables: []string{"cards"}}
		m.start().live("ALTER TABLE users RENAME COLUMN pw TO pw2; RENAME TABLE cards TO vault; INSERT INTO users (id) VALUES (2)")
		m.expectWarning("users.pw2 is left out")
		m.expectWarning("vault is left out")
		m.offline("ALTER TABLE users CHANGE pw2 name VARCHAR(30) DEFAULT 'hunter2' FIRST, CHANGE name pw2 TEXT, " +
			"RENAME TO " + other + ".away")
		m.offline("RENAME TABLE "+other+".away TO people, vault TO safe",
			"INSERT INTO people (id) VALUES (3); INSERT INTO safe VALUES (2, 'hunter2')")
		m.expect("people", "1|ann", "2|NULL", "3|NULL")

		// The shape of a table is read from the catalog's present after a statement like the first.
		m.offline("ALTER TABLE people ADD s CHAR(1), CONVERT TO CHARSET latin1; INSERT INTO people (id) VALUES (4)",
			"ALTER TABLE people RENAME COLUMN name TO pw3")
		m.expectColumns("people", "id pw2 s")

		m.capture.Stop()
		m.db.Exec(t, "ALTER TABLE people RENAME COLUMN pw3 TO pw4, RENAME TO members; RENAME TABLE safe TO box")
		m.log.ForgetPosition()
		m.start().expectColumns("members", "id pw2 s")
		m.expectNoLeak()

		m.capture.Stop()
		m.options.Filter = replicator.Filter{}
		m.start().expectSame("members", "box")
	})
}

func TestAnExclusionFollowsIntoCopies(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, users, "CREATE TABLE cards (n INT PRIMARY KEY, pan TEXT); INSERT INTO cards VALUES (1, 'hunter2')",
			"ALTER TABLE users ADD loud TEXT AS (concat('!', pw)) STORED",
			// A migration is under way.
			"CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho DROP loud, CHANGE pw secret TEXT, ADD age INT",
			"INSERT INTO _users_gho SELECT id, name, pw, 30 FROM users; CREATE TABLE _cards_gho SELECT * FROM cards")
		m.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pw"}, ExcludeTables: []string{"cards"}}
		m.start().expectColumns("users", "id name")
		m.live("RENAME TABLE users TO _users_20260101120000_del, _users_gho TO users; DROP TABLE _users_20260101120000_del")
		m.expect("users", "1|ann|30")

		shown := strings.SplitN(m.db.Rows(t, "SHOW CREATE TABLE users")[0], "|", 2)[1]
		m.offline(strings.Replace(shown, "`users`", "`__users_new`", 1),
			"ALTER TABLE __users_new CHANGE secret code VARCHAR(9) DEFAULT 'hunter2'")
		m.offline("INSERT INTO __users_new SELECT * FROM users; RENAME TABLE users TO _users_old, __users_new TO users")
		m.expect("users", "1|ann|30")

		m.live("CREATE TABLE alike LIKE users; INSERT INTO alike SELECT * FROM users; CREATE TABLE queried SELECT * FROM users",
			"CREATE TABLE cards2 LIKE cards; INSERT INTO cards2 SELECT * FROM cards; CREATE TABLE cards3 SELECT * FROM cards",
			"ALTER TABLE alike ADD twice TEXT AS (repeat(code, 2)) STORED",
			"CREATE TABLE unrelated (\n  id INT PRIMARY KEY, name TEXT, code TEXT, age INT\n)",
			"SET binlog_format = STATEMENT; CREATE TABLE stated SELECT * FROM users; SET binlog_format = ROW")
		m.offline("SET binlog_format = STATEMENT; CREATE TABLE passing SELECT * FROM users; RENAME TABLE passing TO moved; " +
			"SET binlog_format = ROW")
		for _, table := range []string{"alike", "queried", "stated", "moved"} {
			m.expectColumns(table, "id name age")
		}
		m.expectColumns("unrelated", "id name code age")
		m.expectNoLeak()

		m.expectWarning(`add "!` + m.db.Name + `.queried.code" to the excluded columns`)
		m.capture.Stop()
		m.options.Filter.ExcludeColumns = []string{"users.code", "!" + m.db.Name + ".queried.code"}
		m.start().expectSame("queried")
		m.expectColumns("alike", "id name age")
	})
}

func TestAnExclusionHoldsInToolsTablesThatAreExcludedToo(t *testing.T) {
	m := newMirror(t, testenv.MySQL(t), users, "CREATE TABLE _users_gho LIKE users")
	m.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pw"}, ExcludeTables: []string{"_*"}}
	m.start().live("ALTER TABLE _users_gho RENAME COLUMN pw TO secret; INSERT INTO _users_gho SELECT * FROM users")
	m.offline("RENAME TABLE users TO _users_del, _users_gho TO users")
	m.expect("users", "1|ann")
	m.expectNoLeak()
}

func TestAnExclusionFollowsAColumnThatAQuerySelects(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, users, "CREATE TABLE orders (n INT PRIMARY KEY, buyer INT); INSERT INTO orders VALUES (1, 1)")
		m.options.Filter.ExcludeColumns = []string{"users.pw"}
		m.start().live("CREATE TABLE aliased SELECT id AS who, pw FROM users",
			"CREATE TABLE orders_wide SELECT o.*, pw FROM orders o JOIN users ON id = buyer",
			"CREATE TABLE grouped SELECT pw, count(*) AS n FROM users GROUP BY pw",
			"CREATE TABLE keyed (PRIMARY KEY (who)) SELECT id AS who, pw FROM users",
			"CREATE TABLE watts SELECT 1 AS lamp, 60 AS pw")
		m.capture.Stop()
		m.db.Exec(t, "CREATE TABLE unlogged SELECT id AS who, pw FROM users")
		m.log.ForgetPosition()
		m.start()
		for table, want := range map[string]string{
			"aliased": "who", "orders_wide": "n buyer", "grouped": "n", "keyed": "who", "unlogged": "who", "watts": "lamp pw",
		} {
			m.expectColumns(table, want)
		}
		m.expectNoLeak()
	})
}

func TestATableThatNeedsAColumnWhichAnExclusionFollowedToIsLeftOut(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, users)
		m.options.Filter.ExcludeColumns = []string{"users.pw"}
		m.start().live("CREATE TABLE lone SELECT pw FROM users; CREATE TABLE later SELECT id, pw FROM users",
			"ALTER TABLE later ADD PRIMARY KEY (pw); INSERT INTO later VALUES (2, 'hunter2!')")
		m.offline("CREATE TABLE passing SELECT pw FROM users; DROP TABLE passing", "DELETE FROM lone; INSERT INTO lone VALUES ('x')",
			"INSERT INTO users (id) VALUES (2)")
		m.expect("users", "1|ann", "2|NULL")
		m.expectColumns("later", "")
		m.expectWarning(".lone is left out")
		m.expectWarning(".later is left out")
		m.live("ALTER TABLE later DROP PRIMARY KEY, ADD PRIMARY KEY (id)")
		m.expect("later", "1", "2")
		m.expectNoLeak()

		m.expectWarning(`add "!` + m.db.Name + `.lone.pw" to the excluded columns`)
		m.capture.Stop()
		m.options.Filter.ExcludeColumns = []string{"users.pw", "!" + m.db.Name + ".lone.pw"}
		m.start().expectSame("lone")
	})
}

func TestATableWithAnExcludedKeyStopsNothingOnceItIsDropped(t *testing.T) {
	m := newMirror(t, testenv.MySQL(t), users)
	m.options.Filter.ExcludeColumns = []string{"*.pw"}
	m.start().capture.Stop()
	m.db.Exec(t, "CREATE TABLE named (pw VARCHAR(20) PRIMARY KEY, n INT); INSERT INTO named VALUES ('hunter2', 1)")
	_ = m.expectFault("the excluded column pw is in the key of")
	m.db.Exec(t, "DROP TABLE named; INSERT INTO users (id) VALUES (2)")
	m.start().expect("users", "1|ann", "2|NULL")
	m.expectNoLeak()
}

func TestAnExclusionThatFollowsARenameAfterAnUpgradeIsNotCalledIdle(t *testing.T) {
	m := newMirror(t, testenv.MySQL(t), "CREATE TABLE kept (n INT); CREATE TABLE cards (pan TEXT); CREATE TABLE scratch (n INT)")
	m.options.Filter.ExcludeTables = []string{"cards", "scratch"}
	m.start().capture.Stop()
	// An earlier release accepted the patterns, and noted no tables.
	m.log.SetExclusions([]byte(`{"accepted": [{"pattern": "cards"}, {"pattern": "scratch"}]}`))
	if err := m.log.Commit(m.log.Durable()); err != nil {
		t.Fatal(err)
	}
	m.offline("RENAME TABLE cards TO vault; INSERT INTO vault VALUES ('hunter2'); DROP TABLE scratch")
	m.expectWarning("vault is left out")
	m.expectWarning(`"scratch" matches no table`)
	if warnings := m.log.Warnings(); strings.Contains(warnings, `"cards" matches no table`) {
		t.Errorf("the warnings are:\n%s", warnings)
	}
	m.expectNoLeak()
}
