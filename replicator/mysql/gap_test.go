package mysql_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// expectRefusal wants the same words from a check and from a capture.
func (m *mirror) expectRefusal(words string) {
	m.Helper()
	_, err := m.source().Check(m.Context())
	if fault.Of(err) == nil || !strings.Contains(err.Error(), words) {
		m.Errorf("the check gave %v, want %q", err, words)
	}
	_ = m.expectFault(words)
}

func TestWhatABinlogLackedIsCopiedAfterTheCure(t *testing.T) {
	t.Parallel()
	server := testenv.StartServer(t, testenv.EngineMariaDB)
	m := newMirror(t, server, "CREATE TABLE line (id int PRIMARY KEY, price int, qty int); CREATE TABLE old (id int)").start()
	for i, round := range []struct{ setting, words, hidden string }{
		{"binlog-do-db=" + m.db.Name, "binlog-do-db=" + m.db.Name, "ALTER TABLE $db.line MODIFY qty int AFTER id; DROP TABLE $db.old"},
		{"binlog-ignore-db=mysql", "binlog-ignore-db=mysql",
			"ALTER TABLE $db.line MODIFY price int AFTER id; CREATE TABLE $db.new SELECT 1"},
	} {
		m.capture.Stop()
		server.Stop(t)
		server.Start(t, round.setting)
		m.db.Exec(t, "USE mysql", strings.ReplaceAll(round.hidden, "$db", m.db.Name),
			fmt.Sprintf("INSERT INTO %s.line (id, price, qty) VALUES (%d, 900, 2)", m.db.Name, i))
		m.expectRefusal(round.words)
		server.RestartWithout(t, round.setting)
		m.start().expectSame("line")
		m.expectCopies(2+i, "line")
	}
	m.expectSame("new")
	if old := m.log.Table("old"); old != nil && !old.Dropped {
		t.Error("a table that was dropped unseen is still mirrored")
	}
	for _, insert := range m.records(schema.Insert) {
		t.Errorf("the log has the row %s, which was read with a wrong definition", logtest.Format(insert.After))
	}

	// A filter that no capture has seen shows only in the catalog.
	m.capture.Stop()
	server.Stop(t)
	server.Start(t, "binlog-ignore-db=mysql")
	m.db.Exec(t, "INSERT INTO line VALUES (7, 8, 9); USE mysql; ALTER TABLE "+m.db.Name+".line MODIFY qty int AFTER id")
	m.db.Exec(t, "INSERT INTO line VALUES (10, 11, 12)")
	server.RestartWithout(t, "binlog-ignore-db=mysql")
	copies := m.log.Copies("new")
	m.start().expectSame("line")
	m.expectCopies(copies, "new")

	m.offline("DELETE FROM line WHERE id = 7")
	m.expectSame("line")
	m.expectCopies(4, "line")
}

func TestWritesWithoutABinlogAreCopiedAfterTheCure(t *testing.T) {
	t.Parallel()
	server := testenv.StartServer(t, testenv.EngineMariaDB)
	m := newMirror(t, server, fruit).start()
	m.capture.Stop()
	server.Stop(t)
	server.Start(t, "skip-log-bin")
	m.db.Exec(t, "DELETE FROM fruit WHERE id = 1")
	m.expectRefusal("keeps no binlog")
	server.RestartWithout(t, "skip-log-bin")
	m.start().expectSame("fruit")

	// A server that can't make the next file goes on without a binlog.
	m.capture.Stop()
	readOnly := os.Chmod(server.DataDir(), 0o500)
	flushed := m.db.Run("FLUSH BINARY LOGS")
	if err := errors.Join(readOnly, os.Chmod(server.DataDir(), 0o700)); err != nil || flushed == nil {
		t.Fatalf("the binlog is still open: %v", err)
	}
	m.db.Exec(t, "DELETE FROM fruit")
	m.expectRefusal("has closed its binlog")
	server.Stop(t)
	server.Start(t)
	m.start().expectSame("fruit")
}

// follow starts a named channel, as of a replica with several primaries.
func follow(t *testing.T, replica, primary *testenv.Server) {
	t.Helper()
	exec(t, replica,
		fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_PASSWORD = '%s',
			SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1 FOR CHANNEL 'east'; START REPLICA`, primary.Port, testenv.Password),
		fmt.Sprintf(`CHANGE MASTER 'east' TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_PASSWORD = '%s',
			MASTER_USE_GTID = slave_pos; START ALL SLAVES`, primary.Port, testenv.Password))
}

func TestAReplicaThatDoesNotLogItsPrimarysChanges(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, shared *testenv.Server) {
		t.Parallel()
		settings := []string{"loose-gtid_mode=ON", "loose-enforce_gtid_consistency=ON", "log_slave_updates=OFF"}
		primary := testenv.StartServer(t, shared.Engine, slices.Concat(settings, []string{"server_id=1", "loose-gtid_domain_id=1"})...)
		replica := testenv.StartServer(t, shared.Engine, slices.Concat(settings, []string{"server_id=2"})...)
		m := newMirror(t, replica, fruit)
		m.as("SELECT, LOCK TABLES ON $db.*", replication)
		exec(t, primary, fmt.Sprintf("SET sql_log_bin = 0; CREATE DATABASE %s; USE %[1]s; %s; SET sql_log_bin = 1", m.db.Name, fruit))
		replicate := func(id int) {
			exec(t, primary, fmt.Sprintf("INSERT INTO %s.fruit (id) VALUES (%d)", m.db.Name, id))
			testenv.Eventually(t, func() error { return m.db.Expect("SELECT max(id) FROM fruit", fmt.Sprint(id)) })
		}
		promote := func() { exec(t, replica, "STOP ALL SLAVES; RESET SLAVE 'east' ALL", "STOP REPLICA; RESET REPLICA ALL") }
		const refusal = "_updates=OFF, so its binlog lacks its primary's changes"

		// A server that is no replica needs no setting.
		m.start().offline("DELETE FROM fruit WHERE id = 1")
		m.expectStreamed("fruit")

		// It becomes one under a running capture, which answers no barrier from then on.
		follow(t, replica, primary)
		replicate(10)
		barrier := m.log.AskForHead()
		if err := m.capture.Failure(t); m.log.HasReached(barrier) || !strings.Contains(err.Error(), "_updates=OFF") {
			t.Fatalf("got %v, and the barrier is reached: %t", err, m.log.HasReached(barrier))
		}
		m.expectRefusal(refusal)
		promote()
		m.start().expectSame("fruit")

		// It is one only while nothing captures, and a restart clears its counters.
		m.capture.Stop()
		follow(t, replica, primary)
		replicate(11)
		promote()
		if shared.Engine == testenv.EngineMariaDB { // MySQL is slow to restart
			replica.Stop(t)
			replica.Start(t)
		}
		m.start().expectSame("fruit")
		m.expectCopies(3, "fruit")

		// It gets the setting.
		m.capture.Stop()
		follow(t, replica, primary)
		replicate(12)
		m.expectRefusal(refusal)
		replica.Stop(t)
		replica.Start(t, "log_slave_updates=ON")
		m.start().expectSame("fruit")
		replicate(13)
		m.offline()
		m.expectSame("fruit")
		m.expectCopies(4, "fruit")
	})
}
