package wal

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Bounds returns a log's positions, from memory. They are zero for an unknown log.
func (s *Store) Bounds(log string) Bounds {
	s.mu.RLock()
	defer s.mu.RUnlock()
	l := s.current.logs[log]
	return Bounds{Trimmed: l.trimmed.seq, Committed: l.committed.seq, End: l.end.seq, Bytes: int64(l.end.bytes - l.trimmed.bytes)}
}

// EpochAt returns the epoch in which a record was, or will be, written. It
// knows that of trimmed records too. Sequence number 0 is always of epoch 0.
func (s *Store) EpochAt(log string, seq uint64) uint32 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.current.log(log).epochAt(seq)
}

// log returns a log's state, or that with which it would start.
func (g *generation) log(name string) logState {
	l, known := g.logs[name]
	if !known && g.state.epoch > 0 {
		l.forks = []fork{{epoch: g.state.epoch}}
	}
	return l
}

// view is the Store at one instant. It keeps trimmed data on disk until closed.
type view struct {
	*pebble.Iterator
	generation *generation
}

// view calls look at the instant that the view shows, and gives up if that fails.
func (s *Store) view(look func(*generation) error) (view, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return view{}, ErrClosed
	}
	if err := look(s.current); err != nil {
		return view{}, err
	}
	it, err := s.current.db.NewIter(nil)
	if err != nil {
		return view{}, err
	}
	s.current.users.Add(1)
	return view{it, s.current}, nil
}

func (v view) Close() error {
	defer v.generation.users.Done()
	return v.Iterator.Close()
}

// Read returns the committed entry that holds the record after+1, or else
// ErrTrimmed or ErrNoEntry.
func (s *Store) Read(log string, after uint64) (Entry, error) {
	return s.read(log, after, func(l logState) uint64 { return l.committed.seq })
}

// ReadOpen is Read that goes on to the log's End. What lies past Committed may yet be replaced.
func (s *Store) ReadOpen(log string, after uint64) (Entry, error) {
	return s.read(log, after, func(l logState) uint64 { return l.end.seq })
}

func (s *Store) read(log string, after uint64, last func(logState) uint64) (Entry, error) {
	var l logState
	v, err := s.view(func(g *generation) error {
		l = g.logs[log]
		switch {
		case after < l.trimmed.seq:
			return ErrTrimmed
		case after >= last(l):
			return ErrNoEntry
		}
		return nil
	})
	if err != nil {
		return Entry{}, err
	}
	defer v.Close()
	entry, err := v.entry(log, after+1, last(l))
	if err != nil {
		return Entry{}, s.disk.CheckRead(v.generation.dir, fmt.Errorf("read record %d of log %q: %w", after+1, log, err))
	}
	entry.Epoch = l.epochAt(entry.First)
	return entry, nil
}

func (v view) entry(log string, seq, through uint64) (Entry, error) {
	v.SetBounds(logKey(spaceEntries, log, seq), logKey(spaceEntries, log, through+1))
	h, last, err := entryAt(v.Iterator, v.First())
	if err != nil {
		return Entry{}, err
	}
	data := make([]byte, h.size)
	filled := len(last)
	if h.first > seq || filled > len(data) {
		return Entry{}, ErrFormat
	}
	// The last piece goes to the end, and the leading ones fill what is before it.
	unfilled := data[:len(data)-filled]
	copy(data[len(unfilled):], last)
	if h.pieces > 0 {
		from := logKey(spaceBlobs, log, h.end.blob)
		to := logKey(spaceBlobs, log, h.end.blob+1)
		err = walk(v.Iterator, from, to, func(_, piece []byte) error {
			copied := copy(unfilled, piece)
			unfilled = unfilled[copied:]
			filled += len(piece)
			return nil
		})
	}
	if err == nil && filled != len(data) {
		err = ErrFormat
	}
	return Entry{First: h.first, Last: h.end.seq, Data: data}, err
}

func entryAt(it *pebble.Iterator, found bool) (header, []byte, error) {
	if !found {
		if err := it.Error(); err != nil {
			return header{}, nil, err
		}
		return header{}, nil, ErrFormat
	}
	value, err := it.ValueAndErr()
	if err != nil {
		return header{}, nil, err
	}
	return decodeEntry(value)
}

// Get returns a key's value, which is nil only if the key is missing.
func (s *Store) Get(key string) ([]byte, error) {
	g, err := s.use()
	if err != nil {
		return nil, err
	}
	defer g.users.Done()
	return s.disk.Get(g.db, g.dir, namedKey(spaceKeys, key))
}

// List returns the keys that start with prefix, whole, with their values.
func (s *Store) List(prefix string) (map[string][]byte, error) {
	g, err := s.use()
	if err != nil {
		return nil, err
	}
	defer g.users.Done()
	found := map[string][]byte{}
	err = scan(g.db, namedKey(spaceKeys, prefix), func(key, value []byte) error {
		found[string(key[1:])] = append([]byte{}, value...)
		return nil
	})
	return found, s.disk.CheckRead(g.dir, err)
}

// Scan visits the keys that start with prefix, in order from a key on, until visit
// returns false. A value is valid only during its visit, which must not wait for a Write.
func (s *Store) Scan(prefix, from string, visit func(key string, value []byte) bool) error {
	g, err := s.use()
	if err != nil {
		return err
	}
	defer g.users.Done()
	it, err := g.db.NewIter(nil)
	if err != nil {
		return err
	}
	first := namedKey(spaceKeys, max(prefix, from))
	end := prefixEnd(namedKey(spaceKeys, prefix))
	if bytes.Compare(first, end) < 0 {
		err = walk(it, first, end, func(key, value []byte) error {
			if !visit(string(key[1:]), value) {
				return errEnough
			}
			return nil
		})
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return s.disk.CheckRead(g.dir, errors.Join(err, it.Close()))
}

var errEnough = errors.New("the scan needs no more keys")
