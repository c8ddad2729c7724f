package mytypes

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	mycodec "rowrelay/internal/codec/mysql"
	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// form is how converted data is written.
type form uint8

const (
	textForm   form = iota
	numberForm      // digits that need no quotes
	bytesForm
	timeForm    // quoted, and compared as it is
	floatForm   // a double's literal
	ordinalForm // the number of a BIT, ENUM, SET or YEAR
	jsonForm
)

func formOf(kind schema.Kind) form {
	switch kind {
	case schema.Int, schema.Decimal:
		return numberForm
	case schema.Float32, schema.Float64:
		return floatForm
	case schema.Bits, schema.Enum, schema.Set, schema.Year:
		return ordinalForm
	case schema.Bytes, schema.Geometry, schema.Vector:
		return bytesForm
	case schema.Text:
		return textForm
	case schema.JSON:
		return jsonForm
	}
	return timeForm
}

// storage implements [typemap.Storage] and [typemap.Packing].
type storage struct {
	typemap.Defaults
	source  *typemap.Source
	mariaDB bool
	// declared is the column's type for DDL, and kept the same as far as sizes and labels go.
	declared string
	kept     schema.Type
	form     form
	// native says that the type and the values are the source's own.
	native bool
	// family is the family of the user's type, if values are converted to it.
	family family.Set
}

func storageOf(c *typemap.Column) *storage { return c.Storage.(*storage) }

// unit is the most bytes that one of a string's characters takes.
func (s *storage) unit() int {
	if charset, err := charsets.Named(s.kept.Charset); err == nil && s.kept.Kind == schema.Text {
		return charset.MaxBytes()
	}
	return 1
}

func (s *storage) isString() bool { return s.kept.Kind == schema.Text || s.kept.Kind == schema.Bytes }

// storedBytes bounds the size of the column's value in MySQL.
func (s *storage) storedBytes() int {
	switch s.kept.Kind {
	case schema.Text, schema.Bytes:
		return typemap.DeclaredBytes(&s.kept, s.unit())
	case schema.JSON, schema.Geometry, schema.Vector:
		return typemap.Unbounded
	case schema.Int:
		return cmp.Or(s.kept.Length, 8)
	case schema.Decimal:
		return s.kept.Precision/2 + 2
	case schema.Money, schema.UUID, schema.Other:
		return 16
	}
	return 8
}

func (s *storage) TakesPrefix() bool { return s.isString() }

// AppendLiteral is [typemap.Storage.AppendLiteral] without an indirect call, for the path of every value.
func AppendLiteral(c *typemap.Column, dst, data []byte, outcome typemap.Outcome) []byte {
	return storageOf(c).AppendLiteral(dst, data, outcome)
}

func (s *storage) AppendLiteral(dst, data []byte, outcome typemap.Outcome) []byte {
	switch {
	case outcome&typemap.Expression != 0:
		return append(dst, data...)
	case s.form == jsonForm:
		dst = append(dst, "CAST("...)
		dst = appendString(dst, data)
		return append(dst, " AS JSON)"...)
	case s.form == bytesForm:
		return appendInCharset(dst, "binary", data)
	case s.form == textForm && s.kept.Charset != "utf8mb4":
		return appendInCharset(dst, s.kept.Charset, data)
	case s.form == textForm || s.form == timeForm || !typemap.IsNumeral(data):
		return appendString(dst, data)
	case s.kept.Kind == schema.Set:
		// The server compares a SET as a signed number.
		mask, _ := value.ParseUint(data)
		return strconv.AppendInt(dst, int64(mask), 10)
	case s.form == floatForm && bytes.IndexByte(data, 'e') < 0:
		return append(append(dst, data...), "e0"...)
	}
	return append(dst, data...)
}

// appendInCharset keeps a statement valid UTF-8, except for long values, which hex would
// double. Quoting is safe in any set: the server finds the string's end by the connection's.
func appendInCharset(dst []byte, charset string, data []byte) []byte {
	const longestHex = 4 << 10
	dst = append(dst, '_')
	dst = append(dst, charset...)
	dst = append(dst, ' ')
	if len(data) <= longestHex && !utf8.Valid(data) {
		return typemap.AppendHex(dst, data)
	}
	return appendString(dst, data)
}

// appendString appends a literal for text, in which a backslash escapes.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		switch b {
		case '\'', '\\':
			dst = append(append(dst, text[start:i]...), b, b)
			start = i + 1
		case 0:
			dst = append(append(dst, text[start:i]...), '\\', '0')
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

func (s *storage) DefaultLiteral(data []byte) (sql string, ok bool) {
	switch {
	case s.kept.Kind == schema.Enum:
		label, err := mycodec.AppendEnum(nil, data, s.kept.Labels)
		return string(appendLabel(nil, string(label))), err == nil
	case s.kept.Kind == schema.Set:
		labels, err := mycodec.AppendSet(nil, data, s.kept.Labels)
		return string(appendLabel(nil, string(labels))), err == nil && !slices.Contains(s.kept.Labels, "")
	case s.storedBytes() != typemap.Unbounded:
		return string(s.AppendLiteral(nil, data, 0)), true
	case len(data) == 0:
		return "('')", s.isString()
	}
	// MySQL's large types take only an expression, whose text it keeps in three-byte UTF-8.
	return "(" + string(typemap.AppendHex(nil, data)) + ")", s.isString() && !s.mariaDB && len(data) < 1<<12
}

// Load returns, for LOAD DATA with CHARACTER SET binary, the expression to SET a
// column to from a user variable such as @v1. It returns "" if the field can go straight in.
func Load(c *typemap.Column, variable string) string {
	s := storageOf(c)
	switch {
	case s.form == ordinalForm:
		return "CAST(" + variable + " AS UNSIGNED)"
	case s.form == jsonForm || s.kept.Kind == schema.UUID || s.kept.Kind == schema.Other:
		return "CONVERT(" + variable + " USING utf8mb4)"
	}
	return ""
}

func (s *storage) IsAltered(existing typemap.Existing) bool {
	declared, _, _ := strings.Cut(s.declared, " CHARACTER SET ")
	made, found := ParseType(typemap.Existing{Type: declared}), ParseType(existing)
	switch {
	case made.Kind != found.Kind:
		return true
	case made.Kind == schema.Geometry || made.Kind == schema.Year: // which have several spellings, and round nothing
		return false
	case plainUTF8(s.kept.Collation) != plainUTF8(existing.Collation):
		return true
	case made.Kind == schema.Enum || made.Kind == schema.Set:
		kept := s.kept.Labels
		return len(found.Labels) < len(kept) || !slices.EqualFunc(kept, found.Labels[:len(kept)], mayBeListedAs)
	}
	return made.Base != found.Base || !typemap.SameSize(&made, &found) || isUnsigned(declared) != isUnsigned(existing.Type)
}

func plainUTF8(collation string) string { return strings.Replace(collation, "utf8mb3_", "utf8_", 1) }

// mayBeListedAs allows for MySQL's catalog, which loses what isn't UTF-8 of up to three bytes.
func mayBeListedAs(label, listed string) bool {
	isLost := func(r rune) bool { return r > 0xFFFF || r == utf8.RuneError }
	return label == listed || strings.ContainsFunc(label, isLost)
}
