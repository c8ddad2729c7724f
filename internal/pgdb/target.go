package pgdb

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// tracked are the pinned settings that PgBouncer takes at start-up, and sets on each server connection that it lends.
var tracked = []string{"client_encoding", "datestyle", "timezone", "standard_conforming_strings"}

// ParseTarget is [Parse] for [ConnectTarget].
func ParseTarget(url string) (*pgx.ConnConfig, error) {
	config, err := Parse(url)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return isPinned(name) && !slices.Contains(tracked, name) })
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // which leaves no prepared statement
	return config, nil
}

// Target is a connection that may go through a pooler, which may lend it another backend for each transaction.
// Its settings are then pinned for a transaction at a time, so each statement must run in one.
type Target struct {
	*pgx.Conn
	// Pooled says that other clients may use the backend between transactions: nothing may be left in it, or expected there.
	Pooled bool
	// Opening is the BEGIN of a transaction that may write. Pins follow that, or any other BEGIN.
	Opening string
	Pins    []string
}

// ConnectTarget opens a connection. What needs a person is a [fault.Setup].
func ConnectTarget(ctx context.Context, config *pgx.ConnConfig) (*Target, error) {
	conn, err := logIn(ctx, config)
	if err != nil {
		return nil, explain(config, err)
	}
	target := &Target{Conn: conn}
	bounded, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	err = target.setUp(bounded)
	if err == nil {
		return target, nil
	}
	_ = conn.Close(bounded)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = ErrPoolIsFull
	}
	return nil, explain(config, err)
}

// temp_file_limit takes a privilege, which can be granted from version 15 on.
const (
	backendQuery = "SELECT pg_catalog.pg_backend_pid(), pg_catalog.pg_is_in_recovery(), " +
		"pg_catalog.current_setting('temp_file_limit') <> '-1' AND "
	isSuperuser     = "pg_catalog.current_setting('is_superuser')::bool"
	maySetTempLimit = "pg_catalog.has_parameter_privilege('temp_file_limit', 'SET')"

	firstToGrantSettings = 15
)

// ownRole takes back another client's SET ROLE and SET SESSION AUTHORIZATION, which pg_settings doesn't list.
var ownRole = []string{"SET LOCAL SESSION AUTHORIZATION DEFAULT", "SET LOCAL role TO DEFAULT"}

// ownSettings takes back any other SET that a client has left in the backend.
var ownSettings = `SELECT pg_catalog.set_config(name, NULL, true) FROM pg_catalog.pg_settings WHERE source = 'session'
	AND lower(name) NOT IN ('` + strings.Join(tracked, "', '") + `', 'application_name', 'statement_timeout', 'transaction_timeout',
		'transaction_isolation', 'transaction_read_only', 'transaction_deferrable')`

const (
	// Commits are durable, since the log forgets what is delivered.
	durableCommit = "CASE WHEN pg_catalog.current_setting('synchronous_commit') = 'off' THEN " +
		"pg_catalog.set_config('synchronous_commit', 'local', true) END"
	// A database or role that is set to read-only stays so. BEGIN says READ WRITE only because another client may have set that.
	keepReadOnly = "CASE WHEN pg_catalog.current_setting('default_transaction_read_only')::bool THEN " +
		"pg_catalog.set_config('transaction_read_only', 'on', true) END"
	// A path that names neither pg_catalog nor pg_temp searches them first, and creates nothing in them.
	// So no table named "date" hides that type.
	systemSchemas = `'^(, *"?pg_(catalog|temp)"? *)+(?=,|$)|, *"?pg_catalog"? *(?=,|$)'`
	builtInsFirst = `CASE WHEN pg_catalog.strpos(pg_catalog.lower(pg_catalog.current_setting('search_path')), 'pg_') > 0 THEN
		pg_catalog.set_config('search_path', pg_catalog.ltrim(pg_catalog.regexp_replace(
			',' || pg_catalog.current_setting('search_path'), ` + systemSchemas + `, '', 'gi'), ', '), true) END`
)

// backend is what a connection's first transaction finds.
type backend struct {
	pid            string
	standby        bool
	liftsTempLimit bool
}

