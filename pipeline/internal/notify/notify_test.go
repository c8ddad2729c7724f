package notify

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitReturnsOnlyOnceItsConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Signal
		var count atomic.Int32
		done := make(chan error, 1)
		go func() { done <- s.Await(t.Context(), func() bool { return count.Load() == 2 }) }()
		for want := range 2 {
			synctest.Wait()
			if len(done) > 0 {
				t.Fatalf("it returned at the count %d", want)
			}
			count.Add(1)
			s.Raise()
		}
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	})
}

func TestWaitsEndWithTheirContextsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("too late")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()
		if err := Sleep(ctx, time.Second); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{Sleep(ctx, time.Hour), new(Signal).Await(ctx, func() bool { return false })} {
			if !errors.Is(err, cause) {
				t.Errorf("got %v", err)
			}
		}
	})
}
