package history

import (
	"slices"
	"strings"

	"rowrelay/schema"
)

// keepsValues reports whether every value means what it did when a column is
// redefined: the same number, characters or labels. A strict server refuses the
// statement if a value doesn't fit.
func keepsValues(was, is *column, strict bool) bool {
	// A TIMESTAMP takes the time in place of NULL, however strict the server.
	losesNulls := was.Nullable && !is.Nullable && (!strict || is.Type.Kind == schema.TimestampTZ)
	keepsBackfill := was.Backfill == nil || carried(was.Backfill, was.Type, is.Type) != nil
	keeps := widens(was.Type, is.Type) || recasts(was.Type, is.Type, strict) && !was.Doubtful && keepsBackfill
	return !losesNulls && keeps && was.Generated == is.Generated && (was.AutoIncrement || !is.AutoIncrement)
}

// readsAlike reports whether an expression gives the same over a column that kept its values.
func readsAlike(was, is *column) bool {
	a, b := was.Type, is.Type
	padded := strings.Contains(a.Native+b.Native, "zerofill") && a.Native != b.Native
	return widens(a, b) && a.Scale == b.Scale && a.Collation == b.Collation && a.Unsigned == b.Unsigned && !padded
}

// widens reports whether values keep their form too, but for more zeros after the point.
func widens(from, to schema.Type) bool {
	if from.Kind != to.Kind || !sameBytes(from.Charset, to.Charset) {
		return false
	}
	switch from.Kind {
	case schema.Int:
		return from.Unsigned == to.Unsigned && to.Length >= from.Length || from.Unsigned && to.Length > from.Length
	case schema.Decimal:
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale && (from.Unsigned || !to.Unsigned)
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		return to.Scale >= from.Scale
	case schema.Enum, schema.Set:
		return len(to.Labels) >= len(from.Labels) && slices.Equal(to.Labels[:len(from.Labels)], from.Labels)
	case schema.Text, schema.Bytes:
		return widensString(from, to)
	case schema.Geometry:
		return to.Base == from.Base || to.Base == "geometry"
	default:
		return from.Native == to.Native
	}
}

func widensString(from, to schema.Type) bool {
	const maxCharacterBytes = 4
	switch {
	case to.Base == "binary": // which pads
		return from.Native == to.Native
	case to.Base == "char": // which trims
		return from.Base == "char" && to.Length >= from.Length
	case largeBytes(to.Base) == 0:
		return largeBytes(from.Base) == 0 && to.Length >= from.Length
	case largeBytes(from.Base) > 0:
		return largeBytes(to.Base) >= largeBytes(from.Base)
	}
	// A VARCHAR has no more bytes than a TEXT, whatever its characters.
	return to.Base != "tinytext" && to.Base != "tinyblob" || int64(from.Length)*maxCharacterBytes <= largeBytes(to.Base)
}

// sameBytes reports whether text keeps its bytes from one character set to another.
func sameBytes(from, to string) bool { return from == to || from == "utf8mb3" && to == "utf8mb4" }

// carried returns a value in the form of its column's new type, or nil if it doesn't keep.
func carried(v *schema.Value, from, to schema.Type) *schema.Value {
	switch {
	case v == nil:
		return nil
	case !widens(from, to):
		return recast(v, from, to)
	case to.Scale == from.Scale:
		return v
	}
	whole, digits, _ := strings.Cut(string(v.Data), ".")
	tail, _ := fraction(digits, to.Scale)
	return valueOf(whole + tail)
}
