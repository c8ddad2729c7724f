package typemap

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"rowrelay/schema"
)

// Unbounded stands for a size that has no limit.
const Unbounded = 1 << 30

// IsNumber reports whether a kind's values are numbers.
func IsNumber(kind schema.Kind) bool {
	switch kind {
	case schema.Int, schema.Decimal, schema.Money, schema.Float32, schema.Float64, schema.Year:
		return true
	}
	return false
}

// IsExact reports whether a kind's values are numbers with a fixed scale.
func IsExact(kind schema.Kind) bool { return kind == schema.Int || kind == schema.Decimal }

// IsDated reports whether a kind's values have a date.
func IsDated(kind schema.Kind) bool {
	return kind == schema.Date || kind == schema.Timestamp || kind == schema.TimestampTZ
}

// FloatBits returns the size of a kind of float.
func FloatBits(kind schema.Kind) int {
	if kind == schema.Float32 {
		return 32
	}
	return 64
}

// SameSize reports whether two types that aren't arrays have the same declared sizes.
func SameSize(a, b *schema.Type) bool {
	return a.Length == b.Length && a.Precision == b.Precision && a.Scale == b.Scale && a.Element == nil
}

// IntegerFor picks among signed types of 2, 4 and 8 bytes, and one that is wider.
func IntegerFor(source *schema.Type, two, four, eight, wider string) string {
	size := cmp.Or(source.Length, 8)
	if source.Unsigned {
		size++
	}
	switch {
	case size <= 2:
		return two
	case size <= 4:
		return four
	case size <= 8:
		return eight
	}
	return wider
}

// DeclaredBytes bounds a string's size by its declared length, given the size of a character.
func DeclaredBytes(of *schema.Type, unit int) int {
	switch of.Base {
	case "char", "varchar", "binary", "varbinary":
		return of.Length * unit
	}
	return Unbounded
}

// LongestText bounds the characters of an ENUM's or a SET's text.
func LongestText(of *schema.Type) int {
	longest := 0
	for _, label := range of.Labels {
		if of.Kind == schema.Set {
			longest += len(label) + 1
		} else {
			longest = max(longest, len(label))
		}
	}
	return longest
}

var modifierPattern = regexp.MustCompile(`\((\d+)(?:,\s*(-?\d+))?\)`)

// SplitType separates a type's name from the numbers in its parentheses. first is -1 without any.
func SplitType(spelling string) (name string, first, second int) {
	at := modifierPattern.FindStringSubmatchIndex(spelling)
	if at == nil || strings.Contains(spelling[at[1]:], `"`) {
		return spelling, -1, 0
	}
	first, _ = strconv.Atoi(spelling[at[2]:at[3]])
	if at[4] >= 0 {
		second, _ = strconv.Atoi(spelling[at[4]:at[5]])
	}
	return spelling[:at[0]] + spelling[at[1]:], first, second
}
