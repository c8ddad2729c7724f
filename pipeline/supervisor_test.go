package pipeline

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

func newTarget(t *testing.T, name string) (*testenv.Database, config.Target) {
	db := testenv.Postgres(t).NewDatabase(t)
	return db, config.Target{Name: name, URL: db.URL()}
}

func opsOf(t *testing.T, endpoint *receiver.Receiver) (ops string) {
	events, err := endpoint.Events()
	must(t, err)
	for _, event := range events {
		ops += event.Op
	}
	return ops
}

func mentions(texts []string, text string) bool {
	return strings.Contains(strings.Join(texts, "\n"), text)
}

func TestFullLogWaitsForAnEndpoint(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	h := newHarness(t, config.Target{URL: endpoint.URL()})
	h.logLimit = 1 << 20
	h.start()
	h.catchUp()

	endpoint.Down()
	h.writeMegabytes(6)
	h.await("a full log", func(s status.Pipeline) bool { return mentions(s.Warnings, "the log is at its limit") })
	if s := h.status(); s.LogBytes > 4<<20 || s.Targets[0].State != status.Waiting || s.Targets[0].LagSeconds < 1 {
		t.Fatalf("at the limit: %+v", s)
	}

	must(t, endpoint.Up())
	h.catchUp()
	if got := opsOf(t, endpoint); got != "r"+strings.Repeat("c", 96) {
		t.Fatalf("the endpoint got %s", got)
	}
	h.await("an empty log", func(s status.Pipeline) bool { return s.LogBytes == 0 && len(s.Warnings) == 0 })
}

func TestFullLogGoesOnWithoutADatabaseThatIsDown(t *testing.T) {
	t.Parallel()
	steady, steadyTarget := newTarget(t, "steady")
	flaky, _ := newTarget(t, "flaky")
	proxy := testenv.NewProxy(t, fmt.Sprintf("127.0.0.1:%d", flaky.Server.Port))
	h := newHarness(t, steadyTarget, config.Target{Name: "flaky", URL: flaky.URLVia(proxy.Addr())})
	h.logLimit = 1 << 20
	h.start()
	h.catchUp()

	proxy.Cut()
	h.source.Exec(t, `DELETE FROM items; INSERT INTO items VALUES (2, 'second')`)
	h.writeMegabytes(6)
	testenv.Eventually(t, func() error { return steady.Expect(`SELECT count(*) FROM items`, "97") })
	if got := h.status().Targets[1]; got.State != status.Detached || len(got.Suspended) != 1 {
		t.Fatalf("the target that is down: %+v", got)
	}

	proxy.Heal()
	h.catchUp()
	h.requireEqual(flaky)
}

func TestTargetThatWentBackInTimeIsCopiedAgain(t *testing.T) {
	t.Parallel()
	folder, backup := t.TempDir(), t.TempDir()
	h := newHarness(t, config.Target{URL: "sqlite:" + filepath.Join(folder, "shop.db")})
	run := func(change string) {
		h.source.Exec(t, change)
		h.start()
		h.catchUp()
		h.await("an empty log", func(s status.Pipeline) bool { return s.LogBytes == 0 })
		h.stop()
	}
	run(`INSERT INTO items VALUES (2, 'second')`)
	must(t, os.CopyFS(backup, os.DirFS(folder)))
	run(`DELETE FROM items WHERE id = 1`)

	must(t, os.RemoveAll(folder))
	must(t, os.CopyFS(folder, os.DirFS(backup)))
	run(`INSERT INTO items VALUES (3, 'third')`)
	requireSQLite(t, folder, "2", "3")

	must(t, os.RemoveAll(folder))
	must(t, os.Mkdir(folder, 0o700))
	run(`INSERT INTO items VALUES (4, 'fourth')`)
	requireSQLite(t, folder, "2", "3", "4")
}

func TestTargetsComeAndGoWithoutARepeatToTheOthers(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	h := newHarness(t, config.Target{Name: "events", URL: endpoint.URL()})
	h.start()
	h.catchUp()

	added, target := newTarget(t, "added")
	h.settings.Targets = append(h.settings.Targets, target)
	changes, _, err := h.Apply(Application{Pipelines: []config.Pipeline{h.settings}})
	must(t, err)
	if len(changes) != 1 || !slices.Equal(changes[0].Details, []string{"add target added"}) {
		t.Fatalf("applied %+v", changes)
	}
	h.source.Exec(t, `INSERT INTO items VALUES (2, 'second')`)
	h.catchUp()
	h.requireEqual(added)
	if got := opsOf(t, endpoint); got != "rc" {
		t.Fatalf("the endpoint got %s", got)
	}

	endpoint.Down()
	h.writeMegabytes(1)
	h.await("a backlog", func(s status.Pipeline) bool { return s.LogBytes > 500_000 })
	_, err = h.Remove(h.settings.Name, Removal{Target: "events", Force: true})
	must(t, err)
	h.catchUp()
	h.await("an empty log", func(s status.Pipeline) bool { return s.LogBytes == 0 })
	_, err = h.Remove(h.settings.Name, Removal{Target: "events"})
	if !errors.Is(err, ErrNotFound) {
		t.Fatalf("a second removal gave %v", err)
	}
}

