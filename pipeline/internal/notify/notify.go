// Package notify lets goroutines wait for a condition, or for some time, until their context ends.
package notify

import (
	"context"
	"sync"
	"time"
)

// Signal wakes all who wait for something to change. Its zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Raise wakes all who wait now.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Raised returns a channel that the next Raise closes.
func (s *Signal) Raised() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Await returns once the condition holds. Whoever makes it hold must raise the signal afterwards.
func (s *Signal) Await(ctx context.Context, holds func() bool) error {
	for !holds() {
		raised := s.Raised()
		if holds() {
			break
		}
		select {
		case <-raised:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Sleep returns after a duration, or with the cause once ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
