package pipeline

import (
	"os"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

// backUp copies the stopped node's folder, and returns a function that puts the copy back.
func (h *harness) backUp() (restore func()) {
	backup := h.t.TempDir()
	must(h.t, os.CopyFS(backup, os.DirFS(h.folder)))
	return func() {
		must(h.t, os.RemoveAll(h.folder))
		must(h.t, os.CopyFS(h.folder, os.DirFS(backup)))
	}
}

func (h *harness) resync() {
	h.t.Helper()
	_, err := h.Resync(h.settings.Name, Resync{})
	must(h.t, err)
}

// MySQL's binlog serves an old position again, so only the target can show that the folder went back.
func TestRestoredFolderIsHeldUntilAResync(t *testing.T) {
	t.Parallel()
	// With one lost run the fences are equal, and only the checkpoint tells. With more, the target's fence is higher.
	for name, lostRuns := range map[string]int{"by its checkpoint": 1, "by its fence": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, target := newTarget(t, "copy")
			endpoint := receiver.New(t)
			h := newHarness(t, target, config.Target{URL: endpoint.URL()})
			h.source = testenv.MySQL(t).NewDatabase(t)
			h.source.Exec(t, `CREATE TABLE items (id int AUTO_INCREMENT PRIMARY KEY, note text); INSERT INTO items VALUES (1, 'first')`)
			h.settings.Source.URL = h.source.URL()
			h.start()
			h.catchUp()
			h.stop()
			restore := h.backUp()
			for range lostRuns {
				h.start()
				h.resync()
				h.catchUp()
				h.stop()
			}
			restore()
			h.source.Exec(t, strings.Repeat(`INSERT INTO items (note) VALUES ('past the old position');`, 30))

			for range lostRuns + 1 {
				h.start()
				h.await("the finding", func(s status.Pipeline) bool {
					db := s.Targets[0]
					return s.Changes == 30 && db.State == status.Stopped && strings.Contains(db.Cure, "rowrelay resync "+h.settings.Name)
				})
				h.stop()
			}
			h.start()
			h.requireOutOfStep()
			h.resync()
			h.catchUp()
			h.requireEqual(db)
			// The receiver fails if an id stands for two events, and drops repeats.
			if got := strings.Count(opsOf(t, endpoint), "c"); got != 30 {
				t.Fatalf("the endpoint got %d of 30 inserts", got)
			}
		})
	}
}

func TestResyncOfARestoredFolderPassesAHigherFence(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	h.catchUp()
	h.stop()
	restore := h.backUp()
	for _, id := range []string{"2", "3", "4"} {
		h.start()
		h.source.Exec(t, `INSERT INTO items VALUES (`+id+`)`)
		h.catchUp()
		h.stop()
	}
	restore()
	h.start()
	h.await("the finding", func(s status.Pipeline) bool { return s.Targets[0].State == status.Stopped })
	h.resync()
	h.catchUp()
	h.stop()

	h.start()
	h.source.Exec(t, `DELETE FROM items WHERE id = 2`)
	h.catchUp()
	h.requireEqual(db)
}
