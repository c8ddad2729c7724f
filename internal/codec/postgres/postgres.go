// Package postgres is the codec of PostgreSQL.
//
// A raw value is the type's text output in UTF-8, with DateStyle "ISO, YMD", TimeZone UTC,
// IntervalStyle postgres, bytea_output hex, extra_float_digits 3, lc_monetary C and search_path pg_catalog.
package postgres

import (
	"encoding/hex"
	"fmt"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Codec implements codec.Codec, which documents its methods.
type Codec struct{}

// TextDecoder has work only for money. Every other type prints its text form.
func (Codec) TextDecoder(t *schema.Type) (value.Decoder, error) {
	if t.Kind == schema.Money {
		return value.Decoder{Append: appendMoney}, nil
	}
	return value.Decoder{}, nil
}

// KeyDecoder is TextDecoder, which has no substitutes.
func (c Codec) KeyDecoder(t *schema.Type) (value.Decoder, error) { return c.TextDecoder(t) }

// BytesDecoder reads bytea's hex, or a bit string's zeros and ones.
func (Codec) BytesDecoder(t *schema.Type) value.Decoder {
	if t.Kind == schema.Bits {
		return value.Decoder{Append: appendPackedBits}
	}
	return value.Decoder{Append: appendBytea}
}

// RawLabels returns the labels themselves.
func (Codec) RawLabels(t *schema.Type) []string { return t.Labels }

// maxLabelLength is PostgreSQL's limit for any name.
const maxLabelLength = 63

// textLengths bound the text of the built-in types that declare no length.
var textLengths = map[string]int{
	"name": 63, "char": 4, "timetz": 24, "interval": 100,
	"inet": 49, "cidr": 49, "macaddr": 17, "macaddr8": 23, "pg_lsn": 17,
}

// MaxTextLength knows the declared lengths, and those of some built-in types.
func (Codec) MaxTextLength(t *schema.Type) int {
	if t.Kind == schema.Enum {
		return maxLabelLength
	}
	declared := 0
	if t.Kind == schema.Text {
		declared = t.Length
	}
	if t.Defined != nil { // whose name may be that of a built-in type
		return declared
	}
	return max(declared, textLengths[t.Base])
}

// Show returns the raw text.
func (Codec) Show(_ *schema.Type, raw []byte) string { return string(raw) }

// DefaultNamespace is public in every database.
func (Codec) DefaultNamespace(string) string { return "public" }

// FoldsColumnNames is false: "a" and "A" are two columns.
func (Codec) FoldsColumnNames() bool { return false }

// PadsFractions is false: the server drops a fraction's trailing zeros.
func (Codec) PadsFractions() bool { return false }

// ComparesTextByBytes holds for the default collation, which is always deterministic.
func (Codec) ComparesTextByBytes(t *schema.Type) bool { return t.Collation == "" && t.Base != "citext" }

// LogPosition is the LSN, as the server prints it.
func (Codec) LogPosition(record *schema.Record) string {
	if record.Offset == 0 {
		return ""
	}
	return fmt.Sprintf("%X/%X", record.Offset>>32, uint32(record.Offset))
}

// appendBytea appends the bytes that a text such as \x00ff stands for.
func appendBytea(dst, raw []byte) (out []byte, exact bool, err error) {
	if len(raw) < 2 || raw[0] != '\\' || raw[1] != 'x' {
		return dst, true, value.Malformed("bytea")
	}
	out, err = hex.AppendDecode(dst, raw[2:])
	if err != nil {
		return dst, true, value.Malformed("bytea")
	}
	return out, true, nil
}

func appendPackedBits(dst, raw []byte) (out []byte, exact bool, err error) {
	out, err = value.AppendPackedBits(dst, raw)
	return out, true, err
}

// appendMoney appends an amount such as -$1,234.50 as a plain decimal: -1234.50.
func appendMoney(dst, raw []byte) (out []byte, exact bool, err error) {
	if len(raw) > 0 && raw[0] == '-' {
		dst = append(dst, '-')
		raw = raw[1:]
	}
	point := len(raw) - len(".00")
	if point < 2 || raw[0] != '$' || raw[point] != '.' || !isDigit(raw[1]) {
		return dst, true, value.Malformed("money")
	}
	for i := 1; i < len(raw); i++ {
		switch {
		case isDigit(raw[i]) || i == point:
			dst = append(dst, raw[i])
		case raw[i] != ',' || i > point:
			return dst, true, value.Malformed("money")
		}
	}
	return dst, true, nil
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
