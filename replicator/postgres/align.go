package postgres

import "slices"

// A relation message names columns but doesn't number them. It shows the table
// at some moment between its last definition and the catalog's present. The
// columns are in the order of their numbers, and a number is never reused, so
// most often only one numbering is possible.

// candidate is an attribute that a relation message may have.
type candidate struct {
	number int16
	// before and now are nil if the attribute is newer than the definition, or dropped by now.
	before *noteColumn
	now    *attribute
	// droppedBy is the transaction that dropped it. optional says that it may be missing though it exists.
	droppedBy uint32
	optional  bool
}

func candidates(before *note, now *class, published publishing) []candidate {
	var all []candidate
	for _, a := range now.attributes {
		k := candidate{number: a.number, before: before.column(a.number), now: now.live(a.number)}
		wasSent, isSent := k.before != nil && !k.before.Unsent, published.sends(&a)
		if a.dropped {
			k.droppedBy = a.stamp
		}
		k.optional = !a.dropped && k.before != nil && wasSent != isSent
		if wasSent || isSent || a.dropped && a.number > before.Attributes {
			all = append(all, k)
		}
	}
	return all
}

// unknown reports whether the attribute came and went unseen.
func (k candidate) unknown() bool { return k.before == nil && k.now == nil }

func (k candidate) hadName(name string) bool {
	return k.before != nil && k.before.Name == name || k.now != nil && k.now.name == name
}

// rules limit the numberings: which column a candidate can be, and whether it can be gone.
type rules struct {
	fits func(candidate, relationColumn) bool
	gone func(candidate) bool
}

// align numbers a message's columns, which the transaction xid wrote. It gives
// nil if no numbering fits, and sure is false if it had to guess.
func align(all []candidate, columns []relationColumn, xid uint32) (numbers []int16, sure bool) {
	possible, ways := number(all, columns, rules{
		fits: func(candidate, relationColumn) bool { return true },
		gone: func(k candidate) bool { return k.now == nil || k.optional },
	})
	if ways <= 1 {
		return possible, ways == 1
	}
	// A name may have been borrowed for a while, and transaction ids are in the
	// order of starts rather than commits. So each is trusted only with the other.
	likely, ways := number(all, columns, rules{
		fits: func(k candidate, column relationColumn) bool {
			return (k.unknown() || k.hadName(column.name)) && (k.now != nil || !precedes(k.droppedBy, xid))
		},
		gone: func(k candidate) bool { return k.optional || k.now == nil && !precedes(xid, k.droppedBy) },
	})
	if ways == 0 {
		return possible, false
	}
	return likely, ways == 1 && !nameIsShared(all, columns, likely)
}

// nameIsShared reports whether a column has the name of a candidate that it wasn't taken for.
func nameIsShared(all []candidate, columns []relationColumn, numbers []int16) bool {
	return slices.ContainsFunc(all, func(k candidate) bool {
		return !slices.Contains(numbers, k.number) && slices.ContainsFunc(columns, func(column relationColumn) bool { return k.hadName(column.name) })
	})
}

// number returns the first numbering that the rules allow, and how many there are, up to 2.
func number(all []candidate, columns []relationColumn, by rules) (numbers []int16, ways int) {
	// count[i][j] is the ways to find columns[j:] among all[i:].
	count := make([][]uint8, len(all)+1)
	for i := range count {
		count[i] = make([]uint8, len(columns)+1)
	}
	count[len(all)][len(columns)] = 1
	for i, k := range slices.Backward(all) {
		// After the last column, a new attribute may not have been added yet.
		if k.before == nil || by.gone(k) {
			count[i][len(columns)] = count[i+1][len(columns)]
		}
		for j, column := range columns {
			if by.fits(k, column) {
				count[i][j] = count[i+1][j+1]
			}
			if by.gone(k) {
				count[i][j] = min(count[i][j]+count[i+1][j], 2)
			}
		}
	}
	if count[0][0] == 0 {
		return nil, 0
	}
	numbers = []int16{}
	for i, k := range all {
		if j := len(numbers); j < len(columns) && by.fits(k, columns[j]) && count[i+1][j+1] > 0 {
			numbers = append(numbers, k.number)
		}
	}
	return numbers, int(count[0][0])
}

// firstMadeUpNumber is past the 1,600 attributes that a table can have.
const firstMadeUpNumber = 2000

// alignByName is the last resort, and all there is for a table that has been dropped.
func alignByName(before *note, now *class, columns []relationColumn) []int16 {
	numbers := make([]int16, len(columns))
	madeUp := int16(firstMadeUpNumber)
	for _, known := range before.Columns {
		madeUp = max(madeUp, known.Number+1)
	}
	for j, column := range columns {
		if at := slices.IndexFunc(before.Columns, func(known noteColumn) bool { return known.Name == column.name }); at >= 0 {
			numbers[j] = before.Columns[at].Number
		} else if a := now.named(column.name); a != nil && before.column(a.number) == nil {
			numbers[j] = a.number
		} else {
			numbers[j], madeUp = madeUp, madeUp+1
		}
	}
	return numbers
}
