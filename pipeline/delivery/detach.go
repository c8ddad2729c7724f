package delivery

import "rowrelay/pipeline/state"

const detachedReason = "the log was full, and went on without this target"

// DetachFailing lets a full log go on without the detachable targets that are down or stuck at its start.
// For any other target the log has to wait, since no copy could make up for what that would miss.
func (g Group) DetachFailing(s *state.State) error {
	var detached Group
	err := s.Update(func(e *state.Edit) {
		slowest := e.End()
		for target := range e.Targets() {
			if !target.Detached {
				slowest = min(slowest, target.Recorded)
			}
		}
		for _, d := range g {
			target := e.Target(d.id)
			holdsLog := !target.Detached && target.Recorded == slowest && slowest < e.End()
			if holdsLog && target.Can.Detachable && d.health.IsFailing() && !d.IsPaused() {
				d.health.Logger().Warn("the log is full, so it goes on without this target, which will be copied again when it is back")
				target.Detached = true
				e.Join(target, detachedReason)
				detached = append(detached, d)
			}
		}
	})
	for _, d := range detached {
		d.Interrupt()
	}
	return err
}
