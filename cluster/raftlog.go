package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"rowrelay/schema/binread"
	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

// Keys are 'e' and a big-endian index for an entry, whose value is its term,
// its type and its data, or 'a' and a name for a setting. Settings sort first,
// or the file that holds them would overlap every new entry.
const (
	entryHeaderBytes = 9
	// entryOverhead is added to each entry's size, so that many small ones fill the log too.
	entryOverhead = 256
)

var currentTermKey = []byte("CurrentTerm")

func entryKey(index uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'e'}, index) }

func settingKey(name []byte) []byte { return append([]byte{'a'}, name...) }

// raftLog is Raft's LogStore and StableStore. Its entries have no gap, and a
// failed read or write is fatal.
type raftLog struct {
	disk pebbledb.Disk
	dir  string
	db   *pebble.DB
	// grew is signalled after entries are stored.
	grew chan struct{}

	// writing orders changes to the entries; mu is never held across one.
	writing sync.Mutex
	mu      sync.Mutex
	first   uint64
	// offsets[i] is the size of all before entry first+i. It has one item more
	// than there are entries.
	offsets []uint64
}

func openRaftLog(disk pebbledb.Disk, dir string) (*raftLog, error) {
	db, err := disk.Open(dir, &pebble.Options{})
	if err != nil {
		return nil, err
	}
	l := &raftLog{disk: disk, dir: dir, db: db, grew: make(chan struct{}, 1), offsets: []uint64{0}}
	if err := l.loadOffsets(); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", dir, disk.CheckRead(dir, err)), db.Close())
	}
	return l, nil
}

// loadOffsets reads the size of each entry, but not its data.
func (l *raftLog) loadOffsets() error {
	it, err := l.db.NewIter(&pebble.IterOptions{LowerBound: entryKey(0), UpperBound: entryKey(math.MaxUint64)})
	if err != nil {
		return err
	}
	for it.First(); it.Valid(); it.Next() {
		index := binread.BigEndian(it.Key()[1:])
		last := l.last()
		if last > 0 && index != last+1 {
			l.disk.Damaged(l.dir, fmt.Errorf("it lacks the entries between %d and %d", last, index))
		}
		value := it.LazyValue()
		l.addOffset(index, value.Len()-entryHeaderBytes)
	}
	return it.Close()
}

func (l *raftLog) addOffset(index uint64, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.offsets) == 1 {
		l.first = index
	}
	l.offsets = append(l.offsets, l.offsets[len(l.offsets)-1]+uint64(size)+entryOverhead)
}

// span returns the first index and the last, or zeros.
func (l *raftLog) span() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.offsets) == 1 {
		return 0, 0
	}
	return l.first, l.first + uint64(len(l.offsets)) - 2
}

func (l *raftLog) last() uint64 {
	_, last := l.span()
	return last
}

// written returns a count of bytes that rises as entries are stored.
func (l *raftLog) written() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offsets[len(l.offsets)-1]
}

// indexWithin returns the lowest index from which the log takes at most so many bytes.
func (l *raftLog) indexWithin(bytes uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := l.offsets[len(l.offsets)-1]
	at, _ := slices.BinarySearch(l.offsets, end-min(end, bytes))
	return l.first + uint64(at)
}

func (l *raftLog) FirstIndex() (uint64, error) {
	first, _ := l.span()
	return first, nil
}

func (l *raftLog) LastIndex() (uint64, error) { return l.last(), nil }

// GetLog returns raft.ErrLogNotFound bare, since Raft compares it with ==.
func (l *raftLog) GetLog(index uint64, into *raft.Log) error {
	value := l.get(entryKey(index))
	if value == nil {
		return raft.ErrLogNotFound
	}
	r := binread.New(value)
	*into = raft.Log{Index: index, Term: r.Uint64BE(), Type: raft.LogType(r.Byte()), Data: r.Rest()}
	l.must(r.Err(wal.ErrFormat))
	return nil
}

func (l *raftLog) get(key []byte) []byte {
	value, err := l.disk.Get(l.db, l.dir, key)
	l.must(err)
	return value
}

func (l *raftLog) must(err error) {
	if err != nil {
		l.disk.Fail(l.dir, err)
	}
}

func (l *raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *raftLog) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if last := l.last(); entries[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", entries[0].Index, last)
	}
	size := 0
	for _, entry := range entries {
		size += len(entry.Data) + 48
	}
	batch := l.db.NewBatchWithSize(size)
	defer batch.Close()
	for _, entry := range entries {
		l.put(batch, entry)
	}
	l.must(batch.Commit(pebble.Sync))
	for _, entry := range entries {
		l.addOffset(entry.Index, len(entry.Data))
	}
	select {
	case l.grew <- struct{}{}:
	default:
	}
	return nil
}

func (l *raftLog) put(batch *pebble.Batch, entry *raft.Log) {
	key := entryKey(entry.Index)
	set := batch.SetDeferred(len(key), entryHeaderBytes+len(entry.Data))
	copy(set.Key, key)
	binary.BigEndian.PutUint64(set.Value, entry.Term)
	set.Value[8] = byte(entry.Type)
	copy(set.Value[entryHeaderBytes:], entry.Data)
	l.must(set.Finish())
}

// DeleteRange deletes from either end of the log, including both bounds.
func (l *raftLog) DeleteRange(from, through uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, last := l.span()
	from = max(from, first)
	through = min(through, last)
	switch {
	case last == 0 || from > through:
		return nil
	case from > first && through < last:
		return fmt.Errorf("deleting entries %d to %d would leave a gap", from, through)
	}
	l.must(l.db.DeleteRange(entryKey(from), entryKey(through+1), pebble.Sync))
	l.mu.Lock()
	defer l.mu.Unlock()
	if through == last {
		l.offsets = l.offsets[:from-first+1]
	} else {
		l.first = through + 1
		l.offsets = l.offsets[through+1-first:]
	}
	return nil
}

// anchor makes the log start at a snapshot, with an empty entry of its index
// and term, unless it has that entry. Raft then finds what the leader's next
// entries follow, and replaces a tail that conflicts with them; without the
// anchor it would ask for the snapshot again, for ever.
func (l *raftLog) anchor(index, term uint64) {
	l.writing.Lock()
	defer l.writing.Unlock()
	var held raft.Log
	if err := l.GetLog(index, &held); err == nil && held.Term == term {
		return
	}
	batch := l.db.NewBatch()
	defer batch.Close()
	l.must(batch.DeleteRange(entryKey(0), entryKey(index), nil))
	l.put(batch, &raft.Log{Index: index, Term: term, Type: raft.LogNoop})
	l.must(batch.Commit(pebble.Sync))

	l.mu.Lock()
	defer l.mu.Unlock()
	if at := index - l.first; at < uint64(len(l.offsets)-1) {
		l.offsets = l.offsets[at:]
	} else {
		end := l.offsets[len(l.offsets)-1]
		l.offsets = []uint64{end, end + entryOverhead}
	}
	l.first = index
}

func (l *raftLog) Set(key, value []byte) error {
	l.must(l.db.Set(settingKey(key), value, pebble.Sync))
	return nil
}

// Get returns nil for a missing key: Raft knows "missing" only by an error's text.
func (l *raftLog) Get(key []byte) ([]byte, error) { return l.get(settingKey(key)), nil }

func (l *raftLog) SetUint64(key []byte, n uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

func (l *raftLog) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if value == nil {
		return 0, err
	}
	r := binread.New(value)
	n := r.Uint64BE()
	return n, r.Err(wal.ErrFormat)
}
