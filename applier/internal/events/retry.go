package events

import (
	"time"

	"github.com/cenkalti/backoff/v5"

	"rowrelay/internal/fault"
)

// RetryPolicy says how long a target that retries by itself waits between attempts.
type RetryPolicy struct {
	// In an outage the pause doubles from First to Longest.
	First, Longest time.Duration
	// Refused is the pause after a fault, which lasts until a person cures it.
	Refused time.Duration
}

// DefaultRetry suits a server that is reached over a network.
var DefaultRetry = RetryPolicy{First: 100 * time.Millisecond, Longest: 3 * time.Second, Refused: 5 * time.Second}

// Backoff has the pauses between the attempts to send one thing.
type Backoff struct {
	outage  backoff.ExponentialBackOff
	refused time.Duration
}

// Backoff starts at the first pause.
func (p RetryPolicy) Backoff() Backoff {
	return Backoff{
		outage:  backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: p.Longest, Multiplier: 2, RandomizationFactor: 0.25},
		refused: p.Refused,
	}
}

// PauseAfter returns how long to wait after an attempt that has failed.
func (b *Backoff) PauseAfter(err error) time.Duration {
	if fault.Of(err) != nil {
		return b.refused
	}
	return b.outage.NextBackOff()
}
