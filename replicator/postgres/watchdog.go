package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

const (
	// After quietLimit without a message the source is asked, beside the stream, whether it is busy.
	quietLimit   = 3 * time.Second
	probeTimeout = 5 * time.Second
)

// watch fails when the source has gone silent. Silence alone proves nothing:
// the sender may be sorting a large transaction, or the log may be full.
func (c *capture) watch(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var signs int64
	heard, suspect := time.Now(), false
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		var pid uint32
		w := c.wire.Load()
		if w != nil {
			pid = w.pid
		}
		if now := c.heard.Load(); now != signs {
			signs, heard, suspect = now, time.Now(), false
		}
		if time.Since(heard) < quietLimit {
			continue
		}
		busy, err := c.senderIsBusy(ctx, pid)
		if err != nil && pgdb.Code(err) == "" {
			return fmt.Errorf("the source has stopped answering: %w", err)
		}
		// An idle sender answers each ping. It is asked twice, since it may have just finished its work.
		idle := err == nil && !busy && w != nil && w.unanswered.Load() > int64(quietLimit/tick/2)
		if idle && suspect {
			return errors.New("the source's replication connection has gone silent")
		}
		suspect = idle
	}
}

// senderIsBusy asks on a new connection if the watcher's is in use, since that may be for a query that gets no answer.
func (c *capture) senderIsBusy(ctx context.Context, pid uint32) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	ask := func(conn *pgx.Conn) {
		const query = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client')`
		err = conn.QueryRow(ctx, query, pid).Scan(&busy)
	}
	if c.loan.try(ask) {
		return busy, err
	}
	probe, err := pgdb.Connect(ctx, c.config)
	if err != nil {
		return false, err
	}
	defer hangUp(probe)
	ask(probe)
	return busy, err
}
