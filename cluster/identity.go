package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/hashicorp/raft"
)

// clusterID names a cluster. Raft is spoken only within one.
type clusterID struct {
	// Origin is drawn when the cluster forms.
	Origin string
	// Epoch rises with each recovery from a lost quorum.
	Epoch uint32
}

func (l clusterID) supersedes(other clusterID) bool {
	return l.Origin == other.Origin && l.Epoch > other.Epoch
}

// identity is what a node knows of itself.
type identity struct {
	// ID is drawn with the data folder, so that a node which has lost its disk
	// can't vote as the one that had it.
	ID      raft.ServerID
	Cluster clusterID
	// Superseded says that the cluster has been recovered without this node.
	Superseded bool
	// Recovering is set from the first change that Recover makes to its last.
	Recovering bool
}

var identityKey = []byte("Identity")

// self guards the node's identity, and its copy on disk.
type self struct {
	log *raftLog

	mu       sync.Mutex
	identity identity
	// callers counts the open connections on which peers speak Raft to this node.
	callers int
}

func loadSelf(log *raftLog, fresh bool) (*self, error) {
	s := &self{log: log}
	stored, err := log.Get(identityKey)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		return s, json.Unmarshal(stored, &s.identity)
	}
	if !fresh {
		log.disk.Damaged(log.dir, errors.New("the node's identity is missing from it"))
	}
	return s, s.update(func(i *identity) { i.ID = raft.ServerID(rand.Text()) })
}

func (s *self) get() identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// blank says that the node holds nothing that a cluster could have relied on.
func (s *self) blank() bool { return s.log.last() == 0 }

func (s *self) update(change func(*identity)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.identity
	change(&next)
	return s.save(next)
}

func (s *self) save(next identity) error {
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := s.log.Set(identityKey, encoded); err != nil {
		return err
	}
	s.identity = next
	return nil
}

var errOtherCluster = errors.New("it belongs to another cluster")

// addCaller lets a caller speak Raft to this node for a cluster, until removeCaller.
// A blank node that nobody else is speaking to becomes that cluster's.
func (s *self) addCaller(cluster clusterID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.identity.Cluster != cluster || s.identity.Superseded {
		if !s.blank() || s.callers > 0 {
			return errOtherCluster
		}
		next := s.identity
		next.Cluster = cluster
		if err := s.save(next); err != nil {
			return err
		}
	}
	s.callers++
	return nil
}

func (s *self) removeCaller() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers--
}
