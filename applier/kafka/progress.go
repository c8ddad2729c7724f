package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/schema"
)

// progress tells a feed how far the acknowledgements go without a gap.
type progress struct {
	feed applier.Feed
	fail context.CancelCauseFunc

	mu      sync.Mutex
	flights []*flight
	landed  int
	closed  bool
}

// flight is the messages of one batch.
type flight struct {
	// waiting counts those not yet acknowledged, and one more until end is set.
	waiting     atomic.Int64
	end         schema.Position
	acknowledge func(*kgo.Record, error)
}

func (p *progress) begin() *flight {
	f := &flight{}
	f.waiting.Store(1)
	f.acknowledge = func(r *kgo.Record, err error) {
		if err != nil {
			p.fail(fmt.Errorf("topic %s: %w", r.Topic, err))
		} else if f.waiting.Add(-1) == 0 {
			p.advance()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flights = append(p.flights, f)
	return f
}

func (p *progress) end(f *flight, at schema.Position) {
	f.end = at
	f.acknowledge(nil, nil)
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; len(p.flights) > 0 && p.flights[0].waiting.Load() == 0 && !p.closed; p.flights = p.flights[1:] {
		if p.landed++; p.flights[0].end.Seq > 0 {
			p.feed.Delivered(p.flights[0].end)
		}
	}
}

// close makes sure that the feed hears nothing more.
func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}

// watch shows why nothing is acknowledged, while the client retries in silence.
func (p *progress) watch(ctx context.Context, ping func(context.Context) error) {
	const patience = 2 * time.Second
	// stuckAt is how many flights had landed when one was last seen waiting.
	stuckAt := -1
	isStuck := func() (stuck bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.flights) > 0 {
			stuck, stuckAt = stuckAt == p.landed, p.landed
		}
		return stuck
	}
	for ticks := time.Tick(patience); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if isStuck() {
			asking, cancel := context.WithTimeout(ctx, patience)
			err := ping(asking)
			if cancel(); err == nil {
				err = errors.New("the broker answers, but acknowledges nothing; look for partitions without a leader, or with too few replicas in sync")
			}
			if isStuck() && ctx.Err() == nil {
				p.feed.Stalled(err)
			}
		}
	}
}
