package sqltarget_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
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

func rigOn(t *testing.T, server *testenv.Server) *rig {
	db := server.NewDatabase(t)
	return &rig{T: t, Log: feedtest.New(), engine: string(server.Engine), db: db.DB, server: db, options: applier.DatabaseOptions{URL: db.URL()}}
}

// another is a second pipeline into the same database.
func (r *rig) another() *rig {
	other := *r
	other.Log, other.run = feedtest.New(), nil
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

func (r *rig) settle() {
	r.Helper()
	r.start().Settle(r.T)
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
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		r.Fatalf("%s\n got %.2000q\nwant %.2000q", query, got, want)
	}
}

// expect checks a query's rows once the target has the whole log.
func (r *rig) expect(query string, want ...string) {
	r.Helper()
	r.settle()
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

var postgresTypes = map[string]schema.Type{
	"int":     {Kind: schema.Int, Native: "integer", Base: "int4", Length: 4},
	"bigint":  {Kind: schema.Int, Native: "bigint", Base: "int8", Length: 8},
	"text":    {Kind: schema.Text, Native: "text", Base: "text"},
	"short":   {Kind: schema.Text, Native: "character varying(20)", Base: "varchar", Length: 20},
	"long":    {Kind: schema.Text, Native: "character varying(200)", Base: "varchar", Length: 200},
	"numeric": {Kind: schema.Decimal, Native: "numeric(10,3)", Base: "numeric", Precision: 10, Scale: 3},
	"real":    {Kind: schema.Float32, Native: "real", Base: "float4"},
	"json":    {Kind: schema.JSON, Native: "json", Base: "json"},
	"point":   {Kind: schema.Other, Native: "point", Base: "point"},
	"date":    {Kind: schema.Date, Native: "date", Base: "date"},
}

var mysqlTypes = map[string]schema.Type{
	"int":  {Kind: schema.Int, Native: "int", Base: "int", Length: 4},
	"text": {Kind: schema.Text, Native: "varchar(20)", Base: "varchar", Length: 20, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"},
	"blob": {Kind: schema.Bytes, Native: "longblob", Base: "longblob"},
	"date": {Kind: schema.Date, Native: "date", Base: "date"},
	"enum": {Kind: schema.Enum, Native: "enum('a','b')", Base: "enum", Labels: []string{"a", "b"}, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"},
}

// table defines a table of PostgreSQL's from columns such as "id int key".
func table(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{ID: id, Version: 1, Engine: schema.Postgres, Database: "shop", Name: schema.Name{Namespace: "public", Local: name}}, columns)
}

func mysqlTable(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{ID: id, Version: 1, Engine: schema.MySQL, Database: "shop", Name: schema.Name{Namespace: "shop", Local: name}}, columns)
}

// altered is a table's next version. A column keeps its id if it keeps its name,
// or is given "was=OLD". A new one may have "fill=VALUE".
func altered(old *schema.Table, columns ...string) *schema.Table {
	next := old.Clone()
	next.Version++
	return withColumns(next, columns)
}

func withColumns(t *schema.Table, specs []string) *schema.Table {
	old, types := t.Columns, postgresTypes
	if t.Engine == schema.MySQL {
		types = mysqlTypes
	}
	t.Columns, t.Key = nil, nil
	for position, spec := range specs {
		words := strings.Fields(spec)
		column := schema.Column{ID: schema.ColumnID(t.Version*100) + schema.ColumnID(position), Name: words[0], Type: types[words[1]], Nullable: true}
		was := ""
		for _, word := range words[2:] {
			switch option, value, _ := strings.Cut(word, "="); option {
			case "key":
				t.Key, column.Nullable = append(t.Key, position), false
			case "was":
				was = value
			case "fill":
				column.Backfill = &schema.Value{Data: []byte(value)}
			}
		}
		if at := slices.IndexFunc(old, func(c schema.Column) bool { return c.Name == cmp.Or(was, column.Name) }); at >= 0 {
			column.ID = old[at].ID
		}
		t.Columns = append(t.Columns, column)
	}
	t.PrimaryKey = t.Key
	return t
}

func renamed(old *schema.Table, name string) *schema.Table {
	next := old.Clone()
	next.Version, next.Name.Local = old.Version+1, name
	return next
}

func dropped(old *schema.Table) schema.Record {
	next := old.Clone()
	next.Version, next.Dropped = old.Version+1, true
	return define(next)
}

// row makes a row of values joined by "|", where "-" is NULL and "?" is absent.
func row(text string) schema.Row {
	if text == "" {
		return nil
	}
	values := strings.Split(text, "|")
	for i, value := range values {
		values[i] = cmp.Or(map[string]string{"-": null, "?": absent}[value], value)
	}
	return feedtest.Row(values...)
}

func record(op schema.Op, t *schema.Table, before, after string) schema.Record {
	return schema.Record{Op: op, Table: t, Before: row(before), After: row(after)}
}

func define(t *schema.Table) schema.Record    { return record(schema.Define, t, "", "") }
func beginCopy(t *schema.Table) schema.Record { return record(schema.CopyBegin, t, "", "") }
func endCopy(t *schema.Table) schema.Record   { return record(schema.CopyEnd, t, "", "") }
func truncate(t *schema.Table) schema.Record  { return record(schema.Truncate, t, "", "") }

func read(t *schema.Table, after string) schema.Record { return record(schema.Read, t, "", after) }

func insert(t *schema.Table, after string) schema.Record { return record(schema.Insert, t, "", after) }

func remove(t *schema.Table, before string) schema.Record {
	return record(schema.Delete, t, before, "")
}

func update(t *schema.Table, before, after string) schema.Record {
	return record(schema.Update, t, before, after)
}

func (r *rig) copy(t *schema.Table, texts ...string) {
	rows := make([]schema.Row, len(texts))
	for i, text := range texts {
		rows[i] = row(text)
	}
	r.Copy(t, rows...)
}

// many makes a record for each number in [from, to), with the number in a format.
func many(from, to int, t *schema.Table, each func(*schema.Table, string) schema.Record, format string) (records []schema.Record) {
	for n := from; n < to; n++ {
		records = append(records, each(t, fmt.Sprintf(format, n)))
	}
	return records
}
