package pipeline

import (
	"context"
	"sync"
	"time"
)

// signal wakes all who wait for something to change. Its zero value is ready to use.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

func (s *signal) raised() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// await returns once the condition holds. Whoever makes it hold must raise the signal afterwards.
func (s *signal) await(ctx context.Context, holds func() bool) error {
	for !holds() {
		raised := s.raised()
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

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
