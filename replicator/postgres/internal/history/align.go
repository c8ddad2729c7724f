package history

import (
	"slices"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
)

// A relation message names columns but doesn't number them. It shows the table
// at some moment between its last definition and the catalog's present. The
// columns are in the order of their numbers, and a number is never reused, so
// most often only one numbering is possible.

// candidate is an attribute that a relation message may have.
type candidate struct {
	number int16
	// before is nil if the attribute is newer than the definition, and now if it is dropped by now.
	before *noteColumn
	now    *catalog.Attribute
	// droppedBy is the transaction that dropped it.
	droppedBy uint32
	// optional says that it may be missing though it exists.
	optional bool
}

func candidates(before *note, now *catalog.Class, published catalog.Publishing) []candidate {
	var all []candidate
	for _, a := range now.Attributes {
		c := candidate{number: a.Number, before: before.column(a.Number), now: now.Live(a.Number)}
		wasSent := c.before != nil && !c.before.Unsent
		isSent := published.Sends(&a)
		if a.Dropped {
			c.droppedBy = a.Stamp
		}
		c.optional = !a.Dropped && c.before != nil && wasSent != isSent
		if wasSent || isSent || a.Dropped && a.Number > before.Attributes {
			all = append(all, c)
		}
	}
	return all
}

// cameAndWent reports whether neither the definition nor the catalog has the attribute's name.
func (c candidate) cameAndWent() bool { return c.before == nil && c.now == nil }

func (c candidate) hadName(name string) bool {
	return c.before != nil && c.before.Name == name || c.now != nil && c.now.Name == name
}

// constraints limit the numberings: which column a candidate can be, and whether the message can lack it.
type constraints struct {
	canBe        func(candidate, pgoutput.Column) bool
	canBeMissing func(candidate) bool
}

// align numbers a message's columns, which the transaction xid wrote. It gives
// nil if no numbering fits, and sure is false if it had to guess.
func align(all []candidate, columns []pgoutput.Column, xid uint32) (numbers []int16, sure bool) {
	possible, ways := firstNumbering(all, columns, constraints{
		canBe:        func(candidate, pgoutput.Column) bool { return true },
		canBeMissing: func(c candidate) bool { return c.now == nil || c.optional },
	})
	if ways <= 1 {
		return possible, ways == 1
	}
	// A name may have been borrowed for a while, and transaction ids are in the
	// order of starts rather than commits. So each is trusted only with the other.
	likely, ways := firstNumbering(all, columns, constraints{
		canBe: func(c candidate, column pgoutput.Column) bool {
			droppedEarlier := c.now == nil && catalog.Precedes(c.droppedBy, xid)
			return (c.cameAndWent() || c.hadName(column.Name)) && !droppedEarlier
		},
		canBeMissing: func(c candidate) bool { return c.optional || c.now == nil && !catalog.Precedes(xid, c.droppedBy) },
	})
	if ways == 0 {
		return possible, false
	}
	return likely, ways == 1 && !nameIsShared(all, columns, likely)
}

// nameIsShared reports whether a column has the name of a candidate that it wasn't taken for.
func nameIsShared(all []candidate, columns []pgoutput.Column, numbers []int16) bool {
	return slices.ContainsFunc(all, func(c candidate) bool {
		hasItsName := func(column pgoutput.Column) bool { return c.hadName(column.Name) }
		return !slices.Contains(numbers, c.number) && slices.ContainsFunc(columns, hasItsName)
	})
}

// firstNumbering returns the first that the constraints allow, and how many there are, up to 2.
func firstNumbering(all []candidate, columns []pgoutput.Column, by constraints) (numbers []int16, ways int) {
	// count[i][j] is the ways to find columns[j:] among all[i:].
	count := make([][]uint8, len(all)+1)
	for i := range count {
		count[i] = make([]uint8, len(columns)+1)
	}
	count[len(all)][len(columns)] = 1
	for i, c := range slices.Backward(all) {
		// After the last column, a new attribute may not have been added yet.
		if c.before == nil || by.canBeMissing(c) {
			count[i][len(columns)] = count[i+1][len(columns)]
		}
		for j, column := range columns {
			if by.canBe(c, column) {
				count[i][j] = count[i+1][j+1]
			}
			if by.canBeMissing(c) {
				count[i][j] = min(count[i][j]+count[i+1][j], 2)
			}
		}
	}
	if count[0][0] == 0 {
		return nil, 0
	}
	numbers = []int16{}
	for i, c := range all {
		if j := len(numbers); j < len(columns) && by.canBe(c, columns[j]) && count[i+1][j+1] > 0 {
			numbers = append(numbers, c.number)
		}
	}
	return numbers, int(count[0][0])
}

// firstMadeUpNumber is past the 1,600 attributes that a table can have.
const firstMadeUpNumber = 2000

// alignByName is the last resort, and all there is for a table that has been dropped.
func alignByName(before *note, now *catalog.Class, columns []pgoutput.Column) []int16 {
	numbers := make([]int16, len(columns))
	madeUp := int16(firstMadeUpNumber)
	for _, known := range before.Columns {
		madeUp = max(madeUp, known.Number+1)
	}
	for j, column := range columns {
		at := slices.IndexFunc(before.Columns, func(known noteColumn) bool { return known.Name == column.Name })
		a := now.Named(column.Name)
		switch {
		case at >= 0:
			numbers[j] = before.Columns[at].Number
		case a != nil && before.column(a.Number) == nil:
			numbers[j] = a.Number
		default:
			numbers[j] = madeUp
			madeUp++
		}
	}
	return numbers
}
