package cluster

import "testing"

func TestCommonFormatOfASingleNode(t *testing.T) {
	t.Parallel()
	_, n := alone(t)
	n.start()
	got := n.CommonFormat(t.Context())
	if got != 2 {
		t.Fatalf("a single node has format %d", got)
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

	c.config.tuning.formats = []int{1}
	r.nodes[1].start()
	c.start()
	r.awaitVoters(3)
	wantFirstFormat("with an old member")

	c.stop()
	c.config.tuning.formats = nil
	c.start()
	eventually(t, "all read format 2", func() bool { return a.CommonFormat(t.Context()) == 2 })

	c.stop()
	wantFirstFormat("with a member that is down")
}
