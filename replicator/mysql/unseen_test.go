package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv"
)

const leastGrants = "SELECT, LOCK TABLES ON $db.*"

func TestStatementThatSetsOffWhatTheUserCannotSee(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE calls (n INT)",
			"CREATE TRIGGER noted AFTER UPDATE ON fruit FOR EACH ROW INSERT INTO calls VALUES (1)",
			"CREATE FUNCTION next_call() RETURNS INT DETERMINISTIC BEGIN INSERT INTO calls VALUES (2); RETURN 7; END")
		other := server.NewDatabase(t)
		other.Exec(t, "CREATE TABLE far (n INT)",
			"CREATE TRIGGER noted AFTER INSERT ON far FOR EACH ROW INSERT INTO "+m.db.Name+".calls VALUES (3)")
		m.as(leastGrants, replication)
		m.start()
		for _, write := range []string{
			"UPDATE fruit SET name = 'plum'", "INSERT INTO fruit (id) VALUES (next_call())",
			"INSERT INTO " + other.Name + ".far VALUES (1)",
		} {
			m.live("SET binlog_format = STATEMENT; " + write)
			m.expectSame("fruit", "calls")
		}
	})
}

func TestStatementWhoseTriggerWasDroppedSince(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE calls (n INT)",
			"CREATE TRIGGER noted AFTER UPDATE ON fruit FOR EACH ROW INSERT INTO calls VALUES (1)").start()
		m.offline("SET binlog_format = STATEMENT; UPDATE fruit SET name = 'plum'; DROP TRIGGER noted")
		m.expectSame("fruit", "calls")
	})
}

func TestBlackholeKeepsNoRow(t *testing.T) {
	m := newMirror(t, realMySQL(t), "CREATE TABLE outbox (id INT PRIMARY KEY) ENGINE = BLACKHOLE").start()
	m.live("INSERT INTO outbox VALUES (1)")
	m.expect("outbox")
	if inserts := m.records(schema.Insert); len(inserts) != 1 {
		t.Errorf("event targets get %v, want the insert", inserts)
	}
}

func (m *mirror) expectLack(words string) error {
	m.Helper()
	lack := m.log.Lack()
	if lack == nil || !strings.Contains(lack.Error(), words) {
		m.Fatalf("the lack is %v, want %q", lack, words)
	}
	return lack
}

func (m *mirror) expectNoLack() {
	m.Helper()
	if lack := m.log.Lack(); lack != nil {
		m.Fatal(lack)
	}
}

func TestMergeTable(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		const merge = " (n INT) ENGINE = MERGE UNION = (part) INSERT_METHOD = LAST"
		m := newMirror(t, server, "CREATE TABLE part (n INT) ENGINE = MyISAM; CREATE TABLE apart LIKE part; CREATE TABLE whole"+merge)
		if _, err := m.source().Check(t.Context()); fault.Of(err) == nil {
			t.Errorf("the check found %v", err)
		}
		_ = m.expectFault("whole is a MERGE table", "exclude")
		m.options.Filter.ExcludeTables = []string{"whole"}
		m.start()
		for _, write := range []string{"INSERT INTO whole VALUES (1), (2)", "UPDATE whole SET n = n + 2", "TRUNCATE whole"} {
			m.live(write)
			m.expectSame("part")
		}
		m.expectCopies(1, "apart")
		m.expectNoLack()
		m.live("CREATE TABLE later" + merge)
		_ = m.expectLack("later is a MERGE table")
		m.live("DROP TABLE later")
		m.expectNoLack()
	})
}

func TestFederatedTableIsRefused(t *testing.T) {
	server := testenv.StartServer(t, testenv.EngineMySQL, "federated=ON")
	m := newMirror(t, server, "CREATE TABLE near (n INT)")
	m.db.Exec(t, "CREATE TABLE far (n INT) ENGINE = FEDERATED CONNECTION = 'mysql://root@"+server.Addr()+"/"+m.db.Name+"/near'")
	_ = m.expectFault("far is a FEDERATED table", "exclude")
	m.options.Filter.ExcludeTables = []string{"far"}
	m.start().expectNoLack()
}

func TestLabelsWithAQuestionMark(t *testing.T) {
	m := newMirror(t, realMySQL(t), `CREATE TABLE t (id INT PRIMARY KEY,
		e ENUM('a', 'why?', 'x🍊', 'y🍐', 'z🍋', 'unused?'), s SET('a', '🍐'));
		SET cte_max_recursion_depth = 30000;
		INSERT INTO t WITH RECURSIVE r (n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM r WHERE n < 20100)
		SELECT n, IF(n = 20100, 5, 1), 1 FROM r`)
	m.as(leastGrants, replication)
	m.start()
	if labels := m.log.Table("t").Columns[1].Type.Labels; labels[4] != "z🍋" {
		t.Errorf("the labels are %q", labels)
	}
	m.live("INSERT INTO t VALUES (30000, 'x🍊', 'a,🍐'), (30001, 'why?', '')")
	columns := m.records(schema.Insert)[0].Table.Columns
	if got := fmt.Sprint(columns[1].Type.Labels, columns[2].Type.Labels); got != "[a why? x🍊 y? z🍋 unused?] [a 🍐]" {
		t.Errorf("event targets get the row with the labels %s", got)
	}
	copies := m.log.Copies("t")
	m.offline("INSERT INTO t VALUES (1, 'why?', '🍐'), (2, 'x🍊', '')")
	m.expectCopies(copies, "t")
	m.live("SET binlog_format = STATEMENT; UPDATE t SET e = 'y🍐' WHERE id = 30000")
	if labels := m.log.Table("t").Columns[1].Type.Labels; labels[2] != "x🍊" || labels[3] != "y🍐" {
		t.Errorf("the labels are %q", labels)
	}
}

func TestChangesOfATableThatTheUserMayNotRead(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE private (n INT); CREATE TABLE brief (n INT); CREATE TABLE secret (n INT)",
			"CREATE TABLE last (n INT)")
		user := m.as("LOCK TABLES ON $db.*", "SELECT ON $db.fruit", replication)
		m.start().live("INSERT INTO brief VALUES (1); DROP TABLE brief")
		m.expectNoLack()
		m.live("INSERT INTO private VALUES (1); DELETE FROM fruit WHERE id = 1")
		m.expectStreamed("fruit")
		m.offline("RENAME TABLE private TO privy")
		m.offline()
		_, grant, _ := strings.Cut(fault.Of(m.expectLack(".privy can't be mirrored")).Cure, "run: ")
		m.live(grant)
		m.expectNoLack()
		m.expectSame("privy")

		m.live("INSERT INTO secret VALUES (1)")
		_ = m.expectLack(".secret can't be mirrored")
		m.options.Filter.ExcludeTables = []string{"secret"}
		m.offline()
		m.expectNoLack()
		m.offline("INSERT INTO secret VALUES (2)")
		m.expectNoLack()

		m.live("INSERT INTO last VALUES (1)")
		m.live("GRANT SELECT ON " + m.db.Name + ".* TO " + user)
		m.expectNoLack()
		m.expectSame("last")
	})
}

func TestNamedTableThatTheUserMayNotRead(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE private (n INT); INSERT INTO private VALUES (1)")
		m.as("LOCK TABLES ON $db.*", "SELECT ON $db.fruit", replication)
		m.options.Filter.Tables = []string{"fruit", "private"}
		_, grant, _ := strings.Cut(fault.Of(m.expectFault(".private can't be mirrored")).Cure, "run: ")
		m.db.Exec(t, grant)
		m.start().expectSame("private")
	})
}
