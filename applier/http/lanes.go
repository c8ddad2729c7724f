package http

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"rowrelay/applier/internal/acks"
)

// queuedEvents is how many single events may wait in a lane, so that a run of them doesn't idle the others.
const queuedEvents = 32

// lanes post requests. Each posts its own in order, and one at a time.
type lanes struct {
	endpoint  *endpoint
	acks      *acks.Tracker
	queues    []chan *request
	stopwatch *stopwatch
	// inFlight bounds the bytes that are submitted and not acknowledged, to maxBytes. A larger request takes all of it.
	inFlight *semaphore.Weighted
	maxBytes int64
}

func newLanes(to *endpoint, tracker *acks.Tracker, options Options) *lanes {
	count := options.laneCount()
	maxBytes := int64(count+1) * fullBuffer
	l := &lanes{endpoint: to, acks: tracker, stopwatch: newStopwatch(), inFlight: semaphore.NewWeighted(maxBytes), maxBytes: maxBytes}
	depth := queuedEvents
	if options.sendsArrays() {
		depth = 0 // events that wait in the log instead make one larger batch
	}
	for range count {
		l.queues = append(l.queues, make(chan *request, depth))
	}
	return l
}

// start runs the lanes, and shows a slow endpoint through waiting.
// stop abandons the requests in flight, and the feed hears nothing more once it returns.
func (l *lanes) start(ctx context.Context, waiting func(text string)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { l.stopwatch.watch(ctx, l.endpoint.String(), waiting) })
	for _, queue := range l.queues {
		running.Go(func() { l.serve(ctx, queue) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *lanes) serve(ctx context.Context, queue <-chan *request) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-queue:
			if err := l.deliver(ctx, r); err != nil {
				return // ctx has ended
			}
			l.acks.Acknowledge(&r.ack)
			l.inFlight.Release(l.weight(r))
			r.release()
		}
	}
}

// deliver posts a request until it is acknowledged. If it is refused for one of its events, those go one by one.
func (l *lanes) deliver(ctx context.Context, r *request) error {
	failed := func(err error) { l.acks.Fail(&r.ack, err) }
	err := l.endpoint.deliver(ctx, r, l.stopwatch, failed)
	if !errors.Is(err, errSplit) {
		return err
	}
	for _, single := range r.split() {
		l.acks.AcknowledgeUpTo(&r.ack, single.events[0].from)
		if err := l.endpoint.deliver(ctx, single, l.stopwatch, failed); err != nil {
			return err
		}
	}
	return nil
}

func (l *lanes) weight(r *request) int64 { return min(int64(cap(r.body)), l.maxBytes) }

func (l *lanes) submit(ctx context.Context, lane int, r *request) error {
	if err := l.inFlight.Acquire(ctx, l.weight(r)); err != nil {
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
	if err := l.inFlight.Acquire(ctx, l.maxBytes); err != nil {
		return err
	}
	l.inFlight.Release(l.maxBytes)
	return nil
}
