// Package cluster replicates a wal.Store with Raft.
//
// Open starts a node, which forms or joins its cluster by itself. Lead runs the
// caller's work while the node leads, and gives it a Term through which to
// write. Any node's Store can be read, though a follower's may be behind.
//
// A node without peers is a cluster of one that opens no port.
package cluster

import (
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"rowrelay/wal"
)

var (
	// ErrNoLeader says that this node knows of no leader that answers.
	ErrNoLeader = errors.New("the cluster has no leader at the moment")
	// ErrNotLeader says that this node does not lead, or no longer does. What it
	// had already proposed may or may not take effect.
	ErrNotLeader = errors.New("this node is not the leader")
)

// Node is one running member of a cluster.
type Node struct {
	config  Config
	storage storage
	*folder
	machine    *machine
	snapshots  *snapshots
	port       *port
	transport  *transport
	raft       *raft.Raft
	stopRaft   func() raft.Future
	servers    []*http.Server
	survey     *survey
	leadership leadership

	// queue orders proposals, and inFlight bounds their bytes.
	queue, inFlight *semaphore.Weighted
	// changing is held through a change of membership or of leader.
	changing *semaphore.Weighted

	// lifetime ends when Close has handed leadership over.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	close      func() error
}

// Open starts a node and returns at once. Forming or joining the cluster goes
// on in the background, and Status tells how far it is.
func Open(config Config) (*Node, error) { return open(config, realStorage) }

func open(config Config, storage storage) (*Node, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	folder, err := openFolder(config, storage.fs)
	if err != nil {
		return nil, err
	}
	n := &Node{
		config: config, storage: storage, folder: folder,
		queue: semaphore.NewWeighted(1), inFlight: semaphore.NewWeighted(inFlightBytes), changing: semaphore.NewWeighted(1),
	}
	n.lifetime, n.cancel = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	if err := n.start(); err != nil {
		return nil, errors.Join(err, n.release())
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if n.self.get().Recovering {
		return errors.New("the recovery of " + n.config.Dir + " was interrupted; run `rowrelay cluster recover` again")
	}
	n.machine, err = newMachine(n.folder)
	if err != nil {
		return err
	}
	n.port, err = newPort(n.lifetime, n.config, n.self)
	if err != nil {
		return err
	}
	n.snapshots = &snapshots{machine: n.machine}
	n.transport = newTransport(n)
	logs := pacedLog{n.log, n.machine}
	n.raft, err = raft.NewRaft(n.raftConfig(), n.machine, logs, n.log, n.snapshots, n.transport)
	if err != nil {
		return err
	}
	n.stopRaft = sync.OnceValue(n.raft.Shutdown)
	close(n.transport.ready)
	if err := n.checkMembership(); err != nil {
		return err
	}
	if n.self.get().Superseded {
		n.stopRaft()
	}
	n.survey = newSurvey(n)
	n.serveHTTP()
	n.background.Go(n.watchLeadership)
	n.background.Go(n.compactLog)
	if len(n.config.Peers) == 0 {
		close(n.survey.firstRound)
		defer n.checkOnLeader()
		return n.bootstrap(nil)
	}
	if err := n.port.listen(&n.background); err != nil {
		return err
	}
	n.background.Go(n.watchPeers)
	n.background.Go(n.watchLeader)
	n.background.Go(n.promoteMembers)
	return nil
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = n.self.get().ID
	c.Logger = raftLogger(n.config.Logger)
	c.HeartbeatTimeout = heartbeatTimeout
	c.LeaderLeaseTimeout = heartbeatTimeout
	c.ElectionTimeout = heartbeatTimeout + time.Millisecond // Raft wants it no lower than the highest value that checkOnLeader sets
	c.MaxAppendEntries = entriesPerAppend
	c.BatchApplyCh = true
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	// The Store is its own snapshot, and compactLog counts bytes where Raft would count entries.
	c.NoSnapshotRestoreOnStart = true
	c.SnapshotThreshold = math.MaxUint64
	c.TrailingLogs = math.MaxUint64
	c.SnapshotInterval = 24 * time.Hour
	return c
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Store returns the node's copy of the replicated state, which is only to be read.
func (n *Node) Store() *wal.Store { return n.store }

// IsLeader says whether the node believes that it leads. Only a Term's Fence
// keeps out a leader that is wrong about it.
func (n *Node) IsLeader() bool { return n.raft.State() == raft.Leader }

// Close stops the node. A leader hands its leadership over first. It can be called twice.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.leadership.resign()
	ctx, cancel := context.WithTimeout(n.lifetime, 5*heartbeatTimeout)
	defer cancel()
	if n.IsLeader() && len(voters(n.members())) > 1 {
		if err := n.Transfer(ctx, ""); err != nil {
			n.config.Logger.Warn("stopping without a new leader", "error", err.Error())
		}
	}
	// Raft never answers a proposal that is queued when it stops, so those in flight get time to finish.
	if err := n.inFlight.Acquire(ctx, inFlightBytes); err == nil {
		n.inFlight.Release(inFlightBytes)
	}
	return n.release()
}

// release stops whatever start has started.
func (n *Node) release() error {
	n.cancel()
	var errs []error
	for _, server := range n.servers {
		errs = append(errs, server.Close())
	}
	if n.transport != nil {
		errs = append(errs, n.transport.Close())
	}
	if n.raft != nil {
		errs = append(errs, n.stopRaft().Error(), n.snapshots.discard())
	}
	n.background.Wait()
	if n.raft != nil {
		errs = append(errs, n.compact())
	}
	errs = append(errs, n.folder.close())
	return errors.Join(errs...)
}

// sleep waits, and says whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// await waits for Raft, whose futures know no context.
func (n *Node) await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) || errors.Is(err, raft.ErrRaftShutdown) {
			return ErrNotLeader
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.lifetime.Done():
		return ErrNotLeader
	}
}
