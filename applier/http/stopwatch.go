package http

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// slowReply is how long a reply may take before the status says so.
const slowReply = 2 * time.Second

// stopwatch times the attempts of all lanes.
type stopwatch struct {
	mu      sync.Mutex
	started map[*request]time.Time
	// last is how long the latest reply took.
	last time.Duration
}

func newStopwatch() *stopwatch { return &stopwatch{started: map[*request]time.Time{}} }

func (w *stopwatch) start(r *request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started[r] = time.Now()
}

func (w *stopwatch) stop(r *request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = time.Since(w.started[r])
	delete(w.started, r)
}

// delay is the longest that an attempt has been waiting. While any is, it is at least
// what the latest took, so that a run of slow replies is shown without a break.
func (w *stopwatch) delay() (longest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, started := range w.started {
		longest = max(longest, w.last, time.Since(started))
	}
	return longest
}

// watch shows a slow endpoint until ctx ends.
func (w *stopwatch) watch(ctx context.Context, endpoint string, waiting func(text string)) {
	shown := ""
	ticks := time.Tick(slowReply / 4)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		text := ""
		if delay := w.delay(); delay >= slowReply {
			text = fmt.Sprintf("%s takes %d s or more to answer a request", endpoint, int(delay.Seconds()))
		}
		if text != shown {
			waiting(text)
			shown = text
		}
	}
}
