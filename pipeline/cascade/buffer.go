package cascade

import (
	"bytes"
	"slices"
	"strings"

	"github.com/RaduBerinde/btreemap"

	"rowrelay/wal"
)

// These bound what a scan holds at once.
const (
	pageItems = 512
	pageSize  = 256 << 10
)

// buffer is the store as it will be after the next write.
type buffer struct {
	store *wal.Store
	// pending has nil for a key that is deleted.
	pending *btreemap.BTreeMap[string, []byte]
	size    int
}

func newBuffer(store *wal.Store) *buffer {
	return &buffer{store: store, pending: btreemap.New[string, []byte](16, strings.Compare)}
}

func (b *buffer) get(key string) ([]byte, error) {
	_, value, isPending := b.pending.Get(key)
	if isPending {
		return value, nil
	}
	return b.store.Get(key)
}

func (b *buffer) put(key string, value []byte) {
	b.pending.ReplaceOrInsert(key, value)
	b.size += len(key) + len(value)
}

func (b *buffer) delete(key string) { b.put(key, nil) }

// take returns the write of what is pending. Nothing may be read until that is in the store.
func (b *buffer) take() wal.Write {
	write := wal.Write{Puts: make(map[string][]byte, b.pending.Len())}
	for key, value := range b.pending.Ascend(btreemap.Min[string](), btreemap.Max[string]()) {
		if value == nil {
			write.Deletes = append(write.Deletes, key)
		} else {
			write.Puts[key] = value
		}
	}
	b.pending.Clear(true)
	b.size = 0
	return write
}

type item struct {
	key   string
	value []byte
}

// each visits the keys that have a prefix and lie in [from, to), in order. An empty bound is none.
// A visit may change the buffer, or have it written, so an item may be out of date by its turn.
func (b *buffer) each(prefix, from, to string, visit func(item) error) error {
	for from = max(from, prefix); from != ""; {
		items, next, err := b.page(prefix, from, to)
		if err != nil {
			return err
		}
		for _, one := range items {
			if err := visit(one); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

// page returns the first items of a scan, and where the next page starts, if there is one.
func (b *buffer) page(prefix, from, to string) (items []item, next string, err error) {
	within := func(key string) bool { return strings.HasPrefix(key, prefix) && (to == "" || key < to) }
	count, size := 0, 0
	err = b.store.Scan(prefix, from, func(key string, value []byte) bool {
		if !within(key) {
			return false
		}
		if count == pageItems || size >= pageSize {
			next = key
			return false
		}
		if !b.pending.Has(key) {
			items = append(items, item{key, bytes.Clone(value)})
		}
		count++
		size += len(key) + len(value)
		return true
	})
	for key, value := range b.pending.Ascend(btreemap.GE(from), btreemap.Max[string]()) {
		if !within(key) || next != "" && key >= next {
			break
		}
		if value != nil {
			items = append(items, item{key, value})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	return items, next, err
}
