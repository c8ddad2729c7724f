package rowbatch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"rowrelay/schema"
)

// minFresh is the shortest run of new rows that is worth a write of its own.
const minFresh = 200

// fold gathers the changes of a keyed table, and reduces them to one for each key.
//
// Keys are told apart by their bytes, though the target may take some for equal.
// That is safe because deletes go first: two such keys never exist at once, so
// a row that a delete hits by the other's spelling is one that is written after it.
type fold struct {
	steps []step
	keys  schema.Row
	// usual is how many steps the last transaction had.
	usual int
}

type step struct {
	prefix uint64 // of key, which decides most comparisons
	key    []byte
	row    schema.Row
	order  uint32
	effect effect
}

type effect uint8

const (
	inserted effect = iota // a whole row, likely new
	replaced               // a whole row
	patched                // a row with absent values
	deleted
)

// add takes a row and its values.
func (f *fold) add(key []int, what effect, row schema.Row, values []schema.Value) {
	if f.steps == nil {
		f.steps = make([]step, 0, f.usual+f.usual/4)
	}
	start := len(f.keys)
	for _, position := range key {
		f.keys = f.keys.Append(values[position])
	}
	// A value's length comes first, which puts positive integers in their own order.
	var prefix [8]byte
	copy(prefix[:], f.keys[start:])
	f.steps = append(f.steps, step{binary.BigEndian.Uint64(prefix[:]), f.keys[start:], row, uint32(len(f.steps)), what})
}

// reduce returns each key's net step, in the order of keys, and empties the fold.
// The steps are valid until the next add.
func (f *fold) reduce() []step {
	slices.SortFunc(f.steps, func(a, b step) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.order, b.order))
	})
	net := f.steps[:0]
	for _, next := range f.steps {
		if len(net) == 0 || !bytes.Equal(net[len(net)-1].key, next.key) {
			net = append(net, next)
			continue
		}
		last := &net[len(net)-1]
		if next.effect == patched {
			if last.effect != deleted { // or else there is no row to patch
				last.row = last.row.Overlay(next.row)
			}
			continue
		}
		last.row = next.row
		if next.effect == deleted {
			last.effect = deleted
		} else if last.effect != inserted {
			last.effect = replaced
		}
	}
	f.usual = len(f.steps)
	f.steps = f.steps[:0]
	f.keys = f.keys[:0]
	return net
}

// drain turns what a sink has folded into writes.
func (k *Sink) drain() {
	if len(k.fold.steps) == 0 {
		return
	}
	net := k.fold.reduce()
	var counts [deleted + 1]int
	for i := range net {
		counts[net[i].effect]++
	}
	l := k.Layout
	deletes := &Write{Kind: Delete, Layout: l, Match: l.Source.Key, Before: make([]schema.Row, 0, counts[deleted])}
	upserts := &Write{Kind: Upsert, Layout: l, Set: k.writable, After: make([]schema.Row, 0, counts[replaced])}
	fresh := upserts
	if counts[inserted] >= minFresh {
		fresh = &Write{Kind: Upsert, Layout: l, Set: k.writable, Fresh: true, After: make([]schema.Row, 0, counts[inserted])}
	}
	var patches queue
	var values []schema.Value
	for i := range net {
		row := net[i].row
		switch net[i].effect {
		case deleted:
			deletes.Before = append(deletes.Before, row)
		case replaced:
			upserts.After = append(upserts.After, row)
		case inserted:
			fresh.After = append(fresh.After, row)
		case patched:
			values = row.Values(values[:0])
			k.update(&patches, row, row, values, values)
		}
	}
	for _, w := range slices.Compact([]*Write{deletes, upserts, fresh}) {
		if w.Len() > 0 {
			*k.queue = append(*k.queue, w)
		}
	}
	*k.queue = append(*k.queue, patches...)
}
