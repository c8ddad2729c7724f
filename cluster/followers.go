package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// progress is what a leader has seen of one follower.
type progress struct {
	// holds is the last entry that it has on disk, and needs the first that the
	// leader's log must keep for it.
	holds, needs uint64
	// heard is when it last answered, and advanced when it last took entries or a snapshot.
	heard, advanced time.Time
	// sending says that a snapshot is on its way.
	sending       bool
	snapshotBytes uint64
}

// followers has the progress that was seen in the latest Raft term.
type followers struct {
	mu   sync.Mutex
	term uint64
	byID map[raft.ServerID]progress
}

func (f *followers) update(id raft.ServerID, term uint64, change func(*progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if term > f.term {
		f.term = term
		f.byID = map[raft.ServerID]progress{}
	}
	if term == f.term {
		p := f.byID[id]
		change(&p)
		f.byID[id] = p
	}
}

func (f *followers) get(id raft.ServerID, term uint64) progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	if term != f.term {
		return progress{}
	}
	return f.byID[id]
}

func (f *followers) all() []progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.byID))
}

func (n *Node) progress(m member) progress {
	return n.transport.followers.get(m.id, n.raft.CurrentTerm())
}

// answers says whether a member has lately answered this node, as its leader.
func (n *Node) answers(m member) bool {
	return m.id == n.self.get().ID || time.Since(n.progress(m).heard) < heartbeatTimeout
}
