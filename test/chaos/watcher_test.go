package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/nodes"
)

// watcher reads a database target from the moment that the status names no suspended table of it.
// No fault calls for a second copy, so from then on every read counts.
type watcher struct {
	cancel  context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	states  []bank.State // each differs from the one before
	breach  error
	changed time.Time
	longest time.Duration
}

func (l *lane) watch(m *mirror) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watcher{cancel: cancel, stopped: make(chan struct{})}
	m.watcher = w
	go func() {
		defer close(w.stopped)
		for ctx.Err() == nil {
			_, status, _ := l.Leader(ctx) // there may be none at the moment
			if isExact(status.Pipeline(l.name), m.Name) {
				break
			}
			time.Sleep(l.rest)
		}
		for ctx.Err() == nil {
			if state, err := bank.Read(ctx, m.DB); err == nil { // the server may be down
				w.observe(state)
			}
			time.Sleep(l.rest)
		}
	}()
}

func isExact(p nodes.PipelineStatus, target string) bool {
	status := p.Target(target)
	return p.Tables == laneTables && status.State == "streaming" && len(status.Suspended) == 0
}

func (w *watcher) observe(state bank.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.breach == nil {
		w.breach = state.Check(w.last())
	}
	if state == w.last() {
		return
	}
	if len(w.states) > 0 {
		w.longest = max(w.longest, time.Since(w.changed))
	}
	w.states = append(w.states, state)
	w.changed = time.Now()
}

func (w *watcher) last() bank.State {
	if len(w.states) == 0 {
		return bank.State{}
	}
	return w.states[len(w.states)-1]
}

// latest is the last state read, and the first breach so far.
func (w *watcher) latest() (bank.State, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last(), w.breach
}

// await returns once the target has so many transfers, or at the first breach.
func (w *watcher) await(goal int64) error {
	return testenv.Poll(testenv.Patience, func() error {
		state, breach := w.latest()
		if breach != nil {
			return testenv.Abort(breach)
		}
		if state.Transfers < goal {
			return fmt.Errorf("it has %d transfers, want %d", state.Transfers, goal)
		}
		return nil
	})
}

// takePause returns the longest time between two states since the last call.
func (w *watcher) takePause() (longest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	longest = w.longest
	w.longest = 0
	return longest
}

// stop returns the states read, and the first breach. It may be called again.
func (w *watcher) stop() ([]bank.State, error) {
	w.cancel()
	<-w.stopped
	return w.states, w.breach
}
