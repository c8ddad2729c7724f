//go:build upgrade

package upgrade

import (
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/sqlitefile"
)

// createWitness makes a table that the source never changes. A test alters its
// row in each target, and only a new copy would put it right.
const createWitness = `CREATE TABLE witness (id int PRIMARY KEY, name varchar(40)); INSERT INTO witness VALUES (1, 'copied')`

// database is a database target, with a connection that can write to it.
type database struct {
	url string
	compare.Side
}

func serverDatabase(t *testing.T, engine testenv.Engine) database {
	db := testenv.Shared(t, engine).NewDatabase(t)
	return database{db.URL(), compare.Server(db)}
}

func sqliteDatabase(t *testing.T) database {
	file := sqlitefile.New(t)
	db, err := sql.Open("sqlite", "file:"+file.Path+"?_pragma=busy_timeout(30000)")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return database{file.URL(), compare.SQLite(db)}
}

func (d database) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := d.DB.ExecContext(t.Context(), statement)
	must(t, err)
}

func (d database) markWitness(t *testing.T) {
	t.Helper()
	d.exec(t, "UPDATE witness SET name = 'marked'")
}

// expectEqualWithNoCopy checks that the witness still has its mark, and that all else is as in the source.
func (d database) expectEqualWithNoCopy(t *testing.T, source *testenv.Database) {
	t.Helper()
	if err := testenv.ExpectRows(d.DB, "SELECT name FROM witness", "marked"); err != nil {
		t.Errorf("the %s target was copied again: %v", d.Engine, err)
	}
	d.exec(t, "UPDATE witness SET name = 'copied'")
	if err := compare.Equal(compare.Server(source), d.Side); err != nil {
		t.Errorf("the %s target differs: %v", d.Engine, err)
	}
}

var copyLine = regexp.MustCompile(`read \d+ rows of \S+|\S+ needs a new copy.*`)

// copiesIn returns what a node's log says of copies.
func copiesIn(output string) []string { return copyLine.FindAllString(output, -1) }

// eventsOf fails if an id was ever sent with two different changes.
func eventsOf(t *testing.T, endpoint *receiver.Receiver) []receiver.Event {
	t.Helper()
	events, err := endpoint.Events()
	must(t, err)
	return events
}

// expectEachRowOnce checks that the endpoint got each of a table's rows in
// exactly one `r` or `c` event. That fails for a lost event, for a new copy,
// and for an event that was repeated under another id.
func expectEachRowOnce(t *testing.T, endpoint *receiver.Receiver, source *testenv.Database, table, key string) {
	t.Helper()
	counts := map[string]int{}
	for _, event := range eventsOf(t, endpoint) {
		if event.Table == table && (event.Op == "r" || event.Op == "c") {
			counts[string(event.After[key])]++
		}
	}
	for _, value := range source.Rows(t, fmt.Sprintf("SELECT %s FROM %s", key, table)) {
		if counts[value] != 1 {
			t.Errorf("the endpoint got the row of %s with %s = %s in %d events", table, key, value, counts[value])
			return
		}
	}
}

// expectReplayEqual applies a table's events in the order of their arrival, and compares one numeric column with the source's.
func expectReplayEqual(t *testing.T, endpoint *receiver.Receiver, source *testenv.Database, table, column string) {
	t.Helper()
	rows := map[string]string{}
	for _, event := range eventsOf(t, endpoint) {
		if event.Table != table {
			continue
		}
		if event.Op == "d" {
			delete(rows, string(event.Before["id"]))
		} else {
			rows[string(event.After["id"])] = fmt.Sprintf("%s|%s", event.After["id"], event.After[column])
		}
	}
	want := source.Rows(t, fmt.Sprintf("SELECT id, %s FROM %s", column, table))
	slices.Sort(want)
	got := slices.Sorted(maps.Values(rows))
	if !slices.Equal(got, want) {
		t.Errorf("the events of %s give %d rows that differ from the source's %d:\n%.500s\n%.500s",
			table, len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

// ask runs one of today's commands against a node of either release, and returns its output.
func ask(t *testing.T, node *relay.Node, args ...string) string {
	t.Helper()
	result, err := node.Command(testenv.Patience, args...)
	must(t, err)
	if result.Code != 0 {
		t.Fatalf("rowrelay %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func atLeast(what string, got, want int64) error {
	if got < want {
		return fmt.Errorf("%d %s, want at least %d", got, what, want)
	}
	return nil
}
