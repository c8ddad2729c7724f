package typemap

import (
	"slices"

	"rowrelay/schema"
)

// leastText has the fewest characters that spell a value of a family, and leastPrinted those that some types print.
var (
	leastText = map[family]int{
		uuids: uuidDigits, dates: len("2000-01-01"), times: len("00:00:00"), zonedTimes: len("0:00"),
		intervals: len("1d"), shapes: len("(0,0)"), vectors: len("[0]"), arrays: len("{}"), addresses: len("::"),
		macs: len("000000000000"), composites: len("()"), ranges: len("(,)"), multiranges: len("{}"),
	}
	leastPrinted = map[string]int{
		"timetz": len("00:00:00+00"), "interval": len("1 day"), "cidr": len("::/0"), "inet4": len("0.0.0.0"), "money": len("0.00"),
		"macaddr": len("00:00:00:00:00:00"), "macaddr8": len("00:00:00:00:00:00:00:00"),
	}
	// byteSizes are those of the types whose bytes have only a few.
	byteSizes = map[string][]int{
		"uuid": {uuidBytes, uuidLength}, "macaddr": {6}, "macaddr8": {8},
		"inet": {4, 16}, "cidr": {4, 16}, "inet4": {4}, "inet6": {16},
	}
)

// The fewest bytes of WKB: those of an empty shape, and of a point.
const leastWKB, pointSize = 9, 21

// printedLength is the fewest characters that a source prints for a value.
func printedLength(origin schema.Engine, of *side) int {
	length := max(leastText[of.family], leastPrinted[of.name])
	switch {
	case of.Kind == schema.Timestamp, of.Kind == schema.TimestampTZ:
		length = len("2000-01-01 00:00:00")
	case of.name == "bit":
		return of.Length
	case of.is(shapes) && spaceOf(of).encoding == postGIS:
		return 2 * leastBytes(of)
	case of.Kind == schema.Decimal && of.Scale > 0:
		return len("0.") + of.Scale
	}
	if origin == schema.MySQL && of.is(dates|times) && of.Scale > 0 {
		length += len(".") + of.Scale
	}
	return length
}

func leastBytes(of *side) int {
	if !of.is(shapes) {
		return 0
	}
	space, size := spaceOf(of), leastWKB
	if space.shape == "point" || space.encoding == inMySQL && space.shape != "" && space.shape != collection {
		size = pointSize
	}
	if space.encoding == inMySQL {
		size += sridSize
	}
	return size
}

// sizesOf returns the sizes that a source's values have as bytes, or nil if there are many.
func sizesOf(from *side) []int {
	_, dimensions, _ := splitType(from.Native)
	switch {
	case from.name == "bit" && from.Length > 0:
		return []int{(from.Length + 7) / 8}
	case from.name == "binary":
		return []int{from.Length}
	case from.name == "vector" && from.Kind == schema.Other && dimensions > 0:
		return []int{4 * dimensions}
	case from.is(binaries):
		return nil
	}
	return byteSizes[from.name]
}

// hasRoom reports whether the declared lengths of two types leave any value that both hold.
func (t Target) hasRoom(origin schema.Engine, from, into *side) bool {
	// SQLite doesn't hold a value to a declared length.
	isBounded := into.Length > 0 && t.Engine != SQLite
	switch {
	case into.is(texts) && isBounded:
		return into.Length >= printedLength(origin, from)
	case into.is(binaries) && isBounded:
		mustFill := into.name == "binary" && t.Strict
		fits := func(size int) bool { return size == into.Length || size < into.Length && !mustFill }
		sizes := sizesOf(from)
		return into.Length >= leastBytes(from) && (sizes == nil || slices.ContainsFunc(sizes, fits))
	case from.is(texts) && from.Length > 0:
		return from.Length >= leastText[into.family]
	case from.is(binaries) && (from.name == "binary" || from.name == "varbinary"):
		fits := func(size int) bool { return size == from.Length || size < from.Length && from.name == "varbinary" }
		sizes := byteSizes[into.name]
		if into.is(macs) {
			sizes = []int{6, 8}
		}
		return from.Length >= leastBytes(into) && (sizes == nil || slices.ContainsFunc(sizes, fits))
	}
	return true
}
