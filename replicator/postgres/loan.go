package postgres

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// loan is a running capture's connection, which spares the source another.
type loan struct {
	// mu is held for reading while the connection is borrowed.
	mu     sync.RWMutex
	lender *capture
	// ctx is the capture's, since a query that a borrower cut short would close the connection.
	ctx context.Context
}

// begin is called once every use of the watcher's connection takes its lock.
func (l *loan) begin(ctx context.Context, lender *capture) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ctx, l.lender = ctx, lender
}

// end waits for the borrowers.
func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lender = nil
}

// isScarce reports whether a capture runs that has no connection to spare.
func (l *loan) isScarce() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.lender != nil && l.lender.readers.Spare() == 0
}

// try uses the connection if it is on loan and idle.
func (l *loan) try(use func(*pgx.Conn)) (used bool) {
	if !l.mu.TryRLock() {
		return false
	}
	defer l.mu.RUnlock()
	if l.lender == nil || !l.lender.watcher.mu.TryLock() {
		return false
	}
	defer l.lender.watcher.mu.Unlock()
	use(l.lender.watcher.conn)
	return true
}

// borrow uses the running capture's connection, or else a new one.
func (s *source) borrow(ctx context.Context, use func(context.Context, *pgx.Conn) error) error {
	l := &s.loan
	l.mu.RLock()
	if l.lender != nil {
		defer l.mu.RUnlock()
		return l.lender.watcher.with(func(conn *pgx.Conn) error { return use(l.ctx, conn) })
	}
	l.mu.RUnlock()
	conn, err := pgdb.Connect(ctx, s.config)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	return use(ctx, conn)
}

// identify lends the connection while the log looks at its targets, which may ask the source about themselves.
func (c *capture) identify(ctx context.Context) error {
	c.loan.begin(ctx, c)
	defer c.loan.end()
	return c.log.Identify(c.memo.Identity)
}
