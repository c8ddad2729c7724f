package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

func TestTablesShowsEachTargetsCopies(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	endpoint := receiver.New(t)
	source.Exec(t, createItems)
	node := relay.Mirror(t, source.URL(), sqliteTarget(t).url, endpoint.URL(), "--log-level", "debug")
	node.CatchUp(t)
	source.Exec(t, `INSERT INTO items VALUES (3, 'three')`)
	ask(t, node, 0, "resync", node.Name, "--target", "sqlite")
	node.CatchUp(t)

	var list struct {
		Tables []struct {
			Table   string
			Targets []struct {
				Target, State string
				Rows, Copies  int
				Reason        string
			}
		}
	}
	must(t, json.Unmarshal([]byte(ask(t, node, 0, "tables", node.Name, "--json")), &list))
	const want = "[{public.items [{sqlite streaming 3 2 a resync was asked for} {http streaming 2 1 it is new to this target}]}]"
	if got := fmt.Sprint(list.Tables); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	must(t, containsAll(ask(t, node, 0, "tables", node.Name), "public.items  sqlite  streaming  3"))
	must(t, containsAll(node.Output(), "debug: ", "raft"))
}

func TestLostFolderIsTakenOverInOneStep(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replicas := []target{serverTarget(source.Server.NewDatabase(t)), sqliteTarget(t)}
		node := startMirror(t, source, replicas...)
		node.CatchUp(t)
		node.Kill()
		must(t, os.RemoveAll(node.DataDir))
		source.Exec(t, `DELETE FROM items WHERE id = 1`)

		node.Start(t)
		result := node.Finish(t)
		if result.Code != 1 || !strings.Contains(result.Stderr, "run the same command with --take-over") {
			t.Fatal(result)
		}
		node.Args = append(node.Args, "--take-over")
		node.Start(t)
		expectEqual(t, node, source, replicas...)
		source.Exec(t, `ALTER TABLE items ADD price int`, `UPDATE items SET price = 5`)
		expectEqual(t, node, source, replicas...)
	})
}

func TestFileThatDropsUndeliveredEventsIsRefused(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	first := receiver.New(t)
	second := receiver.New(t)
	node := relay.New(t)
	source.Exec(t, createItems)
	configure := func(url string) {
		const file = "pipelines: [{name: %s, source: {url: %q}, targets: [{url: %q}]}]"
		must(t, node.SetConfig(fmt.Sprintf(file, node.Name, source.URL(), url)))
	}
	configure(first.URL())
	first.Down()
	node.Start(t)
	node.Await(t, relay.Mentioning("can't reach"))
	node.Stop(t)

	configure(second.URL())
	node.Start(t)
	result := node.Finish(t)
	if result.Code != 1 {
		t.Fatal(result)
	}
	must(t, containsAll(result.Stderr, "undelivered events", "--force"))
	node.Args = append(node.Args, "--force")
	node.Start(t)
	node.CatchUp(t)
	events, err := second.Events()
	must(t, err)
	if len(events) != 2 {
		t.Fatalf("the new endpoint got %v", events)
	}
}

func TestOnceDoesNotWaitOutAPause(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	node := startMirror(t, source, sqliteTarget(t))
	node.CatchUp(t)
	ask(t, node, 0, "pause", node.Name)
	node.Stop(t)
	source.Exec(t, `DELETE FROM items`)
	node.Args = append(node.Args, "--once")
	node.Start(t)
	if result := node.Finish(t); result.Code != 1 || !strings.Contains(result.Stderr, "can't catch up") {
		t.Fatal(result)
	}
}
