// Package mysql captures the changes of MySQL 8.0 and later, and of MariaDB,
// from the binary log. It leaves nothing in the source.
//
// One goroutine does a capture's work, in parts that each know only those after them:
//
//   - capture is the loop. Between transactions it answers barriers, and lets copies run.
//   - dueCopies chooses how the tables that are due are copied, and which together.
//   - copier makes one copy: it takes a snapshot, has the stream reach it, and logs its rows there.
//   - follower reads the binlog into the log, and owns the position and the schema history.
//
// The chunker and the monitor work on other goroutines, and see the follower through its progress.
package mysql

import (
	"context"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"
	"github.com/google/uuid"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/server"
)

type source struct {
	options replicator.Options
	config  *driver.Config
	// running is the server of the capture that is under way, if any.
	running atomic.Pointer[server.Server]
	// lent is its session as it was last lent for reading triggers.
	lent atomic.Pointer[triggerSession]
}

// New returns the source at a mysql:// URL.
func New(options replicator.Options) (replicator.Source, error) {
	config, err := mydb.Parse(options.URL)
	if err != nil {
		return nil, err
	}
	if err := options.Filter.Validate(); err != nil {
		return nil, err
	}
	return &source{options: options, config: config}, nil
}

// Capture implements [replicator.Source].
func (s *source) Capture(ctx context.Context, host replicator.Host) error {
	err := s.capture(ctx, host)
	if ctx.Err() != nil {
		return ctx.Err() // which is what has failed the connections
	}
	return err
}

func (s *source) capture(ctx context.Context, host replicator.Host) error {
	ctx, cancel := context.WithCancel(ctx) // ends every connection
	defer cancel()
	running, err := server.TakeOver(ctx, s.config, readerOf(host.Resume()))
	if err != nil {
		return err
	}
	defer running.Close()
	s.running.Store(running)
	defer s.running.Store(nil)
	return runCapture(ctx, running, s.options, host)
}

// readerOf names a log to the server.
func readerOf(state replicator.State) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(state.Log)) }

// borrow returns the running capture's connections, since a user may have few, or else new ones.
func (s *source) borrow(ctx context.Context) (lent *server.Server, giveBack func(), err error) {
	if running := s.running.Load(); running != nil {
		return running, func() {}, nil
	}
	lent, err = server.Connect(ctx, s.config)
	if err != nil {
		return nil, nil, err
	}
	return lent, lent.Close, nil
}

// Footprint implements [replicator.Source].
func (s *source) Footprint([]byte) string { return "" }

// Leftovers implements [replicator.Source].
func (s *source) Leftovers([]byte) string { return "" }

// Remove implements [replicator.Source].
func (s *source) Remove(context.Context, []byte) error { return nil }

// Locate implements [replicator.Source].
func (s *source) Locate(stored []byte) (replicator.Place, error) {
	p, err := position.Parse(stored)
	if err != nil {
		return replicator.Place{}, err
	}
	return replicator.Place{File: p.File, Offset: p.Offset, GTIDs: string(p.GTIDs.Append(nil))}, nil
}
