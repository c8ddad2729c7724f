package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/session"
)

// After quietLimit without a sign of life the source is asked, beside the stream, whether it is busy.
const quietLimit = 3 * time.Second

// Watch fails when the source has gone silent, also before the stream has started.
// Silence alone proves nothing: the sender may be sorting a large transaction, or the log may be full.
func (s *Stream) Watch(ctx context.Context) error {
	var activity int64
	var wasIdle bool
	activeAt := time.Now()
	return every(ctx, time.Second, func() error {
		var pid uint32
		conn := s.conn.Load()
		if conn != nil {
			pid = conn.PID()
		}
		if now := s.config.Activity.Load(); now != activity {
			activity = now
			activeAt = time.Now()
			wasIdle = false
		}
		if time.Since(activeAt) < quietLimit {
			return nil
		}
		busy, err := s.senderIsBusy(ctx, pid)
		if err != nil && pgdb.Code(err) == "" {
			return fmt.Errorf("the source has stopped answering: %w", err)
		}
		// An idle sender answers each ping. It is asked twice, since it may have just finished its work.
		idle := err == nil && !busy && conn != nil && conn.Timeouts() > int64(quietLimit/Tick/2)
		if idle && wasIdle {
			return errors.New("the source's replication connection has gone silent")
		}
		wasIdle = idle
		return nil
	})
}

// senderIsBusy asks on a new connection if the shared one is in use, since that may be for a query that gets no answer.
func (s *Stream) senderIsBusy(ctx context.Context, pid uint32) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, session.ProbeTimeout)
	defer cancel()
	ask := func(conn *pgx.Conn) {
		const query = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client')`
		err = conn.QueryRow(ctx, query, pid).Scan(&busy)
	}
	if s.config.Provider.TryWith(ask) {
		return busy, err
	}
	probe, err := pgdb.Connect(ctx, s.config.Connection)
	if err != nil {
		return false, err
	}
	defer pgdb.Close(probe)
	ask(probe)
	return busy, err
}
