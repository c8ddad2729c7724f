package typemap

import (
	"bytes"
	"math"
	"strconv"

	"rowrelay/schema"
)

// Comparison says how to tell whether a column holds a source's value.
type Comparison struct {
	// Select is the expression that reads the column.
	Select string
	// Convert gives what Select would read, up to Canonical, unless Reprint is set.
	Convert Converter
	// Reprint, if set, returns an expression by which the server gives that for converted data.
	Reprint func(data []byte, outcome Outcome) string
	// Canonical appends one spelling for all that mean the same value. It is nil if there is only one.
	Canonical func(dst, data []byte) []byte
}

// Comparison takes the column's quoted name. MySQL's results must be in their columns' own character sets.
func (c *Column) Comparison(column string) Comparison {
	how := Comparison{Select: column, Convert: c.Convert}
	switch c.engine {
	case Postgres:
		c.compareInPostgres(&how)
	case SQLite:
		c.compareInSQLite(&how)
	default:
		c.compareInMySQL(&how)
	}
	return how
}

func (c *Column) compareInPostgres(how *Comparison) {
	source, into := c.source.Kind, parsePostgresType(c.cast)
	switch {
	case c.native:
		how.Canonical = c.acrossEncodings(&c.source)
	case into.Kind == schema.Bytes, into.Base == "json", c.family&(bitStrings|uuids|enums) != 0:
	case c.family == addresses:
		how.Canonical = canonicalAddress
	case c.family == shapes:
		if geometricShapes[into.Base] != "" {
			how.Canonical = canonicalCoordinates
		}
	case into.Base == "bpchar":
		how.Canonical = trimPadding
	case into.Kind == schema.Text, into.Kind == source && (source == schema.Bits || source == schema.UUID):
	case (into.Kind == schema.Int || into.Kind == schema.Decimal) && (source == schema.Int || source == schema.Decimal || source == schema.Year):
		how.Canonical = canonicalNumber
	case (into.Kind == schema.Float32 || into.Kind == schema.Float64) && isNumber(source):
		how.Canonical = canonicalFloat(floatBits(into.Kind), true)
	case isDated(into.Kind) && isDated(source), source == schema.Time && (into.Kind == schema.Time || into.Kind == schema.Interval):
		how.Canonical = canonicalTime
	case into.Kind == schema.Bool && source == schema.Int:
		how.Canonical = func(dst, data []byte) []byte { return strconv.AppendBool(dst, data[0] == 't' || data[0] == '1') }
	default:
		how.Reprint = func(data []byte, outcome Outcome) string { return string(c.AppendLiteral(nil, data, outcome)) }
	}
}

func trimPadding(dst, data []byte) []byte { return append(dst, bytes.TrimRight(data, " ")...) }

func (c *Column) compareInMySQL(how *Comparison) {
	reprint := func(around func(literal string) string) {
		how.Reprint = func(data []byte, outcome Outcome) string { return around(string(c.AppendLiteral(nil, data, outcome))) }
	}
	switch kind := c.kept.Kind; {
	case c.family == addresses:
		how.Canonical = canonicalAddress
	case c.form == numberForm:
		how.Canonical = canonicalNumber
	case c.form == ordinalForm:
		how.Select, how.Canonical = c.Exact(how.Select), canonicalNumber
	case c.form == floatForm:
		how.Select, how.Canonical = c.signedFloat(how.Select), canonicalFloat(floatBits(kind), true)
	case c.form == jsonForm && c.native:
		how.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
			if len(raw) == 0 {
				raw = []byte("null")
			}
			return append(dst, raw...), 0, nil
		}
	case c.form == jsonForm:
		reprint(func(literal string) string { return literal })
	case isDated(kind):
		if how.Canonical = canonicalTime; !isDated(c.source.Kind) {
			reprint(func(literal string) string { return "CAST(" + literal + " AS DATETIME(6))" })
		}
	case kind == schema.Time:
		if how.Canonical = canonicalTime; c.source.Kind != schema.Time {
			reprint(func(literal string) string { return "CAST(" + literal + " AS TIME(6))" })
		}
	}
}

func (c *Column) compareInSQLite(how *Comparison) {
	how.Select = "+" + how.Select // which hides the declared type, or the driver would parse dates
	if !c.key {
		how.Select = c.withClass(how.Select) // a key must be read as it can be found again
	}
	switch into := affinityOf(c.Type); {
	case c.form == floatForm || into == realAffinity && c.form != bytesForm:
		how.Canonical = canonicalFloat(64, true)
	case c.form == numberForm:
	case into == numericAffinity && c.form != bytesForm:
		how.Canonical = canonicalNumeric
	}
}

// canonicalNumber drops the zeros that say nothing from a plain decimal.
func canonicalNumber(dst, data []byte) []byte {
	digits, negative := bytes.CutPrefix(data, []byte("-"))
	if bytes.IndexByte(digits, '.') >= 0 {
		digits = bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
	}
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	if negative && len(digits) > 0 {
		dst = append(dst, '-')
	}
	return append(dst, digits...)
}

func canonicalFloat(bits int, signedZero bool) func(dst, data []byte) []byte {
	return func(dst, data []byte) []byte {
		f, err := strconv.ParseFloat(string(bytes.TrimSpace(data)), bits)
		if err != nil {
			return append(dst, data...)
		}
		if f == 0 && !signedZero {
			f = 0
		}
		return strconv.AppendFloat(dst, f, 'x', -1, 64)
	}
}

// canonicalNumeric follows SQLite's NUMERIC affinity.
func canonicalNumeric(dst, data []byte) []byte {
	text := string(bytes.TrimSpace(data))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.AppendInt(dst, n, 10)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return canonicalFloat(64, false)(dst, data)
}

// canonicalTime drops UTC's offset, a fraction's trailing zeros, and a date's midnight.
func canonicalTime(dst, data []byte) []byte {
	data, before := bytes.CutSuffix(data, []byte(" BC"))
	if data = bytes.TrimSuffix(data, []byte("+00")); bytes.IndexByte(data, '.') >= 0 {
		data = bytes.TrimSuffix(bytes.TrimRight(data, "0"), []byte("."))
	}
	if dst = append(dst, bytes.TrimSuffix(data, []byte(" 00:00:00"))...); before {
		dst = append(dst, " BC"...)
	}
	return dst
}
