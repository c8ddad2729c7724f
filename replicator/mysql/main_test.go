package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/replicator/mysql"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// mirror is a database and the log that it is captured into.
type mirror struct {
	*testing.T
	db      *testenv.Database
	options replicator.Options
	log     *logtest.Log
	capture *logtest.Capture
}

func newMirror(t *testing.T, server *testenv.Server, setup ...string) *mirror {
	db := server.NewDatabase(t)
	db.Exec(t, setup...)
	return &mirror{T: t, db: db, options: replicator.Options{URL: db.URL(), Pipeline: "shop"}, log: logtest.New()}
}

// onBoth runs a test on MySQL and on MariaDB.
func onBoth(t *testing.T, test func(t *testing.T, server *testenv.Server)) {
	t.Run("mysql", func(t *testing.T) { test(t, testenv.MySQL(t)) })
	t.Run("mariadb", func(t *testing.T) { test(t, testenv.MariaDB(t)) })
}

// withoutGTIDs returns a server that lets one transaction write InnoDB and MyISAM, which MySQL 9 refuses by default.
func withoutGTIDs(t *testing.T, server *testenv.Server) *testenv.Server {
	if server.Engine != testenv.EngineMySQL || server.NewDatabase(t).Value(t, "SELECT @@enforce_gtid_consistency") == "OFF" {
		return server
	}
	return testenv.StartMySQL(t, "gtid_mode=OFF", "enforce_gtid_consistency=OFF")
}

// realMySQL returns the shared MySQL server, for a test of what MariaDB lacks.
func realMySQL(t *testing.T) *testenv.Server {
	server := testenv.MySQL(t)
	if server.Engine != testenv.EngineMySQL {
		t.Skip("MYSQL_BIN names MariaDB, which lacks this feature")
	}
	return server
}

func (m *mirror) source() replicator.Source {
	source, err := mysql.New(m.options)
	if err != nil {
		m.Fatal(err)
	}
	return source
}

func (m *mirror) launch() { m.capture = m.log.Start(m, m.source()) }

func (m *mirror) start() *mirror {
	m.Helper()
	m.launch()
	m.capture.CatchUp(m)
	return m
}

// live runs scripts on one session, and waits for their changes.
func (m *mirror) live(scripts ...string) {
	m.Helper()
	m.db.Exec(m, scripts...)
	m.capture.CatchUp(m)
}

// offline runs scripts while nothing captures.
func (m *mirror) offline(scripts ...string) {
	m.Helper()
	m.capture.Stop()
	m.db.Exec(m, scripts...)
	m.start()
}

// as makes the mirror use a new user, with grants in which $db stands for the database.
func (m *mirror) as(grants ...string) string {
	user := m.db.NewUser(m)
	for _, grant := range grants {
		m.db.Exec(m, "GRANT "+strings.ReplaceAll(grant, "$db", m.db.Name)+" TO "+user)
	}
	m.options.URL = m.db.URLAs(user, testenv.Password)
	return user
}

func (m *mirror) expect(table string, want ...string) {
	m.Helper()
	slices.Sort(want)
	got := m.log.Rows(table)
	if len(got) != len(want) {
		m.Fatalf("%s has %d rows, want %d:\n got %.300q\nwant %.300q", table, len(got), len(want), got[:min(len(got), 20)],
			want[:min(len(want), 20)])
	}
	for i := range got {
		if got[i] != want[i] {
			m.Errorf("%s has the row\n%.2000q, want\n%.2000q", table, got[i], want[i])
		}
	}
}

// expectSame compares tables of plain types with the source.
func (m *mirror) expectSame(tables ...string) {
	m.Helper()
	for _, table := range tables {
		m.expect(table, m.db.Rows(m, "SELECT * FROM "+table)...)
	}
}

// expectStreamed also checks that the tables were copied only at first.
func (m *mirror) expectStreamed(tables ...string) {
	m.Helper()
	m.expectSame(tables...)
	m.expectCopies(1, tables...)
}

func (m *mirror) expectCopies(want int, tables ...string) {
	m.Helper()
	for _, table := range tables {
		if got := m.log.Copies(table); got != want {
			m.Errorf("%s was copied %d times, want %d", table, got, want)
		}
	}
}

// expectFault starts a capture that must be refused with these words.
func (m *mirror) expectFault(words ...string) error {
	m.Helper()
	m.launch()
	err := m.capture.Failure(m)
	if found := fault.Of(err); found == nil || !found.InSetup || strings.Contains(err.Error(), "\n") {
		m.Fatalf("got %q, want a fault of one line in the setup", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			m.Errorf("%q lacks %q", err, word)
		}
	}
	return err
}

func (m *mirror) expectLost(words ...string) {
	m.Helper()
	if err := m.expectFault(append(words, "rowrelay resync shop")...); !errors.Is(err, replicator.ErrPositionLost) {
		m.Errorf("%q is not a lost position", err)
	}
}

func (m *mirror) records(op schema.Op) []schema.Record {
	return slices.DeleteFunc(m.log.Records(), func(r schema.Record) bool { return r.Op != op })
}

func run(t testing.TB, session *sql.Conn, script string) {
	t.Helper()
	if _, err := session.ExecContext(context.Background(), script); err != nil {
		t.Fatal(err)
	}
}

// hookedLog calls a function before each record, on the capture's goroutine.
type hookedLog struct {
	replicator.Log
	before func(*schema.Record)
}

func (l hookedLog) Append(record *schema.Record) error {
	l.before(record)
	return l.Log.Append(record)
}

type hookedSource struct {
	replicator.Source
	before func(*schema.Record)
}

func (s hookedSource) Capture(ctx context.Context, log replicator.Host) error {
	log.Log = hookedLog{log.Log, s.before}
	return s.Source.Capture(ctx, log)
}
