package typemap

import (
	"slices"

	"rowrelay/schema"
)

// Retype says how a column gets from one mapping to another.
type Retype uint8

// The ways.
const (
	// Unchanged needs no statement.
	Unchanged Retype = iota
	// Alter takes ALTER COLUMN TYPE, or MODIFY COLUMN, with the new Type.
	Alter
	// Recopy says that no statement leaves the values that a copy would give.
	Recopy
)

// Casts say what a target's own cast does between two mappings of a column.
type Casts struct {
	// FromText says that the old mapping holds the source's text, whose digits no cast pads.
	FromText bool
	// ToNumber says that the new mapping holds numbers.
	ToNumber bool
	// SameForm says that both mappings hold text, or both numbers.
	SameForm bool
	// WidensFloats says that a 32-bit float becomes the double that it becomes at the source.
	WidensFloats bool
}

// HowToRetype is the part of [Mapper.Retype] that all targets share.
func HowToRetype(from, to *Column, casts Casts) Retype {
	native := from.Native && to.Native
	switch {
	case !native && !keepsValues(from, to, casts):
		return Recopy
	case native && !onlyGrown(from.Source.UserTypes, to.Source.UserTypes):
		return Recopy
	case from.Type == to.Type && !isReplaced(from.Source.UserTypes, to.Source.UserTypes):
		return Unchanged
	}
	return Alter
}

// onlyGrown reports whether the enums and composites that kept their names have at most gained
// labels and fields. Other tables share them, so no other change of theirs is sure to reach this one's rows.
func onlyGrown(from, to []schema.UserType) bool {
	return allOfSameName(from, to, func(a, b schema.UserType) bool {
		sameField := func(x, y schema.Column) bool {
			return x.ID == y.ID && x.Name == y.Name && x.Type.Native == y.Type.Native
		}
		keepsFields := len(a.Fields) <= len(b.Fields) && slices.EqualFunc(a.Fields, b.Fields[:len(a.Fields)], sameField)
		return IsSubsequence(a.Labels, b.Labels) && keepsFields && (len(from) == 1 || sameForm(a, b))
	})
}

// isReplaced reports whether a name has passed to another type, which TypeStatements makes anew.
func isReplaced(from, to []schema.UserType) bool { return !allOfSameName(from, to, sameForm) }

func sameForm(a, b schema.UserType) bool {
	return a.Form == b.Form && (a.Of == nil || b.Of == nil || a.Of.Native == b.Of.Native)
}

// allOfSameName reports whether a test holds for each two types, one from each list, that have one name.
func allOfSameName(from, to []schema.UserType, holds func(a, b schema.UserType) bool) bool {
	for _, a := range from {
		if slices.ContainsFunc(to, func(b schema.UserType) bool { return a.Name == b.Name && !holds(a, b) }) {
			return false
		}
	}
	return true
}

// keepsValues reports whether what one mapping wrote is, once cast by the target,
// what the other would write after the source's own cast. In doubt it says no.
func keepsValues(from, to *Column, casts Casts) bool {
	a, b := &from.Source.Type, &to.Source.Type
	if from.Substitute != "" && from.Substitute != to.Substitute && a.Kind != schema.Enum {
		return false
	}
	enumToText := a.Kind == schema.Enum && b.Kind == schema.Text
	if !enumToText && !keepsUserTypes(from.Source.UserTypes, to.Source.UserTypes) {
		return false
	}
	if a.Kind != b.Kind {
		return keepsValuesAcrossKinds(from, to, casts)
	}
	switch a.Kind {
	case schema.Int:
		return true
	case schema.Decimal:
		if b.Precision == 0 {
			return casts.FromText
		}
		padsDigits := !casts.FromText && casts.SameForm
		return a.Precision > 0 && (a.Scale == b.Scale || a.Scale < b.Scale && padsDigits)
	case schema.Text, schema.Bytes:
		return keepsStrings(a, b)
	case schema.Enum:
		return from.Substitute == to.Substitute && keepsLabels(a, b)
	case schema.Set:
		return IsSubsequence(a.Labels, b.Labels)
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		lacksDigits := casts.FromText && from.Source.Codec().PadsFractions()
		return a.Scale == b.Scale || a.Scale < b.Scale && !lacksDigits
	}
	return a.Base == b.Base && (a.Native == b.Native || SameSize(a, b) && len(from.Source.UserTypes) > 0)
}

func keepsValuesAcrossKinds(from, to *Column, casts Casts) bool {
	a, b := &from.Source.Type, &to.Source.Type
	switch {
	case a.Kind == schema.Int && b.Kind == schema.Decimal:
		return b.Scale >= 0 && casts.ToNumber
	case (a.Kind == schema.Enum || a.Kind == schema.Set) && b.Kind == schema.Text:
		holdsLabels := b.Length == 0 || b.Length >= LongestText(a)
		return from.Substitute == "" && keepsCharacters(a, b) && b.Base != "bpchar" && holdsLabels
	case a.Kind == schema.Float32 && b.Kind == schema.Float64:
		return casts.WidensFloats
	}
	return false
}

func keepsCharacters(a, b *schema.Type) bool { return a.Charset == b.Charset || b.Charset == "utf8mb4" }

func keepsStrings(a, b *schema.Type) bool {
	if !keepsCharacters(a, b) {
		return false
	}
	if a.Base == b.Base && a.Length == b.Length {
		return true
	}
	switch {
	case a.Base == "bpchar", b.Base == "bpchar", b.Base == "binary", b.Base == "name":
		return false // padded, or cut
	case b.Base == "char":
		return a.Base == "char" && b.Length >= a.Length
	case b.Base == "varchar" && b.Length > 0, b.Base == "varbinary":
		return DeclaredBytes(a, 1) != Unbounded && a.Length > 0 && b.Length >= a.Length
	}
	return true
}

// keepsLabels holds if no label was renamed. A column's own list, which has a character set, may get
// another order. That of a user-defined type can't, so there a new order is a rename.
func keepsLabels(a, b *schema.Type) bool {
	if a.Charset == "" {
		return IsSubsequence(a.Labels, b.Labels)
	}
	return !slices.ContainsFunc(a.Labels, func(label string) bool { return !slices.Contains(b.Labels, label) })
}

// keepsUserTypes reports whether the text of values is the same under both sets of definitions.
func keepsUserTypes(from, to []schema.UserType) bool {
	isDomain := func(u schema.UserType) bool { return u.Form == schema.DomainForm }
	from = slices.DeleteFunc(slices.Clone(from), isDomain)
	to = slices.DeleteFunc(slices.Clone(to), isDomain)
	return slices.EqualFunc(from, to, func(a, b schema.UserType) bool {
		sameField := func(x, y schema.Column) bool { return x.ID == y.ID && x.Type.Base == y.Type.Base }
		return a.Form == b.Form && IsSubsequence(a.Labels, b.Labels) && slices.EqualFunc(a.Fields, b.Fields, sameField)
	})
}

// IsSubsequence reports whether a list has all the labels of a part, in the same order.
func IsSubsequence(part, whole []string) bool {
	for _, label := range whole {
		if len(part) > 0 && part[0] == label {
			part = part[1:]
		}
	}
	return len(part) == 0
}
