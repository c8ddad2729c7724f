package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

// Tests that restart a shared server, or purge its log, don't call t.Parallel.
func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a cluster and its pipelines.
type rig struct {
	t *testing.T
	*nodes.Cluster
	// members are the nodes that are meant to be in the cluster.
	members []*nodes.Node
	lanes   []*lane
	// checked sums up the lanes that have finished.
	checked tally
	// rest is between two transfers, and two reads of a target.
	rest time.Duration
	// urlOf gives the URL at which the nodes reach a database.
	urlOf func(*testenv.Database) string
}

// newRig configures three nodes, and starts none.
func newRig(t *testing.T) *rig {
	processes := make([]*relay.Node, 3)
	for i := range processes {
		processes[i] = relay.New(t)
	}
	cluster, err := nodes.Link(processes...)
	must(t, err)
	r := &rig{t: t, Cluster: cluster, members: cluster.Nodes, rest: 100 * time.Millisecond, urlOf: (*testenv.Database).URL}
	t.Cleanup(func() {
		if t.Failed() {
			r.logEvidence()
		}
		cluster.Close()
		for _, l := range r.lanes {
			l.close()
		}
	})
	return r
}

// logEvidence adds to the nodes' own output, which a failed test prints with the leader's goroutines.
func (r *rig) logEvidence() {
	const timeout = 5 * time.Second
	asked := r.members
	leader, _, err := r.Leader(context.Background())
	if err == nil {
		asked = []*nodes.Node{leader}
	}
	for _, n := range asked {
		if result, err := n.Command(timeout, "status"); err == nil {
			r.t.Logf("status on node %s: %s", n.Name, result)
		}
	}
	if leader != nil {
		leader.Process.Signal(syscall.SIGQUIT)
		_, _ = leader.Process.Wait(timeout)
	}
	for _, l := range r.lanes {
		log := l.source.Server.Log()
		r.t.Logf("the end of the log of %s's source:\n%s", l.name, log[max(0, len(log)-3000):])
	}
}

// start starts nodes, and returns the leader once the cluster is whole.
func (r *rig) start(stopped ...*nodes.Node) *nodes.Node {
	r.t.Helper()
	for _, n := range stopped {
		n.Start(r.t)
	}
	return r.whole()
}

func (r *rig) whole() (leader *nodes.Node) {
	r.t.Helper()
	leader, err := r.AwaitWhole(r.members)
	must(r.t, err)
	return leader
}

func (r *rig) others(n *nodes.Node) []*nodes.Node {
	return slices.DeleteFunc(slices.Clone(r.members), func(member *nodes.Node) bool { return member == n })
}

// run runs a command that must succeed.
func (r *rig) run(n *nodes.Node, args ...string) string {
	r.t.Helper()
	output, err := n.Run(args...)
	must(r.t, err)
	return output
}

// transfer moves leadership. On a loaded machine the successor may be too slow, or soon lose an election.
func (r *rig) transfer(via, successor *nodes.Node) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if _, err := via.Run("cluster", "transfer", successor.Name); err != nil {
			return err
		}
		return expect("the leader", r.whole().Name, successor.Name)
	})
}

// await waits until check accepts the leader's status.
func (r *rig) await(check func(nodes.Status) error) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		_, status, err := r.Leader(r.t.Context())
		if err != nil {
			return err
		}
		return check(status)
	})
}

// awaitProblem waits until a node's status has an error with all the words.
func (r *rig) awaitProblem(n *nodes.Node, words ...string) (status nodes.Status) {
	r.t.Helper()
	testenv.Eventually(r.t, func() (err error) {
		status, err = n.Status(r.t.Context())
		if err != nil {
			return err
		}
		return containsAll(status.Error, words...)
	})
	return status
}

// mirror starts a pipeline from each server, into both shared servers and a receiver, and waits for the first copies.
func (r *rig) mirror(sources ...*testenv.Server) {
	r.t.Helper()
	for _, source := range sources {
		r.newLane(source).apply(r.whole())
	}
	r.progress()
}

// progress returns once every target has a transfer that was made after the call.
func (r *rig) progress() {
	r.t.Helper()
	goals := make([]int64, len(r.lanes))
	for i, l := range r.lanes {
		goals[i] = l.transfers() + 1
	}
	for i, l := range r.lanes {
		l.awaitTransfers(goals[i])
	}
}

func (r *rig) finish() {
	r.t.Helper()
	for _, l := range r.lanes {
		l.finish()
	}
}

// step runs one part of a test that shares its cluster with the next.
func (r *rig) step(name string, do func()) {
	r.t.Helper()
	r.t.Log(name)
	do()
	if r.t.Failed() {
		r.t.FailNow()
	}
}

func bothServers(t *testing.T) []*testenv.Server {
	return []*testenv.Server{testenv.Postgres(t), testenv.MySQL(t)}
}

func containsAll(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			return fmt.Errorf("%q is missing from: %s", word, text)
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
