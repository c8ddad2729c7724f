package cluster

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/hashicorp/raft"

	"rowrelay/wal"
)

const (
	liveSnapshot     = "live"
	receivedSnapshot = "received"
)

// snapshots is Raft's SnapshotStore. It stores nothing: the one snapshot is the
// Store as it is now, and is only ever read to be sent to a follower.
type snapshots struct{ machine *machine }

func (s *stamp) meta() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: liveSnapshot, Index: s.index, Term: s.term,
		Configuration: s.membership.Configuration, ConfigurationIndex: s.membership.Index,
	}
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	state := s.machine.state()
	if state.index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{state.meta()}, nil
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if id == receivedSnapshot {
		// Restore has no need to read what the sink has already stored.
		return &raft.SnapshotMeta{ID: id}, http.NoBody, nil
	}
	export, err := s.machine.store.Export()
	if err != nil {
		return nil, nil, err
	}
	state, err := decodeStamp(export.Stamp)
	if err != nil {
		return nil, nil, errors.Join(err, export.Close())
	}
	meta := state.meta()
	meta.Size = export.Size
	return meta, export, nil
}

// Create starts to receive the leader's snapshot.
func (s *snapshots) Create(
	_ raft.SnapshotVersion, index, _ uint64, _ raft.Configuration, _ uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if held := s.machine.state().index; index < held {
		return nil, fmt.Errorf("the snapshot ends at entry %d, before this node's %d", index, held)
	}
	if err := s.discard(); err != nil {
		return nil, err
	}
	incoming, err := s.machine.store.Import()
	if err != nil {
		s.machine.disk.Fail(s.machine.dir, err)
	}
	return &sink{Import: incoming, index: index, machine: s.machine}, nil
}

// discard drops a snapshot that was received but never restored.
func (s *snapshots) discard() error {
	if received := s.machine.swapReceived(nil); received != nil {
		return received.Discard()
	}
	return nil
}

// sink builds a received snapshot beside the Store, for the machine's Restore.
type sink struct {
	*wal.Import
	index   uint64
	machine *machine
}

func (s *sink) ID() string { return receivedSnapshot }

func (s *sink) Cancel() error { return s.Discard() }

func (s *sink) Close() error {
	s.machine.swapReceived(s)
	return nil
}
