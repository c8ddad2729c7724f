package connlimit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Refusal is a server's answer that a limit is reached. It is an outage, since it may pass, but it has a cure.
type Refusal struct {
	Cause error
	// Limit names the setting, and Cure says what rowrelay needs and how to allow that.
	Limit, Cure string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%v: %s is reached; %s", r.Cause, r.Limit, r.Cure)
}

func (r *Refusal) Unwrap() error { return r.Cause }

// IsRefusal reports whether a [Refusal] is in err's chain.
func IsRefusal(err error) bool {
	_, is := errors.AsType[*Refusal](err)
	return is
}

// explainers is written only while packages are initialized.
var explainers []func(error) error

// RegisterExplainer is for an engine whose limits can fail any statement, and not only a login. The function
// makes a [Refusal] of that engine's answer, and returns any other error as it is.
func RegisterExplainer(explain func(error) error) { explainers = append(explainers, explain) }

// Explain makes a [Refusal] of an error of any engine that says that a limit is reached, and returns any other as it is.
// It is called where an error is shown, so that the cure comes last in its text.
func Explain(err error) error {
	for _, explain := range explainers {
		err = explain(err)
	}
	return err
}

// retryTimeout covers the time for which a server still counts a connection that was closed, and another's short use of one.
const retryTimeout = 1500 * time.Millisecond

// RetryWhileFull connects, and tries again for a moment while isFull says so of the error.
func RetryWhileFull[C any](ctx context.Context, isFull func(error) bool, connect func() (C, error)) (C, error) {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: retryTimeout / 4,
	}
	// The caller gets the last attempt's own error, even if ctx has ended since.
	var last error
	conn, _ := backoff.Retry(ctx, func() (conn C, err error) {
		conn, last = connect()
		if isFull(last) {
			return conn, last
		}
		return conn, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(retryTimeout))
	return conn, last
}
