package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// exec runs the first of several spellings that the server's version takes.
func exec(t *testing.T, server *testenv.Server, spellings ...string) {
	t.Helper()
	var err error
	for _, statement := range spellings {
		_, err = server.Admin.Exec(statement)
		if err == nil {
			return
		}
	}
	t.Fatal(err)
}

func purge(t *testing.T, m *mirror) {
	m.db.Exec(t, "FLUSH BINARY LOGS")
	testenv.Eventually(t, func() error { // a file stays while a dump that has just lost its reader is open
		files := m.db.Rows(t, "SHOW BINARY LOGS")
		if len(files) == 1 {
			return nil
		}
		last, _, _ := strings.Cut(files[len(files)-1], "|")
		m.db.Exec(t, "PURGE BINARY LOGS TO '"+last+"'")
		return fmt.Errorf("the binlog still has %v", files)
	})
}

func reset(t *testing.T, server *testenv.Server) {
	testenv.Eventually(t, func() error {
		return testenv.ExpectRows(server.Admin, "SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'")
	})
	exec(t, server, "RESET BINARY LOGS AND GTIDS", "RESET MASTER")
}

func TestALostPositionNeedsAResync(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		m.capture.Stop()
		m.db.Exec(t, "DELETE FROM fruit WHERE id = 1")
		purge(t, m)
		m.expectLost()

		id := m.log.Table("fruit").ID
		reset(t, server)
		m.log.ForgetPosition()
		m.start().live("INSERT INTO fruit (id) VALUES (3)")
		m.expectSame("fruit")
		if m.log.Table("fruit").ID != id {
			t.Error("the resync gave the table a new id")
		}

		// The new binlog has the same name, and a transaction that ends at the same offset.
		m.capture.Stop()
		reset(t, server)
		m.db.Exec(t, "INSERT INTO fruit (id) VALUES (4); INSERT INTO fruit (id) VALUES (5)")
		m.expectLost("reset")
	})
}

func TestAnotherSourceIsRefused(t *testing.T) {
	m := newMirror(t, testenv.MySQL(t), fruit).start()
	m.capture.Stop()
	m.options.URL = testenv.MySQL(t).NewDatabase(t).URL()
	m.expectLost("made for another source", m.db.Name)
}

func TestWrongBinlogFormatIsRefused(t *testing.T) {
	m := newMirror(t, testenv.MariaDB(t), fruit, "SET GLOBAL binlog_format = MIXED")
	defer m.db.Exec(t, "SET GLOBAL binlog_format = ROW")
	_ = m.expectFault("binlog_format=MIXED", "SET GLOBAL binlog_format = 'ROW'")
}

func TestASilentConnectionIsAnOutage(t *testing.T) {
	t.Parallel() // it only waits
	m := newMirror(t, testenv.MariaDB(t), fruit)
	proxy := testenv.NewProxy(t, m.db.Server.Addr())
	m.options.URL = m.db.URLVia(proxy.Addr())
	m.start()
	proxy.BlackHole(testenv.BothWays)
	if err := m.capture.Failure(t); err == nil || fault.Of(err) != nil {
		t.Fatalf("got %v, want an outage", err)
	}
	proxy.Heal()
	m.offline("DELETE FROM fruit WHERE id = 1")
	m.expectStreamed("fruit")
}

func TestRestartAndFailover(t *testing.T) {
	t.Parallel()
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		settings := []string{"loose-gtid_mode=ON", "loose-enforce_gtid_consistency=ON", "log_slave_updates=ON", "binlog_row_metadata=FULL"}
		failOver(t, testenv.StartMySQL(t, append(settings, "server_id=1")...),
			testenv.StartMySQL(t, append(settings, "server_id=2", "binlog_checksum=NONE")...))
	})
	t.Run("mariadb", func(t *testing.T) {
		t.Parallel()
		failOver(t, testenv.StartServer(t, testenv.EngineMariaDB),
			testenv.StartServer(t, testenv.EngineMariaDB, "log_slave_updates=ON", "binlog_checksum=NONE"))
	})
}

func failOver(t *testing.T, primary, replica *testenv.Server) {
	m := newMirror(t, primary, fruit).start()
	m.live("INSERT INTO fruit (id) VALUES (3)")
	if gtid := m.records(schema.Insert)[0].Origin.GTID; gtid == "" {
		t.Error("the insert has no GTID")
	}
	primary.Kill(t)
	if err := m.capture.Failure(t); fault.Of(err) != nil {
		t.Errorf("got %v, want an outage", err)
	}
	primary.Start(t)
	m.offline("INSERT INTO fruit (id) VALUES (4)")
	_ = m.db.Run("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO fruit (id) VALUES (40)") // from MySQL 8.3
	m.live()
	m.capture.Stop()

	// Until it has replicated, the other server is another history.
	onPrimary := m.options.URL
	onReplica := m.db.URLVia(replica.Addr())
	exec(t, replica, "SET sql_log_bin = 0; CREATE DATABASE "+m.db.Name+"; SET sql_log_bin = 1")
	m.options.URL = onReplica
	m.expectLost("made for another source")
	exec(t, replica, "SET sql_log_bin = 0; DROP DATABASE "+m.db.Name+"; SET sql_log_bin = 1")

	exec(t, replica,
		fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', "+
			"SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1", primary.Port, testenv.Password),
		fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_PASSWORD = '%s', "+
			"MASTER_USE_GTID = slave_pos", primary.Port, testenv.Password))
	exec(t, replica, "START REPLICA")
	m.db.Exec(t, "INSERT INTO fruit (id) VALUES (5)")
	testenv.Eventually(t, func() error {
		return testenv.ExpectRows(replica.Admin, "SELECT id FROM "+m.db.Name+".fruit WHERE id = 5", "5")
	})
	exec(t, replica, "STOP REPLICA")
	write := func(id int) {
		exec(t, replica, fmt.Sprintf("INSERT INTO %s.fruit (id) VALUES (%d)", m.db.Name, id))
	}
	write(6)
	m.start()
	write(7)
	m.offline()

	// A purge of files that hold nothing new loses nothing.
	m.capture.Stop()
	promoted := *m
	promoted.db = replica.NewDatabase(t)
	m.start().capture.Stop()
	purge(t, &promoted)
	write(8)
	m.start()
	want, err := testenv.QueryRows(replica.Admin, "SELECT * FROM "+m.db.Name+".fruit")
	if err != nil {
		t.Fatal(err)
	}
	m.expect("fruit", want...)
	m.expectCopies(1, "fruit")

	m.capture.Stop()
	m.options.URL = onPrimary
	m.expectLost("made for another source")
}
