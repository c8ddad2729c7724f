package capture

import (
	"context"
	"sync/atomic"
	"time"
)

// head is where the log ended when the source had answered a barrier.
type head struct {
	seq     uint64
	barrier uint64
	at      time.Time
}

// barriers are requests to the source to say when the log has all that it has committed so far.
type barriers struct {
	requested atomic.Uint64
	reached   atomic.Pointer[head]
}

// LastHead returns where the log ended when the source was last read to its head, or 0.
func (c *Capture) LastHead() uint64 {
	if reached := c.barriers.reached.Load(); reached != nil {
		return reached.seq
	}
	return 0
}

// HasReachedHead reports whether the source has been read to its head in this run.
func (c *Capture) HasReachedHead() bool { return c.barriers.reached.Load() != nil }

// AwaitHead returns where the log ends once it has all that the source has committed by now, and knows of all that it has to copy.
func (c *Capture) AwaitHead(ctx context.Context) (uint64, error) {
	barrier := c.barriers.requested.Add(1)
	err := c.state.Changed().Await(ctx, func() bool {
		reached := c.barriers.reached.Load()
		return reached != nil && reached.barrier >= barrier
	})
	if err != nil {
		return 0, err
	}
	return c.LastHead(), nil
}
