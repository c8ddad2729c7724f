package typemap

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Cast returns PostgreSQL's expression that makes the column's value of a text
// expression, such as $1::text or a column of unnest. Elsewhere it returns text.
func (c *Column) Cast(text string) string {
	if c.engine != Postgres {
		return text
	}
	return "CAST(" + text + " AS " + c.castType() + ")"
}

// AppendLiteral appends converted data as SQL, for any engine. In MySQL it serves
// in VALUES, in SET, and by [Column.Sought] after "key =" or in IN, where it finds the row by index.
func (c *Column) AppendLiteral(dst, data []byte, outcome Outcome) []byte {
	switch c.engine {
	case Postgres:
		dst = appendStandardString(append(dst, "CAST("...), data)
		return append(append(append(dst, " AS "...), c.castType()...), ')')
	case SQLite:
		return c.appendSQLiteLiteral(dst, data)
	}
	switch {
	case outcome&Expression != 0:
		return append(dst, data...)
	case c.form == jsonForm:
		return append(appendMySQLString(append(dst, "CAST("...), data), " AS JSON)"...)
	case c.form == bytesForm:
		return appendInCharset(dst, "binary", data)
	case c.form == textForm && c.kept.Charset != "utf8mb4":
		return appendInCharset(dst, c.kept.Charset, data)
	case c.form == textForm || c.form == timeForm || !isNumeral(data):
		return appendMySQLString(dst, data)
	case c.kept.Kind == schema.Set:
		// The server compares a SET as a signed number.
		mask, _ := value.ParseUint(data)
		return strconv.AppendInt(dst, int64(mask), 10)
	case c.form == floatForm && bytes.IndexByte(data, 'e') < 0:
		return append(append(dst, data...), "e0"...)
	}
	return append(dst, data...)
}

// appendInCharset keeps a statement valid UTF-8, except for long values, which hex would
// double. Quoting is safe in any set: the server finds the string's end by the connection's.
func appendInCharset(dst []byte, charset string, data []byte) []byte {
	const longestHex = 4 << 10
	dst = append(append(append(dst, '_'), charset...), ' ')
	if len(data) <= longestHex && !utf8.Valid(data) {
		return appendHex(dst, data)
	}
	return appendMySQLString(dst, data)
}

// isNumeral reports whether data is safe in SQL without quotes.
func isNumeral(data []byte) bool {
	for i, b := range data {
		if b-'0' > 9 && b != '.' && b != 'e' && (b != '-' && b != '+' || i > 0 && data[i-1] != 'e') {
			return false
		}
	}
	return len(data) > 0 && data[0] != 'e'
}

func (c *Column) appendSQLiteLiteral(dst, data []byte) []byte {
	switch bound := c.Bind(data).(type) {
	case int64:
		return strconv.AppendInt(dst, bound, 10)
	case float64:
		if math.IsInf(bound, 0) {
			return append(strconv.AppendFloat(dst, math.Copysign(9, bound), 'f', 0, 64), "e999"...)
		}
		return strconv.AppendFloat(dst, bound, 'e', -1, 64)
	case []byte:
		return appendHex(dst, data)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return append(appendHex(append(dst, "CAST("...), data), " AS TEXT)"...)
	}
	return appendStandardString(dst, data)
}

func appendHex(dst, data []byte) []byte {
	return append(hex.AppendEncode(append(dst, "X'"...), data), '\'')
}

func appendStandardString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for piece := range bytes.SplitAfterSeq(text, []byte("'")) {
		if dst = append(dst, piece...); bytes.HasSuffix(piece, []byte("'")) {
			dst = append(dst, '\'')
		}
	}
	return append(dst, '\'')
}

