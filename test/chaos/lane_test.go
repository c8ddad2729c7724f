package chaos

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/receiver"
)

const (
	laneTables = 3
	// The ballast makes a copy span several transactions of the log.
	ballastRows, ballastRowBytes = 64, 16 << 10
	endpoint                     = "endpoint"
)

var lastName atomic.Int64

func newName(prefix string) string { return fmt.Sprintf("%s%d", prefix, lastName.Add(1)) }

// lane is a bank, its pipeline and its targets. One writer makes the transfers, so
// the ledger's order is the order of commits, and tells every state that the source had.
type lane struct {
	*rig
	name      string
	source    *testenv.Database
	sourceURL string
	workload  *bank.Workload
	mirrors   []*mirror
	receiver  *receiver.Receiver
}

// mirror is a database target.
type mirror struct {
	*testenv.Database
	url     string
	watcher *watcher
}

// tally counts what was checked.
type tally struct{ pipelines, transfers, states, events int }

func (r *rig) newDatabase(server *testenv.Server) *testenv.Database {
	r.t.Helper()
	db, err := server.CreateDatabase(newName("chaos"))
	must(r.t, err)
	return db
}

// newLane starts transfers and watchers. The cluster knows nothing of it until apply.
func (r *rig) newLane(server *testenv.Server) *lane { return r.newLaneOn(r.newDatabase(server)) }

func (r *rig) newLaneOn(source *testenv.Database) *lane {
	r.t.Helper()
	must(r.t, bank.Create(source.DB))
	source.Exec(r.t, `CREATE TABLE ballast (id int PRIMARY KEY, filler text)`, ballast())
	if source.Server.Engine == testenv.EnginePostgres {
		// Without it the status never calls the table exact.
		source.Exec(r.t, `ALTER TABLE ledger REPLICA IDENTITY FULL`)
	}
	events, err := receiver.Listen()
	must(r.t, err)
	l := &lane{rig: r, name: newName(string(source.Server.Engine)), source: source, sourceURL: r.urlOf(source), receiver: events}
	l.startTransfers()
	r.lanes = append(r.lanes, l)
	for _, server := range bothServers(r.t) {
		l.mirrors = append(l.mirrors, l.newMirror(server))
	}
	return l
}

func ballast() string {
	random := rand.NewChaCha8([32]byte{})
	filler := make([]byte, ballastRowBytes/2)
	rows := make([]string, ballastRows)
	for i := range rows {
		_, _ = random.Read(filler) // never fails
		rows[i] = fmt.Sprintf("(%d, '%s')", i+1, hex.EncodeToString(filler))
	}
	return "INSERT INTO ballast VALUES " + strings.Join(rows, ", ")
}

func (l *lane) startTransfers() {
	l.workload = bank.Start(l.source.DB, uint64(lastName.Add(1)), 1, l.rest)
}

func (l *lane) newMirror(server *testenv.Server) *mirror {
	db := l.newDatabase(server)
	m := &mirror{Database: db, url: l.urlOf(db)}
	l.watch(m)
	return m
}

func (l *lane) settings() nodes.Pipeline {
	p := nodes.Pipeline{Name: l.name, Source: nodes.Source{URL: l.sourceURL}}
	p.Targets = []nodes.Target{{Name: endpoint, URL: l.receiver.URL()}}
	for _, m := range l.mirrors {
		p.Targets = append(p.Targets, nodes.Target{Name: m.Name, URL: m.url})
	}
	return p
}

func (l *lane) apply(via *nodes.Node) {
	l.t.Helper()
	must(l.t, via.Apply(l.settings()))
}

// transfers counts the source's, which include those whose commit was never acknowledged.
func (l *lane) transfers() int64 {
	l.t.Helper()
	var state bank.State
	testenv.Eventually(l.t, func() (err error) {
		state, err = bank.Read(l.t.Context(), l.source.DB)
		return err
	})
	return state.Transfers
}

// awaitTransfers waits until every target has so many.
func (l *lane) awaitTransfers(goal int64) {
	l.t.Helper()
	for _, m := range l.mirrors {
		l.awaitMirror(m, goal)
	}
	l.awaitEvents(goal)
}

