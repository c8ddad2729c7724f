// Package mysql is the codec of MySQL and MariaDB.
//
// The form of a raw value depends on the column's [schema.Kind]:
//
//	Int, Year          decimal digits, unpadded: -5, 2024, 0
//	Decimal            plain digits with exactly Scale of them after the point
//	Float32, Float64   strconv's shortest 'g' form at that width
//	Text               the stored bytes, in Type.Charset; CHAR without its padding
//	Bytes              the stored bytes; BINARY(n) with its padding
//	Bits               big-endian, in (Length+7)/8 bytes
//	Enum               the label's number in decimal, from 1; 0 is the invalid value
//	Set                the members' bit mask in decimal
//	Date               2024-02-29; zero and impossible dates as stored
//	Time               [-]HH:MM:SS, up to 838 hours, and exactly Scale fraction digits
//	Timestamp          DATETIME: 2024-02-29 13:00:00, and exactly Scale fraction digits
//	TimestampTZ        TIMESTAMP: the same, in UTC
//	JSON               UTF-8, exactly as MySQL prints the document
//	Geometry           a little-endian SRID of four bytes, then WKB
//	Vector             little-endian float32s
//	UUID, Other        as the server prints it (MariaDB's UUID, INET4 and INET6)
package mysql

import (
	"encoding/hex"
	"fmt"
	"strings"

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Codec implements codec.Codec, which documents its methods.
type Codec struct{}

// TextDecoder converts character sets, and spells labels and bits.
func (Codec) TextDecoder(t *schema.Type) (value.Decoder, error) {
	switch t.Kind {
	case schema.Text, schema.JSON:
		set, err := charsetOf(t)
		if err != nil {
			return value.Decoder{}, err
		}
		decode := func(dst, raw []byte) ([]byte, bool, error) {
			dst, exact := set.AppendUTF8(dst, raw)
			return dst, exact, nil
		}
		return value.Decoder{Append: decode, Substitute: "U+FFFD stands for a character that the target can't hold"}, nil
	case schema.Enum, schema.Set:
		return labelDecoder(t, ""), nil
	case schema.Bits:
		length := t.Length
		decode := func(dst, raw []byte) ([]byte, bool, error) {
			dst, err := value.AppendBitText(dst, raw, length)
			return dst, true, err
		}
		return value.Decoder{Append: decode}, nil
	}
	return value.Decoder{}, nil
}

// KeyDecoder marks its substitutes with U+FFFF.
func (c Codec) KeyDecoder(t *schema.Type) (value.Decoder, error) {
	switch t.Kind {
	case schema.Text, schema.JSON:
		set, err := charsetOf(t)
		if err != nil {
			return value.Decoder{}, err
		}
		decode := func(dst, raw []byte) ([]byte, bool, error) {
			dst, exact := set.AppendDistinct(dst, raw)
			return dst, exact, nil
		}
		const substitute = "U+FFFF and two hex digits stand for each byte of a character that the target can't hold or tell from another"
		return value.Decoder{Append: decode, Substitute: substitute}, nil
	case schema.Enum, schema.Set:
		return labelDecoder(t, "\uFFFF"), nil
	}
	return c.TextDecoder(t)
}

func charsetOf(t *schema.Type) (*charsets.Charset, error) {
	if t.Kind == schema.JSON {
		return charsets.Named("utf8mb4")
	}
	return charsets.Named(t.Charset)
}

// BytesDecoder has no work: the raw values are the bytes.
func (Codec) BytesDecoder(*schema.Type) value.Decoder { return value.Decoder{} }

// MaxTextLength knows the lengths of CHAR and VARCHAR.
func (Codec) MaxTextLength(t *schema.Type) int {
	if t.Base == "char" || t.Base == "varchar" {
		return t.Length
	}
	return 0
}

// Show writes bytes in hex.
func (c Codec) Show(t *schema.Type, raw []byte) string {
	switch t.Kind {
	case schema.Text, schema.Enum, schema.Set:
		decoder, err := c.TextDecoder(t)
		if err != nil {
			return string(raw)
		}
		text, _, _ := decoder.Append(nil, raw) // a malformed value shows as empty
		return string(text)
	case schema.Bytes, schema.Bits, schema.Geometry, schema.Vector:
		return "0x" + hex.EncodeToString(raw)
	}
	return string(raw)
}

// DefaultNamespace is the database itself.
func (Codec) DefaultNamespace(database string) string { return database }

// FoldsColumnNames is true on every platform.
func (Codec) FoldsColumnNames() bool { return true }

// PadsFractions is true, since MySQL prints all digits of a second that the type has, even zeros.
func (Codec) PadsFractions() bool { return true }

// ComparesTextByBytes holds for the binary collations.
func (Codec) ComparesTextByBytes(t *schema.Type) bool { return strings.HasSuffix(t.Collation, "_bin") }

// LogPosition is the binlog's file and the offset in it.
func (Codec) LogPosition(record *schema.Record) string {
	if record.Origin.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", record.Origin.File, record.Offset)
}
