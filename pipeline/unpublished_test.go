package pipeline

import (
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline/status"
	"rowrelay/testenv/receiver"
)

func TestPublicationThatOmitsAnOperation(t *testing.T) {
	t.Parallel()
	for _, published := range []string{"update, delete", "insert, delete", "insert, update"} {
		t.Run(published, func(t *testing.T) {
			t.Parallel()
			db, target := newTarget(t, "copy")
			endpoint := receiver.New(t)
			h := newHarness(t, target, config.Target{Name: "hook", URL: endpoint.URL()})
			h.source.Exec(t, `CREATE TABLE part (id int PRIMARY KEY, v text); INSERT INTO part VALUES (1, 'a'), (2, 'b');
				CREATE PUBLICATION theirs FOR TABLE part WITH (publish = '`+published+`')`)
			h.settings.Source.Publication = "theirs"
			h.start()
			h.catchUp()
			h.source.Exec(t, `SET application_name = 'rowrelay test'; INSERT INTO part VALUES (3, 'c'), (4, 'd');
				UPDATE part SET v = 'e' WHERE id = 3; DELETE FROM part WHERE id IN (1, 4); UPDATE part SET id = 1 WHERE id = 2;
				INSERT INTO part VALUES (2, 'f');
				DO $$ BEGIN PERFORM pg_stat_force_next_flush(); EXCEPTION WHEN undefined_function THEN END $$`)
			h.catchUp()
			must(t, db.Expect(`SELECT id, v FROM part ORDER BY 1`, "1|b", "2|f", "3|e"))
			consumerRig{h, endpoint}.expectHeld("part", "v", `"b"`, `"e"`, `"f"`)
		})
	}
}

func TestTableThatTheSourceLacksKeepsTargetsOutOfStep(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	h := newHarness(t, target)
	h.settings.Source.Tables = []string{"items", "later"}
	h.start()
	h.catchUp()
	h.source.Exec(t, `CREATE UNLOGGED TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1); DELETE FROM items`)
	_, err := h.Wait(t.Context(), h.settings.Name)
	if err == nil || !strings.Contains(err.Error(), "public.later is not mirrored") {
		t.Fatalf("wait gave %v", err)
	}
	h.requireEqual(db)
	h.await("the shortfall", func(s status.Pipeline) bool { return !s.InStep && s.Targets[0].Shortfall == err.Error() })
	_, cure, _ := strings.Cut(err.Error(), "run: ")
	h.source.Exec(t, cure)
	h.catchUp()
	must(t, db.Expect(`SELECT id FROM later`, "1"))
	h.await("a target in step", func(s status.Pipeline) bool { return s.InStep })
}

func TestWaitEndsThoughNothingCountsChanges(t *testing.T) {
	t.Parallel()
	db, target := newTarget(t, "copy")
	endpoint := receiver.New(t)
	h := newHarness(t, target, config.Target{Name: "hook", URL: endpoint.URL()})
	h.source.Exec(t, `CREATE TABLE bare (id int); INSERT INTO bare VALUES (1)`, "ALTER DATABASE "+h.source.Name+" SET track_counts = off")
	h.start()
	h.catchUp()
	h.source.Exec(t, `SET application_name = 'rowrelay test'; SET track_counts = off; UPDATE bare SET id = 2`)
	h.catchUp()
	must(t, db.Expect(`SELECT id FROM bare`, "2"))
	consumerRig{h, endpoint}.expectHeld("bare", "id", "2")
}
