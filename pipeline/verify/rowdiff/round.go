// Package rowdiff compares one table of a source with a target's, while both are being written.
//
// A round sums up each row of the source as a hash for each value, and then each row of the target,
// which it reads in one snapshot with the checkpoint. The log's changes, from before the source was read
// up to that checkpoint, are applied to the source's sums. Both then stand at one position, and are matched by key.
//
// The sums go to disk in partitions, so neither side has to be read in any order, and memory is bounded.
package rowdiff

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	// hashSize makes the chance of missing a wrong value one in four billion. Each comparison has other hashes.
	hashSize = 4
	// A row without a key is known by the start of its first values.
	labelValues, labelValueSize = 3, 32
)

// These stand in for a hash. No value has them.
const (
	unknownHash = 0
	nullHash    = 1
)

func hashAt(hashes []byte, position int) uint32 {
	return binary.LittleEndian.Uint32(hashes[position*hashSize:])
}

// Round is one reading of both sides. Its three sides may each be fed by another goroutine.
type Round struct {
	table       *schema.Table
	targetTable applier.TargetTable
	seed        maphash.Seed
	// passSize is how many bytes of entries are matched at once.
	passSize int64
	// only, if set, has the keys that an earlier round couldn't decide.
	only map[string]suspicion

	source, changes, target side
	truncations             []uint64
	// cascaded says that a cascade may have changed rows without a record of each.
	cascaded bool
}

// NewRound starts a comparison. Close ends it.
func NewRound(table *schema.Table, targetTable applier.TargetTable, scratch Scratch, earlier *Outcome) *Round {
	r := &Round{table: table, targetTable: targetTable, seed: maphash.MakeSeed(), passSize: 8 << 20}
	if earlier != nil {
		r.seed = earlier.seed
		r.only = earlier.undecided
	}
	stored := func(dst []byte, position int, data []byte) ([]byte, bool, error) {
		return targetTable.Stored(dst, position, data), false, nil
	}
	r.source.init(r, scratch, targetTable.Expected)
	r.changes.init(r, scratch, targetTable.Expected)
	r.target.init(r, scratch, stored)
	return r
}

// Close frees the disk.
func (r *Round) Close() {
	r.source.close()
	r.changes.close()
	r.target.close()
}

// Source takes a row of the source.
func (r *Round) Source(row schema.Row) error { return r.source.addRow(put, 0, row) }

// Target takes a row of the target.
func (r *Round) Target(values []schema.Value) error { return r.target.add(put, 0, values) }

// Cascade notes that one may have reached the table.
func (r *Round) Cascade() { r.cascaded = true }

// Change is given the table's next insert, update, delete or truncation in the log.
func (r *Round) Change(record *schema.Record) error {
	before, after := record.Before, record.After
	s := &r.changes
	switch {
	case record.Op == schema.Truncate:
		r.truncations = append(r.truncations, record.Seq)
		return nil
	case record.Op == schema.Insert:
		return s.addRow(put, record.Seq, after)
	case record.Op == schema.Delete:
		return s.addRow(remove, record.Seq, before)
	case before == nil || len(r.table.Key) > 0 && bytes.Equal(r.keyOf(before), r.keyOf(after)):
		return s.addRow(patch, record.Seq, after)
	}
	if err := s.addRow(remove, record.Seq, before); err != nil {
		return err
	}
	return s.addRow(put, record.Seq, before.Overlay(after))
}

func (r *Round) keyOf(row schema.Row) schema.Row {
	return schema.Row{}.AppendKey(r.table, row.Values(nil))
}

// Identity returns the [Difference.Identity] of a source's row. It is called as Change is.
func (r *Round) Identity(row schema.Row) (string, error) {
	err := r.changes.sum(row.Values(nil))
	return string(r.changes.entry.key), err
}

// canonicalizer appends a value in the form that both sides are compared in.
type canonicalizer func(dst []byte, position int, data []byte) (out []byte, substitute bool, err error)

// side sums up rows.
type side struct {
	spill
	table *schema.Table
	seed  maphash.Seed
	// only is the round's.
	only      map[string]suspicion
	canonical canonicalizer
	computed  []bool
	rows      int64

	entry  entry
	values []schema.Value
	value  []byte
}

func (s *side) init(r *Round, scratch Scratch, canonical canonicalizer) {
	*s = side{spill: spill{scratch: scratch}, table: r.table, seed: r.seed, only: r.only, canonical: canonical}
	for position := range r.table.Columns {
		s.computed = append(s.computed, r.targetTable.Computes(position))
	}
}

func (s *side) addRow(what effect, seq uint64, row schema.Row) error {
	s.values = row.Values(s.values[:0])
	return s.add(what, seq, s.values)
}

func (s *side) add(what effect, seq uint64, values []schema.Value) error {
	if err := s.sum(values); err != nil {
		return err
	}
	s.rows++
	if s.only != nil {
		if _, wanted := s.only[string(s.entry.key)]; !wanted {
			return nil
		}
	}
	s.entry.effect = what
	s.entry.seq = seq
	return s.spill.add(uint8(maphash.Bytes(s.seed, s.entry.key)), &s.entry)
}

// sum fills in the entry. Its key has the key's values in the order of the columns.
func (s *side) sum(values []schema.Value) (err error) {
	table := s.table
	e := &s.entry
	key, label := schema.Row(e.key[:0]), schema.Row(e.label[:0])
	e.hashes = e.hashes[:0]
	e.marks = e.marks[:0]
	for position, v := range values {
		hash := uint32(unknownHash)
		canonical := v
		switch {
		case v.State == schema.Null || s.computed[position]:
			hash = nullHash
		case v.State == schema.Present:
			var substitute bool
			s.value, substitute, err = s.canonical(s.value[:0], position, v.Data)
			if err != nil {
				return err
			}
			if substitute {
				e.marks = e.marks.with(position)
			}
			hash = max(nullHash+1, uint32(maphash.Bytes(s.seed, s.value)))
			canonical.Data = s.value
		}
		e.hashes = binary.LittleEndian.AppendUint32(e.hashes, hash)
		if slices.Contains(table.Key, position) {
			key = key.Append(canonical)
			label = label.Append(v)
		} else if len(table.Key) == 0 && position < labelValues {
			v.Data = v.Data[:min(len(v.Data), labelValueSize)]
			label = label.Append(v)
		}
	}
	if len(table.Key) == 0 {
		key = append(key, e.hashes...)
	} else if bytes.Equal(key, label) {
		label = label[:0]
	}
	e.key, e.label = key, label
	return nil
}

// rowOf returns a row that has an entry's label, and is otherwise absent.
func (r *Round) rowOf(key, label []byte) (row schema.Row) {
	rest := schema.Row(label)
	if len(rest) == 0 {
		rest = key
	}
	for position := range r.table.Columns {
		v := schema.Value{State: schema.Absent}
		if slices.Contains(r.table.Key, position) || len(r.table.Key) == 0 && position < labelValues {
			v, rest = rest.Next()
		}
		row = row.Append(v)
	}
	return row
}
