// Package stream keeps a slot's replication stream running. It checks that the stream continues the log's history,
// tells the source how far the log is durable, and notices when the source goes silent.
package stream

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/stored"
)

// Tick is how long the reader of a quiet stream waits, before it looks at what else there is to do.
const Tick = 200 * time.Millisecond

// Log is the part of [rowrelay/replicator.Log] that says what the source may forget.
type Log interface {
	Durable() []byte
}

// Config is what a stream needs.
type Config struct {
	Pipeline string
	Metadata stored.Metadata
	Log      Log
	// Connection is the configuration of the capture's connections.
	Connection *pgx.ConnConfig
	Shared     *session.Shared
	Provider   *session.Provider
	// Activity rises with each sign of life from the source. The stream adds its reads.
	Activity *atomic.Int64
}

// Stream is read by one goroutine. Report, Confirm and Watch each run on another, and any may call Interrupt.
type Stream struct {
	config Config
	// conn is nil before the start, and during a restart.
	conn atomic.Pointer[pgoutput.Conn]
	// verified says that the replay has ended. Until then nothing is returned, and nothing is confirmed.
	verified atomic.Bool
	// confirmed is how far the slot has been moved.
	confirmed atomic.Uint64
	// needsRestart says that a durable position can't be confirmed in the stream.
	needsRestart atomic.Bool

	// These belong to the reader's goroutine.
	replay  replay
	restart restart
}

// New returns a stream that hasn't started.
func New(config Config) *Stream { return &Stream{config: config} }

// Start takes over a replication connection until ctx ends, to stream what follows a position. The slot must have
// confirmed no more than that. Relation messages from before the position aren't sent again, so they are given to recall.
func (s *Stream) Start(ctx context.Context, sender *pgx.Conn, at stored.Position, confirmed pglogrepl.LSN,
	recall func(pgoutput.Relation),
) error {
	s.replay = newReplay(at, confirmed, s.config.Pipeline, recall)
	s.verified.Store(s.replay.from >= s.replay.to)
	return s.start(ctx, sender, s.replay.from, 0)
}

func (s *Stream) start(ctx context.Context, sender *pgx.Conn, from, confirmed pglogrepl.LSN) error {
	meta := s.config.Metadata
	request := pgoutput.Request{Slot: meta.Slot, Publications: meta.Publications(), From: from, Confirmed: confirmed}
	conn, err := pgoutput.Start(ctx, sender, request, s.config.Activity)
	if err != nil {
		return fmt.Errorf("start streaming: %w", err)
	}
	s.conn.Store(conn)
	return conn.SetReadDeadline(time.Now().Add(Tick))
}

// Next returns the next message, which is valid until the next call. At the deadline it returns nil.
func (s *Stream) Next() (*pgoutput.Message, error) {
	if !s.verified.Load() {
		return s.verify()
	}
	return s.conn.Load().Next()
}

// verify reads to the end of the replay, and returns the first message that lies past it.
func (s *Stream) verify() (*pgoutput.Message, error) {
	for {
		message, err := s.conn.Load().Next()
		if err != nil {
			return nil, err
		}
		if message == nil {
			if err := s.SetDeadline(time.Now().Add(Tick)); err != nil {
				return nil, err
			}
			continue
		}
		// The replay gets a copy, so that the message can be decoded again.
		ended, err := s.replay.take(*message)
		if err != nil {
			return nil, err
		}
		if ended {
			s.verified.Store(true)
			return message, nil
		}
	}
}

// SetDeadline says when Next stops waiting.
func (s *Stream) SetDeadline(deadline time.Time) error {
	return s.conn.Load().SetReadDeadline(deadline)
}

// Interrupt brings the deadline forward to now.
func (s *Stream) Interrupt() {
	if conn := s.conn.Load(); conn != nil {
		_ = conn.SetReadDeadline(time.Now()) // a closed connection fails its reader anyway
	}
}

// IsQuiet reports whether two deadlines have passed since the source last sent anything.
func (s *Stream) IsQuiet() bool { return s.conn.Load().Timeouts() > 1 }

// Close may be called whether or not the stream has started.
func (s *Stream) Close() {
	if conn := s.conn.Load(); conn != nil {
		conn.Abort()
	}
}

// every calls do after each interval, until it fails or ctx ends.
func every(ctx context.Context, interval time.Duration, do func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if err := do(); err != nil {
			return err
		}
	}
}
