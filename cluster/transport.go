package cluster

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const pooledConns = 2

// transport is Raft's own, with the dialled member's id checked, stale
// connections retried, and each follower's progress noted. Embedding the
// concrete type keeps pre-vote on.
type transport struct {
	*raft.NetworkTransport
	node      *Node
	followers followers
	// ready is closed once node.raft is set, which is after Raft has started.
	ready chan struct{}
	// inHeartbeat keeps Close from returning during a heartbeat, which Raft handles
	// outside the goroutines that it waits for.
	inHeartbeat sync.RWMutex
}

func newTransport(n *Node) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  stream{n.port.inboxes[serviceRaft], n.port},
		Logger:  raftLogger(n.config.Logger),
		MaxPool: pooledConns,
		Timeout: ioTimeout,
		// With more, a follower can get no further entry after one rejected append.
		MaxRPCsInFlight: 1,
	})
	return &transport{NetworkTransport: network, node: n, ready: make(chan struct{})}
}

// stream dials an address that route has made.
type stream struct {
	*inbox
	port *port
}

func (s stream) Dial(routed raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(routed), "@")
	c, err := s.port.dial(s.port.lifetime, address, serviceRaft, raft.ServerID(id))
	if err != nil {
		return nil, err
	}
	return &raftConn{Conn: c}, nil
}

// route puts the id in the address, by which Raft pools connections.
func (t *transport) route(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + t.node.member(raft.Server{Address: address}).address)
}

// call repeats an idempotent call that may have met a pooled connection which
// the peer has since closed. A vote lost so would cost a whole election.
func (t *transport) call(rpc func() error) (err error) {
	for range pooledConns + 1 {
		err = rpc()
		_, undialled := errors.AsType[dialError](err)
		if err == nil || undialled || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func (t *transport) RequestVote(
	id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse,
) error {
	return t.call(func() error { return t.NetworkTransport.RequestVote(id, t.route(id, to), request, reply) })
}

// RequestPreVote asks twice. A peer refuses until it too misses the leader, and
// if its own log is then too short to win, Raft would idle for a whole timeout.
func (t *transport) RequestPreVote(
	id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse,
) error {
	ask := func() error { return t.NetworkTransport.RequestPreVote(id, t.route(id, to), request, reply) }
	err := t.call(ask)
	if err != nil || reply.Granted || reply.Term > request.Term {
		return err
	}
	if !sleep(t.node.lifetime, heartbeatTimeout/3) {
		return nil
	}
	return t.call(ask)
}

func (t *transport) TimeoutNow(
	id raft.ServerID, to raft.ServerAddress, request *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse,
) error {
	return t.call(func() error { return t.NetworkTransport.TimeoutNow(id, t.route(id, to), request, reply) })
}

func (t *transport) AppendEntries(
	id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	through := request.PrevLogEntry + uint64(len(request.Entries))
	heartbeat := through == 0
	// A follower commits up to its own last entry, which past these may be a deposed leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, through)
	err := t.call(func() error { return t.NetworkTransport.AppendEntries(id, t.route(id, to), request, reply) })
	if err != nil {
		if !heartbeat {
			t.awaitFollower(id, request.Term)
		}
		return err
	}
	t.followers.update(id, request.Term, func(p *progress) {
		p.heard = time.Now()
		if !heartbeat && reply.Success {
			p.holds = through
			p.needs = through
			p.advanced = p.heard
		}
	})
	return nil
}

func (t *transport) InstallSnapshot(
	id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader,
) error {
	t.followers.update(id, request.Term, func(p *progress) {
		p.sending = true
		p.needs = request.LastLogIndex
		p.snapshotBytes = uint64(request.Size)
	})
	err := t.NetworkTransport.InstallSnapshot(id, t.route(id, to), request, reply, data)
	t.followers.update(id, request.Term, func(p *progress) {
		p.sending = false
		p.advanced = time.Now()
	})
	if err != nil {
		// An open export keeps trimmed data on disk.
		err = errors.Join(err, data.(io.Closer).Close())
		t.awaitFollower(id, request.Term)
		return err
	}
	// Raft remembers the term of a follower's last entry even if a snapshot that
	// ends at the same index has replaced it. A later snapshot must end later.
	<-t.ready
	t.node.raft.Apply(newCommand(commandNoop, ""), time.Millisecond)
	return nil
}

// awaitFollower holds a failure back until the follower answers a heartbeat. Raft
// then counts one failure for a whole outage, and doesn't back off for ten seconds.
func (t *transport) awaitFollower(id raft.ServerID, term uint64) {
	<-t.ready
	n := t.node
	failed := time.Now()
	for sleep(n.lifetime, 25*time.Millisecond) {
		_, isMember := find(n.members(), func(m member) bool { return m.id == id })
		if !isMember || !n.IsLeader() || n.raft.CurrentTerm() != term || t.followers.get(id, term).heard.After(failed) {
			return
		}
	}
}

func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		t.inHeartbeat.RLock()
		defer t.inHeartbeat.RUnlock()
		if !t.IsShutdown() {
			handle(rpc)
		}
	})
}

func (t *transport) Close() error {
	t.inHeartbeat.Lock()
	defer t.inHeartbeat.Unlock()
	return t.NetworkTransport.Close()
}
