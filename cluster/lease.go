package cluster

import (
	"context"
	"time"
)

// Lease asks a quorum whether this node still leads, and returns a time until which no other can.
// A follower that has just heard from its leader votes for nobody else until heartbeatTimeout has passed.
func (t *Term) Lease(ctx context.Context) (time.Time, error) {
	// The lease counts from before the question, since the answer may be of any age.
	until := time.Now().Add(heartbeatTimeout / 2)
	if t.node.isAlone() {
		return until, t.interruption(ctx)
	}
	answer := make(chan error, 1)
	go func() { answer <- t.node.raft.VerifyLeader().Error() }()
	select {
	case err := <-answer:
		if err != nil {
			return time.Time{}, ErrNotLeader
		}
	case <-ctx.Done():
	case <-t.lifetime.Done():
	}
	if err := t.interruption(ctx); err != nil {
		return time.Time{}, err
	}
	return until, nil
}

// isAlone reports whether there is no other member. Unlike a question to the quorum, this doesn't wait for the disk.
func (n *Node) isAlone() bool { return len(n.raft.GetConfiguration().Configuration().Servers) == 1 }
