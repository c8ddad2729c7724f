package delivery

import "slices"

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
