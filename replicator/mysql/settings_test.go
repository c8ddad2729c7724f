package mysql_test

import (
	"testing"

	"rowrelay/testenv"
)

func TestDDLThatDependsOnVariablesWhichTheBinlogLacks(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		m.live(`SET default_storage_engine = MyISAM; CREATE TABLE parent (id int PRIMARY KEY);
			CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
			INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)`)
		m.live("DELETE FROM parent")
		m.expect("child", "1")
		if keys := m.log.Table("child").ForeignKeys; len(keys) > 0 {
			t.Errorf("a MyISAM table has the foreign keys %v", keys)
		}
		if server.Engine != testenv.EngineMariaDB {
			return
		}
		m.live(`CREATE TABLE narrow (c text CHARSET utf8); SET old_mode = ''; CREATE TABLE wide (c text CHARSET utf8);
			ALTER DATABASE DEFAULT CHARACTER SET utf8; CREATE TABLE heir (c text)`)
		for table, want := range map[string]string{"narrow": "utf8mb3", "wide": "utf8mb4", "heir": "utf8mb4"} {
			if got := m.log.Table(table).Columns[0].Type.Charset; got != want {
				t.Errorf("%s has %s, want %s", table, got, want)
			}
		}
		m.expectCopies(1, "narrow")
	})
}

func TestInitConnectReachesNoSessionOfTheSource(t *testing.T) {
	t.Parallel()
	server := testenv.StartServer(t, testenv.EngineMariaDB)
	m := newMirror(t, server, `CREATE TABLE t (id int PRIMARY KEY, c char(4), d char(4)) WITH SYSTEM VERSIONING;
		INSERT INTO t VALUES (1, 'a', ''), (2, 'b', NULL)`)
	m.as("SELECT ON $db.*", replication)
	m.db.Exec(t, `SET GLOBAL init_connect = "USE information_schema; SET sql_select_limit = 1, skip_replication = 1,
		system_versioning_asof = '2020-01-01', sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH'"`)
	m.start().live("SET skip_replication = 1; INSERT INTO t VALUES (3, 'c', '')")
	m.expectStreamed("t")
}

func TestLabelsAreReadOnAServerThatRequiresKeys(t *testing.T) {
	m := newMirror(t, realMySQL(t), "CREATE TABLE t (id int PRIMARY KEY, mood enum('😀', '?'))")
	m.db.Exec(t, "SET GLOBAL sql_require_primary_key = ON")
	defer m.db.Exec(t, "SET GLOBAL sql_require_primary_key = OFF")
	if got := m.start().log.Table("t").Columns[1].Type.Labels[0]; got != "😀" {
		t.Errorf("got the label %q", got)
	}
}
