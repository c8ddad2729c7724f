package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// changeTimeout bounds the wait for Raft to take a change of membership.
const changeTimeout = 5 * time.Second

type member struct {
	id            raft.ServerID
	name, address string
	voter         bool
}

// memberAddress keeps a member's name in Raft's address, so that its id can
// outlive a change of name.
func memberAddress(name, address string) raft.ServerAddress {
	return raft.ServerAddress(name + "@" + address)
}

// member prefers the address in this node's own list of peers to the recorded one.
func (n *Node) member(s raft.Server) member {
	at := strings.LastIndexByte(string(s.Address), '@')
	name := string(s.Address[:max(at, 0)])
	recorded := string(s.Address[at+1:])
	return member{id: s.ID, name: name, address: cmp.Or(n.config.Peers[name], recorded), voter: s.Suffrage == raft.Voter}
}

func (n *Node) members() []member {
	var members []member
	for _, s := range n.raft.GetConfiguration().Configuration().Servers {
		members = append(members, n.member(s))
	}
	return members
}

func voters(members []member) []member {
	return slices.DeleteFunc(members, func(m member) bool { return !m.voter })
}

func find(members []member, match func(member) bool) (member, bool) {
	if at := slices.IndexFunc(members, match); at >= 0 {
		return members[at], true
	}
	return member{}, false
}

func (n *Node) named(name string) (member, bool) {
	return find(n.members(), func(m member) bool { return m.name == name })
}

func (n *Node) isBanned(name string) bool {
	return slices.Contains(n.machine.state().membership.Removed, name)
}

// checkMembership refuses settings that contradict the data folder.
func (n *Node) checkMembership() error {
	members := n.members()
	id := n.self.get().ID
	me, isMember := find(members, func(m member) bool { return m.id == id })
	switch {
	case len(members) == 0 || isMember && len(members) == 1:
		return nil
	case len(n.config.Peers) == 0:
		return fmt.Errorf("the data folder %s is that of a node in a cluster; start it with its cluster settings, "+
			"or make it a cluster of its own with `rowrelay cluster recover`", n.dir)
	case isMember && me.name != n.config.Name:
		return fmt.Errorf("the data folder %s is node %s's, not %s's; correct cluster.node or data_dir", n.dir, me.name, n.config.Name)
	}
	return nil
}

// change runs one change of membership or of leader at a time, on the leader.
func (n *Node) change(ctx context.Context, do func() error) error {
	if err := n.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer n.changing.Release(1)
	if !n.IsLeader() {
		return ErrNotLeader
	}
	return do()
}

// Add lets the node that runs at address join, also if its name was removed. It
// starts without a vote, and gets one when it has caught up.
func (n *Node) Add(ctx context.Context, name, address string) error {
	if len(n.config.Peers) == 0 {
		return fmt.Errorf("node %s runs alone and has no cluster port; restart it with cluster.peers and cluster.secret", n.config.Name)
	}
	if listed := n.config.Peers[name]; listed != "" && listed != address {
		return fmt.Errorf("cluster.peers has node %s at %s, not %s; give that address, or change cluster.peers on every node",
			name, listed, address)
	}
	newcomer, err := n.checkNewcomer(ctx, name, address)
	if err != nil {
		return err
	}
	return n.change(ctx, func() error {
		if _, err := n.command(ctx, commandUnban, name); err != nil {
			return err
		}
		return n.addNonvoter(ctx, newcomer, address)
	})
}

// join answers a node that asks to be a member.
func (n *Node) join(ctx context.Context, asker hello) error {
	errRemoved := fmt.Errorf("node %s was removed from the cluster; stop it, or let it back in with `rowrelay cluster add %[1]s %s`",
		asker.Name, asker.Address)
	if n.isBanned(asker.Name) {
		return errRemoved
	}
	address := cmp.Or(n.config.Peers[asker.Name], asker.Address)
	newcomer, err := n.checkNewcomer(ctx, asker.Name, address)
	if err != nil {
		return err
	}
	old, _ := n.named(asker.Name)
	runsElsewhere := old.address != address && n.answers(old)
	if newcomer.ID != asker.ID || runsElsewhere {
		return fmt.Errorf("another node named %s is running; give each node its own cluster.node", asker.Name)
	}
	return n.change(ctx, func() error {
		// A new leader may not have applied a removal yet.
		if _, err := n.command(ctx, commandNoop, ""); err != nil {
			return err
		}
		if n.isBanned(asker.Name) {
			return errRemoved
		}
		return n.addNonvoter(ctx, newcomer, address)
	})
}

