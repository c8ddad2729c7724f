package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a database that an ordinary user owns, and a log that mirrors it as that user.
type rig struct {
	*testing.T
	db      *testenv.Database
	user    string
	options replicator.Options
	log     *logtest.Log
	capture *logtest.Capture
}

func newRig(t *testing.T, setup ...string) *rig {
	return newRigOn(t, testenv.Postgres(t), setup...)
}

func newRigOn(t *testing.T, server *testenv.Server, setup ...string) *rig {
	return newRigIn(t, server.NewDatabase(t), setup...)
}

func newRigIn(t *testing.T, db *testenv.Database, setup ...string) *rig {
	r := &rig{T: t, db: db, log: logtest.New()}
	r.user = r.db.NewUser(t)
	r.options = replicator.Options{URL: r.db.URLAs(r.user, testenv.Password), Pipeline: r.db.Name}
	r.db.Exec(t, fmt.Sprintf("ALTER ROLE %s REPLICATION; ALTER DATABASE %s OWNER TO %[1]s; GRANT ALL ON SCHEMA public TO %[1]s",
		r.user, r.db.Name))
	r.exec(setup...)
	return r
}

// exec runs each script as one transaction of the user.
func (r *rig) exec(scripts ...string) {
	r.Helper()
	// Sessions with this name don't make a barrier wait for their statistics.
	r.db.Exec(r, append([]string{"SET application_name = 'rowrelay test'; SET ROLE " + r.user}, scripts...)...)
}

func (r *rig) source() replicator.Source {
	r.Helper()
	source, err := New(r.options)
	if err != nil {
		r.Fatal(err)
	}
	return source
}

func (r *rig) start() { r.capture = r.log.Start(r, r.source()) }

// mirror starts a capture, and checks that it arrives at the source's rows.
func (r *rig) mirror() {
	r.Helper()
	r.start()
	r.check()
}

// offline runs scripts while nothing captures, so that the stream is far behind the catalog.
func (r *rig) offline(scripts ...string) {
	r.Helper()
	r.capture.Stop()
	r.exec(scripts...)
	r.mirror()
}

func (r *rig) live(scripts ...string) {
	r.Helper()
	r.exec(scripts...)
	r.check()
}

func (r *rig) connect() *pgx.Conn {
	r.Helper()
	config, err := pgdb.Parse(r.db.URL())
	if err != nil {
		r.Fatal(err)
	}
	conn, err := pgdb.Connect(r.Context(), config)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { pgdb.Close(conn) })
	return conn
}

func (r *rig) check() {
	r.Helper()
	r.capture.CatchUp(r)
	if err := r.compare(); err != nil {
		r.Fatal(err)
	}
}

// compare reads every selected table by a path that shares nothing with the source's.
func (r *rig) compare() error {
	conn := r.connect()
	defer pgdb.Close(conn)
	ctx := context.Background()
	tables, err := conn.PgConn().Exec(ctx, `SELECT nspname, relname, CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || c.oid::regclass
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition`).ReadAll()
	if err != nil {
		return err
	}
	for _, found := range tables[0].Rows {
		name := schema.Name{Namespace: string(found[0]), Local: string(found[1])}
		if r.options.Filter.Selects(name, "") {
			if err := r.compareTable(conn, name, string(found[2])); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (r *rig) compareTable(conn *pgx.Conn, name schema.Name, from string) error {
	def := r.log.Table(name.String())
	if def == nil {
		return fmt.Errorf("not in the log; warnings: %s", r.log.Warnings())
	}
	result := conn.PgConn().ExecParams(context.Background(), "SELECT * FROM "+from, nil, nil, nil, nil)
	var wantColumns, gotColumns, want []string
	var kept []int
	for i, field := range result.FieldDescriptions() {
		if !r.options.Filter.Excludes(name, field.Name) {
			wantColumns = append(wantColumns, field.Name)
			kept = append(kept, i)
		}
	}
	for result.NextRow() {
		var values []string
		for _, i := range kept {
			text := "NULL"
			if value := result.Values()[i]; value != nil {
				text = string(value)
			}
			values = append(values, text)
		}
		want = append(want, strings.Join(values, "|"))
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	for _, column := range def.Columns {
		gotColumns = append(gotColumns, column.Name)
	}
	slices.Sort(want)
	if got := r.log.Rows(name.String()); !slices.Equal(got, want) || !slices.Equal(gotColumns, wantColumns) {
		return fmt.Errorf("the log has %v %.2000s\nthe source has %v %.2000s",
			gotColumns, fmt.Sprintf("%q", got), wantColumns, fmt.Sprintf("%q", want))
	}
	return nil
}

func (r *rig) expectCopies(want int, tables ...string) {
	r.Helper()
	for _, table := range tables {
		if got := r.log.Copies(table); got != want {
			r.Errorf("%s was copied %d times, want %d", table, got, want)
		}
	}
}

func (r *rig) expectWarning(parts ...string) {
	r.Helper()
	testenv.Eventually(r, func() error { return containsParts(r.log.Warnings(), parts) })
}

// expectRefusal starts a capture that must fail with a cure.
func (r *rig) expectRefusal(parts ...string) error {
	r.Helper()
	r.start()
	err := r.capture.Failure(r)
	if fault.Of(err) == nil || strings.Contains(err.Error(), "\n") {
		r.Fatalf("not a refusal on one line: %v", err)
	}
	if missing := containsParts(err.Error(), parts); missing != nil {
		r.Fatal(missing)
	}
	return err
}

func containsParts(text string, parts []string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q lacks %q", text, part)
		}
	}
	return nil
}

func (r *rig) slot() string { return "rowrelay_" + strings.ToLower(r.options.Pipeline) }

// changes returns the stream's records of a table, as "op before > after".
func (r *rig) changes(table string) []string {
	letters := map[schema.Op]string{schema.Insert: "c", schema.Update: "u", schema.Delete: "d", schema.Truncate: "t"}
	var changes []string
	for _, record := range r.log.Records() {
		if op := letters[record.Op]; op != "" && record.Table.Name.Local == table {
			changes = append(changes, op+" "+logtest.Format(record.Before)+" > "+logtest.Format(record.After))
		}
	}
	return changes
}

func (r *rig) expectChanges(table string, want ...string) {
	r.Helper()
	if got := r.changes(table); !slices.Equal(got, want) {
		r.Errorf("the changes of %s are %.500q, want %.500q", table, got, want)
	}
}

// large is an expression for a text that is stored out of line.
const large = `(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)`
