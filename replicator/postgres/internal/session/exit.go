package session

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// AwaitExit asks after each pause whether some sessions are still running, until they aren't.
// If they still are after ten seconds, it returns timeout.
func AwaitExit(ctx context.Context, pause time.Duration, timeout error, areRunning func() (bool, error)) error {
	attempt := func() (struct{}, error) {
		running, err := areRunning()
		if err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		if running {
			return struct{}{}, timeout
		}
		return struct{}{}, nil
	}
	pauses := backoff.NewConstantBackOff(pause)
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(10*time.Second))
	return err
}
