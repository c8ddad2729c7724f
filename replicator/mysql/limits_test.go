package mysql_test

import (
	"testing"

	"rowrelay/testenv"
)

// The session for short queries takes the locks, and is lost with each that isn't granted in time.
func TestCopiesUnderLoadWithThreeConnections(t *testing.T) {
	server := withoutGTIDs(t, realMySQL(t))
	m := newMirror(t, server, "CREATE TABLE a (w INT, n INT); CREATE TABLE b LIKE a; CREATE TABLE c (w INT, n INT) ENGINE = MyISAM")
	user := m.as("SELECT, LOCK TABLES ON $db.*", replication)
	m.db.Exec(t, "ALTER USER "+user+" WITH MAX_USER_CONNECTIONS 3")
	open := m.db.Session(t)
	run(t, open, "BEGIN; INSERT INTO b VALUES (9, 9)")
	commits, stop := keepWriting(m, 0, "a", "b", "c")
	waitForMore(t, commits)
	m.launch()
	testenv.Eventually(t, func() error {
		return m.db.Expect("SELECT count(*) FROM information_schema.PROCESSLIST WHERE USER = '"+user+"' AND INFO LIKE 'LOCK%`b`%'", "1")
	})
	waitForMore(t, commits)
	run(t, open, "COMMIT")
	m.live()
	waitForMore(t, commits)
	stop()
	m.live()
	m.expectStreamed("a", "b", "c")
}

// To a session that holds a named lock, MariaDB's catalog leaves out a table that is being altered.
func TestTheSessionThatReadsTheCatalogHoldsNoNamedLock(t *testing.T) {
	m := newMirror(t, realMySQL(t), fruit)
	user := m.as("SELECT, LOCK TABLES ON $db.*", replication)
	m.start()
	testenv.Eventually(t, func() error {
		return m.db.Expect(`SELECT DISTINCT left(processlist_command, 11) FROM performance_schema.metadata_locks
			JOIN performance_schema.threads ON thread_id = owner_thread_id
			WHERE object_type = 'USER LEVEL LOCK' AND processlist_user = '`+user+"'", "Binlog Dump")
	})
}
