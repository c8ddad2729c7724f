package wal

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"rowrelay/schema/binread"
)

const importBatchBytes = 256 << 10

// Import builds another Store's state beside this one's, from the bytes of an
// Export. A Store has one Import at a time, which ends with Install or Discard.
type Import struct {
	store *Store
	dir   string
	db    *pebble.DB
	batch *pebble.Batch
	// unframed holds the start of a frame that is not whole yet.
	unframed []byte
	hasState bool
}

// Import starts an import, which leaves the Store as it is until Install.
func (s *Store) Import() (*Import, error) {
	dir := s.disk.FS.PathJoin(s.dir, "incoming")
	if err := s.disk.FS.RemoveAll(dir); err != nil {
		return nil, err
	}
	db, err := s.openDB(dir)
	if err != nil {
		return nil, err
	}
	return &Import{store: s, dir: dir, db: db, batch: db.NewBatch()}, nil
}

func (i *Import) Write(stream []byte) (int, error) {
	i.unframed = append(i.unframed, stream...)
	rest := i.unframed
	for {
		frame := binread.New(rest)
		keyBytes := frame.Uint32BE()
		valueBytes := frame.Uint32BE()
		key := frame.Bytes(int(keyBytes))
		value := frame.Bytes(int(valueBytes))
		if frame.Failed() {
			break // the frame isn't whole yet
		}
		if err := i.add(key, value); err != nil {
			return 0, err
		}
		rest = frame.Rest()
	}
	if len(rest) < len(i.unframed) {
		i.unframed = append(i.unframed[:0], rest...)
	}
	return len(stream), nil
}

func (i *Import) add(key, value []byte) error {
	if len(key) == 1 && key[0] == spaceState {
		if _, err := decodeStoreState(value); err != nil {
			return err
		}
		i.hasState = true
	}
	if err := i.batch.Set(key, value, nil); err != nil {
		return err
	}
	if i.batch.Len() < importBatchBytes {
		return nil
	}
	defer i.batch.Reset()
	return i.batch.Commit(pebble.NoSync)
}

func (i *Import) closeDB() error {
	db := i.db
	if db == nil {
		return nil
	}
	i.db = nil
	return errors.Join(i.batch.Close(), db.Close())
}

// Discard removes what was imported. After Install it does nothing.
func (i *Import) Discard() error {
	return errors.Join(i.closeDB(), i.store.disk.FS.RemoveAll(i.dir))
}

// Install durably replaces the Store's state by what was imported. A crash
// leaves either the old state or the new.
func (i *Import) Install() error {
	if len(i.unframed) > 0 || !i.hasState {
		return ErrFormat
	}
	s := i.store
	old, err := s.use()
	if err != nil {
		return err
	}
	defer old.users.Done()
	next, err := i.promote(old.number + 1)
	if err != nil {
		s.disk.Fail(s.dir, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.Join(ErrClosed, next.db.Close())
	}
	s.current = next
	s.announce()
	s.retiring.Go(func() {
		old.users.Wait()
		if err := errors.Join(old.db.Close(), s.disk.FS.RemoveAll(s.path(old.number))); err != nil {
			s.disk.Fail(s.dir, err)
		}
	})
	return nil
}

// promote makes the imported database durable, and opens it as a generation.
func (i *Import) promote(number int) (*generation, error) {
	s := i.store
	if err := errors.Join(i.batch.Commit(pebble.NoSync), i.db.Flush(), i.closeDB()); err != nil {
		return nil, err
	}
	if err := s.disk.FS.Rename(i.dir, s.path(number)); err != nil {
		return nil, err
	}
	if err := s.disk.SyncDir(s.dir); err != nil {
		return nil, err
	}
	return s.openGeneration(number)
}
