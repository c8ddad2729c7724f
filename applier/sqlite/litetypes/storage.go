package litetypes

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// form is the storage class that converted data is bound as.
type form uint8

const (
	textForm   form = iota
	numberForm      // INTEGER, if it fits
	floatForm       // REAL, but for NaN
	bytesForm
)

// storage implements [typemap.Storage].
type storage struct {
	typemap.Defaults
	source *typemap.Source
	// declared is empty for a column that must have no affinity.
	declared   string
	form       form
	translated bool
}

func storageOf(c *typemap.Column) *storage { return c.Storage.(*storage) }

// Bind returns converted data as an argument for SQLite: an int64, a float64, a
// string, or a []byte that shares data's memory and is never nil.
func Bind(c *typemap.Column, data []byte) driver.Value { return storageOf(c).bind(data) }

func (s *storage) bind(data []byte) driver.Value {
	switch s.form {
	case numberForm:
		if n, err := strconv.ParseInt(string(data), 10, 64); err == nil {
			return n
		}
	case floatForm:
		// SQLite would store NaN as NULL.
		if f, err := strconv.ParseFloat(string(data), 64); err == nil && string(data) != "NaN" {
			return f
		}
	case bytesForm:
		if data == nil {
			return []byte{}
		}
		return data
	}
	return string(data)
}

func (s *storage) AppendLiteral(dst, data []byte, _ typemap.Outcome) []byte {
	switch bound := s.bind(data).(type) {
	case int64:
		return strconv.AppendInt(dst, bound, 10)
	case float64:
		if math.IsInf(bound, 0) {
			return append(strconv.AppendFloat(dst, math.Copysign(9, bound), 'f', 0, 64), "e999"...)
		}
		return strconv.AppendFloat(dst, bound, 'e', -1, 64)
	case []byte:
		return typemap.AppendHex(dst, data)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		dst = append(dst, "CAST("...)
		dst = typemap.AppendHex(dst, data)
		return append(dst, " AS TEXT)"...)
	}
	return typemap.AppendString(dst, data)
}

func (s *storage) DefaultLiteral(data []byte) (sql string, ok bool) {
	literal := string(s.AppendLiteral(nil, data, 0))
	// SQLite reads a whole REAL in an added column's default as an integer.
	return literal, s.form != floatForm && !strings.HasPrefix(literal, "CAST(")
}

// mixesClasses reports whether a column of numbers has no affinity. It then keeps
// the integer 1 apart from the real 1.0, which divide differently and yet compare equal.
func (s *storage) mixesClasses() bool {
	return (s.form == numberForm || s.form == floatForm) && affinityOf(s.declared) == noAffinity
}

// withClass returns a column's value, as a text that is no number if it has another storage class than Bind gives.
func (s *storage) withClass(column string) string {
	if !s.mixesClasses() {
		return column
	}
	wrong := "real"
	if s.form == floatForm {
		wrong = "integer"
	}
	return "iif(typeof(" + column + ") = '" + wrong + "', '" + wrong + " ' || " + column + ", " + column + ")"
}

// Match starts with the bare column, which may use an index, and gives the operand its affinity.
func (s *storage) Match(column, operand string) string {
	if operand == "NULL" {
		return column + " IS NULL"
	}
	conditions := []string{column + " COLLATE BINARY IS " + operand}
	if s.form == floatForm {
		conditions = append(conditions, typemap.IsNegative(column)+" IS "+typemap.IsNegative(operand))
	}
	if s.mixesClasses() {
		conditions = append(conditions, "typeof("+column+") = typeof("+operand+")")
	}
	return "(" + strings.Join(conditions, " AND ") + ")"
}

func (s *storage) Exact(column string) string {
	exact := s.withClass(column)
	if s.form == floatForm {
		exact = "iif(" + column + " = 0 AND " + typemap.IsNegative(column) + ", '-0', " + exact + ")"
	}
	return exact + " COLLATE BINARY"
}

func (s *storage) Compare(column string) typemap.Comparison {
	how := typemap.Comparison{Select: "+" + column} // which hides the declared type, or the driver would parse dates
	if !s.source.InKey {
		how.Select = s.withClass(how.Select) // a key must be read as it can be found again
	}
	into := affinityOf(s.declared)
	switch {
	case s.form == floatForm || into == realAffinity && s.form != bytesForm:
		how.Canonical = typemap.CanonicalFloat(64, true)
	case into == numericAffinity && s.form == textForm:
		how.Canonical = canonicalNumeric
	}
	return how
}

// JoinClass goes by what is stored, since a column holds any value.
func (s *storage) JoinClass() string {
	class := fmt.Sprint(s.form, s.translated && s.source.Kind != schema.UUID)
	if s.form == textForm {
		class += fmt.Sprint(" ", affinityOf(s.declared))
	}
	return class
}

func (s *storage) IsAltered(existing typemap.Existing) bool {
	return affinityOf(s.declared) != affinityOf(existing.Type)
}
