package stream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
)

// The flush position that moves a slot is also what makes a walsender a candidate for synchronous standby, and
// "*" in synchronous_standby_names matches any walsender. So the stream never leaves a flush position standing:
//
//   - While the setting has no "*", a position is confirmed and taken back in one write. The position was reached
//     before the setting was read, so it can't acknowledge a commit that is made under a later setting.
//   - While it has, nothing is confirmed in the stream. The stream is started again now and then, and
//     [pgoutput.Start] confirms the position while the walsender can't be a candidate.

const (
	// A position is reported and confirmed this often while it moves, and a reply is asked for every pingInterval.
	confirmInterval = 200 * time.Millisecond
	pingInterval    = time.Second
)

// durable returns the position that the source may be told of. It is zero, which confirms
// nothing, until the source's history is verified and the log has a durable position.
func (s *Stream) durable() pglogrepl.LSN {
	if !s.verified.Load() {
		return 0
	}
	at, _ := stored.ParsePosition(s.config.Log.Durable())
	return at.LSN
}

// Report tells the source how far the log is, until ctx ends. That also keeps the connection alive while nothing reads it.
func (s *Stream) Report(ctx context.Context) error {
	var reported pglogrepl.LSN
	var pinged time.Time
	return every(ctx, confirmInterval, func() error {
		update := pgoutput.Status{Written: s.durable(), WantsReply: time.Since(pinged) >= pingInterval}
		if !update.WantsReply && update.Written == reported {
			return nil
		}
		if update.WantsReply {
			pinged = time.Now()
		}
		reported = update.Written
		_, err := s.send(ctx, update)
		return err
	})
}

// Confirm tells the source what it may forget, until ctx ends. It is apart from Report, since its query may have to wait.
func (s *Stream) Confirm(ctx context.Context) error {
	return every(ctx, confirmInterval, func() error {
		at := s.durable()
		if uint64(at) <= s.confirmed.Load() {
			return nil
		}
		var standbys string
		if err := s.config.Shared.QueryRow(ctx, `SELECT current_setting('synchronous_standby_names')`).Scan(&standbys); err != nil {
			return fmt.Errorf("read the source's synchronous_standby_names: %w", err)
		}
		// The connection's name is random, so nothing else matches it.
		matches := strings.Contains(standbys, "*")
		s.needsRestart.Store(matches)
		if matches {
			return nil
		}
		sent, err := s.send(ctx, pgoutput.Status{Flushed: at}, pgoutput.Status{Written: at})
		if sent {
			s.confirmed.Store(uint64(at))
		}
		return err
	})
}

// send does nothing while the stream is being restarted.
func (s *Stream) send(ctx context.Context, updates ...pgoutput.Status) (sent bool, err error) {
	conn := s.conn.Load()
	if conn == nil {
		return false, nil
	}
	err = conn.Send(updates...)
	if err == nil || s.conn.Load() != conn {
		return err == nil, nil
	}
	// The reader may have the reason, from the server's last message, so it gets a moment to fail first.
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return false, fmt.Errorf("confirm a position to the source: %w", err)
}
