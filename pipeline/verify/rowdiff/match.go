package rowdiff

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"unsafe"

	"rowrelay/schema"
)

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
	// checkpoint is the target's, and truncated the table's last truncation up to there, or 0.
	checkpoint, truncated uint64
	// indexes says where each key is in rows.
	indexes map[string]int
	rows    []expectation
	arena   []byte
}

// Match compares the two sides at the target's checkpoint. The log must have been given up to there.
func (r *Round) Match(ctx context.Context, checkpoint uint64, outcome *Outcome) error {
	m := matcher{Round: r, checkpoint: checkpoint, indexes: map[string]int{}}
	for _, seq := range r.truncations {
		if seq <= checkpoint {
			m.truncated = seq
		}
	}
	outcome.begin(r)
	for part := range partitions {
		size := r.source.parts[part].size + r.changes.parts[part].size + r.target.parts[part].size
		passes := uint64((size + r.passSize - 1) / r.passSize)
		for pass := range passes {
			if err := m.load(part, pass, passes); err != nil {
				return err
			}
			for i := range m.rows {
				m.judge(&m.rows[i], outcome)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// load reads one pass's share of a partition from all three sides.
func (m *matcher) load(partition int, pass, passes uint64) error {
	clear(m.indexes)
	m.rows = m.rows[:0]
	m.arena = m.arena[:0]
	read := func(s *side, visit func(*entry)) error {
		return s.each(partition, func(e *entry) {
			// The hash's low byte has chosen the partition.
			if passes == 1 || maphash.Bytes(m.seed, e.key)>>8%passes == pass {
				visit(e)
			}
		})
	}
	if err := read(&m.source, m.takeSourceRow); err != nil {
		return err
	}
	if err := read(&m.changes, m.takeChange); err != nil {
		return err
	}
	return read(&m.target, m.takeTargetRow)
}

func (m *matcher) takeSourceRow(e *entry) {
	if m.truncated == 0 {
		m.apply(e)
	}
}

func (m *matcher) takeChange(e *entry) {
	if e.seq > m.checkpoint {
		m.at(e.key).writtenSince = true
	} else if e.seq > m.truncated {
		m.apply(e)
	}
}

func (m *matcher) keep(data []byte) []byte {
	m.arena = append(m.arena, data...)
	return m.arena[len(m.arena)-len(data):]
}

func (m *matcher) at(key []byte) *expectation {
	index, known := m.indexes[string(key)]
	if !known {
		key = m.keep(key)
		index = len(m.rows)
		m.indexes[unsafe.String(unsafe.SliceData(key), len(key))] = index // the arena outlives the map's entries
		m.rows = append(m.rows, expectation{key: key})
	}
	return &m.rows[index]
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
		x.hashes = x.key
		x.steps = append(x.steps, step)
	case len(m.table.Key) == 0:
		x.hashes = x.key
		x.count++
	case e.seq == 0 && x.count > 0:
		x.count++ // two of the source's keys have one form in the target, as two codes of one character have
	case e.effect == remove:
		x.count = 0
	case e.effect == patch && x.count > 0:
		for position := range len(e.hashes) / hashSize {
			if hashAt(e.hashes, position) != unknownHash {
				start := position * hashSize
				copy(x.hashes[start:start+hashSize], e.hashes[start:])
			}
		}
	default:
		x.hashes = m.keep(e.hashes)
		x.count = 1
	}
}

func (m *matcher) takeTargetRow(e *entry) {
	x := m.at(e.key)
	x.found++
	if x.found > x.count || x.steps != nil {
		x.storedLabel = m.keep(e.label)
	} else if !bytes.Equal(x.hashes, e.hashes) {
		x.stored = m.keep(e.hashes)
	}
}

// judge finds a key the same on both sides, different, or in need of another round.
func (m *matcher) judge(x *expectation, outcome *Outcome) {
	// A read of a table without a key saw some of its changes, and the target all of them.
	for _, step := range slices.Backward(x.steps) {
		if x.found == x.count && m.truncated == 0 {
			m.countSubstitutes(x, outcome)
			return
		}
		x.count += int(step)
	}
	if x.found == x.count && x.stored == nil || x.found > x.count && m.targetTable.Shared() {
		m.countSubstitutes(x, outcome)
		return
	}
	d, allKnown := m.difference(x)
	mayBeUnlogged := m.table.InsertsOnly || m.cascaded && !slices.ContainsFunc(d.Columns, m.isBeyondCascades)
	switch {
	case !allKnown && d.Columns == nil, x.steps != nil && !mayBeUnlogged:
		outcome.suspect(d.Identity, suspicion{})
	case !mayBeUnlogged:
		outcome.add(d)
	case !x.logged:
		m.addIfRepeated(x, d, outcome)
	}
}

// difference also reports whether all of a changed row's values in the source are known.
func (m *matcher) difference(x *expectation) (d Difference, allKnown bool) {
	d = Difference{Kind: Changed, Identity: string(x.key), Count: max(1, x.count-x.found, x.found-x.count), WrittenSince: x.writtenSince}
	allKnown = true
	label := x.label
	switch {
	case x.found < x.count:
		d.Kind = Missing
	case x.found > x.count:
		d.Kind = Extra
		label = x.storedLabel
	default:
		for position := range m.table.Columns {
			want := hashAt(x.hashes, position)
			if want == unknownHash {
				allKnown = false
			} else if want != hashAt(x.stored, position) {
				d.Columns = append(d.Columns, position)
			}
		}
	}
	d.Row = m.rowOf(x.key, label)
	return d, allKnown
}

// addIfRepeated is for a difference that a change which the log doesn't show would explain, but not the very same one again and again.
func (m *matcher) addIfRepeated(x *expectation, d Difference, outcome *Outcome) {
	now := suspicion{times: 1}
	now.fingerprint = maphash.Bytes(m.seed, slices.Concat([]byte(d.Kind), x.hashes, x.stored, []byte{byte(d.Count)}))
	if earlier := m.only[d.Identity]; earlier.fingerprint == now.fingerprint {
		now.times += earlier.times
	}
	if now.times < roundsToBeSure {
		outcome.suspect(d.Identity, now)
	} else {
		outcome.add(d)
	}
}

func (m *matcher) isBeyondCascades(position int) bool {
	id := m.table.Columns[position].ID
	return !slices.ContainsFunc(m.table.ForeignKeys, func(key schema.ForeignKey) bool { return slices.Contains(key.Columns, id) })
}
