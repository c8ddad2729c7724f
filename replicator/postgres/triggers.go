package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/schema"
)

// triggerReader has a connection of its own, unless a capture runs that has none to spare.
type triggerReader struct {
	config   *pgx.ConnConfig
	provider *session.Provider
	own      *pgx.Conn
}

// Triggers implements [replicator.Source].
func (s *source) Triggers() replicator.TriggerReader {
	return &triggerReader{config: s.config, provider: s.provider}
}

// triggersQuery counts a disabled trigger too: the rows are to be as they are, whether it has stamped them or not.
var triggersQuery = `SELECT coalesce((SELECT json_build_object('Triggers',
		(SELECT json_agg(json_build_object('name', name, 'body', body) ORDER BY name, body)
			FROM (` + pgdb.TriggersQuery("f.oids") + `) t))
	FROM pg_class c, LATERAL (SELECT ARRAY(` + pgdb.FamilyQuery("c.oid") + `) AS oids) f
	WHERE c.relname = $2 AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1)), '{"Gone": true}')`

func (r *triggerReader) Read(ctx context.Context, query schema.TriggerQuery) (list schema.TriggerList, err error) {
	read := func(ctx context.Context, conn *pgx.Conn) error {
		if err := conn.QueryRow(ctx, triggersQuery, query.Table.Namespace, query.Table.Local).Scan(&list); err != nil {
			return fmt.Errorf("read the triggers of table %s: %w", query.Table, err)
		}
		return nil
	}
	if r.provider.IsScarce() {
		r.Close()
		// It waits little for a table that is being altered, since the capture needs the connection.
		brief := pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL lock_timeout = '1s'"}
		err = r.provider.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return pgx.BeginTxFunc(ctx, conn, brief, func(pgx.Tx) error { return read(ctx, conn) })
		})
		return list, err
	}
	if r.own == nil {
		r.own, err = pgdb.Connect(ctx, r.config)
	}
	if err == nil {
		err = read(ctx, r.own)
	}
	return list, err
}

func (r *triggerReader) Close() {
	pgdb.Close(r.own)
	r.own = nil
}
