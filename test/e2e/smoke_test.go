package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/topics"
)

// `make check` runs the tests whose names start with TestSmoke. They use only the shared PostgreSQL and MySQL,
// and take seconds: a test that needs more belongs in another file.

const changeItems = `BEGIN;
	INSERT INTO items VALUES (3, 'three');
	UPDATE items SET name = 'größe' WHERE id = 2;
	DELETE FROM items WHERE id = 1;
	COMMIT`

func TestSmokeCopyStreamDDLAndRestartIntoEveryDatabase(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := startMirror(t, source, targets...)
		expectEqual(t, node, source, targets...)

		source.Exec(t, changeItems)
		expectEqual(t, node, source, targets...)

		node.Kill()
		source.Exec(t, "ALTER TABLE items ADD price int DEFAULT 5", "INSERT INTO items VALUES (4, 'four', 6)",
			"CREATE TABLE later (id int PRIMARY KEY)", "INSERT INTO later VALUES (1)")
		node.Start(t)
		expectEqual(t, node, source, targets...)
		if strings.Contains(node.Output(), "needs a new copy") {
			t.Error("a copy made up for the stream")
		}
	})
}

func TestSmokeVerifyAndRepairEveryDatabase(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := startMirror(t, source, targets...)
		node.CatchUp(t)
		for _, target := range targets {
			target.tamper(t, "UPDATE items SET name = 'wrong' WHERE id = 2")
		}
		want := slices.Repeat([][]string{{"items changed (id=2) [name]"}}, len(targets))
		if got := findings(t, node, 1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
		findings(t, node, 0, "--repair")
		expectEqual(t, node, source, targets...)
	})
}

func TestSmokeEventsReachAnEndpointAndATopic(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		script := newEventScript(t, source)
		endpoint := receiver.New(t)
		broker := topics.Fake(t).ListenAddrs()[0]
		node := relay.Mirror(t, source.URL(), endpoint.URL(), "kafka://"+broker)
		script.expectDelivered(t, node, endpoint)
		script.write(t, 1)
		script.expectDelivered(t, node, endpoint)

		records, err := topics.NewReader(t, broker).All(node.Name + ".")
		must(t, err)
		var values []string
		for _, record := range records {
			if record.Value != nil { // a delete is followed by a tombstone
				values = append(values, string(record.Value))
			}
		}
		ops := []string{"r", "c", "u", "d"}
		hasOp := func(value, op string) bool { return strings.Contains(value, fmt.Sprintf(`"op":%q`, op)) }
		if !slices.EqualFunc(values, ops, hasOp) {
			t.Errorf("want the events %q in the topic, got %q", ops, values)
		}
	})
}
