package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/damage"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lead runs work on a cluster of one in a folder, until the returned function is called or the test ends.
func lead(t *testing.T, folder string, work func(*cluster.Node) func(context.Context, *cluster.Term)) (stop func()) {
	node, err := cluster.Open(cluster.Config{Dir: folder, Name: "a", Logger: slog.New(slog.DiscardHandler), Fatal: damage.Exit})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var leading sync.WaitGroup
	lead := work(node)
	leading.Go(func() { node.Lead(ctx, lead) })
	stop = sync.OnceFunc(func() {
		cancel()
		leading.Wait()
		must(t, node.Close())
	})
	t.Cleanup(stop)
	return stop
}

// harness is one pipeline from a PostgreSQL table of items, under a supervisor.
type harness struct {
	*Supervisor
	t        *testing.T
	source   *testenv.Database
	settings config.Pipeline
	folder   string
	logLimit int64
	stop     func()
}

func newHarness(t *testing.T, targets ...config.Target) *harness {
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, `CREATE TABLE items (id int PRIMARY KEY, note text); INSERT INTO items VALUES (1, 'first')`)
	return &harness{
		t: t, source: source, folder: t.TempDir(),
		settings: config.Pipeline{Name: source.Name, Source: config.Source{URL: source.URL()}, Targets: targets},
	}
}

func (h *harness) start() {
	h.stop = lead(h.t, h.folder, func(node *cluster.Node) func(context.Context, *cluster.Term) {
		logger := slog.New(slog.NewTextHandler(h.t.Output(), nil))
		h.Supervisor = NewSupervisor(node, Options{Logger: logger, Pipelines: []config.Pipeline{h.settings}, LogLimit: h.logLimit})
		return h.Lead
	})
	must(h.t, h.AwaitLeading(h.t.Context()))
}

func (h *harness) catchUp() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), testenv.Patience)
	defer cancel()
	if _, err := h.Wait(ctx, h.settings.Name); err != nil {
		h.t.Fatalf("%v: %+v", err, h.status())
	}
}

func (h *harness) status() status.Pipeline {
	statuses, _, err := h.Status("")
	must(h.t, err)
	return statuses[0]
}

func (h *harness) await(what string, holds func(status.Pipeline) bool) {
	h.t.Helper()
	testenv.Eventually(h.t, func() error {
		if status := h.status(); !holds(status) {
			return fmt.Errorf("waiting for %s: %+v", what, status)
		}
		return nil
	})
}

// writeMegabytes adds 16 transactions of a row each per megabyte, which don't compress.
func (h *harness) writeMegabytes(n int) {
	for range 16 * n {
		h.source.Exec(h.t, `INSERT INTO items SELECT (SELECT max(id) + 1 FROM items), string_agg(md5(random()::text), '')
			FROM generate_series(1, 2048)`)
	}
}

func (h *harness) requireEqual(target *testenv.Database) {
	h.t.Helper()
	const query = `SELECT id, md5(note) FROM items ORDER BY id`
	must(h.t, target.Expect(query, h.source.Rows(h.t, query)...))
}
