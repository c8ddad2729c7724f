package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Transfer hands leadership to the named voter, or with no name to the first
// that holds the whole log. Writes wait meanwhile, and go on if it fails.
func (n *Node) Transfer(ctx context.Context, name string) error {
	return n.change(ctx, func() error {
		if name == n.config.Name {
			return nil
		}
		successors, err := n.successors(name)
		if err != nil {
			return err
		}
		// Raft refuses proposals during a transfer, and a refusal ends the Term.
		if err := n.queue.Acquire(ctx, 1); err != nil {
			return err
		}
		defer n.queue.Release(1)
		successor, err := n.awaitSuccessor(ctx, successors)
		if err != nil {
			return err
		}
		// The caller's context often ends with the leadership.
		return n.handOver(successor)
	})
}

// successors returns the voters that answer, and that have the name if one is given.
func (n *Node) successors(name string) ([]member, error) {
	if _, isMember := n.named(name); name != "" && !isMember {
		return nil, errUnknownNode(name)
	}
	id := n.self.get().ID
	successors := slices.DeleteFunc(voters(n.members()), func(m member) bool {
		isAskedFor := name == "" || m.name == name
		return m.id == id || !isAskedFor || !n.answers(m)
	})
	switch {
	case len(successors) > 0:
		return successors, nil
	case name == "":
		return nil, errors.New("no other voter answers, so none can take over; start or add one first")
	}
	return nil, fmt.Errorf("node %s does not answer or has no vote yet; wait until `rowrelay status` shows it as a voter", name)
}

// awaitSuccessor returns the first to store a new last entry. Raft would wait for a
// lagging one itself, but if it is deposed meanwhile, it can be left refusing
// writes whenever it next leads.
func (n *Node) awaitSuccessor(ctx context.Context, successors []member) (member, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*heartbeatTimeout)
	defer cancel()
	holdsAll := func(m member) bool { return n.progress(m).holds >= n.raft.LastIndex() }
	err := n.await(ctx, n.raft.Barrier(heartbeatTimeout))
	for err == nil {
		if successor, found := find(successors, holdsAll); found {
			return successor, nil
		}
		sleep(ctx, time.Millisecond)
		err = ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("node %s is too far behind to take over; try again when it has caught up", successors[0].name)
	}
	return member{}, err
}

func (n *Node) handOver(successor member) error {
	ctx, cancel := context.WithTimeout(n.lifetime, 3*heartbeatTimeout)
	defer cancel()
	transfer := n.raft.LeadershipTransferToServer(successor.id, memberAddress(successor.name, successor.address))
	if err := n.await(ctx, transfer); err != nil {
		return fmt.Errorf("hand leadership to node %s: %w; try again", successor.name, err)
	}
	// The successor may still need this node's vote.
	for {
		if leader, known := n.leader(); known && leader.id == successor.id {
			return nil
		}
		if !sleep(ctx, time.Millisecond) {
			return fmt.Errorf("node %s did not win the election; see `rowrelay status` for the leader, and try again", successor.name)
		}
	}
}
