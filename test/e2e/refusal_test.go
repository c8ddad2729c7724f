package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

const itemsQuery = "SELECT concat(id, ' ', name) FROM items ORDER BY id"

// narrowTarget mirrors items into a user's table whose names are too short.
func narrowTarget(t *testing.T, source *testenv.Database, flags ...string) (*testenv.Database, *relay.Node) {
	target := source.Server.NewDatabase(t)
	source.Exec(t, createItems)
	target.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, name varchar(5))")
	node := relay.Mirror(t, append(flags, source.URL(), target.URL())...)
	node.CatchUp(t)
	return target, node
}

func TestOnlyTheRefusedChangeIsSkipped(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		target, node := narrowTarget(t, source)
		must(t, containsAll(ask(t, node, 1, "skip", node.Name), "isn't held"))
		source.Exec(t, "INSERT INTO items VALUES (3, 'three'), (4, 'much too long'), (5, 'five')")
		node.Await(t, relay.Mentioning("items (id=4), run: rowrelay skip "+node.Name))
		must(t, containsAll(ask(t, node, 0, "skip", node.Name), "insert", "(id=4)"))
		node.CatchUp(t)
		must(t, target.Expect(itemsQuery, "1 one", "2 two", "3 three", "5 five"))
		must(t, containsAll(ask(t, node, 0, "status"), "not exact", "skipped", "rowrelay resync"))

		target.Exec(t, "ALTER TABLE items "+byEngine(source, "ALTER name TYPE", "MODIFY name")+" varchar(40)")
		ask(t, node, 0, "resync", node.Name)
		expectEqual(t, node, source, serverTarget(target))
		if status := ask(t, node, 0, "status"); strings.Contains(status, "not exact") {
			t.Errorf("after the resync: %s", status)
		}
	})
}

type deadLetter struct {
	Position   json.Number
	Key        string
	Superseded bool
}

// awaitDeadLetters waits until the dead letters have these keys. An exclamation mark follows one that is superseded.
func awaitDeadLetters(t *testing.T, node *relay.Node, want string) (letters []deadLetter) {
	t.Helper()
	node.CatchUp(t)
	testenv.Eventually(t, func() error {
		var got []string
		letters = nil
		for line := range strings.Lines(ask(t, node, 0, "dead-letters", "list", node.Name, "--json")) {
			var letter deadLetter
			must(t, json.Unmarshal([]byte(line), &letter))
			letters = append(letters, letter)
			key := letter.Key
			if letter.Superseded {
				key += "!"
			}
			got = append(got, key)
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("the dead letters are %s, want %s", got, want)
		}
		return nil
	})
	return letters
}

func TestDeadLettersOutliveAKillAndNeverOverwriteANewerRow(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		target, node := narrowTarget(t, source, "--on-refusal", "park")
		source.Exec(t, "UPDATE items SET name = 'too long' WHERE id = 1",
			"INSERT INTO items VALUES (3, 'too long'), (4, 'four'), (5, 'too long')")
		awaitDeadLetters(t, node, "(id=1) (id=3) (id=5)")
		source.Exec(t, "UPDATE items SET name = 'newer' WHERE id = 1")
		node.CatchUp(t)
		node.Kill()
		node.Start(t)
		letters := awaitDeadLetters(t, node, "(id=1)! (id=3) (id=5)")

		ask(t, node, 0, "dead-letters", "retry", node.Name, "--all")
		awaitDeadLetters(t, node, "(id=1)! (id=3) (id=5)")
		ask(t, node, 0, "dead-letters", "discard", node.Name, letters[2].Position.String())
		target.Exec(t, "ALTER TABLE items "+byEngine(source, "ALTER name TYPE", "MODIFY name")+" varchar(40)")
		must(t, containsAll(ask(t, node, 0, "dead-letters", "retry", node.Name, "--all"), "have changed since: 1.", "being retried: 1."))
		awaitDeadLetters(t, node, "(id=1)!")
		must(t, target.Expect(itemsQuery, "1 newer", "2 two", "3 too long", "4 four"))
	})
}

// pickyEndpoint refuses requests that have the word "bad" until it is cured, and notes the names in the others.
type pickyEndpoint struct {
	url   string
	cured atomic.Bool
	mu    sync.Mutex
	names []string
}

var nameAfter = regexp.MustCompile(`"after":\{"id":\d+,"name":"(\w+)"`)

func newPickyEndpoint(t *testing.T) *pickyEndpoint {
	e := &pickyEndpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !json.Valid(body) || bytes.Contains(body, []byte(`"bad"`)) && !e.cured.Load() {
			http.Error(w, "no such name", http.StatusUnprocessableEntity)
			return
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, found := range nameAfter.FindAllSubmatch(body, -1) {
			e.names = append(e.names, string(found[1]))
		}
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func (e *pickyEndpoint) expect(t *testing.T, want string) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if got := strings.Join(e.names, " "); got != want {
		t.Fatalf("the endpoint got %q, want %q", got, want)
	}
}

func TestOneEventOfABatchIsParked(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	e := newPickyEndpoint(t)
	source.Exec(t, createItems, "INSERT INTO items VALUES (3, 'bad'), (4, 'four')")
	node := relay.Mirror(t, source.URL(), e.url, "--batch-size", "50", "--on-refusal", "park")
	awaitDeadLetters(t, node, "(id=3)")
	e.expect(t, "one two four")
	e.cured.Store(true)
	ask(t, node, 0, "dead-letters", "retry", node.Name, "--all")
	awaitDeadLetters(t, node, "")
	e.expect(t, "one two four bad")
}

func TestRewindRepeatsWhatIsRetained(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	e := newPickyEndpoint(t)
	source.Exec(t, createItems)
	node := relay.Mirror(t, source.URL(), e.url, "--retain", "1h")
	node.CatchUp(t)
	source.Exec(t, "INSERT INTO items VALUES (3, 'three')")
	between := time.Now().Format(time.RFC3339Nano)
	source.Exec(t, "INSERT INTO items VALUES (4, 'four')")
	node.CatchUp(t)
	node.Stop(t)
	node.Start(t)
	node.CatchUp(t)
	ask(t, node, 0, "rewind", node.Name, "--to", between)
	node.CatchUp(t)
	e.expect(t, "one two three four four")

	node.Stop(t)
	node.SetMirror(source.URL(), e.url, "--retain", "1ms")
	node.Start(t)
	node.CatchUp(t)
	testenv.Eventually(t, func() error { return containsAll(ask(t, node, 0, "status"), "log: 0 B of") })
	must(t, containsAll(ask(t, node, 1, "rewind", node.Name, "--to", between), "no longer has", "resync"))
}

func TestRewindToBeforeTheFirstChange(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	e := newPickyEndpoint(t)
	source.Exec(t, createItems, "DELETE FROM items")
	node := relay.Mirror(t, source.URL(), e.url, "--retain", "1h")
	node.CatchUp(t)
	// What is trimmed now are definitions and marks, which are no changes.
	testenv.Eventually(t, func() error { return containsAll(ask(t, node, 0, "status"), "log: 0 B of") })
	source.Exec(t, "INSERT INTO items VALUES (3, 'three')")
	node.CatchUp(t)
	ask(t, node, 0, "rewind", node.Name, "--to", "10m")
	node.CatchUp(t)
	e.expect(t, "three three")
}
