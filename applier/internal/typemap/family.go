package typemap

import (
	"slices"
	"strings"

	"rowrelay/schema"
)

// family is a set of types whose values mean the same kind of thing, or a union of such sets.
type family uint32

const (
	booleans family = 1 << iota
	numbers
	years
	texts
	enums
	sets
	binaries
	bitStrings
	documents // JSON
	uuids
	dates // with or without a time of day
	times
	zonedTimes
	intervals
	shapes
	vectors
	arrays
	addresses // IP
	macs
	hstores
	composites
	ranges
	multiranges
	// opaque are the types that rowrelay knows only by their text.
	opaque

	// written are those whose text may be any type's.
	written  = texts | enums
	numerals = booleans | numbers | years | bitStrings
	// printed are those that JSON has no form for but their text.
	printed = enums | uuids | dates | times | zonedTimes | intervals | addresses | macs
)

// takes has, for a column's family, those of the sources that have values for it. Any other pair
// could meet only in spelling, as the number 20240229 and a date do, and is refused.
var takes = map[family]family{
	booleans:    numerals&^years | written | documents,
	numbers:     numerals | written | sets | documents,
	years:       numbers | years | written,
	texts:       ^family(0),
	enums:       booleans | numbers | years | written | sets | binaries,
	sets:        written | sets | arrays | documents,
	binaries:    written | sets | binaries | bitStrings | documents | uuids | shapes | vectors | addresses | macs,
	bitStrings:  numerals | written | binaries,
	documents:   booleans | numbers | years | texts | sets | binaries | documents | vectors | arrays | hstores | printed,
	uuids:       uuids | written | binaries,
	dates:       dates | written,
	times:       times | intervals | written,
	zonedTimes:  times | zonedTimes | written,
	intervals:   times | intervals | written,
	shapes:      shapes | texts | binaries,
	vectors:     vectors | arrays | documents | texts | binaries,
	arrays:      arrays | sets | vectors | documents | texts,
	addresses:   addresses | written | binaries,
	macs:        macs | written | binaries,
	hstores:     hstores | documents | texts,
	composites:  composites | texts,
	ranges:      ranges | texts,
	multiranges: multiranges | texts,
	opaque:      opaque | written,
}

var kindFamilies = map[schema.Kind]family{
	schema.Bool: booleans, schema.Year: years,
	schema.Int: numbers, schema.Decimal: numbers, schema.Money: numbers, schema.Float32: numbers, schema.Float64: numbers,
	schema.Text: texts, schema.Enum: enums, schema.Set: sets, schema.Bytes: binaries, schema.Bits: bitStrings,
	schema.JSON: documents, schema.UUID: uuids, schema.Geometry: shapes, schema.Vector: vectors, schema.Array: arrays,
	schema.Date: dates, schema.Timestamp: dates, schema.TimestampTZ: dates,
	schema.Time: times, schema.TimeTZ: zonedTimes, schema.Interval: intervals,
}

// namedFamilies are those of the types whose kind is Other.
var namedFamilies = map[string]family{
	"oid": numbers, "xid": numbers, "xid8": numbers, "cid": numbers,
	"char": texts, "hstore": hstores, "vector": vectors, "halfvec": vectors, "macaddr": macs, "macaddr8": macs,
	"inet": addresses, "cidr": addresses, "inet4": addresses, "inet6": addresses,
	"point": shapes, "lseg": shapes, "path": shapes, "polygon": shapes, "geometry": shapes, "geography": shapes,
}

// builtInRanges have their bounds' type. A multirange's name has "multi" before "range".
var builtInRanges = map[string]schema.Kind{
	"int4range": schema.Int, "int8range": schema.Int, "numrange": schema.Decimal,
	"daterange": schema.Date, "tsrange": schema.Timestamp, "tstzrange": schema.TimestampTZ,
}

// side is one of a pair of types.
type side struct {
	schema.Type
	family family
	// name is the type's, without schema or modifier.
	name string
	// parts are the families of a composite's fields, or that of a range's bounds.
	parts []family
}

func (s *side) is(some family) bool { return s.family&some != 0 }

func newSide(of schema.Type, name string) *side {
	s := &side{Type: of, name: name, family: kindFamilies[of.Kind]}
	if s.family == 0 {
		s.family = namedFamilies[name]
	}
	if s.family == 0 {
		s.family = opaque
	}
	if of.Kind == schema.Other && name == "char" {
		s.Length = 1
	}
	return s
}

// sourceSide takes the user-defined types that a source's type is made of.
func sourceSide(of schema.Type, made []schema.UserType) *side {
	s := newSide(of, of.Base)
	if of.Kind != schema.Other {
		return s
	}
	at := slices.IndexFunc(made, func(u schema.UserType) bool { return u.Name.Local == of.Base && u.Form != schema.DomainForm })
	if at < 0 {
		single := strings.Replace(of.Base, "multirange", "range", 1)
		bounds, isRange := builtInRanges[single]
		if isRange {
			s.family, s.parts = ranges, []family{kindFamilies[bounds]}
		}
		if isRange && single != of.Base {
			s.family = multiranges
		}
		return s
	}
	switch user := made[at]; user.Form {
	case schema.CompositeForm:
		s.family = composites
		for _, field := range user.Fields {
			s.parts = append(s.parts, sourceSide(field.Type, made).family)
		}
	case schema.RangeForm:
		s.family, s.parts = ranges, []family{sourceSide(*user.Of, made).family}
	case schema.MultirangeForm:
		s.family, s.parts = multiranges, sourceSide(*user.Of, made).parts
	}
	return s
}

// postgresSide looks below domains, and gives their kinds to the types that only the catalog or their names tell.
func (t Target) postgresSide(of schema.Type) *side {
	compound := t.Compounds[of.Native]
	s := newSide(of, localTypeOf(of.Native).name)
	switch {
	case compound.Form == "d":
		return t.postgresSide(parsePostgresType(compound.Parts[0]))
	case compound.Form == "e":
		s.Kind, s.family, s.Labels = schema.Enum, enums, compound.Parts
	case compound.Form == "m":
		s.family, s.parts = multiranges, t.postgresSide(parsePostgresType(compound.Parts[0])).parts
	case compound.Form == "r":
		s.family, s.parts = ranges, []family{t.postgresSide(parsePostgresType(compound.Parts[0])).family}
	case compound.Form == "c":
		s.family = composites
		for _, part := range compound.Parts {
			s.parts = append(s.parts, t.postgresSide(parsePostgresType(part)).family)
		}
	case of.Kind == schema.Other && s.name == "citext":
		s.Kind, s.family = schema.Text, texts
	case of.Kind == schema.Other && s.is(numbers):
		s.Kind, s.Unsigned = schema.Int, true
	}
	return s
}

func (t Target) mysqlSide(existing Existing) *side {
	of := parseMySQLType(existing)
	of.Unsigned = isNumber(of.Kind) && strings.Contains(existing.Type, " unsigned")
	s := newSide(of, of.Base)
	if t.constraints[existing.Name].isJSON {
		s.family = documents
	}
	return s
}

// pairs reports whether a column's type is one for a source's values.
func pairs(from, into *side) bool {
	switch {
	case from.family != into.family:
		return from.is(takes[into.family])
	case from.is(opaque):
		return from.name == into.name || textChecks[into.name] == nil
	}
	// The parts of a composite or a range go as they are spelled.
	return slices.EqualFunc(from.parts, into.parts, func(a, b family) bool {
		return a == b || a&written != 0 && b&(binaries|bitStrings) == 0 || b == texts && a != binaries
	})
}
