package pipeline

import (
	"math"
	"slices"
	"sync"

	"rowrelay/schema"
	"rowrelay/wal"
)

const recentEntries, recentSize = 1000, 4 << 20

// recent has the entries that this leader wrote last, so that they can be shown after the log has forgotten them.
type recent struct {
	mu      sync.Mutex
	entries []wal.Entry
	size    int
}

func (r *recent) add(a *wal.Append) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for last := len(r.entries) - 1; last >= 0 && r.entries[last].Last > a.After; last-- { // of a tail that was dropped
		r.size, r.entries = r.size-cap(r.entries[last].Data), r.entries[:last]
	}
	r.entries, r.size = append(r.entries, wal.Entry{First: a.After + 1, Last: a.After + uint64(a.Count), Data: a.Data}), r.size+cap(a.Data)
	for len(r.entries) > recentEntries || r.size > recentSize {
		r.size -= cap(r.entries[0].Data)
		r.entries[0], r.entries = wal.Entry{}, r.entries[1:]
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
	at, _ := slices.BinarySearchFunc(r.entries, seq, func(e wal.Entry, seq uint64) int { return int(int64(e.Last - seq)) })
	if at == len(r.entries) || r.entries[at].First > seq {
		return wal.Entry{}, false
	}
	return r.entries[at], true
}

// around returns all records of the entry that has a committed one, or nil if it or its definitions are forgotten.
func (l *ledger) around(seq uint64) []schema.Record {
	entry, found := l.recent.find(seq)
	var err error
	if !found {
		if entry, err = l.store.Read(l.keys.log(), seq-1); err != nil {
			return nil
		}
	}
	records, err := l.unpack(nil, &entry)
	if err != nil {
		return nil
	}
	return records
}
