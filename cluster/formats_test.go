package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"testing"
)

func TestCommonFormatOfASingleNode(t *testing.T) {
	t.Parallel()
	_, n := alone(t)
	n.start()
	got := n.CommonFormat(t.Context())
	if got != 2 {
		t.Fatalf("a single node has format %d", got)
	}
}

// replaceByOldRelease stops the node, and answers its peers in its name as a release that reads only format 1.
func (n *testNode) replaceByOldRelease() (stop func()) {
	old := n.hello()
	old.Formats = []int{1}
	config, self := n.Node.config, n.self
	n.stop()
	ctx, cancel := context.WithCancel(n.rig.t.Context())
	p, err := newPort(ctx, config, self)
	must(n.rig.t, err)
	delete(p.inboxes, serviceRaft)
	var running sync.WaitGroup
	must(n.rig.t, p.listen(&running))
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(old) })
	running.Go(func() { _ = http.Serve(p.inboxes[servicePeer], answer) })
	return func() {
		cancel()
		running.Wait()
	}
}

func TestCommonFormatFollowsARollingUpgrade(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b", "c")
	a, c := r.nodes[0], r.nodes[2]
	wantFirstFormat := func(when string) {
		t.Helper()
		got := a.CommonFormat(t.Context())
		if got != 1 {
			t.Fatalf("the common format is %d %s", got, when)
		}
	}
	a.start()
	wantFirstFormat("before the cluster has formed")

	r.nodes[1].start()
	c.start()
	r.awaitVoters(3)
	stopOld := c.replaceByOldRelease()
	eventually(t, "the old member answers", func() bool {
		member := a.Status(t.Context()).Members[2]
		return member.Reachable && member.Role != RoleJoining && len(member.Formats) == 1
	})
	wantFirstFormat("with an old member")

	stopOld()
	c.start()
	eventually(t, "all read format 2", func() bool { return a.CommonFormat(t.Context()) == 2 })

	c.stop()
	wantFirstFormat("with a member that is down")
}
