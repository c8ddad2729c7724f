package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// statusTimeout is how long Status waits for a peer before it uses its last answer.
const statusTimeout = 250 * time.Millisecond

// The roles of a Member.
const (
	RoleLeader  = "leader"
	RoleVoter   = "voter"
	RoleJoining = "joining"
)

// Status is one node's view of its cluster.
type Status struct {
	Node string `json:"node"`
	// Leader is empty if none is known.
	Leader string `json:"leader"`
	// Problem is one line with its cure, or empty.
	Problem string   `json:"problem,omitempty"`
	Members []Member `json:"members"`
}

// Member is a node of the cluster, or a listed peer that has yet to join.
type Member struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Role      string `json:"role"`
	Reachable bool   `json:"reachable"`
	Error     string `json:"error,omitempty"`
	// Formats are those that it reads.
	Formats []int `json:"formats"`
}

func (n *Node) leader() (member, bool) {
	address, id := n.raft.LeaderWithID()
	return n.member(raft.Server{ID: id, Address: address}), id != "" && !n.self.get().Superseded
}

// Status asks the peers how they are, and waits only briefly for a silent one.
func (n *Node) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	seen := n.survey.round(ctx)
	status := Status{Node: n.config.Name, Problem: n.problem(seen)}
	if leader, known := n.leader(); known {
		status.Leader = leader.name
	}
	addresses := n.others()
	members := n.members()
	addresses[n.config.Name] = n.config.Peers[n.config.Name]
	seen[n.config.Name] = probeResult{hello: n.hello()}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		peer := seen[name]
		m := Member{Name: name, Address: addresses[name], Role: RoleJoining, Reachable: peer.err == nil, Formats: peer.Formats}
		if peer.err != nil {
			m.Error = peer.err.Error()
		}
		// A node that answers under a member's name may have lost that member's disk.
		votes := func(m member) bool { return m.voter && (m.id == peer.ID || peer.err != nil && m.name == name) }
		if name == status.Leader {
			m.Role = RoleLeader
		} else if slices.ContainsFunc(members, votes) {
			m.Role = RoleVoter
		}
		status.Members = append(status.Members, m)
	}
	return status
}

func (n *Node) problem(seen map[string]probeResult) string {
	if n.self.get().Superseded {
		return fmt.Sprintf("the cluster was recovered without this node, so its data is out of date; "+
			"stop it, empty %s and start it again", n.dir)
	}
	_, hasLeader := n.leader()
	prefix := ""
	if !hasLeader && !n.self.blank() {
		prefix = "no leader: "
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		if seen[name].conflict {
			return fmt.Sprintf("%snode %s: %v", prefix, name, seen[name].err)
		}
	}
	refusal := n.survey.lastRefusal()
	switch {
	case hasLeader:
		return ""
	case refusal != nil:
		return "can't join: " + refusal.Error()
	case n.self.blank():
		return n.formingProblem(seen)
	}
	return n.quorumProblem(seen)
}

func (n *Node) formingProblem(seen map[string]probeResult) string {
	var silent, holders []string
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		peer := seen[name]
		switch {
		case peer.err != nil:
			silent = append(silent, fmt.Sprintf("%s (%v)", name, peer.err))
		case !peer.Blank:
			holders = append(holders, name)
		case !slices.Equal(peer.Peers, n.config.peerNames()):
			return fmt.Sprintf("node %s lists the peers %s; give every node the same cluster.peers", name, strings.Join(peer.Peers, ", "))
		}
	}
	switch {
	case len(holders) > 0:
		return fmt.Sprintf("waiting to join the cluster of %s; if this lasts, see `rowrelay status` there", strings.Join(holders, ", "))
	case len(silent) > 0:
		return fmt.Sprintf("waiting for peers %s; start every node in cluster.peers", strings.Join(silent, ", "))
	}
	return "the cluster is forming"
}

func (n *Node) quorumProblem(seen map[string]probeResult) string {
	all := voters(n.members())
	id := n.self.get().ID
	var missing []string
	for _, m := range all {
		if m.id != id && seen[m.name].ID != m.id {
			missing = append(missing, m.name)
		}
	}
	if answering := len(all) - len(missing); answering <= len(all)/2 {
		return fmt.Sprintf("no quorum: only %d of %d voters can be reached with their data; start %s, "+
			"or if that data is lost for good, stop this node and run `rowrelay cluster recover`",
			answering, len(all), strings.Join(missing, " or "))
	}
	return "electing a leader; if this lasts, check that the nodes reach each other both ways"
}

// problemLog logs a problem once, after it has lasted a while.
type problemLog struct {
	current, logged string
	since           time.Time
}

func (l *problemLog) note(logger *slog.Logger, problem string) {
	if problem != l.current {
		l.current = problem
		l.since = time.Now()
	}
	if problem == l.logged {
		return
	}
	switch {
	case problem == "":
		logger.Info("the cluster is in order again")
		l.logged = ""
	case time.Since(l.since) >= time.Second:
		logger.Warn(problem)
		l.logged = problem
	}
}