// setUp sets the fields and the pins. It leaves its transaction open for a round trip,
// so that a pooler in statement mode refuses it at once.
func (t *Target) setUp(ctx context.Context) error {
	// These lift the timeouts. They come first, since those hold until they have run.
	lifts := []string{"SET LOCAL statement_timeout = 0"}
	pins := targetPins()
	if Version(t.Conn) >= firstWithTransactionTimeout {
		lifts = append(lifts, "SET LOCAL transaction_timeout = 0")
		pins["transaction_timeout"] = "0"
	}
	found, err := t.readBackend(ctx, lifts)
	if err != nil {
		return err
	}
	if found.liftsTempLimit {
		pins["temp_file_limit"] = "-1"
	}
	t.Opening = "BEGIN ISOLATION LEVEL READ COMMITTED"
	if !found.standby {
		t.Opening += " READ WRITE"
	}
	// A pooler makes up the process id of the handshake.
	t.Pooled = found.pid != strconv.FormatUint(uint64(t.PgConn().PID()), 10)
	const followed = durableCommit + ", " + keepReadOnly + ", " + builtInsFirst // which a reload may change
	if t.Pooled {
		t.Pins = slices.Concat(lifts, ownRole, []string{ownSettings, "SELECT " + setAll(pins, "true") + ", " + followed})
		return t.PgConn().Exec(ctx, "COMMIT").Close()
	}
	t.Pins = []string{"SELECT " + followed}
	maps.Copy(pins, lifetime)
	return t.PgConn().Exec(ctx, "SELECT "+setAll(pins, "false")+"; COMMIT").Close()
}

// readBackend begins a transaction, and leaves it open.
func (t *Target) readBackend(ctx context.Context, lifts []string) (backend, error) {
	query := backendQuery + isSuperuser
	if Version(t.Conn) >= firstToGrantSettings {
		query = backendQuery + maySetTempLimit
	}
	statements := slices.Concat([]string{"BEGIN"}, lifts, []string{"SET LOCAL idle_in_transaction_session_timeout = 0", query})
	results, err := t.PgConn().Exec(ctx, strings.Join(statements, "; ")).ReadAll()
	if err != nil {
		return backend{}, err
	}
	row := results[len(results)-1].Rows[0]
	return backend{pid: string(row[0]), standby: string(row[1]) == "t", liftsTempLimit: string(row[2]) == "t"}, nil
}

func targetPins() map[string]string {
	pins := maps.Clone(pinned)
	// The user's triggers expect the usual path. All that rowrelay names is qualified, or built in.
	delete(pins, "search_path")
	// A policy then fails a statement, instead of hiding rows from it.
	pins["row_security"] = "off"
	return pins
}

func setAll(settings map[string]string, isLocal string) string {
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		calls = append(calls, "pg_catalog.set_config("+Literal(name)+", "+Literal(settings[name])+", "+isLocal+")")
	}
	return strings.Join(calls, ", ")
}

// Start begins a transaction with its pins.
func (t *Target) Start(ctx context.Context) error {
	return t.PgConn().Exec(ctx, t.Opening+"; "+strings.Join(t.Pins, "; ")).Close()
}

// Run sends statements in one round trip, and returns their results. If no transaction is open, they get one of their own.
func (t *Target) Run(ctx context.Context, add func(*pgconn.Batch)) ([]*pgconn.Result, error) {
	pg := t.PgConn()
	var batch pgconn.Batch
	if pg.TxStatus() != 'I' {
		add(&batch)
		return pg.ExecBatch(ctx, &batch).ReadAll()
	}
	batch.ExecParams(t.Opening, nil, nil, nil, nil)
	for _, sql := range t.Pins {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	add(&batch)
	batch.ExecParams("COMMIT", nil, nil, nil, nil)
	results, err := pg.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		_ = pg.Exec(ctx, "ROLLBACK").Close() // this fails only with the connection
		return nil, err
	}
	return results[1+len(t.Pins) : len(results)-1], nil
}

// Rows is [Target.Run] for one query. It gives rows as text, with NULL as the empty string.
func (t *Target) Rows(ctx context.Context, sql string) ([][]string, error) {
	results, err := t.Run(ctx, func(batch *pgconn.Batch) { batch.ExecParams(sql, nil, nil, nil, nil) })
	if err != nil || len(results) == 0 {
		return nil, err
	}
	rows := make([][]string, len(results[0].Rows))
	for i, row := range results[0].Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, nil
}
