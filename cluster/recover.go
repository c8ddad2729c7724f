package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

var epochZero = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// Recover makes a stopped survivor of a lost quorum a cluster of its own, which
// blank nodes can then join. What only the lost nodes held is gone, so it
// starts a new epoch and records where each log forked. If it is interrupted,
// the node doesn't open until it has been run again.
func Recover(config Config) error { return recoverFolder(config, realStorage.fs) }

func recoverFolder(config Config, files vfs.FS) (err error) {
	config, err = config.withDefaults()
	if err != nil {
		return err
	}
	errBlank := fmt.Errorf("the data folder %s holds nothing to recover; run this on a node that still has its data", config.Dir)
	if _, err := files.Stat(files.PathJoin(config.Dir, "format")); errors.Is(err, fs.ErrNotExist) {
		return errBlank
	}
	f, err := openFolder(config, files)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	m, err := newMachine(f)
	if err != nil {
		return err
	}
	if f.self.blank() {
		return errBlank
	}
	if err := f.self.update(func(i *identity) { i.Recovering = true }); err != nil {
		return err
	}
	if err := m.applyAll(); err != nil {
		return err
	}
	previous := max(f.self.get().Cluster.Epoch, uint32(m.state().fence>>fenceEpochShift))
	epoch := nextEpoch(previous, time.Now())
	if err := m.fork(epoch, memberAddress(config.Name, config.Peers[config.Name])); err != nil {
		return err
	}
	return f.self.update(func(i *identity) {
		i.Cluster.Epoch = epoch
		i.Superseded = false
		i.Recovering = false
	})
}

// nextEpoch goes by the clock, so that two survivors which are recovered one
// after the other, unaware of each other, don't give one epoch two histories.
func nextEpoch(previous uint32, now time.Time) uint32 {
	// A clock that is far ahead must leave numbers for later recoveries.
	const latest = math.MaxUint32 - 1<<20
	seconds := min(max(now.Unix()-epochZero.Unix(), 0), latest)
	return max(previous+1, uint32(seconds))
}

// applyAll takes every entry as committed: any of them may have been.
func (m *machine) applyAll() error {
	for index := m.state().index + 1; index <= m.log.last(); index++ {
		var entry raft.Log
		if err := m.log.GetLog(index, &entry); err != nil {
			return fmt.Errorf("read entry %d in %s: %w", index, m.log.dir, err)
		}
		if entry.Type == raft.LogCommand {
			m.Apply(&entry)
		}
	}
	return nil
}

// fork leaves the Store one entry past the old log, and that entry alone in
// Raft's log, so that a joining node can only start from a snapshot.
func (m *machine) fork(epoch uint32, address raft.ServerAddress) error {
	term, err := m.log.GetUint64(currentTermKey)
	if err != nil {
		return err
	}
	s := stamp{index: m.log.last() + 1, term: term, fence: uint64(epoch) << fenceEpochShift}
	alone := raft.Configuration{Servers: []raft.Server{{ID: m.self.get().ID, Address: address}}}
	s.setMembership(membership{Configuration: alone, Index: s.index})
	if err := errors.Join(m.store.Fork(epoch, s.encode()), m.store.Sync()); err != nil {
		return err
	}
	return m.load()
}
