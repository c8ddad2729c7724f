package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/history"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// randomRun is a pipeline from a random history into databases and two endpoints.
type randomRun struct {
	t       *testing.T
	source  *testenv.Database
	author  *history.Author
	node    *relay.Node
	targets []target
	// consumer gets only what rowrelay sends unasked. witness is sent every row before each comparison.
	consumer, witness *receiver.Receiver
}

func startRandomRun(t *testing.T, source *testenv.Database, author *history.Author, targets []target) *randomRun {
	r := &randomRun{t: t, source: source, author: author, targets: targets, consumer: receiver.New(t), witness: receiver.New(t)}
	// The values at the edges of a type include those that some target has no equal for.
	args := []string{"--strict=false", source.URL(), r.consumer.URL(), r.witness.URL()}
	for _, target := range targets {
		args = append(args, target.url)
	}
	for _, pattern := range author.Exclusions() {
		args = append(args, "--exclude-column", pattern)
	}
	r.node = relay.Mirror(t, args...)
	// An exclusion is refused unless its column still has its name when rowrelay first looks.
	r.node.Await(t, func(p relay.Pipeline) error {
		if p.State == "starting" {
			return errors.New("the pipeline is starting")
		}
		return nil
	})
	return r
}

func (r *randomRun) expectEqualDatabases() {
	r.t.Helper()
	r.node.CatchUp(r.t)
	source := compare.Server(r.source)
	source.Omits = history.IsSecret
	for _, target := range r.targets {
		if err := compare.Equal(source, target.Side); err != nil {
			r.t.Fatalf("%s to %s: %v", source.Engine, target.Engine, err)
		}
	}
	for _, target := range r.targets {
		ask(r.t, r.node, 0, "verify", r.node.Name, "--target", string(target.Engine))
	}
}

// expectEqualConsumer compares the rows' ids with the source's, and their other values with those of a new copy.
func (r *randomRun) expectEqualConsumer() {
	r.t.Helper()
	consumed, err := r.consumer.Events()
	must(r.t, err)
	ask(r.t, r.node, 0, "resync", r.node.Name, "--target", "http-2")
	r.node.CatchUp(r.t)
	witnessed, err := r.witness.Events()
	must(r.t, err)
	for _, table := range r.author.Tables() {
		got := receiver.Consume(consumed, table.Name, table.Key...)
		want := receiver.Consume(witnessed, table.Name, table.Key...)
		ids := r.source.Rows(r.t, "SELECT concat('id=', id, ' tag=', tag) FROM "+table.Quoted)
		slices.Sort(ids)
		if held := formatRows(got, "id", "tag"); !slices.Equal(held, ids) {
			r.t.Fatalf("in %s the consumer has %q, and the source %q", table.Name, held, ids)
		}
		if len(want) != len(got) {
			r.t.Fatalf("a new copy of %s has %d rows, and the source %d", table.Name, len(want), len(got))
		}
		for _, field := range fieldsOf(want) {
			held := formatRows(got, "id", "tag", field)
			copied := formatRows(want, "id", "tag", field)
			if !slices.Equal(held, copied) && !slices.Contains(table.Retyped, field) {
				r.t.Fatalf("in %s the consumer has %.200q, and a new copy %.200q", table.Name, held, copied)
			}
		}
	}
}

func fieldsOf(rows []receiver.Row) []string {
	if len(rows) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(rows[0]))
}

// formatRows returns some fields of each row as a line, sorted. A field that a row is older than counts as null.
func formatRows(rows []receiver.Row, fields ...string) (lines []string) {
	for _, row := range rows {
		var values []string
		for _, field := range fields {
			value := row[field]
			if value == nil {
				value = []byte("null")
			}
			values = append(values, field+"="+string(value))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	slices.Sort(lines)
	return lines
}

// expectNoLeak looks for the secret columns' values wherever rowrelay writes or replies.
func (r *randomRun) expectNoLeak() {
	r.t.Helper()
	check := func(where string, content []byte) {
		r.t.Helper()
		if bytes.Contains(content, []byte(history.Marker)) {
			r.t.Fatalf("an excluded value is in %s", where)
		}
	}
	must(r.t, filepath.WalkDir(r.node.DataDir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		check(path, content)
		if errors.Is(err, fs.ErrNotExist) { // the store has just deleted it
			return nil
		}
		return err
	}))
	for _, target := range r.targets {
		dump, err := compare.Dump(target.Side)
		must(r.t, err)
		check("the target "+string(target.Engine), dump)
	}
	for _, endpoint := range []*receiver.Receiver{r.consumer, r.witness} {
		events, _ := endpoint.Events()
		for _, event := range events {
			for _, value := range slices.Concat(slices.Collect(maps.Values(event.Before)), slices.Collect(maps.Values(event.After))) {
				check("an event", value)
			}
		}
	}
	check("the log", []byte(r.node.Output()))
	check("the status", []byte(ask(r.t, r.node, 0, "status", "--json")))
	code, changes, err := r.node.Worker().Call("GET /api/v1/pipelines/"+r.node.Name+"/changes?limit=1000", "")
	if err != nil || code != http.StatusOK {
		r.t.Fatalf("the recent changes: %d %s, %v", code, changes, err)
	}
	check("the recent changes", []byte(changes))
}
