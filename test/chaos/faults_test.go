package chaos

import (
	"strings"
	"syscall"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

// fault is one kind. Its injection ends with the cluster whole again.
type fault struct {
	name   string
	weight int
	inject func(c *campaign, leader *nodes.Node)
	// pauseLimit is what the manual promises, for the kinds whose pause is measured.
	pauseLimit string
	needsDisk  bool
}

const failoverLimit = "median 1.5 s, worst 3 s"

// Each server is one pipeline's source and both pipelines' target, so its restart is both a source's and a target's.
var faults = []fault{
	{name: "kill the leader", weight: 6, inject: (*campaign).kill, pauseLimit: failoverLimit},
	{name: "freeze and wake the leader", weight: 6, inject: (*campaign).freeze, pauseLimit: failoverLimit},
	{name: "stop the leader cleanly", weight: 6, inject: (*campaign).stop, pauseLimit: "0.5 s"},
	{name: "kill, freeze or stop a follower", weight: 6, inject: (*campaign).disturbFollower},
	{name: "one-way partition", weight: 5, inject: (*campaign).partitionOneWay},
	{name: "two-way partition", weight: 5, inject: (*campaign).partition},
	{name: "wipe a disk", weight: 4, inject: (*campaign).wipe},
	{name: "fill a disk", weight: 2, inject: (*campaign).fillDisk, needsDisk: true},
	{name: "fail a node's writes", weight: 3, inject: (*campaign).failWrites},
	{name: "kill all nodes at once", weight: 3, inject: (*campaign).killAll},
	{name: "restart PostgreSQL (source and target)", weight: 2, inject: (*campaign).restartPostgres},
	{name: "restart MySQL (source and target)", weight: 1, inject: (*campaign).restartMySQL},
	{name: "restart the receivers", weight: 1, inject: (*campaign).restartReceiver},
}

func (c *campaign) kill(n *nodes.Node) {
	n.Kill()
	c.progress()
	c.start(n)
}

func (c *campaign) freeze(n *nodes.Node) {
	n.Freeze()
	c.progress()
	n.Wake()
	c.whole()
}

func (c *campaign) stop(n *nodes.Node) {
	n.Stop(c.t)
	c.progress()
	c.start(n)
}

func (c *campaign) disturbFollower(leader *nodes.Node) {
	disturb := pick(c, []func(*nodes.Node){c.kill, c.freeze, c.stop})
	disturb(pick(c, c.others(leader)))
}

// victim is the leader two times in three.
func (c *campaign) victim(leader *nodes.Node) *nodes.Node {
	return pick(c, append(c.others(leader)[:1], leader, leader))
}

// partitionOneWay loses a node's bytes in one direction, or refuses the connections that one side dials.
func (c *campaign) partitionOneWay(leader *nodes.Node) {
	n := c.victim(leader)
	outbound := c.random.IntN(2) == 0
	sever := pick(c, []func(from, to *nodes.Node){(*nodes.Node).Mute, (*nodes.Node).Block})
	for _, peer := range c.others(n) {
		if outbound {
			sever(n, peer)
		} else {
			sever(peer, n)
		}
	}
	c.holdPartition()
}

// partition cuts a node off from both peers, or at times from one, which leaves the third a bridge.
func (c *campaign) partition(leader *nodes.Node) {
	n := c.victim(leader)
	peers := c.others(n)
	if c.random.IntN(3) == 2 {
		peers = peers[1:]
	}
	for _, peer := range peers {
		n.Mute(peer)
		peer.Mute(n)
	}
	c.holdPartition()
}

// holdPartition keeps a partition for longer than a node bears silence, and until the majority has moved the targets on.
func (c *campaign) holdPartition() {
	time.Sleep(800 * time.Millisecond)
	c.progress()
	c.Heal()
	c.whole()
}

func (c *campaign) wipe(leader *nodes.Node) {
	n := c.victim(leader)
	must(c.t, n.Wipe())
	c.start(n)
}

// fillDisk gives a node time to meet the full disk, and then has it start on that.
// Space that the node has reserved may hide the lack from it until then.
func (c *campaign) fillDisk(*nodes.Node) {
	n := c.Nodes[len(c.Nodes)-1]
	must(c.t, c.disk.Fill())
	select {
	case <-n.Process.Done():
	case <-time.After(500 * time.Millisecond):
		n.Kill()
		must(c.t, c.disk.Fill())
		n.Start(c.t)
	}
	c.expectStorageFailure(n, "no space left")
	c.progress()
	must(c.t, c.disk.Free())
	c.start(n)
}

func (c *campaign) failWrites(leader *nodes.Node) {
	n := c.victim(leader)
	must(c.t, n.FailWrites())
	c.expectStorageFailure(n, "file too large")
	c.progress()
	c.start(n)
}

func (c *campaign) expectStorageFailure(n *nodes.Node, cause string) {
	c.t.Helper()
	if result := n.Finish(c.t); result.Code != 1 || !strings.Contains(result.Stderr, cause) {
		c.t.Fatalf("node %s: want exit 1 and %q, got %s", n.Name, cause, result)
	}
}

func (c *campaign) killAll(*nodes.Node) {
	for _, n := range c.Nodes {
		n.Process.Signal(syscall.SIGKILL)
	}
	for _, i := range c.random.Perm(len(c.Nodes)) {
		c.Nodes[i].Kill()
		c.Nodes[i].Start(c.t)
	}
	c.whole()
}

func (c *campaign) restartPostgres(*nodes.Node) { c.restart(testenv.Postgres(c.t)) }

func (c *campaign) restartMySQL(*nodes.Node) { c.restart(testenv.MySQL(c.t)) }

func (c *campaign) restart(server *testenv.Server) {
	end := pick(c, []func() error{server.Crash, server.Down})
	must(c.t, end())
	must(c.t, server.Up())
	c.whole()
}

func (c *campaign) restartReceiver(*nodes.Node) {
	for _, l := range c.lanes {
		l.receiver.Down()
	}
	c.openValves()
	for _, l := range c.lanes {
		l.awaitMirror(l.mirrors[0], l.transfers()+3)
		must(c.t, l.receiver.Up())
	}
}
