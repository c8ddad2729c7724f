//go:build chaos

package chaos

import (
	"testing"

	"rowrelay/testenv/relay"
)

// The steps that TestFailover survives must trip the checker, on a binary whose targets let two leaders write.
func TestCheckerFailsWithoutFencing(t *testing.T) {
	path := relay.Built(t, "unfenced")
	fenced := relay.Binary
	relay.Binary = func() (string, error) { return path, nil }
	t.Cleanup(func() { relay.Binary = fenced })

	r, ways := startWithDetours(t)
	// A woken leader commits in a race with its learning that it leads no more.
	const attempts = 30
	for attempt := 1; attempt <= attempts; attempt++ {
		r.overlapLeaders(ways)
		if breach := r.progressOrBreach(); breach != nil {
			t.Logf("at attempt %d the checker says: %v", attempt, breach)
			return
		}
	}
	t.Fatalf("the checker found nothing in %d attempts", attempts)
}

// progressOrBreach returns the first breach in a database target, or nil once all have moved on.
func (r *rig) progressOrBreach() (breach error) {
	for _, l := range r.lanes {
		goal := l.transfers() + 5
		for _, m := range l.mirrors {
			err := m.watcher.await(goal)
			_, breach = m.watcher.latest()
			if breach != nil {
				return l.blame(m, breach)
			}
			must(r.t, l.blame(m, err))
		}
	}
	return nil
}
