// Package mysql captures the changes of MySQL 8.0 and later, and of MariaDB,
// from the binary log. It leaves nothing in the source.
package mysql

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
)

type source struct {
	options replicator.Options
	config  *driver.Config
	// running is the server of the capture that is under way, if any.
	running atomic.Pointer[server]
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
func (s *source) Capture(ctx context.Context, log replicator.Host) error {
	sessions, cancel := context.WithCancel(ctx) // ends every connection
	defer cancel()
	server, err := connectForCapture(sessions, s.config, named(readerOf(log.Resume())))
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer server.close()
	s.running.Store(server)
	defer s.running.Store(nil)
	c := newCapture(server, s.options, log)
	defer c.close()
	err = c.admit(sessions)
	if err == nil {
		err = server.check(sessions, log)
	}
	if err == nil {
		err = c.start(sessions)
	}
	if err == nil {
		var sighting sync.WaitGroup
		c.lookout.passed(c.at.Point)
		sighting.Go(func() { c.lookout.run(sessions) })
		err = c.run(sessions)
		cancel()
		sighting.Wait()
	}
	return cmp.Or(ctx.Err(), err)
}

// Footprint implements [replicator.Source].
func (s *source) Footprint([]byte) string { return "" }

// Leftovers implements [replicator.Source].
func (s *source) Leftovers([]byte) string { return "" }

// Remove implements [replicator.Source].
func (s *source) Remove(context.Context, []byte) error { return nil }

// Locate implements [replicator.Source].
func (s *source) Locate(stored []byte) (replicator.Place, error) {
	p, err := parsePosition(stored)
	if err != nil {
		return replicator.Place{}, err
	}
	return replicator.Place{File: p.File, Offset: p.Offset, GTIDs: string(p.gtids.Append(nil))}, nil
}
