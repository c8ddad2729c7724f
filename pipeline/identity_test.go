package pipeline

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

// targetsOf reads words like "URL" and "NAME=URL".
func targetsOf(text string) (p config.Pipeline) {
	for word := range strings.FieldsSeq(text) {
		name, url, _ := strings.Cut(word, "=")
		if strings.Contains(name, ":") || url == "" {
			name, url = "", word
		}
		p.Targets = append(p.Targets, config.Target{Name: name, URL: url})
	}
	return p
}

func TestWhichTargetIsWhichAfterAnEdit(t *testing.T) {
	t.Setenv("HOOK", "http://a")
	for _, c := range []struct{ before, after, want string }{
		{"http://a", "iris=http://a", "iris was http"},
		{"iris=http://a", "http://a", "iris was iris"},
		{"http://u:old@a", "http://u:new@a", "http was http"},
		{"http://a", "${HOOK}", "http was http"},
		{"http://a", "http://b", "http is new"},
		{"http://a?tenant=1", "http://a?tenant=2", "http is new"},
		{"kafka://a", "kafka://b", "kafka is new"},
		{"http://a", "http=http://b", "http was http"},
		{"x=http://a y=http://b", "x=http://b y=http://a", "x was y, y was x"},
		{"x=http://a", "x=http://b y=http://a", "x is new, y was x"},
		{"postgres://a/x", "postgres://moved/x", "postgres was postgres"},
		{"x=http://a", "x=sqlite:/a", "x is new"},
		{"x=http://a", "x=kafka://a", "x is new"},
		{"postgres://a/x", "mysql://a/x", "mysql is new"},
		{
			"postgres://u:old@a/x postgres://b/x", "postgres://new/x postgres://b/x postgres://u:new@a/x",
			"postgres-3 is new, postgres-2 was postgres-2, postgres was postgres",
		},
	} {
		before := spec{}.edited(targetsOf(c.before))
		after := before.edited(targetsOf(c.after))
		var got []string
		for _, target := range after.Config.Targets {
			if earlier := before.targetWithID(after.identityOf(target).ID); earlier != nil {
				got = append(got, target.Name+" was "+earlier.Name)
			} else {
				got = append(got, target.Name+" is new")
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("from %s to %s: %v, want %s", c.before, c.after, got, c.want)
		}
		if again := after.edited(targetsOf(c.after)); differences(after, again) != nil {
			t.Errorf("%s applied twice: %v", c.after, differences(after, again))
		}
	}
}

func TestEndpointWhoseVariableChangesIsNew(t *testing.T) {
	t.Setenv("HOOK", "http://a")
	before := spec{}.edited(targetsOf("${HOOK}"))
	t.Setenv("HOOK", "http://b")
	if dropped := before.droppedIn(before.edited(targetsOf("${HOOK}"))); len(dropped) != 1 {
		t.Fatalf("dropped %v", dropped)
	}
}

func (h *harness) apply(force bool, targets ...config.Target) ([]Change, error) {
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
	h.await("the capture", func(s Status) bool { return s.Changes == 1 })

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
	h.await("the capture", func(s Status) bool { return s.Changes == 1 })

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
