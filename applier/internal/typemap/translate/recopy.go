package translate

import (
	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/schema"
)

// Normalizing are the families whose columns store one value for all of its spellings, in most targets.
const Normalizing = family.Numerals | family.Dates | family.Times | family.Intervals | family.Addresses

// KeepsRows is the part of [typemap.Adopter.KeepsRows] that all targets share.
// normalizes says that the user's column stores one value however the source spells it.
func KeepsRows(from, to *typemap.Column, into *family.Type, normalizes bool) bool {
	a, b := from.Source, to.Source
	sameType := a.Kind == b.Kind && (a.Kind != schema.Other || a.Base == b.Base)
	switch {
	case a.Kind == schema.Set && b.Kind == schema.Set:
		return into.Is(family.Sets) || typemap.IsSubsequence(a.Labels, b.Labels)
	case (a.Kind == schema.Enum || a.Kind == schema.Set) && b.Kind == schema.Text:
		return !into.Is(family.Documents | family.Arrays)
	case a.Kind == schema.Int && b.Kind == schema.Decimal && b.Scale == 0:
		return true
	case sameType && (a.Scale == b.Scale || !a.Codec().PadsFractions()):
		return true
	}
	return normalizes
}

// SpelledEarlier has, for a column's family, the sources whose text an earlier release wrote there in place of their value.
var SpelledEarlier = map[family.Set]family.Set{
	family.Binaries:   family.BitStrings | family.UUIDs | family.Addresses | family.MACs | family.Vectors | family.Shapes,
	family.BitStrings: family.Numbers | family.Years | family.Binaries,
	family.Documents:  family.Booleans | family.Enums | family.Sets,
}

// WasSpelled is the part of [typemap.Adopter.WasSpelled] that all targets share. spelled is a table like [SpelledEarlier].
func (r Rules) WasSpelled(from, into *family.Type, spelled map[family.Set]family.Set) bool {
	switch {
	case !from.Is(spelled[into.Family]):
		return false
	case from.Kind == schema.Geometry || from.Kind == schema.Vector: // which are bytes at the source
		return false
	case from.Is(family.UUIDs) && into.Is(family.Texts):
		return into.Length >= uuidDigits && into.Length < UUIDLength
	case from.Is(family.UUIDs) && r.IgnoresLengths:
		return into.Length != UUIDLength
	case from.Is(family.UUIDs):
		return into.Length > UUIDLength
	case from.Is(family.Shapes):
		return spaceOf(from).encoding == postGIS
	case into.Is(family.BitStrings):
		return from.Is(family.Binaries) || r.ReadsTextAsBits && into.Length != 1
	case into.Is(family.Numbers):
		return from.Length != 1
	}
	return true
}
