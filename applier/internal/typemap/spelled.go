package typemap

import "rowrelay/schema"

// spelledEarlier has, for a column's family, the sources whose text an earlier release wrote there in place of their value.
// In SQLite it translated nothing.
var spelledEarlier = map[family]family{
	binaries:   bitStrings | uuids | addresses | macs | vectors | shapes,
	bitStrings: numbers | years | binaries,
	documents:  booleans | enums | sets,
}

// WasSpelled reports whether an earlier release gave a user's column other values than it gets now. own is the result of Map.
func (t Target) WasSpelled(own *Column, existing Existing) bool {
	from, into := sourceSide(own.source, own.userTypes), t.usersSide(existing)
	spelled := spelledEarlier
	if t.Engine == SQLite {
		spelled = sqliteTranslates
	}
	switch {
	case !from.is(spelled[into.family]):
		return false
	case from.Kind == schema.Geometry || from.Kind == schema.Vector: // which are bytes at the source
		return false
	case from.is(uuids) && into.is(texts):
		return into.Length >= uuidDigits && into.Length < uuidLength
	case from.is(uuids) && t.Engine != SQLite:
		return into.Length > uuidLength
	case from.is(uuids):
		return into.Length != uuidLength
	case from.is(shapes):
		return spaceOf(from).encoding == postGIS
	case into.is(bitStrings):
		return from.is(binaries) || t.Engine == Postgres && into.Length != 1
	case into.is(numbers):
		return from.Length != 1
	}
	return true
}
