package delivery

import (
	"context"
	"sync"
)

// gate lets others interrupt the attempts to write a target, and keep it idle.
type gate struct {
	mu     sync.Mutex
	cancel context.CancelCauseFunc
	// writing is held while the target is being written, and barred while it must not start to be.
	writing, barred sync.Mutex
}

// begin returns the context of the next attempt.
func (g *gate) begin(ctx context.Context) (attempt context.Context, end func()) {
	attempt, cancel := context.WithCancelCause(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel = cancel
	return attempt, func() { cancel(nil) }
}

func (g *gate) interrupt(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cancel != nil {
		g.cancel(cause)
	}
}

// enter waits until the target may be written.
func (g *gate) enter() (leave func()) {
	g.barred.Lock()
	defer g.barred.Unlock()
	g.writing.Lock()
	return g.writing.Unlock
}

func (g *gate) awaitIdle() {
	g.writing.Lock()
	defer g.writing.Unlock()
}

func (g *gate) whileIdle(do func() error) error {
	g.barred.Lock()
	defer g.barred.Unlock()
	g.interrupt(nil)
	g.awaitIdle()
	return do()
}
