package chaos

import (
	"testing"

	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

func TestMembership(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.Nodes[0]
	b := r.Nodes[1]
	c := r.Nodes[2]
	must(t, a.Configure(nodes.Secret))
	r.members = []*nodes.Node{a}
	r.start(a)
	r.mirror(bothServers(t)...)
	r.withoutCopy(func() {
		r.step("one node grows to three", func() {
			a.Stop(t)
			must(t, a.Configure(nodes.Secret, r.Nodes...))
			r.members = r.Nodes
			r.start(c, a, b)
		})
		r.step("leadership moves to a new node", func() {
			r.transfer(c, b)
			r.progress()
		})
		r.step("the first node is removed, and stays out", func() {
			r.run(c, "cluster", "remove", a.Name)
			r.members = []*nodes.Node{b, c}
			must(t, a.Wipe())
			a.Start(t)
			r.awaitProblem(a, "was removed", "rowrelay cluster add")
			r.progress()
		})
		r.step("it is added again", func() {
			leader := r.whole()
			r.run(r.others(leader)[0], "cluster", "add", a.Name, leader.AddressOf(a))
			r.members = r.Nodes
			r.whole()
		})
		r.step("a survivor recovers from a lost quorum", r.recoverOnLeader)
	})
	r.finish()
}

// recoverOnLeader chooses the survivor that is sure to have all that was confirmed, so that no copy is needed.
func (r *rig) recoverOnLeader() {
	survivor := r.whole()
	for _, n := range r.others(survivor) {
		must(r.t, n.Wipe())
	}
	r.awaitProblem(survivor, "no quorum")
	survivor.Stop(r.t)
	result := relay.Run(r.t, survivor.Env, "cluster", "recover", "--config", survivor.ConfigFile())
	must(r.t, containsAll(result.String(), "exit 0", "cluster of its own"))
	survivor.Start(r.t)
	r.progress()
	r.start(r.others(survivor)...)
}
