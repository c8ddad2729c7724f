package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	watchInterval = 2 * time.Second
	probeTimeout  = 8 * time.Second
)

var errSilent = errors.New("the target has gone silent")

// watch ends the session if a call gets no answer, and a second connection shows
// that none will come. A time limit couldn't tell that from a long statement.
func (s *session) watch(cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for seen := s.calls.Load(); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		if calls := s.calls.Load(); calls != seen || s.idle.Load() {
			seen = calls
			continue
		}
		ctx, stop := context.WithTimeout(s.ctx, probeTimeout)
		err := s.conn.Probe(ctx)
		stop()
		if err != nil && s.calls.Load() == seen && !s.idle.Load() {
			cancel(fmt.Errorf("%w: %s", errSilent, err.Error()))
		}
	}
}
