package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/session"
)

// A restarted stream reads the slot's WAL again. The next restart waits
// restartPauseFactor times as long as that took, and at least shortestRestartPause.
const (
	shortestRestartPause = 5 * time.Second
	restartPauseFactor   = 9
)

// restart is the state of the last restart.
type restart struct {
	// began is zero once the stream is back at from.
	began time.Time
	from  pglogrepl.LSN
	// notBefore is the earliest time for the next one.
	notBefore time.Time
}

// note ends a restart at the first message that shows the stream to be back where it was.
func (r *restart) note(message *pgoutput.Message) {
	if r.began.IsZero() || message == nil {
		return
	}
	if message.Frame == pgoutput.Data || message.Frame == pgoutput.Keepalive && message.LSN >= r.from {
		r.notBefore = time.Now().Add(max(shortestRestartPause, restartPauseFactor*time.Since(r.began)))
		r.began = time.Time{}
	}
}

func (r *restart) isAllowed() bool { return r.began.IsZero() && !time.Now().Before(r.notBefore) }

// Handled is called when the reader is done with a result of Next, and has read up to a position.
// Between transactions it restarts the stream, if the slot can be moved in no other way.
func (s *Stream) Handled(ctx context.Context, message *pgoutput.Message, read pglogrepl.LSN, inTransaction bool) error {
	s.restart.note(message)
	if !s.needsRestart.Load() || inTransaction || !s.restart.isAllowed() {
		return nil
	}
	s.needsRestart.Store(false)
	durable := s.durable()
	if uint64(durable) <= s.confirmed.Load() {
		return nil
	}
	s.restart.began = time.Now()
	s.restart.from = read
	sender, err := s.reconnect(ctx)
	if err != nil {
		return fmt.Errorf("restart the stream to move the slot: %w", err)
	}
	s.confirmed.Store(uint64(durable))
	return s.start(ctx, sender, read, durable)
}

// reconnect ends the stream, and returns a connection to the same server once the slot is free.
func (s *Stream) reconnect(ctx context.Context) (*pgx.Conn, error) {
	old := s.conn.Swap(nil)
	old.Close()
	isRunning := func() (bool, error) { return s.hasSession(ctx, old.PID()) }
	if err := session.AwaitExit(ctx, 2*time.Millisecond, errors.New("the last walsender is still running"), isRunning); err != nil {
		return nil, err
	}
	sender, err := session.ConnectSender(ctx, s.config.Connection)
	if err != nil {
		return nil, err
	}
	// The shared connection has lasted since the server's history was checked.
	sameServer, err := s.hasSession(ctx, sender.PgConn().PID())
	if err == nil && !sameServer {
		err = errors.New("the URL now leads to another server")
	}
	if err != nil {
		pgdb.Close(sender)
		return nil, err
	}
	return sender, nil
}

// hasSession reports whether the shared connection's server has one of this capture's sessions.
func (s *Stream) hasSession(ctx context.Context, pid uint32) (found bool, err error) {
	const query = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND application_name = $2)`
	err = s.config.Shared.QueryRow(ctx, query, pid, s.config.Connection.RuntimeParams["application_name"]).Scan(&found)
	return found, err
}
