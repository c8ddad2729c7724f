package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"rowrelay/schema/binread"
	"rowrelay/wal"
)

// A command is a format byte, a kind, a fence and a step's number in eight
// bytes each, and a body.
const commandHeaderBytes = 18

type commandKind byte

const (
	// commandBegin starts a Term, and so ends the one before.
	commandBegin commandKind = iota + 1
	// commandStep carries a step of a wal.Write.
	commandStep
	// commandBan and commandUnban carry a name that may not join by itself, or may again.
	commandBan
	commandUnban
	// commandNoop only moves the Store's index on.
	commandNoop
)

func putHeader(command []byte, kind commandKind, fence, step uint64) {
	command[0] = format
	command[1] = byte(kind)
	binary.BigEndian.PutUint64(command[2:], fence)
	binary.BigEndian.PutUint64(command[10:], step)
}

func newCommand(kind commandKind, body string) []byte {
	command := append(make([]byte, commandHeaderBytes), body...)
	putHeader(command, kind, 0, 0)
	return command
}

// applyResult is what a command's proposer gets back.
type applyResult struct {
	fence uint64
	err   error
}

// machine is Raft's state machine over the Store.
type machine struct {
	*folder
	// applying is held while the Store changes; mu only while the stamp does.
	applying sync.Mutex
	mu       sync.Mutex
	stamp    stamp
	// received is a whole snapshot that waits for Restore.
	received *sink
}

func newMachine(f *folder) (*machine, error) {
	m := &machine{folder: f}
	return m, m.load()
}

// load also finishes an install that stopped between the Store and the log.
func (m *machine) load() error {
	s, err := decodeStamp(m.store.Stamp())
	if err != nil {
		return err
	}
	first, _ := m.log.span()
	if first > max(s.index, 1) {
		m.disk.Damaged(m.path("wal"), errors.New("it lacks changes that it once had"))
	}
	if s.index > 0 {
		m.log.anchor(s.index, s.term)
	}
	m.set(s)
	return nil
}

func (m *machine) state() stamp {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stamp
}

func (m *machine) set(s stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stamp = s
}

// advance applies one entry, unless the Store holds it. decide changes the
// stamp, and returns the step for the Store or a refusal.
func (m *machine) advance(index, term uint64, decide func(*stamp) ([]byte, error)) applyResult {
	m.applying.Lock()
	defer m.applying.Unlock()
	s := m.state()
	if index <= s.index {
		return applyResult{err: ErrNotLeader}
	}
	s.index, s.term = index, term
	step, err := decide(&s)
	if !errors.Is(err, wal.ErrFormat) {
		err = errors.Join(err, m.store.Apply(step, s.encode()))
	}
	if errors.Is(err, wal.ErrFormat) {
		// Skipping what the other nodes apply would split the state.
		m.disk.Fail(m.dir, fmt.Errorf("apply entry %d: %w; run the release that the other nodes run", index, err))
	}
	m.set(s)
	return applyResult{fence: s.fence, err: err}
}

// Apply implements raft.FSM.
func (m *machine) Apply(entry *raft.Log) any {
	return m.advance(entry.Index, entry.Term, func(s *stamp) ([]byte, error) { return s.apply(entry.Data) })
}

// apply changes the stamp by a command, and returns the command's step for the Store, if it has one.
func (s *stamp) apply(command []byte) (step []byte, refusal error) {
	r := binread.New(command)
	version := r.Byte()
	kind := commandKind(r.Byte())
	fence := r.Uint64BE()
	number := r.Uint64BE()
	body := r.Rest()
	if r.Failed() || version != format {
		return nil, wal.ErrFormat
	}
	switch kind {
	case commandBegin:
		s.fence++
		s.fenceTerm = s.term
		s.steps = 0
	case commandStep:
		// A Term's steps take effect in order, with none missing, and only while it lasts.
		if fence != s.fence || s.term != s.fenceTerm || number != s.steps {
			return nil, ErrNotLeader
		}
		s.steps++
		return body, nil
	case commandBan, commandUnban:
		next := s.membership
		next.Removed = slices.DeleteFunc(slices.Clone(next.Removed), func(name string) bool { return name == string(body) })
		if kind == commandBan {
			next.Removed = append(next.Removed, string(body))
		}
		s.setMembership(next)
	case commandNoop:
		return nil, nil
	default:
		return nil, wal.ErrFormat
	}
	return nil, nil
}

// StoreConfiguration implements raft.ConfigurationStore.
func (m *machine) StoreConfiguration(index uint64, configuration raft.Configuration) {
	var entry raft.Log
	if err := m.log.GetLog(index, &entry); err != nil {
		// The log forgets only what the Store holds.
		return
	}
	m.advance(index, entry.Term, func(s *stamp) ([]byte, error) {
		s.setMembership(membership{Configuration: configuration, Index: index, Removed: s.membership.Removed})
		return nil, nil
	})
}

// Snapshot implements raft.FSM. Raft is set never to ask for one.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return nil, errors.New("the log store is its own snapshot")
}

// Restore implements raft.FSM. It switches to what the sink has built.
func (m *machine) Restore(io.ReadCloser) error {
	m.applying.Lock()
	defer m.applying.Unlock()
	received := m.swapReceived(nil)
	if received == nil {
		return errors.New("no snapshot has been received")
	}
	if received.index <= m.state().index {
		// The Store never goes backwards.
		return received.Discard()
	}
	if err := received.Install(); err != nil {
		return errors.Join(err, received.Discard())
	}
	if err := m.load(); err != nil {
		m.disk.Fail(m.dir, err)
	}
	m.disk.Logger.Info("caught up from the leader's snapshot")
	return nil
}

func (m *machine) swapReceived(next *sink) *sink {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous := m.received
	m.received = next
	return previous
}

// pacedLog keeps a follower from taking entries faster than it applies them:
// Raft would queue a thousand in memory.
type pacedLog struct {
	*raftLog
	machine *machine
}

func (l pacedLog) StoreLogs(entries []*raft.Log) error {
	const maxBacklog = 4 * entriesPerAppend
	applied := l.machine.state().index
	for entries[0].Index > applied+maxBacklog {
		// Only entries that are being applied are waited for: the rest may be uncommitted.
		l.machine.applying.Lock()
		before := applied
		applied = l.machine.state().index
		l.machine.applying.Unlock()
		if applied == before {
			break
		}
	}
	return l.raftLog.StoreLogs(entries)
}
