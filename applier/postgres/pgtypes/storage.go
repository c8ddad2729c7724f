package pgtypes

import (
	"bytes"
	"slices"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/schema"
)

// storage implements [typemap.Storage].
type storage struct {
	typemap.Defaults
	source *typemap.Source
	// cast is the column's type, without its collation.
	cast string
	// native says that the type and the values are the source's own.
	native bool
	// plainEqual says that "=" holds only for the very same values.
	plainEqual bool
	// family is the family of the user's type, if values are converted to it.
	family family.Set
}

func (s *storage) Cast(text string) string { return "CAST(" + text + " AS " + s.castType() + ")" }

// castType is the type that a value is cast to. An explicit cast to a length would cut it, and a
// cascade looks for its parent's value, which may be longer than the column. An assignment refuses instead.
func (s *storage) castType() string {
	if s.native {
		return s.cast
	}
	return unboundedText(s.cast)
}

func (s *storage) AppendLiteral(dst, data []byte, _ typemap.Outcome) []byte {
	dst = typemap.AppendString(append(dst, "CAST("...), data)
	dst = append(dst, " AS "...)
	dst = append(dst, s.castType()...)
	return append(dst, ')')
}

func (s *storage) DefaultLiteral(data []byte) (sql string, ok bool) {
	return string(s.AppendLiteral(nil, data, 0)), true
}

func (s *storage) Match(column, operand string) string {
	left := s.Exact(column)
	if operand == "NULL" {
		return left + " IS NULL" // which a composite of NULLs isn't, as text
	}
	right := s.Exact(operand)
	return "(" + left + " = " + right + " OR " + left + " IS NULL AND " + right + " IS NULL)"
}

// Exact also takes a result of Cast.
func (s *storage) Exact(column string) string {
	switch {
	case s.plainEqual:
		return column
	case s.native && s.source.Base == "bpchar":
		// A cast to text drops trailing spaces.
		return `(pg_catalog.textin(pg_catalog.bpcharout(` + column + `)) COLLATE "C")`
	}
	return `(CAST(` + column + ` AS text) COLLATE "C")`
}

func (s *storage) Compare(column string) typemap.Comparison {
	how := typemap.Comparison{Select: column}
	var known bool
	how.Canonical, known = s.canonical()
	if !known {
		how.Reprint = func(data []byte, outcome typemap.Outcome) string { return string(s.AppendLiteral(nil, data, outcome)) }
	}
	return how
}

// canonical returns the column's [typemap.Comparison.Canonical]. If known is false, only the server can tell how it prints a value.
func (s *storage) canonical() (respell canonical, known bool) {
	source := s.source.Kind
	into := ParseType(s.cast)
	isTime := source == schema.Time && (into.Kind == schema.Time || into.Kind == schema.Interval)
	switch {
	case s.native:
		return s.acrossEncodings(&s.source.Type), true
	case into.Kind == schema.Bytes, into.Base == "json", s.family&(family.BitStrings|family.UUIDs|family.Enums) != 0:
		return nil, true
	case s.family == family.Addresses:
		return translate.CanonicalAddress, true
	case s.family == family.Shapes && translate.IsGeometric(into.Base):
		return translate.CanonicalCoordinates, true
	case s.family == family.Shapes:
		return nil, true
	case into.Base == "bpchar":
		return trimPadding, true
	case into.Kind == schema.Text, into.Kind == source && (source == schema.Bits || source == schema.UUID):
		return nil, true
	case typemap.IsExact(into.Kind) && (typemap.IsExact(source) || source == schema.Year):
		return typemap.CanonicalNumber, true
	case (into.Kind == schema.Float32 || into.Kind == schema.Float64) && typemap.IsNumber(source):
		return typemap.CanonicalFloat(typemap.FloatBits(into.Kind), true), true
	case typemap.IsDated(into.Kind) && typemap.IsDated(source), isTime:
		return typemap.CanonicalTime, true
	case into.Kind == schema.Bool && source == schema.Int:
		return canonicalBool, true
	}
	return nil, false
}

func canonicalBool(dst, data []byte) []byte {
	return strconv.AppendBool(dst, data[0] == 't' || data[0] == '1')
}

func trimPadding(dst, data []byte) []byte { return append(dst, bytes.TrimRight(data, " ")...) }

func (s *storage) JoinClass() string {
	return typemap.JoinClass(ParseType(s.cast), localTypeOf(s.cast).name)
}

func (s *storage) IsAltered(existing typemap.Existing) bool {
	return localTypeOf(s.cast) != localTypeOf(existing.Type)
}

func (s *storage) FromSourceText(column string) string {
	if s.source.Kind == schema.Bytes {
		return s.Cast("pg_catalog.convert_from(" + column + ", 'UTF8')")
	}
	return s.Cast("CAST(" + column + " AS text)")
}

// madeOf returns the types of the parts of a source's user-defined type, and the form that holds them.
// It has no parts for any other type.
func (s *storage) madeOf(of *schema.Type) (parts []*schema.Type, form schema.Form) {
	at := slices.IndexFunc(s.source.UserTypes, func(u schema.UserType) bool { return of.Defined != nil && u.Name == *of.Defined })
	if at < 0 {
		return nil, ""
	}
	user := &s.source.UserTypes[at]
	if user.Of != nil {
		parts = append(parts, user.Of)
	}
	for i := range user.Fields {
		parts = append(parts, &user.Fields[i].Type)
	}
	return parts, user.Form
}
