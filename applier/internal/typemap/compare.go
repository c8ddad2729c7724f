package typemap

import (
	"bytes"
	"strconv"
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

// Comparison is given the column's quoted name. The server's results must be in their columns' own character sets.
func (c *Column) Comparison(column string) Comparison {
	how := c.Compare(column)
	if how.Convert == nil {
		how.Convert = c.Convert
	}
	return how
}

// CanonicalNumber drops the zeros that say nothing from a plain decimal.
func CanonicalNumber(dst, data []byte) []byte {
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

// CanonicalFloat spells the float of that size which a number is read as. -0 is 0 unless signedZero is set.
func CanonicalFloat(bits int, signedZero bool) func(dst, data []byte) []byte {
	return func(dst, data []byte) []byte {
		f, err := strconv.ParseFloat(string(bytes.TrimSpace(data)), bits)
		if err != nil {
			return append(dst, data...)
		}
		if f == 0 && !signedZero {
			f = 0 // which drops the sign of -0
		}
		return strconv.AppendFloat(dst, f, 'x', -1, 64)
	}
}

// CanonicalTime drops UTC's offset, a fraction's trailing zeros, and a date's midnight.
func CanonicalTime(dst, data []byte) []byte {
	data, isBC := bytes.CutSuffix(data, []byte(" BC"))
	data = bytes.TrimSuffix(data, []byte("+00"))
	if bytes.IndexByte(data, '.') >= 0 {
		data = bytes.TrimSuffix(bytes.TrimRight(data, "0"), []byte("."))
	}
	dst = append(dst, bytes.TrimSuffix(data, []byte(" 00:00:00"))...)
	if isBC {
		dst = append(dst, " BC"...)
	}
	return dst
}
