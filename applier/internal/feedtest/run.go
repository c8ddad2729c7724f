package feedtest

import (
	"context"
	"testing"
	"time"

	"rowrelay/applier"
)

// timeout bounds each wait for a target.
const timeout = 2 * time.Minute

// Run is a running call of a target's Apply.
type Run struct {
	log    *Log
	feed   *feed
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Start runs the target until Stop or the end of the test.
func (l *Log) Start(t testing.TB, target applier.Target) *Run {
	l.Owner.Fence++
	_, isDatabase := target.(applier.Database)
	f := &feed{log: l, owner: l.Owner, isDatabase: isDatabase}
	if !isDatabase {
		f.started.Store(true)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Run{log: l, feed: f, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = target.Apply(ctx, f)
	}()
	t.Cleanup(r.Stop)
	return r
}

// Stop ends the run and waits for it.
func (r *Run) Stop() {
	r.cancel()
	<-r.done
}

// Failure waits for the run to end by itself, and returns its error.
func (r *Run) Failure(t testing.TB) error {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(timeout):
		t.Fatal("the target didn't fail")
	}
	return r.err
}

// CatchUp waits until the target has the whole log.
func (r *Run) CatchUp(t testing.TB) {
	t.Helper()
	if err := r.Await(t); err != nil {
		t.Fatalf("the target ended: %v", err)
	}
}

// Await waits until the target has the whole log, or else returns why the run ended.
func (r *Run) Await(t testing.TB) error {
	t.Helper()
	deadline := time.After(timeout)
	for {
		r.log.mu.Lock()
		caughtUp := r.log.delivered == uint64(len(r.log.records)) && r.feed.started.Load()
		changed := r.log.changed
		r.log.mu.Unlock()
		if caughtUp {
			return nil
		}
		select {
		case <-changed:
		case <-r.done:
			return r.err
		case <-deadline:
			t.Fatalf("the target stopped at record %d: %v", r.log.Delivered(), r.log.Stalled())
		}
	}
}
