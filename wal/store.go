package wal

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"rowrelay/wal/pebbledb"
)

// Store holds the logs and keys of one folder. It stays valid across Install.
type Store struct {
	disk pebbledb.Disk
	dir  string
	// retiring counts generations that are replaced but still being read.
	retiring sync.WaitGroup

	// mu makes a change to Pebble and to the state in memory one event.
	mu      sync.RWMutex
	current *generation
	closed  bool
	changed chan struct{}
}

// generation is one Pebble database, in a folder named by its number. Install
// makes the next.
type generation struct {
	number int
	dir    string
	db     *pebble.DB
	users  sync.WaitGroup
	state  storeState
	logs   map[string]logState
}

// Open opens the Store in dir, or makes an empty one.
func Open(disk pebbledb.Disk, dir string) (*Store, error) {
	s := &Store{disk: disk, dir: dir, changed: make(chan struct{})}
	if err := disk.FS.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := disk.SyncDir(disk.FS.PathDir(dir)); err != nil {
		return nil, err
	}
	newest, err := s.keepNewest()
	if err != nil {
		return nil, err
	}
	s.current, err = s.openGeneration(newest)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// keepNewest removes what an interrupted Import or Install has left.
func (s *Store) keepNewest() (int, error) {
	names, err := s.disk.FS.List(s.dir)
	if err != nil {
		return 0, err
	}
	newest := 1
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			newest = max(newest, number)
		}
	}
	for _, name := range names {
		if name != strconv.Itoa(newest) {
			if err := s.disk.FS.RemoveAll(s.disk.FS.PathJoin(s.dir, name)); err != nil {
				return 0, err
			}
		}
	}
	return newest, nil
}

func (s *Store) path(number int) string { return s.disk.FS.PathJoin(s.dir, strconv.Itoa(number)) }

func (s *Store) openDB(dir string) (*pebble.DB, error) {
	// The caller's log is the write-ahead log: a second one would only double the writing.
	options := &pebble.Options{DisableWAL: true, CacheSize: 4 << 20}
	// Entries get files of their own, so that the keys which every step
	// overwrites don't drag them through compactions.
	options.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		if len(start) == 0 || start[0] < spaceKeys {
			return pebble.SpanPolicy{}, []byte{spaceKeys}, nil
		}
		return pebble.SpanPolicy{}, nil, nil
	}
	return s.disk.Open(dir, options)
}

func (s *Store) openGeneration(number int) (*generation, error) {
	db, err := s.openDB(s.path(number))
	if err != nil {
		return nil, err
	}
	g := &generation{number: number, dir: s.path(number), db: db, logs: map[string]logState{}}
	err = errors.Join(
		scan(db, []byte{spaceState}, func(_, value []byte) (err error) {
			g.state, err = decodeStoreState(value)
			return err
		}),
		scan(db, []byte{spaceLogs}, func(key, value []byte) (err error) {
			g.logs[string(key[1:])], err = decodeLogState(value)
			return err
		}))
	if errors.Is(err, ErrFormat) {
		return nil, errors.Join(fmt.Errorf("read %s: %w", g.dir, err), db.Close())
	}
	if err != nil {
		return nil, errors.Join(s.disk.CheckRead(g.dir, err), db.Close())
	}
	return g, nil
}

// scan visits the keys with a prefix. Their bytes are valid only during the visit.
func scan(db *pebble.DB, prefix []byte, visit func(key, value []byte) error) error {
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return err
	}
	return errors.Join(walk(it, prefix, prefixEnd(prefix), visit), it.Close())
}

func walk(it *pebble.Iterator, from, to []byte, visit func(key, value []byte) error) error {
	it.SetBounds(from, to)
	for it.First(); it.Valid(); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		if err := visit(it.Key(), value); err != nil {
			return err
		}
	}
	return it.Error()
}

// use keeps the current generation open until the caller's users.Done.
func (s *Store) use() (*generation, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, ErrClosed
	}
	s.current.users.Add(1)
	return s.current, nil
}

// Stamp returns the stamp of the last Apply or Fork, or nil if there was none.
func (s *Store) Stamp() []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.current.state.stamp)
}

// Changed returns a channel that is closed at the next applied Write.
func (s *Store) Changed() <-chan struct{} {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.changed
}

// announce wakes those who wait on Changed. It needs mu held for writing.
func (s *Store) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// FreeDisk returns the bytes that are free on the Store's disk.
func (s *Store) FreeDisk() (int64, error) {
	usage, err := s.disk.FS.GetDiskUsage(s.dir)
	return int64(usage.AvailBytes), err
}

// Sync makes all that has been applied durable.
func (s *Store) Sync() error {
	g, err := s.use()
	if err != nil {
		return err
	}
	defer g.users.Done()
	return g.db.Flush()
}

// Close waits for readers and open Exports, syncs, and closes the Store.
func (s *Store) Close() error {
	s.mu.Lock()
	g := s.current
	wasClosed := s.closed
	s.closed = true
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	g.users.Wait()
	s.retiring.Wait()
	return errors.Join(g.db.Flush(), g.db.Close())
}
