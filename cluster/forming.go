package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// watchPeers surveys the peers for as long as the node runs, and forms or joins
// the cluster when that is called for.
func (n *Node) watchPeers() {
	var problems problemLog
	markSurveyed := sync.OnceFunc(func() { close(n.survey.firstRound) })
	for {
		seen := n.survey.round(n.lifetime)
		markSurveyed()
		refusal := n.formOrJoin(seen)
		n.survey.setRefusal(refusal)
		if n.lifetime.Err() == nil {
			problems.note(n.config.Logger, n.problem(seen))
		}
		interval := time.Second
		if n.self.blank() && refusal == nil {
			interval = 100 * time.Millisecond
		}
		if !sleep(n.lifetime, interval) {
			return
		}
	}
}

// formOrJoin returns why the node can't join, if it has tried.
func (n *Node) formOrJoin(seen map[string]probeResult) error {
	me := n.self.get()
	if me.Superseded || n.IsLeader() {
		return nil
	}
	if n.self.blank() && n.mayBootstrap(seen) {
		return n.bootstrap(seen)
	}
	leader, err := leaderToJoin(seen)
	if err != nil || leader.ID == "" || slices.Contains(leader.Members, me.ID) {
		return err
	}
	ctx, cancel := context.WithTimeout(n.lifetime, 2*changeTimeout)
	defer cancel()
	_, err = n.survey.call(ctx, n.others()[leader.Name], "/join")
	return err
}

// mayBootstrap is true on one node only, the first by name, and only while every
// listed peer answers that it is blank and has the same list.
func (n *Node) mayBootstrap(seen map[string]probeResult) bool {
	names := n.config.peerNames()
	for _, name := range names[1:] {
		peer := seen[name]
		if peer.err != nil || !peer.Blank || !slices.Equal(peer.Peers, names) {
			return false
		}
	}
	return names[0] == n.config.Name
}

// bootstrap makes a blank node the first of a new cluster, with its blank peers
// as voters. They learn of it from its call for votes. Storing the first entry
// is the one step that counts: before it the node is still blank.
func (n *Node) bootstrap(peers map[string]probeResult) error {
	if !n.self.blank() {
		return nil
	}
	if err := n.self.addCaller(clusterID{Origin: rand.Text()}); err != nil {
		return err
	}
	defer n.self.removeCaller()
	servers := []raft.Server{{ID: n.self.get().ID, Address: n.transport.LocalAddr()}}
	for _, name := range n.config.peerNames() {
		if name != n.config.Name {
			servers = append(servers, raft.Server{ID: peers[name].ID, Address: memberAddress(name, n.config.Peers[name])})
		}
	}
	// Raft would refuse for the term that an interrupted attempt has left.
	if err := n.log.SetUint64(currentTermKey, 0); err != nil {
		return err
	}
	defer n.checkOnLeader()
	return n.await(n.lifetime, n.raft.BootstrapCluster(raft.Configuration{Servers: servers}))
}

// leaderToJoin returns the leader of the newest epoch, if it has one.
func leaderToJoin(seen map[string]probeResult) (leader hello, err error) {
	var newest clusterID
	for _, peer := range seen {
		if peer.err != nil || peer.Blank {
			continue
		}
		if newest.Origin == "" || peer.Cluster.supersedes(newest) {
			newest = peer.Cluster
		} else if peer.Cluster.Origin != newest.Origin {
			return hello{}, errors.New("the peers belong to different clusters; empty the data folders of those whose data you don't need")
		}
	}
	for _, peer := range seen {
		if peer.err == nil && peer.Cluster == newest && len(peer.Members) > 0 {
			leader = peer.hello
		}
	}
	return leader, nil
}

// retireIfSuperseded stops this node's Raft for good if a peer shows that the cluster
// was recovered without it. Two such nodes could otherwise elect a second leader.
func (n *Node) retireIfSuperseded(peer hello) {
	me := n.self.get()
	if me.Superseded || n.self.blank() || !peer.Cluster.supersedes(me.Cluster) {
		return
	}
	n.leadership.resign()
	n.stopRaft()
	if err := n.self.update(func(i *identity) { i.Superseded = true }); err != nil {
		n.disk.Fail(n.dir, err)
	}
}
