package pipeline

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

func (h *harness) apply(force bool, targets ...config.Target) ([]registry.Change, error) {
	settings := h.settings
	settings.Targets = targets
	changes, _, err := h.Apply(Application{Pipelines: []config.Pipeline{settings}, Force: force})
	if err == nil {
		h.settings = settings
	}
	return changes, err
}

func TestRenamedTargetsKeepTheirBacklog(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	db, copyTarget := newTarget(t, "copy")
	h := newHarness(t, copyTarget, config.Target{URL: endpoint.URL()})
	h.start()
	h.catchUp()
	endpoint.Down()
	h.source.Exec(t, `DELETE FROM items`)
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes == 1 })

	changes, err := h.apply(false, config.Target{Name: "iris", URL: endpoint.URL()}, config.Target{Name: "reporting", URL: db.URL()})
	must(t, err)
	if want := []string{"rename target http to iris", "rename target copy to reporting"}; !slices.Equal(changes[0].Details, want) {
		t.Fatalf("applied %v", changes[0].Details)
	}
	must(t, endpoint.Up())
	h.catchUp()
	h.requireEqual(db)
	if got := opsOf(t, endpoint); got != "rd" || h.items("reporting").Copies != 1 {
		t.Fatalf("the endpoint got %s, and the database has %+v", got, h.items("reporting"))
	}
}

func TestUndeliveredEventsAreGivenUpOnlyByForce(t *testing.T) {
	t.Parallel()
	endpoint, other := receiver.New(t), receiver.New(t)
	db, copyTarget := newTarget(t, "copy")
	h := newHarness(t, copyTarget, config.Target{URL: endpoint.URL()})
	h.start()
	h.catchUp()
	endpoint.Down()
	h.source.Exec(t, `UPDATE items SET note = 'second'`)
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes == 1 })

	_, byEdit := h.apply(false, copyTarget, config.Target{URL: other.URL()})
	_, alone := h.Remove(h.settings.Name, Removal{Target: "http"})
	_, withPipeline := h.Remove(h.settings.Name, Removal{})
	for _, err := range []error{byEdit, alone, withPipeline} {
		if err == nil || !strings.Contains(err.Error(), "undelivered events") || !strings.Contains(err.Error(), "--force") {
			t.Fatalf("dropping the endpoint gave %v", err)
		}
	}

	_, err := h.apply(true, config.Target{URL: other.URL()})
	must(t, err)
	h.catchUp()
	if got := opsOf(t, other); got != "r" {
		t.Fatalf("the new endpoint got %s", got)
	}
	// The database was dropped too, and is free for another pipeline.
	must(t, db.Expect(`SELECT count(*) FROM _rowrelay_checkpoints`, "0"))
	_, err = h.Remove(h.settings.Name, Removal{})
	must(t, err)
	testenv.Eventually(t, func() error {
		return h.source.Expect(`SELECT count(*) FROM pg_replication_slots WHERE database = current_database()`, "0")
	})
}
