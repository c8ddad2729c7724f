package backfill

import (
	"context"
	"time"

	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
)

// resendPoll is how often the tables that wait to be sent again are looked at, while there are any.
const resendPoll = 100 * time.Millisecond

// RunResends asks for the copies that make up for gaps in events as they fall due, until ctx ends.
// Awaited returns the record up to which somebody has last waited for the targets.
func RunResends(ctx context.Context, s *state.State, awaited func() uint64) {
	for {
		if err := s.Await(ctx, state.View.HasPendingResend); err != nil {
			return
		}
		if err := notify.Sleep(ctx, resendPoll); err != nil {
			return
		}
		if err := s.Update(func(e *state.Edit) { e.StartDueResends(awaited()) }); err != nil {
			return
		}
	}
}
