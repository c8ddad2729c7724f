package session

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
)

// Shared is the connection on which all of a capture's goroutines take turns with their short queries.
type Shared struct {
	usualPath string
	encoding  string
	version   int

	mu   sync.Mutex
	conn *pgx.Conn
}

var neededCatalogs = []string{
	"pg_am", "pg_attrdef", "pg_attribute", "pg_class", "pg_collation", "pg_depend", "pg_enum", "pg_extension", "pg_index", "pg_inherits",
	"pg_locks", "pg_namespace", "pg_publication", "pg_publication_rel", "pg_range", "pg_replication_slots", "pg_stat_activity", "pg_type",
}

// OpenShared connects, and refuses a user who may not read the catalogs that a capture needs.
func OpenShared(ctx context.Context, config *pgx.ConnConfig) (*Shared, error) {
	// The search path is pinned only after the usual one has been read.
	config = config.Copy()
	pinnedPath := config.RuntimeParams["search_path"]
	delete(config.RuntimeParams, "search_path")
	conn, err := pgdb.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Shared{conn: conn, version: pgdb.Version(conn), encoding: conn.PgConn().ParameterStatus("server_encoding")}
	const swap = `SELECT pg_catalog.current_setting('search_path'), pg_catalog.set_config('search_path', $1, false)`
	if err := conn.QueryRow(ctx, swap, pinnedPath).Scan(&s.usualPath, nil); err != nil {
		s.Close()
		return nil, fmt.Errorf("set the search path: %w", err)
	}
	if err := pgdb.RequireCatalogs(ctx, conn.PgConn(), neededCatalogs...); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close is called when nothing uses the connection any more.
func (s *Shared) Close() { pgdb.Close(s.conn) }

// UsualPath returns the search path that the database and the role would give the connection.
func (s *Shared) UsualPath() string { return s.usualPath }

// Encoding returns the database's.
func (s *Shared) Encoding() string { return s.encoding }

// Version returns the server's major version.
func (s *Shared) Version() int { return s.version }

// Unlocked returns the connection itself. It is for a check and for a capture's start, while no other goroutine uses it.
func (s *Shared) Unlocked() *pgx.Conn { return s.conn }

// With waits for its turn, and has the connection until use returns.
func (s *Shared) With(use func(*pgx.Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return use(s.conn)
}

// QueryRow implements [pgdb.Querier]. The query runs, in one turn, when its row is scanned.
func (s *Shared) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return lazyRow(func(dest ...any) error {
		return s.With(func(conn *pgx.Conn) error { return conn.QueryRow(ctx, sql, args...).Scan(dest...) })
	})
}

type lazyRow func(dest ...any) error

func (scan lazyRow) Scan(dest ...any) error { return scan(dest...) }

// Demand reads the limits on connections that the source is under.
func (s *Shared) Demand(ctx context.Context) (connlimit.Demand, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return pgdb.SourceDemand(ctx, s.conn)
}

// FlushWAL sees to it that the stream can reach a position. The source flushes
// WAL that no commit follows only after many seconds, so this commits.
func (s *Shared) FlushWAL(ctx context.Context, upTo pglogrepl.LSN) error {
	return s.With(func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_current_xact_id() WHERE pg_current_wal_flush_lsn() < $1::text::pg_lsn`, upTo.String())
		return err
	})
}
