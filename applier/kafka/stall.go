package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier/internal/acks"
)

const (
	stallCheckInterval = 2 * time.Second
	pingTimeout        = 10 * time.Second
	// ackTimeout is how long a broker that answers may acknowledge nothing, before that counts as a failure.
	ackTimeout = 30 * time.Second
)

var errUnacknowledged = errors.New("the broker answers, but acknowledges nothing; " +
	"look for partitions without a leader, or with too few replicas in sync")

// stallWatcher shows why nothing is acknowledged, while the client retries in silence.
type stallWatcher struct {
	acks    *acks.Tracker
	brokers string
	ping    func(context.Context) error
	waiting func(text string)
}

// watch runs until ctx ends.
func (w stallWatcher) watch(ctx context.Context) {
	var (
		// oldest has been the oldest pending group since that time.
		oldest *acks.Group
		since  time.Time
		shown  bool
	)
	ticks := time.Tick(stallCheckInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if current := w.acks.Oldest(); current == nil || current != oldest {
			oldest = current
			since = time.Now()
			if shown {
				w.waiting("")
				shown = false
			}
			continue
		}
		w.waiting(fmt.Sprintf("Kafka at %s has acknowledged no batch for %d s", w.brokers, int(time.Since(since).Seconds())))
		shown = true
		if err := w.diagnose(ctx, since); err != nil && ctx.Err() == nil {
			w.acks.Fail(oldest, err)
		}
	}
}

// diagnose returns nil while a broker may only be slow.
func (w stallWatcher) diagnose(ctx context.Context, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err := w.ping(ctx); err != nil {
		return err
	}
	if time.Since(since) > ackTimeout {
		return errUnacknowledged
	}
	return nil
}
