package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// eventScript writes to a source, and knows which events that makes.
type eventScript struct {
	source *testenv.Database
	lastID int
	want   []string
}

func newEventScript(t *testing.T, source *testenv.Database) *eventScript {
	source.Exec(t, `CREATE TABLE items (id int PRIMARY KEY, name varchar(40)); INSERT INTO items VALUES (0, 'copied')`)
	return &eventScript{source: source, want: []string{`r items 0 "copied"`}}
}

func (s *eventScript) write(t *testing.T, rounds int) {
	var transactions []string
	for range rounds {
		s.lastID++
		const insertAndUpdate = `BEGIN; INSERT INTO items VALUES (%[1]d, 'new'); UPDATE items SET name = 'größe' WHERE id = %[1]d; COMMIT`
		transactions = append(transactions,
			fmt.Sprintf(insertAndUpdate, s.lastID),
			fmt.Sprintf(`DELETE FROM items WHERE id = %d`, s.lastID-1))
		s.want = append(s.want,
			fmt.Sprintf(`c items %d "new"`, s.lastID),
			fmt.Sprintf(`u items %d "größe"`, s.lastID),
			fmt.Sprintf(`d items %d`, s.lastID-1))
	}
	s.source.Exec(t, transactions...)
}

func (s *eventScript) expectDelivered(t *testing.T, node *relay.Node, endpoint *receiver.Receiver) {
	t.Helper()
	node.CatchUp(t)
	events, err := endpoint.Events()
	must(t, err)
	var got []string
	for _, e := range events {
		if e.Op == "d" {
			got = append(got, fmt.Sprintf("d %s %s", e.Table, e.Before["id"]))
		} else {
			got = append(got, fmt.Sprintf("%s %s %s %s", e.Op, e.Table, e.After["id"], e.After["name"]))
		}
	}
	if !slices.Equal(got, s.want) {
		t.Fatalf("got %d events, want %d:\n%q\n%q", len(got), len(s.want), got, s.want)
	}
}

func TestEndpointGetsEveryEventInOrderThroughAnOutageAndAKill(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		script := newEventScript(t, source)
		endpoint := receiver.New(t)
		other := sqliteTarget(t)
		node := relay.Mirror(t, source.URL(), endpoint.URL(), other.url)
		script.expectDelivered(t, node, endpoint)
		script.write(t, 10)

		endpoint.Down()
		script.write(t, 20)
		testenv.Eventually(t, func() error { // the other target isn't held up
			return testenv.ExpectRows(other.DB, `SELECT id FROM items`, fmt.Sprint(script.lastID))
		})
		node.Kill()
		script.write(t, 20)
		endpoint.Answer(http.StatusServiceUnavailable, "back soon")
		must(t, endpoint.Up())
		node.Start(t)
		testenv.Eventually(t, func() error { return atLeast("refusals", endpoint.Refusals(), 2) })

		endpoint.Answer(http.StatusOK, "")
		testenv.Eventually(t, func() error {
			events, _ := endpoint.Events()
			return atLeast("events", len(events), 40)
		})
		node.Kill() // most likely within the backlog, so that some events come again
		node.Start(t)
		script.write(t, 10)
		script.expectDelivered(t, node, endpoint)
	})
}

func TestRefusedEventIsHeldAndShown(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	script := newEventScript(t, source)
	endpoint := receiver.New(t)
	node := relay.Mirror(t, source.URL(), endpoint.URL())
	node.CatchUp(t)
	endpoint.Answer(http.StatusUnprocessableEntity, "no such customer")
	script.write(t, 2)
	node.Await(t, relay.Mentioning("no such customer"))

	node.Stop(t) // spares the test the slow retry
	endpoint.Answer(http.StatusOK, "")
	node.Start(t)
	script.expectDelivered(t, node, endpoint)
}
