// Package family sorts the types of all engines into families, and says which families can hold each other's values.
package family

import (
	"cmp"
	"slices"
	"strings"

	"rowrelay/schema"
)

// Set is a family of types whose values mean the same kind of thing, or a union of such families.
type Set uint32

// The families.
const (
	Booleans Set = 1 << iota
	Numbers
	Years
	Texts
	Enums
	Sets
	Binaries
	BitStrings
	Documents // JSON
	UUIDs
	Dates // with or without a time of day
	Times
	ZonedTimes
	Intervals
	Shapes
	Vectors
	Arrays
	Addresses // IP
	MACs
	Hstores
	Composites
	Ranges
	Multiranges
	// Opaque are the types that rowrelay knows only by their text.
	Opaque

	// Written are those whose text may be any type's.
	Written  = Texts | Enums
	Numerals = Booleans | Numbers | Years | BitStrings
	// Printed are those that JSON has no form for but their text.
	Printed = Enums | UUIDs | Dates | Times | ZonedTimes | Intervals | Addresses | MACs
)

// takes has, for a column's family, the families of the sources that have values for it. Any other pair
// could meet only in spelling, as the number 20240229 and a date do, and is refused.
var takes = map[Set]Set{
	Booleans:    Numerals&^Years | Written | Documents,
	Numbers:     Numerals | Written | Sets | Documents,
	Years:       Numbers | Years | Written,
	Texts:       ^Set(0),
	Enums:       Booleans | Numbers | Years | Written | Sets | Binaries,
	Sets:        Written | Sets | Arrays | Documents,
	Binaries:    Written | Sets | Binaries | BitStrings | Documents | UUIDs | Shapes | Vectors | Addresses | MACs,
	BitStrings:  Numerals | Written | Binaries,
	Documents:   Booleans | Numbers | Years | Texts | Sets | Binaries | Documents | Vectors | Arrays | Hstores | Printed,
	UUIDs:       UUIDs | Written | Binaries,
	Dates:       Dates | Written,
	Times:       Times | Intervals | Written,
	ZonedTimes:  Times | ZonedTimes | Written,
	Intervals:   Times | Intervals | Written,
	Shapes:      Shapes | Texts | Binaries,
	Vectors:     Vectors | Arrays | Documents | Texts | Binaries,
	Arrays:      Arrays | Sets | Vectors | Documents | Texts,
	Addresses:   Addresses | Written | Binaries,
	MACs:        MACs | Written | Binaries,
	Hstores:     Hstores | Documents | Texts,
	Composites:  Composites | Texts,
	Ranges:      Ranges | Texts,
	Multiranges: Multiranges | Texts,
	Opaque:      Opaque | Written,
}

var kindFamilies = map[schema.Kind]Set{
	schema.Bool: Booleans, schema.Year: Years,
	schema.Int: Numbers, schema.Decimal: Numbers, schema.Money: Numbers, schema.Float32: Numbers, schema.Float64: Numbers,
	schema.Text: Texts, schema.Enum: Enums, schema.Set: Sets, schema.Bytes: Binaries, schema.Bits: BitStrings,
	schema.JSON: Documents, schema.UUID: UUIDs, schema.Geometry: Shapes, schema.Vector: Vectors, schema.Array: Arrays,
	schema.Date: Dates, schema.Timestamp: Dates, schema.TimestampTZ: Dates,
	schema.Time: Times, schema.TimeTZ: ZonedTimes, schema.Interval: Intervals,
}

// namedFamilies are the families of the types whose kind is Other.
var namedFamilies = map[string]Set{
	"oid": Numbers, "xid": Numbers, "xid8": Numbers, "cid": Numbers,
	"char": Texts, "hstore": Hstores, "vector": Vectors, "halfvec": Vectors, "macaddr": MACs, "macaddr8": MACs,
	"inet": Addresses, "cidr": Addresses, "inet4": Addresses, "inet6": Addresses,
	"point": Shapes, "lseg": Shapes, "path": Shapes, "polygon": Shapes, "geometry": Shapes, "geography": Shapes,
}

// builtInRanges have their bounds' type. A multirange's name has "multi" before "range".
var builtInRanges = map[string]schema.Kind{
	"int4range": schema.Int, "int8range": schema.Int, "numrange": schema.Decimal,
	"daterange": schema.Date, "tsrange": schema.Timestamp, "tstzrange": schema.TimestampTZ,
}

// Type is a source's type or a target's, with its family.
type Type struct {
	schema.Type
	Family Set
	// Name is the type's, without schema or modifier.
	Name string
	// Parts are the families of a composite's fields, or that of a range's bounds.
	Parts []Set
}

// Is reports whether the type is of one of some families.
func (t *Type) Is(some Set) bool { return t.Family&some != 0 }

// New finds a type's family by its kind, or else by its name.
func New(of schema.Type, name string) *Type {
	if of.Kind == schema.Other && name == "char" {
		of.Length = 1
	}
	return &Type{Type: of, Name: name, Family: cmp.Or(kindFamilies[of.Kind], namedFamilies[name], Opaque)}
}

// OfSource takes a source's type, and the user-defined types that it is made of.
func OfSource(of schema.Type, made []schema.UserType) *Type {
	s := New(of, of.Base)
	if of.Kind != schema.Other {
		return s
	}
	at := slices.IndexFunc(made, func(u schema.UserType) bool { return u.Name.Local == of.Base && u.Form != schema.DomainForm })
	if at < 0 {
		single := strings.Replace(of.Base, "multirange", "range", 1)
		bounds, isRange := builtInRanges[single]
		if isRange {
			s.Family = Ranges
			s.Parts = []Set{kindFamilies[bounds]}
		}
		if isRange && single != of.Base {
			s.Family = Multiranges
		}
		return s
	}
	switch user := made[at]; user.Form {
	case schema.CompositeForm:
		s.Family = Composites
		for _, field := range user.Fields {
			s.Parts = append(s.Parts, OfSource(field.Type, made).Family)
		}
	case schema.RangeForm:
		s.Family = Ranges
		s.Parts = []Set{OfSource(*user.Of, made).Family}
	case schema.MultirangeForm:
		s.Family = Multiranges
		s.Parts = OfSource(*user.Of, made).Parts
	}
	return s
}

// Pairs reports whether a column's type is one for a source's values.
func Pairs(from, into *Type) bool {
	switch {
	case from.Family != into.Family:
		return from.Is(takes[into.Family])
	case from.Is(Opaque):
		return from.Name == into.Name || !slices.Contains(knownOpaque, into.Name)
	}
	// The parts of a composite or a range go as they are spelled.
	return slices.EqualFunc(from.Parts, into.Parts, func(a, b Set) bool {
		readsText := a&Written != 0 && b&(Binaries|BitStrings) == 0
		takesText := b == Texts && a != Binaries
		return a == b || readsText || takesText
	})
}

// knownOpaque are the opaque types that are known to take no other opaque type's values.
var knownOpaque = []string{"ltree", "pg_lsn", "xml", "tsvector"}
