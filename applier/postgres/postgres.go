// Package postgres is the PostgreSQL target. docs/targets.md says what it gets.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// New returns the target at a postgres:// URL.
func New(options applier.DatabaseOptions) (applier.Database, error) {
	config, err := pgdb.ParseTarget(options.URL)
	if err != nil {
		return nil, err
	}
	return sqltarget.New(&dialect{config, options.Names}, options)
}

type dialect struct {
	config *pgx.ConnConfig
	names  applier.Names
}

type conn struct {
	*dialect
	traits sqltarget.Traits
	// user is the role whose rights count, which a setting or a pooler can make another than the URL's.
	user string
	// plans are the names of prepared queries, by their SQL. Unlike the writer's, they are sure to exist after a failure.
	plans map[string]string
	// unseen is for the probe alone.
	unseen absence
	// mark is the last that a trace has sent back.
	mark string
	// mayReplicate is set once the user has been seen to have that right.
	mayReplicate bool
	writer
}

func (d *dialect) Open(ctx context.Context) (sqltarget.Conn, error) { return d.open(ctx) }

func (d *dialect) open(ctx context.Context) (*conn, error) {
	c := &conn{dialect: d, plans: map[string]string{}}
	config := d.config.Copy()
	config.OnNotice = c.hear
	session, err := pgdb.ConnectTarget(ctx, config)
	if err != nil {
		return nil, err
	}
	c.writer = writer{session: session, pg: session.PgConn(), prepared: map[string]string{}, tag: rand.Int64()}
	if err := c.learn(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// In settingsQuery, a schema that has the bookkeeping stays the default, whatever is created before it in the path.
const settingsQuery = `SELECT current_setting('server_version_num'),
	coalesce((SELECT s FROM unnest(current_schemas(false)) s WHERE to_regclass(quote_ident(s) || '._rowrelay_checkpoints') IS NOT NULL LIMIT 1),
		current_schema(), 'public'),
	current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int,
	current_user, current_setting('session_replication_role'), current_setting('server_encoding')`

// locksForTable is the share of the server's locks that each table of a transaction is taken
// to need: its own and its indexes', with as many again left to other sessions.
const locksForTable = 6

func (c *conn) learn(ctx context.Context) error {
	types := typemap.Target{Engine: typemap.Postgres, Names: c.names, Collations: map[string]bool{}, Extensions: map[string]string{}}
	results, err := c.session.Run(ctx, func(batch *pgconn.Batch) {
		for _, sql := range []string{settingsQuery, types.CollationsQuery(), typemap.ExtensionsQuery} {
			batch.ExecParams(sql, nil, nil, nil, nil)
		}
	})
	if err != nil {
		return detailed(err)
	}
	settings := results[0].Rows[0]
	types.Version, _ = strconv.Atoi(string(settings[0]))
	types.Namespace = string(settings[1])
	c.user = string(settings[3])
	types.Encoding = string(settings[5])
	if types.Recodes() {
		c.repertoire = &repertoire{encoding: types.Encoding, known: map[string]bool{}}
	}
	locks, _ := strconv.Atoi(string(settings[2]))
	for _, row := range results[1].Rows {
		types.Collations[string(row[0])] = true
	}
	for _, row := range results[2].Rows {
		types.Extensions[string(row[0])] = string(row[1])
	}
	later := []string{"SET CONSTRAINTS ALL DEFERRED"}
	c.traits = sqltarget.Traits{
		Types: types, Namespace: types.Name(cmp.Or(c.names.Default, types.Namespace)),
		Begin: append([]string{c.session.Opening}, later...), CheckNow: []string{"SET CONSTRAINTS ALL IMMEDIATE"}, CheckLater: later,
		Snapshot:  []string{beginSnapshot},
		ShortText: "text", LongText: "text", ForeignKeysAct: true, MaxTables: locks / locksForTable,
		IsReplica: string(settings[4]) == "replica",
	}
	c.sameRole = fmt.Sprintf("(current_setting('session_replication_role') = 'replica') = %t", c.traits.IsReplica)
	if !c.traits.IsReplica {
		c.traits.AsReplica, c.traits.AsOrigin = []string{asReplica}, []string{asOrigin}
	}
	return nil
}

func (c *conn) Traits() *sqltarget.Traits { return &c.traits }

func (c *conn) Literal(text string) string { return pgdb.Literal(text) }

func (c *conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.session.Close(ctx)
}

func (c *conn) Query(ctx context.Context, sql string) ([][]string, error) {
	asked := time.Now()
	rows, err := c.session.Rows(ctx, sql)
	if took := time.Since(asked); c.roundTrip == 0 || took < c.roundTrip {
		c.roundTrip = took
	}
	return rows, detailed(err)
}

// Scan needs an open transaction.
func (c *conn) Scan(ctx context.Context, sql string, emit func([]schema.Value) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows := c.pg.ExecParams(ctx, sql, nil, nil, nil, nil)
	var values []schema.Value
	for err == nil && rows.NextRow() {
		values = values[:0]
		for _, data := range rows.Values() {
			if values = append(values, schema.Value{Data: data}); data == nil {
				values[len(values)-1].State = schema.Null
			}
		}
		if err = emit(values); err != nil {
			cancel()
		}
	}
	_, closeErr := rows.Close()
	return cmp.Or(err, closeErr)
}

func (c *conn) Rest(context.Context) error { return nil }

// detailedError shows the part of a reply that names the key, or the view.
type detailedError struct{ *pgconn.PgError }

func (e detailedError) Error() string {
	return fmt.Sprintf("%.300s: %.300s (SQLSTATE %s)", e.Message, e.Detail, e.Code)
}

func (e detailedError) Unwrap() error { return e.PgError }

func detailed(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Detail != "" {
		return detailedError{refusal}
	}
	return err
}

// These tell that temp_file_limit was reached, by a user who may not lift it.
const limitExceeded, writesTempFiles = "53400", "FileWrite"

func (c *conn) Classify(err error) sqltarget.Cause {
	if _, is := errors.AsType[encodingError](err); is {
		return sqltarget.Rejected
	}
	code := pgdb.Code(err)
	switch code {
	case "", "25006", "55P03", "55006": // read-only, as after a failover, or locked
		return sqltarget.Outage
	case pgdb.InsufficientPrivilege:
		return sqltarget.Denied
	case notReady:
		if reply, _ := errors.AsType[*pgconn.PgError](err); reply.Routine == checksIdentity {
			return sqltarget.Denied
		}
	case limitExceeded:
		if reply, _ := errors.AsType[*pgconn.PgError](err); strings.HasPrefix(reply.Routine, writesTempFiles) {
			return sqltarget.Denied
		}
	case pgdb.UndefinedTable, "42703", "3F000":
		return sqltarget.Missing
	case "2BP01":
		return sqltarget.Blocked
	case "0A000":
		if _, namesOne := errors.AsType[detailedError](err); namesOne {
			return sqltarget.Blocked
		}
	case "42P06", "42P07", "42710":
		return sqltarget.Taken
	case "23505":
		return sqltarget.Duplicate
	case "23503", "23001":
		return sqltarget.Orphan
	}
	switch code[:2] {
	case "08", "40", "53", "57", "58":
		return sqltarget.Outage
	}
	return sqltarget.Rejected
}

// These are about what a default or a trigger uses. No field of the reply names that.
const deniedFunction, deniedSequence = "permission denied for function ", "permission denied for sequence "

func (c *conn) Grant(refusal error, right sqltarget.Right, table schema.Name) string {
	user, namespace := pgdb.Quote(c.user), pgdb.Quote(table.Namespace)
	switch reply, _ := errors.AsType[*pgconn.PgError](refusal); {
	case reply != nil && reply.Routine == "check_enable_rls":
		return "ALTER ROLE " + user + " BYPASSRLS"
	case reply != nil && reply.Routine == checksIdentity:
		return giveIdentity(table)
	case reply != nil && reply.Code == limitExceeded:
		return "ALTER ROLE " + pgdb.Quote(c.config.User) + " SET temp_file_limit = -1"
	case reply != nil && strings.HasPrefix(reply.Routine, "set_config"):
		return c.grantReplica()
	case reply != nil && strings.HasPrefix(reply.Message, deniedFunction):
		return "GRANT EXECUTE ON FUNCTION " + pgdb.Quote(strings.TrimPrefix(reply.Message, deniedFunction)) + " TO " + user
	case reply != nil && strings.HasPrefix(reply.Message, deniedSequence):
		return "GRANT USAGE ON SEQUENCE " + pgdb.Quote(strings.TrimPrefix(reply.Message, deniedSequence)) + " TO " + user
	case right == sqltarget.ToCreateNamespace:
		return "CREATE SCHEMA " + namespace + "; GRANT USAGE, CREATE ON SCHEMA " + namespace + " TO " + user
	case right == sqltarget.ToCreate:
		return "GRANT USAGE, CREATE ON SCHEMA " + namespace + " TO " + user
	case right == sqltarget.ToAlter:
		return "ALTER TABLE " + pgdb.QuoteName(table) + " OWNER TO " + user
	case table.Local == "":
		return "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA " + namespace + " TO " + user
	}
	return "GRANT SELECT, INSERT, UPDATE, DELETE ON " + pgdb.QuoteName(table) + " TO " + user
}
