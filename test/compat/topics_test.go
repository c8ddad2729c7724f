package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/topics"
)

// rowsIn applies a topic's messages as docs/kafka.md says, and returns the ids that are left.
func rowsIn(reader *topics.Reader, topic string) ([]int, error) {
	records, err := reader.All(topic)
	if err != nil {
		return nil, err
	}
	held := map[int32]map[string]int{}
	for _, r := range records {
		var event struct {
			Op    string
			After struct{ ID int }
		}
		if r.Value != nil {
			if err := json.Unmarshal(r.Value, &event); err != nil {
				return nil, err
			}
		}
		if held[r.Partition] == nil || event.Op == "t" {
			held[r.Partition] = map[string]int{}
		}
		if r.Value == nil || event.Op == "d" {
			delete(held[r.Partition], string(r.Key))
		} else if event.Op != "t" {
			held[r.Partition][string(r.Key)] = event.After.ID
		}
	}
	var ids []int
	for _, rows := range held {
		ids = slices.AppendSeq(ids, maps.Values(rows))
	}
	slices.Sort(ids)
	return ids, nil
}

func awaitWarning(t *testing.T, node *relay.Node, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		status, err := node.Command(testenv.Patience, "status")
		if err == nil && !strings.Contains(status.Stdout, text) {
			return fmt.Errorf("the status doesn't say %q: %s", text, status)
		}
		return err
	})
}

func TestTopicsEndUpWithTheSourcesRows(t *testing.T) {
	t.Parallel()
	topicsEndEqual(t, topics.Fake(t).ListenAddrs()[0])
}

func topicsEndEqual(t *testing.T, broker string) {
	db := testenv.Postgres(t).NewDatabase(t)
	reader := topics.NewReader(t, broker)
	const items = "own.public.items"
	create := func(partitions int32, policy string) {
		testenv.Eventually(t, func() error {
			settings := map[string]*string{"cleanup.policy": &policy, "max.message.bytes": new("4000")}
			_, err := reader.CreateTopic(t.Context(), partitions, 1, settings, items)
			return err
		})
	}
	remove := func() {
		_, err := reader.DeleteTopic(t.Context(), items)
		must(t, err)
	}
	holds := func(first, last int) error {
		ids, err := rowsIn(reader, items)
		if len(ids) != last-first+1 || ids[0] != first || ids[len(ids)-1] != last {
			return fmt.Errorf("a consumer has %v, want %d to %d: %w", ids, first, last, err)
		}
		return nil
	}
	create(3, "compact")
	db.Exec(t, `CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items SELECT generate_series(1, 200);
		CREATE TABLE "注文" (id int PRIMARY KEY); CREATE TABLE "顧客" (id int PRIMARY KEY);
		INSERT INTO "注文" VALUES (1); INSERT INTO "顧客" VALUES (1)`)
	node := relay.New(t)
	node.Name = "own"
	node.SetMirror(db.URL(), "kafka://"+broker, "--omit-schema")
	node.Start(t)
	node.CatchUp(t)
	db.Exec(t, `TRUNCATE items; INSERT INTO items SELECT generate_series(191, 210)`)
	node.CatchUp(t)
	must(t, holds(191, 210))
	if names, count, err := reader.Count(t.Context(), "own.public.__"); len(names) != 2 || count != 2 {
		t.Errorf("two tables have %d messages in %v: %v", count, names, err)
	}

	node.Stop(t)
	remove()
	create(2, "delete")
	node.Start(t)
	node.CatchUp(t)
	must(t, holds(191, 210))

	remove()
	testenv.Eventually(t, func() error { return holds(191, 210) })

	node.Stop(t)
	remove()
	node.SetMirror(db.URL(), "kafka://"+broker, "--omit-schema", "--on-gap", "report")
	node.Start(t)
	awaitWarning(t, node, "topic "+items+" was deleted")
	node.Kill()
	node.Start(t)
	awaitWarning(t, node, `"rowrelay resync own --target kafka --table public.items"`)
	_, err := node.Command(testenv.Patience, "resync", "own", "--target", "kafka", "--table", "public.items")
	must(t, err)
	node.CatchUp(t)
	must(t, holds(191, 210))
}

func TestSecretInClearIsShownByCheckStatusAndLog(t *testing.T) {
	t.Parallel()
	// The endpoint's host is never looked up: a proxy on loopback answers in its place.
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer proxy.Close()
	const endpoint, want = "http://app:dummy@hooks.test/cdc", "crosses the network to hooks.test in clear"
	db := testenv.Postgres(t).NewDatabase(t)
	node := relay.New(t)
	db.Exec(t, `CREATE TABLE items (id int PRIMARY KEY)`)
	node.Env = append(node.Env, "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=")
	node.SetMirror(db.URL(), endpoint)
	node.Start(t)
	awaitWarning(t, node, want)
	checked := relay.Run(t, node.Env, "check", db.URL(), endpoint)
	if !strings.Contains(checked.Stdout, want) || !strings.Contains(node.Output(), want) {
		t.Errorf("the check says %s", checked)
	}
}
