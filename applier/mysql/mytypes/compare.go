package mytypes

import (
	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/schema"
)

func (s *storage) Match(column, operand string) string {
	if operand == "NULL" && s.form == timeForm {
		return column + " <=> NULL" // IS NULL may hold for a zero date
	}
	if operand == "NULL" {
		return column + " IS NULL"
	}
	operand = s.Sought(operand)
	left, right := s.Exact(column), s.Exact(operand)
	switch {
	case s.form == floatForm:
		left, right = typemap.IsNegative(column), typemap.IsNegative(operand)
	case left == column:
		return column + " <=> " + operand
	case !s.isString() || s.storedBytes() == typemap.Unbounded:
		return left + " <=> " + right
	}
	// The first half may use an index.
	return "(" + column + " <=> " + operand + " AND " + left + " <=> " + right + ")"
}

func (s *storage) Exact(column string) string {
	switch s.form {
	case textForm, bytesForm:
		return "CAST(" + column + " AS BINARY)"
	case jsonForm:
		return "CAST(CAST(" + column + " AS CHAR) AS BINARY)"
	case ordinalForm:
		return "CAST(" + column + " AS UNSIGNED)"
	case floatForm:
		number := column + " * 1e0" // the hash of a key is part of its table, and stays as it was made
		if !s.source.InKey {
			number = s.signedFloat(column)
		}
		// Other ways to print a number give a FLOAT six digits, and cut the longest doubles.
		return "NULLIF(CAST(CAST(JSON_ARRAY(" + number + ") AS CHAR) AS BINARY), '[null]')"
	}
	return column
}

func (s *storage) Compare(column string) typemap.Comparison {
	how := typemap.Comparison{Select: column}
	switch {
	case s.family == family.Addresses:
		how.Canonical = translate.CanonicalAddress
	case s.form == numberForm:
		how.Canonical = typemap.CanonicalNumber
	case s.form == ordinalForm:
		how.Select = s.Exact(column)
		how.Canonical = typemap.CanonicalNumber
	case s.form == floatForm:
		how.Select = s.signedFloat(column)
		how.Canonical = typemap.CanonicalFloat(typemap.FloatBits(s.kept.Kind), true)
	case s.form == jsonForm && s.native:
		how.Convert = emptyJSONAsNull
	case s.form == jsonForm:
		how.Reprint = s.reprint("", "")
	case typemap.IsDated(s.kept.Kind):
		how.Canonical = typemap.CanonicalTime
		if !typemap.IsDated(s.source.Kind) {
			how.Reprint = s.reprint("CAST(", " AS DATETIME(6))")
		}
	case s.kept.Kind == schema.Time:
		how.Canonical = typemap.CanonicalTime
		if s.source.Kind != schema.Time {
			how.Reprint = s.reprint("CAST(", " AS TIME(6))")
		}
	}
	return how
}

// reprint returns a [typemap.Comparison.Reprint] that puts a literal between two pieces of SQL.
func (s *storage) reprint(before, after string) func([]byte, typemap.Outcome) string {
	return func(data []byte, outcome typemap.Outcome) string {
		return before + string(s.AppendLiteral(nil, data, outcome)) + after
	}
}

// emptyJSONAsNull gives the document that the server reads a JSON value of no bytes as.
func emptyJSONAsNull(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if len(raw) == 0 {
		return append(dst, "null"...), 0, nil
	}
	return append(dst, raw...), 0, nil
}

func (s *storage) JoinClass() string {
	return typemap.JoinClass(s.kept, s.kept.Base) + " " + plainUTF8(s.kept.Collation)
}
