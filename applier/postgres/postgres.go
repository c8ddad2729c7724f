// Package postgres is the PostgreSQL target. docs/targets.md says what it gets.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// New returns the target at a postgres:// URL.
func New(options applier.DatabaseOptions) (applier.Database, error) {
	config, err := pgdb.ParseTarget(options.URL)
	if err != nil {
		return nil, err
	}
	return sqltarget.New(&server{config, options.Names}, options)
}

type server struct {
	config *pgx.ConnConfig
	names  applier.Names
}

type conn struct {
	dialect.Standard
	*server
	traits dialect.Traits
	types  pgtypes.Target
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

// These are the optional parts of the contract that it has.
var _ interface {
	applier.Limited
	dialect.Fencer
	dialect.Tracer
	dialect.Subscriber
	dialect.Referrer
	dialect.Commenter
} = (*conn)(nil)

func (s *server) Open(ctx context.Context) (dialect.Conn, error) { return s.open(ctx) }

func (s *server) open(ctx context.Context) (*conn, error) {
	c := &conn{server: s, plans: map[string]string{}}
	config := s.config.Copy()
	config.OnNotice = c.onNotice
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
	coalesce((SELECT s FROM unnest(current_schemas(false)) s
			WHERE to_regclass(quote_ident(s) || '._rowrelay_checkpoints') IS NOT NULL LIMIT 1),
		current_schema(), 'public'),
	current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int,
	current_user, current_setting('session_replication_role'), current_setting('server_encoding')`

// locksForTable is the share of the server's locks that each table of a transaction is taken
// to need: its own and its indexes', with as many again left to other sessions.
const locksForTable = 6

func (c *conn) learn(ctx context.Context) error {
	types := pgtypes.Target{Names: c.names, Collations: map[string]bool{}, Extensions: map[string]string{}}
	results, err := c.session.Run(ctx, func(batch *pgconn.Batch) {
		for _, sql := range []string{settingsQuery, pgtypes.CollationsQuery, pgtypes.ExtensionsQuery} {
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
	c.types = types
	c.traits = dialect.Traits{
		Syntax: layout.Syntax{Types: types}, Namespace: types.Name(cmp.Or(c.names.Default, types.Namespace)),
		Begin: append([]string{c.session.Opening}, later...), CheckNow: []string{"SET CONSTRAINTS ALL IMMEDIATE"}, CheckLater: later,
		Snapshot:  []string{beginSnapshot},
		ShortText: "text", LongText: "text", ForeignKeysAct: true, MaxTables: locks / locksForTable,
		ASCIIOnly: types.Encoding != "UTF8", IsReplica: string(settings[4]) == "replica", Lineage: pgdb.Lineage,
	}
	c.sameRole = fmt.Sprintf("(current_setting('session_replication_role') = 'replica') = %t", c.traits.IsReplica)
	if !c.traits.IsReplica {
		c.traits.AsReplica = []string{asReplica}
		c.traits.AsOrigin = []string{asOrigin}
	}
	return nil
}

func (c *conn) Traits() *dialect.Traits { return &c.traits }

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
			value := schema.Value{Data: data}
			if data == nil {
				value.State = schema.Null
			}
			values = append(values, value)
		}
		err = emit(values)
		if err != nil {
			cancel()
		}
	}
	_, closeErr := rows.Close()
	if err != nil {
		return err
	}
	return closeErr
}

func (c *conn) Idle(context.Context) error { return nil }

func (c *conn) Demand(ctx context.Context) (connlimit.Demand, error) { return c.session.Demand(ctx) }
