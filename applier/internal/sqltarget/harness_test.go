package sqltarget_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/mysql"
	"rowrelay/applier/postgres"
	"rowrelay/applier/sqlite"
	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	null   = feedtest.Null
	absent = feedtest.Absent

	onPostgres = string(testenv.EnginePostgres)
	onMySQL    = string(testenv.EngineMySQL)
	onMariaDB  = string(testenv.EngineMariaDB)
	onSQLite   = "sqlite"
)

var servers = []string{onPostgres, onMySQL, onMariaDB}

// rig is a log, and a database that it is applied to.
type rig struct {
	*testing.T
	*feedtest.Log
	engine  string
	options applier.DatabaseOptions
	db      *sql.DB
	server  *testenv.Database // nil for SQLite
	run     *feedtest.Run
	// intercept, if set, runs each of the target's writes.
	intercept sqltarget.Interceptor
}

// conform runs a test on the engines that are named, or else on all.
func conform(t *testing.T, test func(r *rig), engines ...string) {
	t.Parallel()
	if engines == nil {
		engines = append([]string{onSQLite}, servers...)
	}
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, engine))
		})
	}
}

func newRig(t *testing.T, engine string) *rig {
	if engine != onSQLite {
		return rigOn(t, testenv.Shared(t, testenv.Engine(engine)))
	}
	path := filepath.Join(t.TempDir(), "copy.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return &rig{T: t, Log: feedtest.New(), engine: engine, db: db, options: applier.DatabaseOptions{URL: "sqlite:" + path}}
}

// rigOn makes a database on a server, with any options of CREATE DATABASE.
func rigOn(t *testing.T, server *testenv.Server, options ...string) *rig {
	db := server.NewDatabase(t, options...)
	return &rig{
		T: t, Log: feedtest.New(), engine: string(server.Engine), db: db.DB, server: db, options: applier.DatabaseOptions{URL: db.URL()},
	}
}

// forCase returns the rig for one of a test's cases, each of which needs a database of its own. The first gets this one.
func (r *rig) forCase(index int) *rig {
	if index == 0 {
		return r
	}
	return newRig(r.T, r.engine)
}

// another is a second pipeline into the same database.
func (r *rig) another() *rig {
	other := *r
	other.Log = feedtest.New()
	other.run = nil
	other.Owner.Pipeline = "other"
	return &other
}

func (r *rig) isMySQL() bool { return r.engine == onMySQL || r.engine == onMariaDB }

func (r *rig) target() applier.Database {
	r.Helper()
	open := mysql.New
	switch r.engine {
	case onPostgres:
		open = postgres.New
	case onSQLite:
		open = sqlite.New
	}
	target, err := open(r.options)
	r.must(err)
	if r.intercept != nil {
		sqltarget.Intercept(target, r.intercept)
	}
	return target
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start() *feedtest.Run {
	if r.run == nil {
		r.run = r.Start(r.T, r.target())
	}
	return r.run
}

func (r *rig) stop() {
	if r.run != nil {
		r.run.Stop()
		r.run = nil
	}
}

func (r *rig) catchUp() {
	r.Helper()
	r.start().CatchUp(r.T)
}

func (r *rig) failure() error {
	r.Helper()
	defer r.stop()
	return r.start().Failure(r.T)
}

// faults waits for a fault of one kind that has all these words.
func (r *rig) faults(inSetup bool, words ...string) error {
	r.Helper()
	err := r.failure()
	if found := fault.Of(err); found == nil || found.InSetup != inSetup {
		r.Fatalf("want a fault with InSetup %v, got: %v", inSetup, err)
	}
	r.mentions(err.Error(), words...)
	return err
}

func (r *rig) mentions(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Fatalf("want %q in: %s", word, text)
		}
	}
}

// needsCopy waits for the target to ask for these tables, and marks them stale.
func (r *rig) needsCopy(tables ...*schema.Table) {
	r.Helper()
	err := r.failure()
	needs, ok := errors.AsType[*applier.NeedsCopy](err)
	if !ok || len(needs.Tables) != len(tables) {
		r.Fatalf("want %d tables copied, got: %v", len(tables), err)
	}
	for _, table := range tables {
		if !slices.Contains(needs.Tables, table.ID) {
			r.Fatalf("want %s among %v", table.Name, needs.Tables)
		}
		r.MarkStale(table.ID)
	}
}

// sql turns double quotes into the engine's own.
func (r *rig) sql(query string) string {
	if r.isMySQL() {
		return strings.ReplaceAll(query, `"`, "`")
	}
	return query
}

func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		_, err := r.db.Exec(r.sql(statement))
		r.must(err)
	}
}

// has checks a query's rows, in any order, as they are now.
func (r *rig) has(query string, want ...string) {
	r.Helper()
	got, err := testenv.QueryRows(r.db, r.sql(query))
	r.must(err)
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		r.Fatalf("%s\n got %.2000q\nwant %.2000q", query, got, want)
	}
}

// expect checks a query's rows once the target has the whole log.
func (r *rig) expect(query string, want ...string) {
	r.Helper()
	r.catchUp()
	r.has(query, want...)
}

// tablesAre checks the tables besides the two of the bookkeeping.
func (r *rig) tablesAre(want ...string) {
	r.Helper()
	query := "SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = database()"
	switch r.engine {
	case onPostgres:
		query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	case onSQLite:
		query = "SELECT name FROM sqlite_schema WHERE type = 'table'"
	}
	r.expect(query, append(want, "_rowrelay_checkpoints", "_rowrelay_tables")...)
}
