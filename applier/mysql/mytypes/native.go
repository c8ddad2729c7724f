package mytypes

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/value"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// mapNative keeps a column as it is, but for what MySQL or MariaDB lacks of the other.
func (t Target) mapNative(c *column) error {
	source := &c.source.Type
	c.declared = source.Native
	c.kept = *source
	c.native = true
	c.form = formOf(source.Kind)
	switch source.Kind {
	case schema.Decimal:
		if !t.MariaDB && source.Scale > maxDecimalScale {
			t.asText(c, maxDecimalDigits+len("-0."))
		}
	case schema.Float32:
		c.Convert = widenFloat
	case schema.Bits:
		c.Convert = bitsAsNumber
	case schema.Text:
		return t.keepText(c)
	case schema.Enum, schema.Set:
		t.keepLabels(c)
	case schema.JSON:
		if t.MariaDB {
			// Its JSON is this, with a check that refuses deep documents.
			t.asText(c, 0)
		} else {
			c.Convert = exactJSON
		}
	case schema.Geometry:
		c.declared = strings.Replace(c.declared, "geomcollection", "geometrycollection", 1)
	case schema.Vector:
		if t.MariaDB || t.Version < 90000 {
			c.asBlob()
		}
	case schema.UUID, schema.Other:
		if !t.MariaDB || t.Version < 101000 {
			t.asText(c, 45)
		}
	}
	return nil
}

// exactCollation tells all UTF-8 texts apart, trailing spaces included.
func (t Target) exactCollation() string {
	if t.MariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

const maxVarchar = 16383 // characters of utf8mb4

// asText keeps a column as UTF-8 of at most that many characters, or of any number for 0.
func (t Target) asText(c *column, length int) {
	c.kept = schema.Type{Kind: schema.Text, Base: "longtext", Native: "longtext", Charset: "utf8mb4", Collation: t.exactCollation()}
	if length > 0 && length <= maxVarchar {
		c.kept.Base = "varchar"
		c.kept.Length = length
		c.kept.Native = fmt.Sprintf("varchar(%d)", length)
	}
	c.form = textForm
	c.native = false
	c.spellText()
}

func (c *column) asBlob() {
	c.declared = "longblob"
	c.form = bytesForm
	c.native = false
	c.kept = schema.Type{Kind: schema.Bytes, Base: "longblob"}
}

func (c *column) spellText() {
	c.declared = c.kept.Native + " CHARACTER SET " + c.kept.Charset + " COLLATE " + c.kept.Collation
}

func (t Target) keepText(c *column) error {
	c.kept.Collation = t.collationFor(&c.source.Type, c.source.InKey)
	if c.kept.Collation != "" {
		c.spellText()
		return nil
	}
	length := 0
	if typemap.DeclaredBytes(&c.source.Type, 1) != typemap.Unbounded && !c.source.InKey {
		length = c.source.Length
	}
	t.asText(c, length)
	return c.Decode()
}

// collationFor returns the column's own collation, or the nearest in its character
// set, or "". With distinct, the nearest is one that tells apart all that it does.
func (t Target) collationFor(source *schema.Type, distinct bool) string {
	own := source.Collation
	charset := source.Charset
	candidates := []string{own, strings.Replace(own, "utf8mb3_", "utf8_", 1), strings.Replace(own, "utf8_", "utf8mb3_", 1)}
	if !distinct && strings.HasSuffix(own, "_ci") {
		candidates = append(candidates, charset+"_0900_ai_ci", charset+"_unicode_520_ci", charset+"_general_ci")
	}
	candidates = append(candidates, charset+"_0900_bin", charset+"_nopad_bin")
	if !distinct || !strings.Contains(own, "nopad") && !strings.Contains(own, "0900") {
		candidates = append(candidates, charset+"_bin")
	}
	for _, name := range candidates {
		if t.hasCollation(name) {
			return name
		}
	}
	return ""
}

func (t Target) keepLabels(c *column) {
	// The catalog's own spelling of labels loses characters outside the BMP.
	spelling := append([]byte(c.source.Kind), '(')
	for i, label := range c.source.Labels {
		if i > 0 {
			spelling = append(spelling, ',')
		}
		spelling = appendLabel(spelling, label)
	}
	c.kept.Native = string(append(spelling, ')'))
	c.kept.Collation = t.collationFor(&c.source.Type, true)
	if c.kept.Collation == "" {
		c.kept.Charset = "utf8mb4"
		c.kept.Collation = t.exactCollation()
	}
	c.spellText()
	if c.source.Kind == schema.Enum {
		c.Convert = enumNumber
	}
}

func appendLabel(dst []byte, label string) []byte {
	if !utf8.ValidString(label) {
		return typemap.AppendHex(dst, []byte(label))
	}
	return appendString(dst, []byte(label))
}

// enumNumber marks the invalid value, which only the lenient mode takes.
func enumNumber(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if string(raw) == "0" {
		return append(dst, '0'), typemap.Lenient, nil
	}
	return append(dst, raw...), 0, nil
}

// widenFloat writes a FLOAT as the double that equals it. The server reads every
// number as a double: the short form wouldn't compare equal, and the largest would overflow.
func widenFloat(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	f, err := strconv.ParseFloat(string(raw), 32)
	if err != nil {
		return dst, 0, value.ErrMalformed
	}
	return strconv.AppendFloat(dst, f, 'g', -1, 64), 0, nil
}

// bitsAsNumber takes packed bits.
func bitsAsNumber(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if len(raw) > 8 {
		return dst, 0, value.ErrMalformed
	}
	return strconv.AppendUint(dst, binread.BigEndian(raw), 10), 0, nil
}
