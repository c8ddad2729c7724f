package http

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"rowrelay/applier"
)

// queuedEvents is how many single events may wait in a lane, so that a run of them doesn't idle the others.
const queuedEvents = 32

// lanes post requests. Each posts its own in order, and one at a time.
type lanes struct {
	queues    []chan *request
	progress  progress
	stopwatch stopwatch
	// room bounds the bytes that are submitted and not acknowledged. A larger request takes all of it.
	room      *semaphore.Weighted
	roomBytes int64
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

func startLanes(ctx context.Context, to *endpoint, feed applier.Feed, count int, batching bool) *lanes {
	l := &lanes{progress: progress{feed: feed}, roomBytes: int64(count+1) * fullBuffer}
	l.room = semaphore.NewWeighted(l.roomBytes)
	ctx, l.cancel = context.WithCancel(ctx)
	l.stopwatch.started = map[*request]time.Time{}
	l.running.Go(func() { l.stopwatch.watch(ctx, to, feed) })
	depth := queuedEvents
	if batching {
		depth = 0 // events that wait in the log instead make one larger batch
	}
	for range count {
		queue := make(chan *request, depth)
		l.queues = append(l.queues, queue)
		l.running.Go(func() { l.serve(ctx, to, queue) })
	}
	return l
}

func (l *lanes) serve(ctx context.Context, to *endpoint, queue <-chan *request) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-queue:
			if l.deliver(ctx, to, r) != nil {
				return
			}
			l.progress.acknowledged(r)
			l.room.Release(l.weight(r))
			r.release()
		}
	}
}

func (l *lanes) deliver(ctx context.Context, to *endpoint, r *request) error {
	stalled := func(err error) { l.progress.failed(r, err) }
	if err := to.deliver(ctx, r, &l.stopwatch, stalled); !errors.Is(err, errSplit) {
		return err
	}
	for _, part := range r.split() {
		l.progress.narrowed(r, part.from)
		if err := to.deliver(ctx, part, &l.stopwatch, stalled); err != nil {
			return err
		}
	}
	return nil
}

func (l *lanes) weight(r *request) int64 { return min(int64(cap(r.body)), l.roomBytes) }

func (l *lanes) submit(ctx context.Context, lane int, r *request) error {
	if err := l.room.Acquire(ctx, l.weight(r)); err != nil {
		return err
	}
	select {
	case l.queues[lane] <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitIdle waits until all that was submitted is acknowledged.
func (l *lanes) awaitIdle(ctx context.Context) error {
	if err := l.room.Acquire(ctx, l.roomBytes); err != nil {
		return err
	}
	l.room.Release(l.roomBytes)
	return nil
}

// stop abandons the requests in flight. The feed hears nothing more once it returns.
func (l *lanes) stop() {
	l.cancel()
	l.running.Wait()
}
