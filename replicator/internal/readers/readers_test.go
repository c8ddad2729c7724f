package readers_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/internal/connlimit"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/internal/rehearsal"
	"rowrelay/schema"
)

// server counts its connections. A read lasts until proceed is closed.
type server struct {
	open    atomic.Int64
	proceed chan struct{}
}

func (s *server) connect() (replicator.Reader, error) {
	s.open.Add(1)
	return s, nil
}

func (s *server) Read(context.Context, *schema.Table, replicator.Span, func(schema.Row) error) (time.Time, error) {
	<-s.proceed
	return time.Time{}, nil
}

func (s *server) Estimate(context.Context, *schema.Table) int64 { return 0 }

func (s *server) Close() { s.open.Add(-1) }

func (s *server) expectOpen(t *testing.T, want int64) {
	t.Helper()
	synctest.Wait()
	if open := s.open.Load(); open != want {
		t.Fatalf("%d connections are open, want %d", open, want)
	}
}

func allowing(connections int) connlimit.Demand {
	return connlimit.Demand{Needed: 3, Limits: []connlimit.Limit{{Allowed: connections}}}
}

func TestReadersShareOneConnectionUnlessThereArePlenty(t *testing.T) {
	for allowed, want := range map[int]int64{5: 1, 100: 3} {
		synctest.Test(t, func(t *testing.T) {
			pool := readers.New(rehearsal.New())
			s := &server{proceed: make(chan struct{})}
			pool.Note(allowing(allowed))
			var reading sync.WaitGroup
			for range 3 {
				reading.Go(func() {
					lease := pool.Lease(s.connect)
					defer lease.Close()
					_, _ = lease.Read(t.Context(), nil, replicator.Span{}, nil)
				})
			}
			s.expectOpen(t, want)
			close(s.proceed)
			reading.Wait()
			s.expectOpen(t, 0)
		})
	}
}

func TestASnapshotGetsTheConnectionBetweenTwoReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := readers.New(rehearsal.New())
		s := &server{proceed: make(chan struct{})}
		pool.Note(allowing(3))
		lease := pool.Lease(s.connect)
		var reads atomic.Int64
		go func() {
			for range 2 {
				_, _ = lease.Read(t.Context(), nil, replicator.Span{}, nil)
				reads.Add(1)
			}
		}()
		s.expectOpen(t, 1)
		if pool.Reserve(t.Context()) {
			t.Fatal("the snapshot may connect during a read")
		}
		synctest.Wait()
		close(s.proceed)
		synctest.Wait()
		if !pool.Reserve(t.Context()) || !pool.IsAwaited() || reads.Load() != 1 {
			t.Fatalf("the snapshot didn't come after the first of the reads, of which %d are done", reads.Load())
		}
		s.expectOpen(t, 0)
		pool.Release()
		s.expectOpen(t, 1)
		lease.Close()
		s.expectOpen(t, 0)
	})
}
