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
		heirs, err := n.heirs(name)
		if err != nil {
			return err
		}
		// Raft refuses proposals during a transfer, and a refusal ends the Term.
		if err := n.queue.Acquire(ctx, 1); err != nil {
			return err
		}
		defer n.queue.Release(1)
		heir, err := n.awaitHeir(ctx, heirs)
		if err != nil {
			return err
		}
		// The caller's context often ends with the leadership.
		return n.handOver(heir)
	})
}

func (n *Node) heirs(name string) ([]member, error) {
	if _, isMember := n.named(name); name != "" && !isMember {
		return nil, errUnknownNode(name)
	}
	id := n.self.get().ID
	heirs := slices.DeleteFunc(voters(n.members()), func(m member) bool {
		return m.id == id || name != "" && m.name != name || !n.answers(m)
	})
	switch {
	case len(heirs) > 0:
		return heirs, nil
	case name == "":
		return nil, errors.New("no other voter answers, so none can take over; start or add one first")
	}
	return nil, fmt.Errorf("node %s does not answer or has no vote yet; wait until `rowrelay status` shows it as a voter", name)
}

// awaitHeir returns the first to store a new last entry. Raft would wait for a
// lagging heir itself, but if it is deposed meanwhile, it can be left refusing
// writes whenever it next leads.
func (n *Node) awaitHeir(ctx context.Context, heirs []member) (member, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*n.config.tuning.silence)
	defer cancel()
	err := n.await(ctx, n.raft.Barrier(n.config.tuning.silence))
	for err == nil {
		if heir, found := find(heirs, func(m member) bool { return n.progress(m).holds >= n.raft.LastIndex() }); found {
			return heir, nil
		}
		pause(ctx, time.Millisecond)
		err = ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("node %s is too far behind to take over; try again when it has caught up", heirs[0].name)
	}
	return member{}, err
}

func (n *Node) handOver(heir member) error {
	ctx, cancel := context.WithTimeout(n.life, 3*n.config.tuning.silence)
	defer cancel()
	if err := n.await(ctx, n.raft.LeadershipTransferToServer(heir.id, memberAddress(heir.name, heir.address))); err != nil {
		return fmt.Errorf("hand leadership to node %s: %w; try again", heir.name, err)
	}
	// The heir may still need this node's vote.
	for {
		if leader, known := n.leader(); known && leader.id == heir.id {
			return nil
		}
		if !pause(ctx, time.Millisecond) {
			return fmt.Errorf("node %s did not win the election; see `rowrelay status` for the leader, and try again", heir.name)
		}
	}
}
