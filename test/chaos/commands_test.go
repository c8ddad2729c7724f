package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

func TestFormingAndCommands(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.Nodes[0]
	b := r.Nodes[1]
	c := r.Nodes[2]
	r.step("nodes wait for all their peers", func() {
		c.Start(t)
		r.awaitProblem(c, "waiting for peers", "a (", "b (")
		a.Start(t)
		r.awaitProblem(a, "waiting for peers b")
	})
	r.step("a node with another secret is refused", func() {
		must(t, b.Configure("another-"+nodes.Secret, r.Nodes...))
		b.Start(t)
		r.awaitProblem(a, "node b", "secret")
		r.awaitProblem(b, "secret")
		testenv.Eventually(t, func() error { return containsAll(b.Output(), "refused", "secret") })
		b.Stop(t)
		must(t, b.Configure(nodes.Secret, r.Nodes...))
	})
	leader := r.start(b)
	r.step("every node gives the status", func() {
		for _, n := range r.Nodes {
			var status nodes.Status
			must(t, json.Unmarshal([]byte(r.run(n, "status", "--json")), &status))
			if status.Node != n.Name || status.Leader != leader.Name || len(status.Nodes) != 3 {
				t.Errorf("node %s, led by %s, has the status %+v", n.Name, leader.Name, status)
			}
		}
	})
	l := r.newLane(testenv.Postgres(t))
	r.step("a SQLite target is refused", func() { l.expectSQLiteRefused(r.others(leader)[0]) })
	r.step("followers take every command", func() {
		one := r.others(leader)[0]
		other := r.others(leader)[1]
		l.apply(one)
		r.run(other, "wait", l.name)
		r.progress()
		l.pauseAndResume(one, other)
		l.resync(other)
		l.retire(one)
		r.await(func(s nodes.Status) error { return expect("pipelines", len(s.Pipelines), 0) })
	})
}

func (l *lane) expectSQLiteRefused(via *nodes.Node) {
	file := filepath.Join(l.t.TempDir(), "copy.db")
	settings := l.settings()
	settings.Targets = []nodes.Target{{Name: "file", URL: "sqlite:" + file}}
	must(l.t, containsAll(fmt.Sprint(via.Apply(settings)), "exit 1", "SQLite", "one machine"))
	if _, err := os.Stat(file); err == nil {
		l.t.Error("the file was made")
	}
	l.await(func(s nodes.Status) error { return expect("pipelines", len(s.Pipelines), 0) })
}

// pauseAndResume shows that a pause outlives its leader, and that capture goes on meanwhile.
func (l *lane) pauseAndResume(one, other *nodes.Node) {
	l.run(one, "pause", l.name)
	paused := l.transfers()
	leader := l.whole()
	l.transfer(one, other)
	l.awaitSlotPast(l.source.Value(l.t, `SELECT pg_current_wal_lsn()`))
	l.await(func(s nodes.Status) error { return expect("the state", s.Pipeline(l.name).State, "paused") })
	for _, m := range l.mirrors {
		if state, _ := m.watcher.latest(); state.Transfers > paused {
			l.t.Errorf("paused at %d transfers, target %s has %d", paused, m.Name, state.Transfers)
		}
	}
	l.run(one, "resume", l.name)
	l.progress()
	l.transfer(other, leader)
}

func (l *lane) awaitSlotPast(lsn string) {
	l.t.Helper()
	testenv.Eventually(l.t, func() error { return l.source.Expect(slotIsPast(lsn), "true") })
}

func slotIsPast(lsn string) string {
	return `SELECT (confirmed_flush_lsn > '` + lsn + `')::text FROM pg_replication_slots WHERE database = current_database()`
}

func (l *lane) resync(via *nodes.Node) {
	copied := l.mark()
	l.run(via, "resync", l.name, "--table", "ballast")
	l.run(via, "wait", l.name)
	must(l.t, expect("targets copied", copied(), len(l.mirrors)))
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}
