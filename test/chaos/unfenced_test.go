//go:build chaos

package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"rowrelay/testenv/relay"
)

// The steps that TestFailover survives must trip the checker, on a binary whose targets let two leaders write.
func TestCheckerFailsWithoutFencing(t *testing.T) {
	path := buildUnfenced(t)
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

// buildUnfenced returns the path of a binary that is built with testdata/unfenced.go in place of the targets' fence.
func buildUnfenced(t *testing.T) string {
	const fence = "../../applier/internal/sqltarget/checkpoint/fence.go"
	_, err := os.Stat(fence) // since an overlay would add a file that isn't there
	must(t, err)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {fence: "testdata/unfenced.go"}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(path, overlay, 0o600))
	return relay.Built(t, "-overlay", path)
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
