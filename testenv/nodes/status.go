package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/testenv"
)

// Status is what `status --json` prints.
type Status struct {
	Node, Leader, Error string
	Nodes               []Member
	Pipelines           []PipelineStatus
}

// Member is a node as another sees it.
type Member struct {
	Name, Role, Error string
	Reachable         bool
}

// PipelineStatus is one pipeline's status.
type PipelineStatus struct {
	Name, State, Error, Cure string
	InStep                   *bool `json:"in_step"` // nil from a release that lacks the field
	Warnings                 []string
	Tables                   int
	Position                 uint64
	Targets                  []TargetStatus
}

// TargetStatus is one target's status.
type TargetStatus struct {
	Name, State, Error, Cure string
	Warnings                 []string
	Position                 uint64
	Suspended                []struct{ Table, Reason string }
}

// Pipeline finds a pipeline, and returns a zero one if there is none of that name.
func (s Status) Pipeline(name string) PipelineStatus {
	if at := slices.IndexFunc(s.Pipelines, func(p PipelineStatus) bool { return p.Name == name }); at >= 0 {
		return s.Pipelines[at]
	}
	return PipelineStatus{}
}

// Target finds a target, and returns a zero one if there is none of that name.
func (p PipelineStatus) Target(name string) TargetStatus {
	if at := slices.IndexFunc(p.Targets, func(t TargetStatus) bool { return t.Name == name }); at >= 0 {
		return p.Targets[at]
	}
	return TargetStatus{}
}

// Status asks the node's API. It is safe for concurrent use.
func (n *Node) Status(ctx context.Context) (status Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err = n.GetStatus(ctx, &status)
	return status, err
}

// Leader returns the first node to answer that it leads. It is safe for concurrent use.
func (c *Cluster) Leader(ctx context.Context) (*Node, Status, error) {
	// A follower's status costs a TLS handshake with its leader, so the last leader gets a head start.
	if last := c.leader.Load(); last != nil {
		if _, status, err := firstToLead(ctx, []*Node{last}, time.After(500*time.Millisecond)); err == nil {
			return last, status, nil
		}
	}
	leader, status, err := firstToLead(ctx, c.Nodes, nil)
	c.leader.Store(leader)
	return leader, status, err
}

func firstToLead(ctx context.Context, among []*Node, timeout <-chan time.Time) (*Node, Status, error) {
	type answer struct {
		node   *Node
		status Status
		err    error
	}
	// The calls that lose are left to end by themselves, which keeps their connections.
	answers := make(chan answer, len(among))
	for _, n := range among {
		go func() {
			status, err := n.Status(ctx)
			if err == nil && (status.Leader == "" || status.Leader != status.Node) {
				err = fmt.Errorf("its leader is %q, and its error %q", status.Leader, status.Error)
			}
			answers <- answer{n, status, err}
		}()
	}
	refusals := errors.New("no node leads")
	for range among {
		select {
		case <-timeout:
			return nil, Status{}, refusals
		case a := <-answers:
			if a.err == nil {
				return a.node, a.status, nil
			}
			refusals = errors.Join(refusals, fmt.Errorf("node %s: %w", a.node.Name, a.err))
		}
	}
	return nil, Status{}, refusals
}

// AwaitWhole returns the leader once these nodes, and no others, are its voters and all follow it.
// It gives up at once if one has exited.
func (c *Cluster) AwaitWhole(members []*Node) (leader *Node, err error) {
	err = testenv.Poll(testenv.Patience, func() (err error) {
		leader, err = c.leaderOfWhole(members)
		return err
	})
	return leader, err
}

func (c *Cluster) leaderOfWhole(members []*Node) (*Node, error) {
	for _, n := range members {
		if n.Process.Exited() {
			return nil, testenv.Abort(fmt.Errorf("node %s has ended:\n%s", n.Name, n.Process.Output()))
		}
	}
	leader, _, err := c.Leader(context.Background())
	if err != nil {
		return nil, err
	}
	for _, n := range members {
		status, err := n.Status(context.Background())
		if err != nil {
			return nil, err
		}
		absent := slices.ContainsFunc(status.Nodes, func(m Member) bool { return !m.Reachable || m.Role == "joining" })
		follows := status.Leader != "" && (len(members) == 1 || status.Leader == leader.Name)
		if absent || len(status.Nodes) != len(members) || !follows {
			return nil, fmt.Errorf("the cluster is not whole: %+v", status)
		}
	}
	return leader, nil
}
