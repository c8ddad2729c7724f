package cluster

import (
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/wal"
)

func TestWipedNodeRejoinsUnderANewIDFromASnapshot(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	r.write(1, 2<<20)
	r.write(20, 50<<10)
	r.check()
	r.compactAll()
	// The first by name must not found a second cluster.
	a := r.nodes[0]
	old := a.self.get()
	a.wipe()
	a.start()
	r.write(20, 50<<10)
	r.awaitVoters(3)
	if now := a.self.get(); now.ID == old.ID || now.Cluster != old.Cluster {
		t.Fatalf("%+v has become %+v", old, now)
	}
	if held := a.Store().Bounds(testLog).Committed; held < 21 {
		t.Fatalf("it votes with only %d records", held)
	}
	a.wantLogged("caught up from the leader's snapshot")
	r.check()
	a.kill()
	a.start()
	r.check()
}

func TestWipedNodeDoesNotHelpAStaleOneWin(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	stale := r.followers()[0]
	stale.kill()
	r.write(5, 100)
	holder, wiped := r.running()[0], r.running()[1]
	holder.kill()
	wiped.wipe()
	stale.start()
	wiped.start()
	stale.wantLogged("not the one that this member had")
	stale.awaitProblem("no quorum")
	wiped.awaitProblem("waiting to join")
	holder.start()
	r.awaitVoters(3)
	r.write(1, 100)
	r.check()
}

func TestOneNodeWithDataGrowsToThree(t *testing.T) {
	t.Parallel()
	r, first := alone(t)
	first.start()
	r.write(10, 10<<10)
	first.stop()
	first.config.Name = "c"
	r.add("a")
	r.add("b")
	for _, n := range r.nodes {
		r.introduce(n)
		n.start()
	}
	r.write(10, 10<<10)
	r.awaitVoters(3)
	first.kill()
	r.write(1, 10)
	r.check()

	settings := first.config
	settings.Name = "d"
	settings.Peers = map[string]string{"d": first.config.Listen}
	_, err := open(settings, first.currentStorage())
	wantError(t, err, "is node c's, not d's")
	settings.Peers = nil
	_, err = open(settings, first.currentStorage())
	wantError(t, err, "a node in a cluster")
}

func TestRemovedNodeStaysOutUntilAdded(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	r.write(3, 100)
	removed, _ := r.leader()
	name := removed.config.Name
	add := func() {
		eventually(t, "it is added", func() bool {
			leader, _ := r.leader()
			return leader.Add(t.Context(), name, leader.config.Peers[name]) == nil
		})
		r.awaitVoters(3)
		r.write(1, 100)
		r.check()
	}
	remove := func() {
		eventually(t, "it is removed", func() bool {
			leader, _ := r.leader()
			return leader.Remove(t.Context(), name) == nil
		})
		removed.awaitProblem("was removed")
	}
	remove()
	add()
	remove()
	removed.wipe()
	removed.start()
	removed.awaitProblem("was removed")
	r.awaitVoters(2)
	add()
}

func TestFourthNodeJoinsAndUnsafeChangesAreRefused(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	d := r.add("d")
	wantError(t, r.nodes[0].Add(t.Context(), "d", d.config.Listen), "can't reach node d")
	r.introduce(d)
	d.start()
	r.awaitVoters(4)
	wantError(t, r.nodes[0].Add(t.Context(), "e", d.config.Listen), "calls itself d")
	wantError(t, r.onLeader(func(n *testNode, _ *Term) error { return n.Remove(t.Context(), "e") }), "no node named")

	down := r.followers()[:2]
	must(t, r.onLeader(func(n *testNode, _ *Term) error { return n.Remove(t.Context(), down[0].config.Name) }))
	down[0].kill()
	down[1].kill()
	wantError(t, r.onLeader(func(leader *testNode, _ *Term) error {
		silent, _ := leader.named(down[1].config.Name)
		eventually(t, "its silence is noticed", func() bool { return !leader.answers(silent) })
		return leader.Remove(t.Context(), leader.config.Name)
	}), "no quorum")
	r.write(1, 10)
}

func TestRecoveryForksAndShutsOldMembersOut(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	a := r.nodes[0]
	b := r.nodes[1]
	c := r.nodes[2]
	r.write(5, 100)
	must(t, r.onLeader(func(_ *testNode, term *Term) error {
		uncommitted := &wal.Append{Log: "open", Count: 2, Data: []byte("x")}
		return term.Write(t.Context(), wal.Write{DropTails: []string{"open"}, Append: uncommitted})
	}))
	r.check()
	c.kill()
	r.write(3, 200)
	_, lost := r.leader()
	a.kill()
	b.kill()

	must(t, c.recover())
	c.disk = c.disk.CrashClone(vfs.CrashCloneCfg{})
	c.start()
	r.acknowledged = 5
	r.write(2, 300)
	_, term := r.leader()
	store := c.Store()
	forked := store.EpochAt(testLog, 5) == 0 && store.EpochAt(testLog, 6) != 0
	if term.Fence() <= lost.Fence() || term.Fence() > math.MaxInt64 || !forked || store.Bounds("open").End != 0 {
		t.Fatalf("fence %d after %d, epochs %d and %d", term.Fence(), lost.Fence(), store.EpochAt(testLog, 5), store.EpochAt(testLog, 6))
	}

	// Together these two are a quorum of the old cluster.
	a.start()
	b.start()
	a.awaitProblem("recovered without this node")
	b.awaitProblem("recovered without this node")
	c.awaitProblem("before the cluster's recovery")
	a.kill()
	a.frozen.Store(true)
	a.start()
	if a.term.Load() != nil || b.term.Load() != nil || !a.self.get().Superseded {
		t.Fatal("the old cluster lives on")
	}
	r.write(1, 10)

	for _, n := range []*testNode{a, b} {
		n.wipe()
		n.start()
	}
	r.awaitVoters(3)
	r.check()
	if entry, err := a.Store().Read(testLog, 5); err != nil || entry.Epoch != store.EpochAt(testLog, 6) || len(entry.Data) != 300 {
		t.Fatalf("record 6 is of epoch %d, with %d bytes: %v", entry.Epoch, len(entry.Data), err)
	}
}

func TestInterruptedRecoveryMustBeRepeated(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	n.start()
	r.write(3, 10)
	must(t, n.self.update(func(i *identity) { i.Recovering = true }))
	n.kill()
	_, err := open(n.config, n.currentStorage())
	wantError(t, err, "was interrupted")
	must(t, n.recover())
	n.start()
	r.check()
}

func TestEpochsRiseWhateverTheClock(t *testing.T) {
	t.Parallel()
	later := epochZero.Add(time.Minute)
	got := [...]uint32{nextEpoch(0, time.Unix(0, 0)), nextEpoch(0, later), nextEpoch(70, later)}
	if got != [...]uint32{1, 60, 71} {
		t.Fatal(got)
	}
}
