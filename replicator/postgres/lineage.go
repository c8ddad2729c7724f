package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/lineage"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// Lineage implements [replicator.Source].
func (s *source) Lineage(ctx context.Context) (view lineage.View, err error) {
	err = s.provider.With(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		view, err = s.readLineage(ctx, conn)
		return err
	})
	return view, err
}

// Untraced implements [replicator.Source]. Every user can read the comment that repeats the feeds.
func (s *source) Untraced(context.Context) (map[schema.Name]string, error) { return nil, nil }

func (s *source) readLineage(ctx context.Context, conn *pgx.Conn) (lineage.View, error) {
	var facts string
	var isStandby bool
	// Each schema that is a target has a bookkeeping table.
	var targets []struct {
		Namespace, Comment string
		Readable           bool
	}
	err := conn.QueryRow(ctx, `SELECT `+pgdb.Lineage.ServerSQL+`, pg_is_in_recovery(), (
		SELECT json_agg(json_build_object('namespace', nspname, 'readable', readable,
			'comment', CASE WHEN NOT readable THEN obj_description(c.oid, 'pg_class') END))
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
			LATERAL (SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')) r (readable)
		WHERE relname = $1 AND relkind = 'r' AND relpersistence = 'p')`, lineage.Bookkeeping).Scan(&facts, &isStandby, &targets)
	if err != nil {
		return lineage.View{}, fmt.Errorf("look for the pipelines that write to the source: %w", err)
	}
	view := lineage.View{Server: pgdb.Lineage.Server(facts), IsReplica: isStandby}
	view.Selects = func(name schema.Name) bool { return s.options.Filter.Selects(name, "") }
	for _, target := range targets {
		text := target.Comment
		if target.Readable {
			text, err = readFeeds(ctx, conn, schema.Name{Namespace: target.Namespace, Local: lineage.Bookkeeping})
		}
		if err != nil {
			return lineage.View{}, fmt.Errorf("read which pipelines write to the source's schema %s: %w", target.Namespace, err)
		}
		view.Add(lineage.Decode(target.Namespace, text))
	}
	return view, nil
}

// readFeeds doesn't wait for a bookkeeping table that is being restored, since the capture needs the connection.
func readFeeds(ctx context.Context, conn *pgx.Conn, table schema.Name) (string, error) {
	results, err := conn.PgConn().Exec(ctx, "SET LOCAL lock_timeout = '100ms'; SELECT string_agg(state, chr(10)) FROM "+
		pgdb.QuoteName(table)+" WHERE log = "+pgdb.Literal(lineage.Log)).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[1].Rows[0][0]), nil
}
