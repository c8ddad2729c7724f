package translate

import (
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// leastText has the fewest characters that spell a value of a family, and leastPrinted those that some types print.
var (
	leastText = map[family.Set]int{
		family.UUIDs: uuidDigits, family.Dates: len("2000-01-01"), family.Times: len("00:00:00"), family.ZonedTimes: len("0:00"),
		family.Intervals: len("1d"), family.Shapes: len("(0,0)"), family.Vectors: len("[0]"),
		family.Arrays: len("{}"), family.Addresses: len("::"),
		family.MACs: len("000000000000"), family.Composites: len("()"), family.Ranges: len("(,)"), family.Multiranges: len("{}"),
	}
	leastPrinted = map[string]int{
		"timetz": len("00:00:00+00"), "interval": len("1 day"), "cidr": len("::/0"), "inet4": len("0.0.0.0"), "money": len("0.00"),
		"macaddr": len("00:00:00:00:00:00"), "macaddr8": len("00:00:00:00:00:00:00:00"),
	}
	// byteSizes are the possible lengths of the types whose bytes have only a few.
	byteSizes = map[string][]int{
		"uuid": {uuidBytes, UUIDLength}, "macaddr": {6}, "macaddr8": {8},
		"inet": {4, 16}, "cidr": {4, 16}, "inet4": {4}, "inet6": {16},
	}
)

// The fewest bytes of WKB: those of an empty shape, and of a point.
const leastWKB, pointSize = 9, 21

// printedLength is the fewest characters that a source prints for a value.
func printedLength(source codec.Codec, of *family.Type) int {
	length := max(leastText[of.Family], leastPrinted[of.Name])
	switch {
	case of.Kind == schema.Timestamp, of.Kind == schema.TimestampTZ:
		length = len("2000-01-01 00:00:00")
	case of.Name == "bit":
		return of.Length
	case of.Is(family.Shapes) && spaceOf(of).encoding == postGIS:
		return 2 * leastBytes(of)
	case of.Kind == schema.Decimal && of.Scale > 0:
		return len("0.") + of.Scale
	}
	if source.PadsFractions() && of.Is(family.Dates|family.Times) && of.Scale > 0 {
		length += len(".") + of.Scale
	}
	return length
}

func leastBytes(of *family.Type) int {
	if !of.Is(family.Shapes) {
		return 0
	}
	space := spaceOf(of)
	size := leastWKB
	if space.shape == "point" || space.encoding == sridAndWKB && space.shape != "" && space.shape != collection {
		size = pointSize
	}
	if space.encoding == sridAndWKB {
		size += sridSize
	}
	return size
}

// sizesOf returns the sizes that a source's values have as bytes, or nil if there are many.
func sizesOf(from *family.Type) []int {
	_, dimensions, _ := typemap.SplitType(from.Native)
	switch {
	case from.Name == "bit" && from.Length > 0:
		return []int{(from.Length + 7) / 8}
	case from.Name == "binary":
		return []int{from.Length}
	case from.Name == "vector" && from.Kind == schema.Other && dimensions > 0:
		return []int{4 * dimensions}
	case from.Is(family.Binaries):
		return nil
	}
	return byteSizes[from.Name]
}

// sizesMeet reports whether the declared lengths of two types leave any value that both hold.
func (r Rules) sizesMeet(source codec.Codec, from, into *family.Type) bool {
	isBounded := into.Length > 0 && !r.IgnoresLengths
	switch {
	case into.Is(family.Texts) && isBounded:
		return into.Length >= printedLength(source, from)
	case into.Is(family.Binaries) && isBounded:
		mustFill := into.Name == "binary" && r.Strict
		fits := func(size int) bool { return size == into.Length || size < into.Length && !mustFill }
		sizes := sizesOf(from)
		return into.Length >= leastBytes(from) && (sizes == nil || slices.ContainsFunc(sizes, fits))
	case from.Is(family.Texts) && from.Length > 0:
		return from.Length >= leastText[into.Family]
	case from.Is(family.Binaries) && (from.Name == "binary" || from.Name == "varbinary"):
		fits := func(size int) bool { return size == from.Length || size < from.Length && from.Name == "varbinary" }
		sizes := byteSizes[into.Name]
		if into.Is(family.MACs) {
			sizes = []int{6, 8}
		}
		return from.Length >= leastBytes(into) && (sizes == nil || slices.ContainsFunc(sizes, fits))
	}
	return true
}