func TestPauseHoldsDeliveryButNotCaptureThroughARestart(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	h.catchUp()
	must(t, h.Pause(h.settings.Name))
	h.stop()

	h.start()
	h.source.Exec(t, `INSERT INTO items VALUES (2, 'second')`)
	h.await("the capture", func(s status.Pipeline) bool { return s.State == status.Paused && s.Position > s.Targets[0].Position })
	must(t, db.Expect(`SELECT id FROM items`, "1"))

	must(t, h.Resume(h.settings.Name))
	h.catchUp()
	h.requireEqual(db)
}

func TestResyncCuresAStuckTarget(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.start()
	h.catchUp()

	db.Exec(t, `ALTER TABLE items ADD CHECK (note <> 'bad'); UPDATE items SET note = 'drifted'`)
	h.source.Exec(t, `INSERT INTO items VALUES (2, 'bad')`)
	h.await("a refusal", func(s status.Pipeline) bool { return s.Targets[0].State == status.Stopped })
	h.source.Exec(t, `UPDATE items SET note = 'good' WHERE id = 2`)

	if _, err := h.Resync(h.settings.Name, Resync{Tables: []string{"itmes"}}); err == nil {
		t.Fatal("a pattern that matches nothing was accepted")
	}
	_, err := h.Resync(h.settings.Name, Resync{Tables: []string{"items"}})
	must(t, err)
	h.catchUp()
	h.requireEqual(db)
}

func TestOnlyAResyncGoesOnFromALostSlot(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	db, target := newTarget(t, "copy")
	h := newHarness(t, target, config.Target{URL: endpoint.URL()})
	h.start()
	h.catchUp()
	h.stop()
	testenv.Eventually(t, func() error {
		return h.source.Run(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`)
	})
	h.source.Exec(t, `UPDATE items SET id = 2`)

	h.start()
	h.await("a stop", func(s status.Pipeline) bool { return s.State == status.Stopped && strings.Contains(s.Error, "resync") })
	_, err := h.Resync(h.settings.Name, Resync{})
	must(t, err)
	h.catchUp()
	h.requireEqual(db)
	if got := h.status().Targets[1]; opsOf(t, endpoint) != "rtr" || len(got.Warnings) > 0 {
		t.Fatalf("the endpoint got %s, and has the status %+v", opsOf(t, endpoint), got)
	}
}

func TestDefinitionsLastAsLongAsTheirRecords(t *testing.T) {
	t.Parallel()
	endpoint := receiver.New(t)
	h := newHarness(t, config.Target{URL: endpoint.URL()})
	h.source.Exec(t, `CREATE TABLE brief (id int PRIMARY KEY)`)
	h.start()
	h.catchUp()
	endpoint.Down()
	h.source.Exec(t, `INSERT INTO items VALUES (2); INSERT INTO brief VALUES (1)`)
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes == 2 })
	h.source.Exec(t, `DROP TABLE brief; ALTER TABLE items ADD extra int; INSERT INTO items VALUES (3)`)
	h.await("the capture", func(s status.Pipeline) bool { return s.Changes == 3 && s.Tables == 1 })
	h.stop()

	h.start()
	must(t, endpoint.Up())
	h.catchUp()
	if got := opsOf(t, endpoint); got != "rccc" {
		t.Fatalf("the endpoint got %s", got)
	}
	stored, err := h.registry.Get(h.settings.Name)
	must(t, err)
	testenv.Eventually(t, func() error {
		definitions, err := h.node.Store().List(stored.Keys.All() + "definition/")
		copies, _ := h.node.Store().List(stored.Keys.All() + "copy/")
		if len(definitions) != 1 || len(copies) != 1 {
			return fmt.Errorf("%d definitions and %d copy records are left", len(definitions), len(copies))
		}
		return err
	})
}

func requireSQLite(t *testing.T, folder string, ids ...string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(folder, "shop.db"))
	must(t, err)
	defer db.Close()
	must(t, testenv.ExpectRows(db, `SELECT id FROM items ORDER BY id`, ids...))
}
