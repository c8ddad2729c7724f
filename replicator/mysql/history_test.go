package mysql_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/testenv"
	"rowrelay/testenv/backup"
)

// withOffsets makes MariaDB 11.4 and later give each event's offset, as earlier versions do.
const withOffsets = "loose-binlog_legacy_event_pos=ON"

// expectWentBack also follows the cure.
func (m *mirror) expectWentBack(sign string) {
	m.Helper()
	if err := m.expectFault(sign, "rowrelay resync shop"); !errors.Is(err, replicator.ErrWentBack) {
		m.Fatalf("the source isn't said to have gone back: %v", err)
	}
	m.log.ForgetPosition()
	m.start().expectSame("fruit")
}

// insert writes a transaction for each id.
func (m *mirror) insert(ids ...int) {
	m.Helper()
	for _, id := range ids {
		m.db.Exec(m, fmt.Sprintf("INSERT INTO fruit (id) VALUES (%d)", id))
	}
}

func TestARestoredSourceIsNoticedAfterItHasGrown(t *testing.T) {
	t.Parallel()
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		goBack(t, testenv.StartMySQL(t, "loose-gtid_mode=ON", "loose-enforce_gtid_consistency=ON"))
	})
	t.Run("mariadb", func(t *testing.T) {
		t.Parallel()
		goBack(t, testenv.StartServer(t, testenv.EngineMariaDB, withOffsets))
	})
}

func goBack(t *testing.T, server *testenv.Server) {
	m := newMirror(t, server, fruit).start()
	m.db.DB.SetMaxIdleConns(0)
	m.capture.Stop()
	old := backup.Take(t, server)
	m.insert(10, 11)
	m.start().capture.Stop()

	// The same GTIDs name other transactions now.
	old.Restore(t, server)
	m.insert(20, 21, 22)
	if err := m.expectFault("other contents"); !errors.Is(err, replicator.ErrWentBack) {
		t.Fatalf("the source isn't said to have gone back: %v", err)
	}
	m.log.ForgetPosition()
	m.start().live("FLUSH BINARY LOGS; INSERT INTO fruit (id) VALUES (30)")
	m.capture.Stop()

	// The position's file is purged, and its last GTID is in a later one.
	reset(t, server)
	m.db.Exec(t, "FLUSH BINARY LOGS; FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	purge(t, m)
	m.insert(40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51)
	m.expectWentBack("weren't in the files before")

	m.capture.Stop()
	reset(t, server)
	m.expectWentBack("doesn't reach")

	// No event starts where the log's last one did.
	m.live("INSERT INTO fruit (id) VALUES (60)")
	m.capture.Stop()
	reset(t, server)
	m.db.Exec(t, "UPDATE fruit SET id = id + 100")
	m.insert(70, 71, 72)
	m.expectWentBack("other contents")
}

// A restarted server numbers its commits anew, so within a second two histories can differ in their rows alone.
func TestAHistoryThatDiffersOnlyInItsRowsIsNoticed(t *testing.T) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.StartServer(t, engine, "binlog_checksum=NONE", withOffsets)
			m := newMirror(t, server, fruit, "CREATE TABLE loose (word text) ENGINE=MyISAM", "CREATE TABLE firm (word text)").start()
			for _, table := range []string{"firm", "loose"} {
				m.live("INSERT INTO " + table + " VALUES ('as it was')")
				m.offline() // a resume that finds nothing new keeps the evidence
				m.capture.Stop()
				m.rewriteBinlog("as it was", "as it is!")
				m.expectWentBack("other contents")
			}
		})
	}
}

// rewriteBinlog overwrites a text in the binlog's last file with another of its length.
func (m *mirror) rewriteBinlog(old, text string) {
	m.Helper()
	files := m.db.Rows(m, "SHOW BINARY LOGS")
	last, _, _ := strings.Cut(files[len(files)-1], "|")
	path := filepath.Join(m.db.Server.DataDir(), last)
	data, err := os.ReadFile(path)
	if err != nil {
		m.Fatal(err)
	}
	if err := os.WriteFile(path, bytes.ReplaceAll(data, []byte(old), []byte(text)), 0); err != nil {
		m.Fatal(err)
	}
}

func TestACloneIsAnotherServer(t *testing.T) {
	t.Parallel()
	server, clone := testenv.StartMySQL(t), testenv.StartMySQL(t)
	if server.Engine != testenv.EngineMySQL {
		t.Skip("MYSQL_BIN names MariaDB, whose clones have identities of their own")
	}
	m := newMirror(t, server, fruit).start()
	m.db.DB.SetMaxIdleConns(0)
	m.capture.Stop()
	backup.Take(t, server).Restore(t, clone)
	m.expectIs(m.db.URLVia(clone.Addr()), false)

	m.offline("INSERT INTO fruit (id) VALUES (10)")
	m.capture.Stop()
	m.db = m.db.OnClone(t, clone)
	m.options.URL = m.db.URL()
	m.insert(20, 21)
	m.expectWentBack("other contents")
}
