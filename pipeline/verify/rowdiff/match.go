package rowdiff

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"unsafe"

	"rowrelay/schema"
)

// passSize is how many bytes of entries are matched at once.
var passSize int64 = 8 << 20

// expectation is what the source has under one key.
type expectation struct {
	key, label, hashes []byte
	// count is how many such rows it has, and found how many the target has.
	count, found int
	// logged says that the log changed it during the round. steps are those changes of a row without a key.
	logged       bool
	steps        []int8
	writtenSince bool
	// stored are the target's hashes if they differ, and storedLabel its label if the source has no such row.
	stored, storedLabel []byte
	// substituted has the position of each value that has no equal in the target.
	substituted []int
}

// matcher holds one pass.
type matcher struct {
	*Round
	places map[string]int
	rows   []expectation
	arena  []byte
}

// Match compares the two sides at the target's checkpoint. The log must have been given up to there.
func (r *Round) Match(ctx context.Context, checkpoint uint64, outcome *Outcome) error {
	var emptied uint64
	for _, seq := range r.truncations {
		if seq <= checkpoint {
			emptied = seq
		}
	}
	outcome.begin(r)
	m := matcher{Round: r, places: map[string]int{}}
	for part := range partitions {
		size := r.source.parts[part].size + r.changes.parts[part].size + r.target.parts[part].size
		passes := uint64((size + passSize - 1) / passSize)
		for pass := range passes {
			within := func(visit func(*entry)) func(*entry) {
				return func(e *entry) {
					if passes == 1 || maphash.Bytes(r.seed, e.key)>>8%passes == pass {
						visit(e)
					}
				}
			}
			clear(m.places)
			m.rows, m.arena = m.rows[:0], m.arena[:0]
			for _, step := range []struct {
				*side
				visit func(*entry)
			}{
				{&r.source, func(e *entry) {
					if emptied == 0 {
						m.apply(e)
					}
				}},
				{&r.changes, func(e *entry) {
					if e.seq > checkpoint {
						m.at(e.key).writtenSince = true
					} else if e.seq > emptied {
						m.apply(e)
					}
				}},
				{&r.target, m.find},
			} {
				if err := step.each(part, within(step.visit)); err != nil {
					return err
				}
			}
			for i := range m.rows {
				m.judge(&m.rows[i], emptied > 0, outcome)
			}
			if err := ctx.Err(); err != nil {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (m *matcher) keep(data []byte) []byte {
	m.arena = append(m.arena, data...)
	return m.arena[len(m.arena)-len(data):]
}

func (m *matcher) at(key []byte) *expectation {
	place, known := m.places[string(key)]
	if !known {
		key, place = m.keep(key), len(m.rows)
		m.places[unsafe.String(unsafe.SliceData(key), len(key))] = place // the arena outlives the map's entries
		m.rows = append(m.rows, expectation{key: key})
	}
	return &m.rows[place]
}

// apply takes a row of the source, or a change, which the source's row may have had already.
func (m *matcher) apply(e *entry) {
	x := m.at(e.key)
	if x.hashes == nil {
		x.label = m.keep(e.label)
	}
	x.logged = x.logged || e.seq > 0
	m.mark(x, e)
	switch {
	case len(m.table.Key) == 0 && e.seq > 0:
		step := int8(1)
		if e.effect == remove {
			step = -1
		}
		x.hashes, x.steps = x.key, append(x.steps, step)
	case len(m.table.Key) == 0:
		x.hashes, x.count = x.key, x.count+1
	case e.seq == 0 && x.count > 0:
		x.count++ // two of the source's keys have one form in the target, as two codes of one character have
	case e.effect == remove:
		x.count = 0
	case e.effect == patch && x.count > 0:
		for i := 0; i < len(e.hashes); i += hashSize {
			if binary.LittleEndian.Uint32(e.hashes[i:]) != 0 {
				copy(x.hashes[i:i+hashSize], e.hashes[i:])
			}
		}
	default:
		x.hashes, x.count = m.keep(e.hashes), 1
	}
}

// find takes a row of the target.
func (m *matcher) find(e *entry) {
	x := m.at(e.key)
	if x.found++; x.found > x.count || x.steps != nil {
		x.storedLabel = m.keep(e.label)
	} else if !bytes.Equal(x.hashes, e.hashes) {
		x.stored = m.keep(e.hashes)
	}
}

func (m *matcher) judge(x *expectation, emptied bool, outcome *Outcome) {
	// A read of a table without a key saw some of its changes, and the target all of them.
	for _, step := range slices.Backward(x.steps) {
		if x.found == x.count && !emptied {
			m.countSubstitutes(x, outcome)
			return
		}
		x.count += int(step)
	}
	if x.found == x.count && x.stored == nil || x.found > x.count && m.holding.Shared() {
		m.countSubstitutes(x, outcome)
		return
	}
	d := Difference{Kind: Changed, Identity: string(x.key), Count: max(1, x.count-x.found, x.found-x.count), WrittenSince: x.writtenSince}
	known, label := true, x.label
	switch {
	case x.found < x.count:
		d.Kind = Missing
	case x.found > x.count:
		d.Kind, label = Extra, x.storedLabel
	default:
		for position := range m.table.Columns {
			want, got := binary.LittleEndian.Uint32(x.hashes[position*hashSize:]), binary.LittleEndian.Uint32(x.stored[position*hashSize:])
			if known = known && want != 0; want != 0 && want != got {
				d.Columns = append(d.Columns, position)
			}
		}
	}
	d.Row = m.rowOf(x.key, label)
	unlogged := m.table.InsertsOnly || m.cascaded && !slices.ContainsFunc(d.Columns, m.isBeyondCascades)
	switch {
	case !known && d.Columns == nil, x.steps != nil && !unlogged:
		outcome.suspect(d.Identity, suspicion{})
	case !unlogged:
		outcome.add(d)
	case !x.logged:
		// A change that the log doesn't show would explain it, but not the very same sight again and again.
		sight := maphash.Bytes(m.seed, slices.Concat([]byte(d.Kind), x.hashes, x.stored, []byte{byte(d.Count)}))
		if earlier := m.only[d.Identity]; earlier.sight != sight {
			outcome.suspect(d.Identity, suspicion{sight, 1})
		} else if earlier.times+1 < sightsToBeSure {
			outcome.suspect(d.Identity, suspicion{sight, earlier.times + 1})
		} else {
			outcome.add(d)
		}
	}
}

func (m *matcher) isBeyondCascades(position int) bool {
	return !slices.ContainsFunc(m.table.ForeignKeys, func(key schema.ForeignKey) bool { return slices.Contains(key.Columns, m.table.Columns[position].ID) })
}
