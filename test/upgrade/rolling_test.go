//go:build upgrade

package upgrade

import (
	"fmt"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// route is a pipeline from a bank to a database of the other engine and to an endpoint.
type route struct {
	name     string
	source   *testenv.Database
	target   database
	endpoint *receiver.Receiver
	load     *bank.Workload
	checker  *bank.Checker
}

// fleet is a cluster of three under load.
type fleet struct {
	*nodes.Cluster
	routes []*route
	calls  int
}

func TestRollingUpgradeUnderLoad(t *testing.T) {
	released := releasedBinary(t)
	f := startFleet(t, released)
	a := f.Nodes[0]
	b := f.Nodes[1]
	c := f.Nodes[2]
	firstCopies := f.copies()

	f.transferTo(t, b)
	f.restart(t, a, todaysBinary)
	f.transferTo(t, a)
	f.transferTo(t, b)

	// Until the last node is upgraded there is a way back, also for one that has led.
	f.restart(t, a, released)
	f.transferTo(t, a)
	f.restart(t, a, todaysBinary)

	// A leader of each release is killed while the cluster is mixed.
	f.restart(t, c, todaysBinary)
	f.transferTo(t, c)
	f.crash(t, c)
	f.transferTo(t, b)
	f.crash(t, b)

	// The last old node leads when it is stopped.
	f.transferTo(t, b)
	f.restart(t, b, todaysBinary)
	f.transferTo(t, b)
	f.crash(t, b)

	for _, r := range f.routes {
		r.load.Stop()
		// Scripts on other machines still have the release's commands.
		must(t, run(".", "env", "ROWRELAY_TOKEN="+a.Token(), released,
			"wait", r.name, "--timeout", "90s", "--addr", "http://"+a.Addr))
		_, breach := r.checker.Stop()
		must(t, breach)
		r.target.expectEqualWithNoCopy(t, r.source)
		expectEachRowOnce(t, r.endpoint, r.source, "witness", "id")
		expectEachRowOnce(t, r.endpoint, r.source, "accounts", "id")
		expectEachRowOnce(t, r.endpoint, r.source, "ledger", "transfer")
		expectReplayEqual(t, r.endpoint, r.source, "accounts", "balance")
	}
	copies := f.copies()
	if len(copies) != len(firstCopies) {
		t.Errorf("the first copies were %q, and in the end the logs have %q", firstCopies, copies)
	}
}

func startFleet(t *testing.T, binary string) *fleet {
	f := &fleet{routes: []*route{
		newRoute(t, testenv.EnginePostgres, testenv.EngineMySQL),
		newRoute(t, testenv.EngineMySQL, testenv.EnginePostgres),
	}}
	var err error
	f.Cluster, err = nodes.Link(relay.New(t), relay.New(t), relay.New(t))
	must(t, err)
	t.Cleanup(f.Close)
	for _, n := range f.Nodes {
		n.Binary = binary
		n.Start(t)
	}
	leader := f.awaitWhole(t)
	for _, r := range f.routes {
		targets := []nodes.Target{{Name: "database", URL: r.target.url}, {Name: "endpoint", URL: r.endpoint.URL()}}
		pipeline := nodes.Pipeline{Name: r.name, Source: nodes.Source{URL: r.source.URL()}, Targets: targets}
		testenv.Eventually(t, func() error { return leader.Apply(pipeline) })
	}
	f.awaitDelivery(t)
	for _, r := range f.routes {
		r.target.markWitness(t)
		r.load = bank.Start(r.source.DB, 1, 1, 100*time.Millisecond)
		t.Cleanup(r.load.Stop)
		r.checker = bank.Watch(r.target.DB, 200*time.Millisecond)
		t.Cleanup(func() { _, _ = r.checker.Stop() })
	}
	return f
}

func newRoute(t *testing.T, from, to testenv.Engine) *route {
	r := &route{
		name:     "from-" + string(from),
		source:   testenv.Shared(t, from).NewDatabase(t),
		target:   serverDatabase(t, to),
		endpoint: receiver.New(t),
	}
	r.source.Exec(t, createWitness)
	must(t, bank.Create(r.source.DB))
	return r
}

func (f *fleet) awaitWhole(t *testing.T) *nodes.Node {
	t.Helper()
	leader, err := f.AwaitWhole(f.Nodes)
	must(t, err)
	return leader
}

// awaitDelivery asks the nodes in turn, so that calls are forwarded between the releases.
func (f *fleet) awaitDelivery(t *testing.T) {
	t.Helper()
	for _, r := range f.routes {
		testenv.Eventually(t, func() error {
			f.calls++
			n := f.Nodes[f.calls%len(f.Nodes)]
			if n.Process.Exited() {
				return fmt.Errorf("node %s is down", n.Name)
			}
			_, err := n.Run("wait", r.name, "--timeout", "30s")
			return err
		})
	}
}

// awaitProgress waits until new transfers have been made and delivered.
func (f *fleet) awaitProgress(t *testing.T) {
	t.Helper()
	for _, r := range f.routes {
		goal := r.load.Committed() + 5
		testenv.Eventually(t, func() error { return atLeast("transfers", r.load.Committed(), goal) })
	}
	f.awaitDelivery(t)
}

func (f *fleet) transferTo(t *testing.T, next *nodes.Node) {
	t.Helper()
	testenv.Eventually(t, func() error {
		leader := f.awaitWhole(t)
		if leader == next {
			return nil
		}
		if _, err := leader.Run("cluster", "transfer", next.Name); err != nil {
			return err
		}
		return fmt.Errorf("node %s doesn't lead yet", next.Name)
	})
	f.awaitProgress(t)
}

func (f *fleet) restart(t *testing.T, n *nodes.Node, binary string) {
	t.Helper()
	n.Stop(t)
	n.Binary = binary
	n.Start(t)
	f.awaitWhole(t)
	f.awaitProgress(t)
}

// crash kills a node, and starts it again once the others have carried on.
func (f *fleet) crash(t *testing.T, n *nodes.Node) {
	t.Helper()
	n.Kill()
	f.awaitProgress(t)
	n.Start(t)
	f.awaitWhole(t)
}

func (f *fleet) copies() []string {
	var copies []string
	for _, n := range f.Nodes {
		copies = append(copies, copiesIn(n.Output())...)
	}
	return copies
}