func (l *lane) awaitEvents(goal int64) {
	l.t.Helper()
	testenv.Eventually(l.t, func() error {
		events, breach := l.receiver.Events()
		if breach != nil {
			return testenv.Abort(breach)
		}
		if got := int64(len(transfersIn(events))); got < goal {
			return fmt.Errorf("pipeline %s: the receiver has %d transfers, want %d", l.name, got, goal)
		}
		return nil
	})
}

func (l *lane) awaitMirror(m *mirror, goal int64) {
	l.t.Helper()
	must(l.t, l.blame(m, m.watcher.await(goal)))
}

func (l *lane) blame(m *mirror, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pipeline %s, %s target %s: %w", l.name, m.Server.Engine, m.Name, err)
}

// finish verifies the databases under load, stops the transfers, and checks all that the targets have shown against the source.
func (l *lane) finish() {
	l.t.Helper()
	for _, m := range l.mirrors {
		l.run(l.whole(), "verify", l.name, "--target", m.Name)
	}
	l.workload.Stop()
	l.run(l.whole(), "wait", l.name, "--timeout", testenv.Patience.String())
	committed := l.history()
	for _, m := range l.mirrors {
		must(l.t, l.blame(m, compare.Equal(compare.Server(l.source), compare.Server(m.Database))))
		l.checkStates(m, committed)
	}
	events, breach := l.receiver.Events()
	if err := errors.Join(breach, committed.checkEvents(events), checkBallast(events)); err != nil {
		l.t.Fatalf("pipeline %s, the receiver: %v", l.name, err)
	}
	l.checked.pipelines++
	l.checked.transfers += len(committed)
	l.checked.events += len(events)
}

func (l *lane) history() history {
	l.t.Helper()
	committed, err := readHistory(l.source.DB)
	must(l.t, err)
	return committed
}

// checkStates stops a watcher, and checks what it has read.
func (l *lane) checkStates(m *mirror, committed history) {
	l.t.Helper()
	states, breach := m.watcher.stop()
	must(l.t, l.blame(m, errors.Join(breach, committed.checkStates(states))))
	l.checked.states += len(states)
}

// retire finishes the lane, and takes it out of the cluster and the servers.
func (l *lane) retire(via *nodes.Node) {
	l.t.Helper()
	l.finish()
	l.run(via, "remove", l.name)
	if l.source.Server.Engine == testenv.EnginePostgres {
		must(l.t, l.source.Expect(`SELECT slot_name FROM pg_replication_slots WHERE database = current_database()`))
	}
	l.close()
	l.lanes = slices.DeleteFunc(l.lanes, func(other *lane) bool { return other == l })
}

func (l *lane) close() {
	l.workload.Stop()
	l.receiver.Down()
	for _, m := range l.mirrors {
		m.close()
	}
	_ = l.source.Drop() // or it goes with its server
}

func (m *mirror) close() {
	_, _ = m.watcher.stop()
	_ = m.Drop()
}

// mark puts a row into each database target that the source lacks, and that a copy would remove.
// The function that it returns takes the rows out, and counts the targets that were copied meanwhile.
func (l *lane) mark() (copied func() int) {
	l.t.Helper()
	for _, m := range l.mirrors {
		m.Exec(l.t, `INSERT INTO ballast VALUES (0, 'mark')`)
	}
	return func() (count int) {
		l.t.Helper()
		for _, m := range l.mirrors {
			if len(m.Rows(l.t, `SELECT id FROM ballast WHERE id = 0`)) == 0 {
				count++
			}
			m.Exec(l.t, `DELETE FROM ballast WHERE id = 0`)
		}
		return count
	}
}

// withoutCopy fails the test if what it does makes a pipeline copy a database target again.
func (r *rig) withoutCopy(do func()) {
	r.t.Helper()
	marks := map[*lane]func() int{}
	for _, l := range r.lanes {
		marks[l] = l.mark()
	}
	do()
	r.progress()
	for l, copied := range marks {
		r.run(r.whole(), "wait", l.name, "--timeout", testenv.Patience.String())
		if count := copied(); count > 0 {
			r.t.Fatalf("pipeline %s copied %d targets again", l.name, count)
		}
	}
}
