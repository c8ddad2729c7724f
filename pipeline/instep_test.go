package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"rowrelay/config"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/wal"
)

// items returns the status of that table in a target.
func (h *harness) items(target string) status.TargetTable {
	h.t.Helper()
	list, err := h.Tables(h.settings.Name)
	must(h.t, err)
	for _, table := range list.Tables {
		for _, in := range table.Targets {
			if table.Table == "public.items" && in.Target == target {
				return in
			}
		}
	}
	h.t.Fatalf("the tables are %+v", list)
	return status.TargetTable{}
}

// requireOutOfStep checks that all the answers agree on a pipeline that is known to be held.
func (h *harness) requireOutOfStep() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Second)
	defer cancel()
	if _, err := h.Wait(ctx, h.settings.Name); !errors.Is(err, context.DeadlineExceeded) {
		h.t.Fatalf("wait gave %v: %+v", err, h.status())
	}
	if s := h.status(); s.InStep || s.Targets[0].InStep || s.Targets[0].Shortfall == "" || s.Targets[0].LagSeconds == 0 {
		h.t.Fatalf("the status is %+v", s)
	}
}

func TestWaitAsksTheTargetWhileTheSourceIsQuiet(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	h.catchUp()
	h.await("a target in step", func(s status.Pipeline) bool { return s.InStep && s.Targets[0].LagSeconds == 0 })
	for i, loss := range []string{
		`DROP TABLE items`,
		`DROP SCHEMA public CASCADE; CREATE SCHEMA public`,
		`TRUNCATE items; UPDATE _rowrelay_checkpoints SET seq = 1`,
	} {
		h.await("an empty log", func(s status.Pipeline) bool { return s.LogBytes == 0 })
		db.Exec(t, loss)
		h.catchUp()
		h.requireEqual(db)
		if got := h.items("copy"); got.State != state.TableStreaming || got.Copies != i+2 || got.Rows != 1 || got.CopiedAt == nil {
			t.Fatalf("after %s: %+v", loss, got)
		}
	}
}

func TestTargetThatWasNeverReachedIsNotInStep(t *testing.T) {
	t.Parallel()
	_, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	h.catchUp()
	h.stop()

	other, _ := newTarget(t, "")
	proxy := testenv.NewProxy(t, other.Server.Addr())
	proxy.BlackHole(testenv.BothWays)
	h.settings.Targets[0].URL = other.URLVia(proxy.Addr())
	h.start()
	h.await("the source", func(s status.Pipeline) bool { return s.State == status.Streaming })
	h.requireOutOfStep()
	proxy.Heal()
	h.catchUp()
	h.requireEqual(other)
}

func TestRefusedCopyHoldsUntilEitherCure(t *testing.T) {
	t.Parallel()
	for name, cure := range map[string]func(*harness){
		"resync": func(h *harness) {
			h.source.Exec(h.t, `UPDATE notes SET note = 'good'`)
			_, err := h.Resync(h.settings.Name, Resync{Target: "copy", Tables: []string{"public.notes"}})
			must(h.t, err)
		},
		"exclusion": func(h *harness) {
			h.settings.Source.ExcludeTables = []string{"notes"}
			_, err := h.apply(false, h.settings.Targets...)
			must(h.t, err)
		},
	} {
		for _, rows := range []string{"empty", "with rows"} {
			t.Run(name+" "+rows, func(t *testing.T) {
				t.Parallel()
				db, target := newTarget(t, "copy")
				target.Existing = "replace"
				h := newHarness(t, target)
				h.source.Exec(t, `CREATE TABLE notes (id int PRIMARY KEY, note text); INSERT INTO notes VALUES (1, 'bad')`)
				db.Exec(t, `CREATE TABLE notes (id int PRIMARY KEY, note text CHECK (note <> 'bad'))`)
				if rows != "empty" {
					db.Exec(t, `INSERT INTO notes VALUES (9, 'old')`)
				}
				h.start()
				h.await("a refused table", func(s status.Pipeline) bool { return s.Targets[0].Tables[state.TableRefused] == 1 })
				h.requireOutOfStep()
				command := fmt.Sprintf("rowrelay resync %s --target copy --table public.notes", h.settings.Name)
				if got := h.status().Targets[0].Cure; !strings.Contains(got, command) || !strings.Contains(got, "exclude") {
					t.Fatalf("the cure is %q", got)
				}

				cure(h)
				h.source.Exec(t, `INSERT INTO items VALUES (2, 'second')`)
				h.catchUp()
				h.requireEqual(db)
				h.await("a target in step", func(s status.Pipeline) bool {
					return s.InStep && s.Targets[0].Tables[state.TableRefused] == 0
				})
			})
		}
	}
}

