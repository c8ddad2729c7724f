package testenv

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// Patience is how long [Eventually] waits. It is long, for the sake of loaded machines.
const Patience = 90 * time.Second

// Eventually calls check until it returns nil, and fails the test with its last error after [Patience].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	must(t, Poll(Patience, check))
}

// Poll calls check until it returns nil or an error from [Abort], or timeout has passed.
func Poll(timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil || errors.As(err, new(aborted)) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", timeout, err)
		}
		time.Sleep(pause)
	}
}

// Abort marks an error that more waiting can't cure.
func Abort(err error) error { return aborted{err} }

type aborted struct{ error }

func (a aborted) Unwrap() error { return a.error }
