package rowdiff

import (
	"encoding/binary"
	"slices"

	"rowrelay/schema"
)

// Substitutes are those in one column, in rows that the target has as the mapping says.
type Substitutes struct {
	Count int64
	// Row is one that has such a value, in the form of [Difference.Row].
	Row schema.Row
}

// marks lists the positions of the values that have no equal in the target, two bytes for each.
type marks []byte

func (m marks) with(position int) marks { return binary.LittleEndian.AppendUint16(m, uint16(position)) }

func (m marks) positions() (all []int) {
	for mark := range slices.Chunk(m, 2) {
		all = append(all, int(binary.LittleEndian.Uint16(mark)))
	}
	return all
}

// mark is the part of [matcher.apply] that concerns substitutes. It goes first.
func (m *matcher) mark(x *expectation, e *entry) {
	switch {
	case len(m.table.Key) == 0 && e.seq > 0:
		// Whether the read saw the change isn't known, so the next comparison counts it.
	case len(m.table.Key) == 0:
		// Rows that are equal in the target may not be at the source.
		x.substituted = append(x.substituted, e.marks.positions()...)
	case e.effect == remove:
		x.substituted = nil
	case e.effect == patch && x.count > 0:
		isWritten := func(position int) bool { return hashAt(e.hashes, position) != unknownHash }
		x.substituted = append(slices.DeleteFunc(x.substituted, isWritten), e.marks.positions()...)
	default:
		x.substituted = e.marks.positions()
	}
}

// countSubstitutes takes a row that the target has as expected.
func (m *matcher) countSubstitutes(x *expectation, outcome *Outcome) {
	if x.count == 0 {
		return
	}
	for _, position := range x.substituted {
		found := outcome.Substitutes[position]
		if found.Count == 0 {
			found.Row = m.rowOf(x.key, x.label)
		}
		found.Count++
		outcome.Substitutes[position] = found
	}
}