func appendMySQLString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		switch b {
		case '\'', '\\':
			dst, start = append(append(dst, text[start:i]...), b, b), i+1
		case 0:
			dst, start = append(append(dst, text[start:i]...), '\\', '0'), i+1
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

// Default returns what follows DEFAULT in DDL for a source's value, to fill old
// rows with when the column is added. If ok is false the target has no such
// default: add the column as nullable, and UPDATE it.
func (c *Column) Default(raw []byte) (sql string, ok bool) {
	data, outcome, err := c.Convert(nil, raw)
	if err != nil || outcome&(Expression|Lenient) != 0 {
		return "", false
	}
	literal := string(c.AppendLiteral(nil, data, outcome))
	switch {
	case c.engine == Postgres:
		return literal, true
	case c.engine == SQLite:
		// SQLite reads a whole REAL in an added column's default as an integer.
		return literal, c.form != floatForm && !strings.HasPrefix(literal, "CAST(")
	case c.kept.Kind == schema.Enum:
		label, err := value.AppendEnum(nil, data, c.kept.Labels)
		return string(appendLabel(nil, string(label))), err == nil
	case c.kept.Kind == schema.Set:
		labels, err := value.AppendSet(nil, data, c.kept.Labels)
		return string(appendLabel(nil, string(labels))), err == nil && !slices.Contains(c.kept.Labels, "")
	case c.storedBytes() != unbounded:
		return literal, true
	case len(data) == 0:
		return "('')", c.isString()
	}
	// MySQL's large types take only an expression, whose text it keeps in three-byte UTF-8.
	return "(" + string(appendHex(nil, data)) + ")", c.isString() && c.engine == MySQL && len(data) < 1<<12
}

// Load returns, for LOAD DATA with CHARACTER SET binary, the expression to SET the
// column to from a user variable such as @v1. It returns "" if the field can go straight in.
func (c *Column) Load(variable string) string {
	switch {
	case c.form == ordinalForm:
		return "CAST(" + variable + " AS UNSIGNED)"
	case c.form == jsonForm || c.kept.Kind == schema.UUID || c.kept.Kind == schema.Other:
		return "CONVERT(" + variable + " USING utf8mb4)"
	}
	return ""
}

// Match returns a condition that holds if the column has exactly the operand's
// value, or both are NULL: case, padding, scale, the sign of zero and SQLite's
// storage class all count. The operand is a result of Cast or AppendLiteral, NULL,
// a column of the same type, or in SQLite a numbered parameter. It may appear more than once.
func (c *Column) Match(column, operand string) string {
	if operand == "NULL" {
		switch {
		case c.engine == Postgres:
			return c.Exact(column) + " IS NULL" // which a composite of NULLs isn't, as text
		case c.form == timeForm:
			return column + " <=> NULL" // MySQL's IS NULL may hold for a zero date
		}
		return column + " IS NULL"
	}
	operand = c.Sought(operand)
	left, right := c.Exact(column), c.Exact(operand)
	switch {
	case c.engine == Postgres:
		return "(" + left + " = " + right + " OR " + left + " IS NULL AND " + right + " IS NULL)"
	case c.engine == SQLite:
		return c.matchInSQLite(column, operand)
	case c.form == floatForm:
		left, right = isNegative(column), isNegative(operand)
	case left == column:
		return column + " <=> " + operand
	case !c.isString() || c.storedBytes() == unbounded:
		return left + " <=> " + right
	}
	// The first half may use an index.
	return "(" + column + " <=> " + operand + " AND " + left + " <=> " + right + ")"
}

// isNegative holds for -0 too.
func isNegative(number string) string { return "(atan2(" + number + ", -1) < 0)" }

// Exact returns an expression of a column, or in PostgreSQL of a Cast, that can be
// compared, hashed and grouped, and is equal only for the very same values.
func (c *Column) Exact(column string) string {
	switch c.engine {
	case Postgres:
		switch {
		case c.plainEqual:
			return column
		case c.native && c.source.Base == "bpchar":
			// A cast to text drops trailing spaces.
			return `(pg_catalog.textin(pg_catalog.bpcharout(` + column + `)) COLLATE "C")`
		}
		return `(CAST(` + column + ` AS text) COLLATE "C")`
	case SQLite:
		if c.form == floatForm {
			column = "iif(" + column + " = 0 AND " + isNegative(column) + ", '-0', " + c.withClass(column) + ")"
		} else {
			column = c.withClass(column)
		}
		return column + " COLLATE BINARY"
	}
	switch c.form {
	case textForm, bytesForm:
		return "CAST(" + column + " AS BINARY)"
	case jsonForm:
		return "CAST(CAST(" + column + " AS CHAR) AS BINARY)"
	case ordinalForm:
		return "CAST(" + column + " AS UNSIGNED)"
	case floatForm:
		number := column + " * 1e0" // the hash of a key is part of its table, and stays as it was made
		if !c.key {
			number = c.signedFloat(column)
		}
		// Other ways to print a number give a FLOAT six digits, and cut the longest doubles.
		return "NULLIF(CAST(CAST(JSON_ARRAY(" + number + ") AS CHAR) AS BINARY), '[null]')"
	}
	return column
}