// checkNewcomer checks that the node at an address could be a member.
func (n *Node) checkNewcomer(ctx context.Context, name, address string) (hello, error) {
	if err := checkPeer(name, address); err != nil {
		return hello{}, err
	}
	seen := n.survey.probe(ctx, name, address)
	switch {
	case seen.conflict:
		return hello{}, fmt.Errorf("node %s at %s: %w", name, address, seen.err)
	case seen.err != nil:
		return hello{}, fmt.Errorf("the leader can't reach node %s at %s: %w; start it there with the cluster's peers and secret",
			name, address, seen.err)
	case name == n.config.Name && seen.ID != n.self.get().ID:
		return hello{}, fmt.Errorf("the leader is named %s too; give each node its own cluster.node", name)
	}
	return seen.hello, nil
}

// addNonvoter replaces the member that had the newcomer's name, whose disk is gone.
// It adds no voter: one that isn't caught up would count against the quorum.
func (n *Node) addNonvoter(ctx context.Context, newcomer hello, address string) error {
	if err := n.recordOwnAddress(ctx); err != nil {
		return err
	}
	old, found := n.named(newcomer.Name)
	if found && old.id != newcomer.ID {
		if err := n.await(ctx, n.raft.RemoveServer(old.id, 0, changeTimeout)); err != nil {
			return err
		}
	}
	if err := n.await(ctx, n.raft.AddNonvoter(newcomer.ID, memberAddress(newcomer.Name, address), 0, changeTimeout)); err != nil {
		return err
	}
	n.config.Logger.Info("a node is joining", "node", newcomer.Name, "address", address)
	return nil
}

// recordOwnAddress matters to a node that ran alone, or under another name.
func (n *Node) recordOwnAddress(ctx context.Context) error {
	me := raft.Server{Suffrage: raft.Voter, ID: n.self.get().ID, Address: n.transport.LocalAddr()}
	if slices.Contains(n.raft.GetConfiguration().Configuration().Servers, me) {
		return nil
	}
	return n.await(ctx, n.raft.AddVoter(me.ID, me.Address, 0, changeTimeout))
}

// Remove takes a node out of the cluster. Its name can't join again until Add.
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.change(ctx, func() error {
		leaving, isMember := n.named(name)
		_, listed := n.config.Peers[name]
		if !isMember && !listed && !n.isBanned(name) {
			return errUnknownNode(name)
		}
		if err := n.checkQuorumWithout(name); err != nil {
			return err
		}
		if _, err := n.command(ctx, commandBan, name); err != nil {
			return err
		}
		if !isMember {
			return nil
		}
		return n.await(ctx, n.raft.RemoveServer(leaving.id, 0, changeTimeout))
	})
}

func errUnknownNode(name string) error {
	return fmt.Errorf("the cluster has no node named %q; `rowrelay status` lists its nodes", name)
}

func (n *Node) checkQuorumWithout(name string) error {
	staying := slices.DeleteFunc(voters(n.members()), func(m member) bool { return m.name == name })
	if len(staying) == 0 {
		return fmt.Errorf("node %s is the only voter; add another before removing it", name)
	}
	answering := slices.DeleteFunc(slices.Clone(staying), func(m member) bool { return !n.answers(m) })
	if len(answering) <= len(staying)/2 {
		return fmt.Errorf("without node %s only %d of %d voters would answer, which is no quorum; start or remove the silent ones first",
			name, len(answering), len(staying))
	}
	return nil
}

// promoteMembers gives a joining node its vote once it holds what was committed one round ago.
func (n *Node) promoteMembers() {
	var goal uint64
	for sleep(n.lifetime, 100*time.Millisecond) {
		n.promoteOne(max(goal, 1))
		goal = n.raft.CommitIndex()
	}
}

// promoteOne gives a vote to a member that holds the log up to an index, if there is one.
func (n *Node) promoteOne(index uint64) {
	caughtUp := func(m member) bool { return !m.voter && n.answers(m) && n.progress(m).holds >= index }
	if !n.IsLeader() || !slices.ContainsFunc(n.members(), caughtUp) {
		return
	}
	// A failure means that leadership has moved, and the next leader tries.
	_ = n.change(n.lifetime, func() error {
		m, found := find(n.members(), caughtUp)
		if !found {
			return nil
		}
		err := n.await(n.lifetime, n.raft.AddVoter(m.id, memberAddress(m.name, m.address), 0, changeTimeout))
		if err == nil {
			n.config.Logger.Info("a node has caught up and now votes", "node", m.name)
		}
		return err
	})
}
