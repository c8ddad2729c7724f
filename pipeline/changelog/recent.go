package changelog

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"rowrelay/wal"
)

// RecentEntries and recentSize bound the entries that are kept in memory.
const (
	RecentEntries = 1000
	recentSize    = 4 << 20
)

// recent has the entries that this leader wrote last, so that they can be shown after the log has forgotten them.
type recent struct {
	mu      sync.Mutex
	entries []wal.Entry
	size    int
}

func (r *recent) add(added *wal.Append) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Those that it replaces are of a tail that was dropped.
	for last := len(r.entries) - 1; last >= 0 && r.entries[last].Last > added.After; last-- {
		r.size -= cap(r.entries[last].Data)
		r.entries = r.entries[:last]
	}
	r.entries = append(r.entries, wal.Entry{First: added.After + 1, Last: added.After + uint64(added.Count), Data: added.Data})
	r.size += cap(added.Data)
	for len(r.entries) > RecentEntries || r.size > recentSize {
		r.size -= cap(r.entries[0].Data)
		r.entries[0] = wal.Entry{} // which frees its data
		r.entries = r.entries[1:]
	}
}

// start is the position before the oldest.
func (r *recent) start() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) == 0 {
		return math.MaxUint64
	}
	return r.entries[0].First - 1
}

func (r *recent) find(seq uint64) (wal.Entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, _ := slices.BinarySearchFunc(r.entries, seq, func(e wal.Entry, seq uint64) int { return cmp.Compare(e.Last, seq) })
	if at == len(r.entries) || r.entries[at].First > seq {
		return wal.Entry{}, false
	}
	return r.entries[at], true
}
