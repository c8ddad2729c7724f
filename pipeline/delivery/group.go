package delivery

import (
	"slices"

	"rowrelay/pipeline/state"
)

const detachedReason = "the log was full, and went on without this target"

// Group is the deliveries of one pipeline, in the order of its settings.
type Group []*Delivery

// Named returns nil for a name that no target has.
func (g Group) Named(name string) *Delivery {
	for _, d := range g {
		if d.Name() == name {
			return d
		}
	}
	return nil
}

// Delivered returns the last record that the target with an id has.
func (g Group) Delivered(id string) uint64 {
	for _, d := range g {
		if d.id == id {
			return d.progress.delivered.Load()
		}
	}
	return 0
}

// Interrupt makes each target start again from its checkpoint.
func (g Group) Interrupt() {
	for _, d := range g {
		d.Interrupt()
	}
}

// IsPaused reports whether the user has paused the pipeline.
func (g Group) IsPaused() bool { return slices.ContainsFunc(g, (*Delivery).IsPaused) }

// SetPaused returns, if it pauses, once no target is being written.
func (g Group) SetPaused(paused bool) {
	if g.IsPaused() == paused {
		return
	}
	for _, d := range g {
		d.paused.Store(paused)
	}
	g.Interrupt()
	for _, d := range g {
		if paused {
			d.gate.awaitIdle()
		}
		d.log.NoteProgress()
	}
}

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
		d.log.NoteProgress()
	}
	return err
}
