// Package snapshot copies tables in one snapshot, whose position in the stream is known exactly.
//
// Only a new slot gives such a snapshot: the log's own slot for the first copy, and a temporary one for each later copy.
// The package says how that is done. When, and for which tables, is its caller's decision.
package snapshot

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
)

// Snapshot is an open transaction that sees exactly the commits before a position.
type Snapshot struct {
	At      pglogrepl.LSN
	Catalog *catalog.Catalog
	// Earlier and Counts are from before the snapshot was asked for.
	Earlier *catalog.Catalog
	Counts  *publication.Counts

	conn  *pgx.Conn
	taken time.Time
}

// Close ends the transaction.
func (s *Snapshot) Close() { pgdb.Close(s.conn) }

// Config is what a copier needs.
type Config struct {
	Monitor replicator.Monitor
	// Connection is the configuration of the capture's connections.
	Connection *pgx.ConnConfig
	Shared     *session.Shared
	Pool       *readers.Pool
	Catalogs   *catalog.Cache
	// Activity rises with each sign of life from the source. A copy adds its rows.
	Activity *atomic.Int64
}

// Copier opens one snapshot at a time, and copies from it. It belongs to the goroutine that reads the stream.
type Copier struct {
	config Config
	// opening is the snapshot that was asked for with Start, until it is taken.
	opening *opening
	// lastCommit is where the commit record of the last streamed transaction starts.
	lastCommit pglogrepl.LSN
}

// NewCopier does no I/O.
func NewCopier(config Config) *Copier { return &Copier{config: config} }

// copyWarning is the key of the warning that says why no snapshot is open yet.
const copyWarning = "copy"

// warnIfSlow returns the timer of a warning about a slot that takes long to make.
func (c *Copier) warnIfSlow() *time.Timer {
	return time.AfterFunc(5*time.Second, func() {
		c.config.Monitor.Warn(copyWarning, "a copy is waiting for the source's open transactions to end; "+
			"look in pg_stat_activity and pg_prepared_xacts for an old one")
	})
}

// CreateSlot makes a log's slot, and returns the snapshot of its start.
func (c *Copier) CreateSlot(ctx context.Context, sender *pgx.Conn, name string) (*Snapshot, error) {
	slow := c.warnIfSlow()
	s, err := c.open(ctx, func(*pgx.Conn) (slot.Export, error) { return slot.Create(ctx, sender, name) })
	slow.Stop()
	c.config.Monitor.Warn(copyWarning, "")
	return s, err
}

// open imports the snapshot of a new slot. createSlot may use the snapshot's connection until it returns.
func (c *Copier) open(ctx context.Context, createSlot func(*pgx.Conn) (slot.Export, error)) (_ *Snapshot, err error) {
	s := &Snapshot{Earlier: c.config.Catalogs.Latest().Catalog}
	s.conn, err = pgdb.Connect(ctx, c.config.Connection)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	s.Counts, err = publication.ReadCounts(ctx, s.conn, s.Earlier)
	if err != nil {
		return nil, err
	}
	export, err := createSlot(s.conn)
	if err != nil {
		return nil, err
	}
	s.At = export.At
	err = importSnapshot(ctx, s.conn, export.Snapshot)
	if err == nil {
		err = s.conn.QueryRow(ctx, `SELECT now()`).Scan(&s.taken)
	}
	if err != nil {
		return nil, fmt.Errorf("open a snapshot of the source: %w", err)
	}
	s.Catalog, err = c.config.Catalogs.ReadInSnapshot(ctx, s.conn)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func importSnapshot(ctx context.Context, conn *pgx.Conn, name string) error {
	_, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+pgdb.Literal(name))
	return err
}

// share returns another connection that sees what a snapshot does.
func (c *Copier) share(ctx context.Context, s *Snapshot) (*pgx.Conn, error) {
	var name string
	if err := s.conn.QueryRow(ctx, `SELECT pg_export_snapshot()`).Scan(&name); err != nil {
		return nil, err
	}
	conn, err := pgdb.Connect(ctx, c.config.Connection)
	if err != nil {
		return nil, err
	}
	if err := importSnapshot(ctx, conn, name); err != nil {
		pgdb.Close(conn)
		return nil, err
	}
	return conn, nil
}
