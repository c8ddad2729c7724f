package session

import (
	"context"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/readers"
)

// Extra is one goroutine's connection for slow work. It is open only while the source has one to spare,
// and otherwise the work goes through the shared connection.
type Extra struct {
	config *pgx.ConnConfig
	shared *Shared
	pool   *readers.Pool
	conn   *pgx.Conn
}

// NewExtra doesn't connect yet.
func NewExtra(config *pgx.ConnConfig, shared *Shared, pool *readers.Pool) *Extra {
	return &Extra{config: config, shared: shared, pool: pool}
}

// OpenIfSpare opens or closes the connection, as the source's limits now allow.
func (e *Extra) OpenIfSpare(ctx context.Context) (err error) {
	e.CloseIfScarce()
	if e.conn != nil || e.pool.Spare() == 0 {
		return nil
	}
	e.conn, err = pgdb.Connect(ctx, e.config)
	e.pool.Failed(err)
	if connlimit.IsRefusal(err) {
		return nil
	}
	return err
}

// CloseIfScarce closes the connection if the source no longer has it to spare.
func (e *Extra) CloseIfScarce() {
	if e.pool.Spare() == 0 {
		e.Close()
	}
}

// Close may be called whether or not the connection is open.
func (e *Extra) Close() {
	pgdb.Close(e.conn)
	e.conn = nil
}

// IsOpen reports whether With would use a connection of its own.
func (e *Extra) IsOpen() bool { return e.conn != nil }

// With uses the extra connection if that is open, and else the shared one.
func (e *Extra) With(use func(*pgx.Conn) error) error {
	if e.IsOpen() {
		return use(e.conn)
	}
	return e.shared.With(use)
}