func TestEndpointGetsPastARefusedCopyByAResync(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	endpoint.Answer(422, "no")
	h := newHarness(t, config.Target{URL: endpoint.URL()})
	h.start()
	h.await("a refused table", func(s status.Pipeline) bool { return s.Targets[0].Tables[state.TableRefused] == 1 })
	h.source.Exec(t, `DELETE FROM items`)
	// A copy begins wherever the stream is, so it could otherwise come before the delete.
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes == 1 })
	must(t, h.Pause(h.settings.Name))
	_, err := h.Resync(h.settings.Name, Resync{Tables: []string{"items"}})
	must(t, err)
	endpoint.Answer(200, "")
	must(t, h.Resume(h.settings.Name))
	h.catchUp()
	if got := opsOf(t, endpoint); got != "dt" {
		t.Fatalf("the endpoint got %s", got)
	}
}

func TestOmissionsAndCountsSurviveARestart(t *testing.T) {
	t.Parallel()
	db, holding := newTarget(t, "holding")
	otherDB, parking := newTarget(t, "parking")
	parking.OnRefusal = config.Park
	h := newHarness(t, holding, parking)
	h.start()
	h.catchUp()
	for _, one := range []*testenv.Database{db, otherDB} {
		one.Exec(t, `ALTER TABLE items ADD CHECK (note <> 'bad')`)
	}
	h.source.Exec(t, `INSERT INTO items VALUES (2, 'bad'), (3, 'good')`)
	h.await("a refusal", func(s status.Pipeline) bool { return s.Targets[0].Refused != nil })
	_, err := h.Skip(h.settings.Name, Skip{Target: "holding"})
	must(t, err)
	h.catchUp()
	h.stop()

	h.start()
	notes, err := h.Wait(t.Context(), h.settings.Name)
	must(t, err)
	if len(notes) != 2 || !strings.Contains(notes[0], "skipped") || !strings.Contains(notes[1], "parked (1)") || h.status().Changes != 2 {
		t.Fatalf("wait says %q, of %+v", notes, h.status())
	}
}

func TestDetachedTargetLagsAndReturnsToAFullLog(t *testing.T) {
	t.Parallel()
	db, _ := newTarget(t, "")
	endpoint, proxy := receiver.New(t), testenv.NewProxy(t, db.Server.Addr())
	h := newHarness(t, config.Target{URL: db.URLVia(proxy.Addr())}, config.Target{URL: endpoint.URL()})
	h.logLimit = 1 << 20
	h.start()
	h.catchUp()
	h.await("an empty log", func(s status.Pipeline) bool { return s.LogBytes == 0 })

	proxy.Cut()
	endpoint.Down()
	h.writeMegabytes(3)
	h.await("a detached target that lags", func(s status.Pipeline) bool {
		return s.Targets[0].State == status.Detached && s.Targets[0].LagSeconds > 1
	})
	h.requireOutOfStep()
	proxy.Heal()
	h.await("its return", func(s status.Pipeline) bool { return s.Targets[0].State == status.Copying })
	must(t, endpoint.Up())
	h.catchUp()
	h.requireEqual(db)

	statuses, _, err := NewSupervisor(h.node, h.options).Status("there is no quorum")
	must(t, err)
	if s := statuses[0]; s.InStep || s.LagSeconds == 0 || s.Targets[0].LagSeconds == 0 || s.Changes != 48 || s.Tables != 1 {
		t.Fatalf("a node that doesn't lead says %+v", s)
	}
}

func TestPipelineThatFailsToLoadIsTriedAgain(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	stored, err := h.registry.Get(h.settings.Name)
	must(t, err)
	write := func(w wal.Write) { must(t, h.command(func() error { return h.term.Write(t.Context(), w) })) }
	key := stored.Keys.All() + "letter/unreadable"
	write(wal.Write{Puts: map[string][]byte{key: []byte(`{"seq": "text"}`)}})
	must(t, h.Restart(h.settings.Name))
	if s := h.status(); !strings.Contains(s.Error, "tried again") || s.LagSeconds == 0 {
		t.Fatalf("the status is %+v", s)
	}
	write(wal.Write{Deletes: []string{key}})
	h.await("a new start", func(s status.Pipeline) bool { return s.Error == "" })
	h.catchUp()
	h.requireEqual(db)
}

func TestCascadeThroughAStaleTableReachesTheNext(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.source = testenv.MySQL(t).NewDatabase(t)
	h.source.Exec(t, `CREATE TABLE shops (id int PRIMARY KEY);
		CREATE TABLE shelves (id int PRIMARY KEY, shop int, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE);
		CREATE TABLE items (id int PRIMARY KEY, note text, shelf int, FOREIGN KEY (shelf) REFERENCES shelves (id) ON DELETE CASCADE);
		INSERT INTO shops VALUES (1), (2); INSERT INTO shelves VALUES (1, 1), (2, 2); INSERT INTO items VALUES (1, 'a', 1), (2, 'b', 2)`)
	h.settings.Source.URL = h.source.URL()
	h.start()
	h.catchUp()
	must(t, h.Pause(h.settings.Name))
	h.source.Exec(t, `DELETE FROM shops WHERE id = 1`)
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes > 0 })
	// The next capture doesn't know that there was a cascade.
	h.stop()
	h.start()
	_, err := h.Resync(h.settings.Name, Resync{Tables: []string{"shelves"}})
	must(t, err)
	must(t, h.Resume(h.settings.Name))
	h.catchUp()
	h.requireEqual(db)
}
