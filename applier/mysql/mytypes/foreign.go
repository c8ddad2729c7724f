package mytypes

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

const (
	maxDecimalDigits = 65
	maxDecimalScale  = 30
)

// mapForeign maps a column of another engine, from its decoded values.
func (t Target) mapForeign(c *column) error {
	if err := c.DecodePlain(); err != nil {
		return err
	}
	source := &c.source.Type
	c.kept = schema.Type{Kind: source.Kind}
	c.form = formOf(source.Kind)
	switch source.Kind {
	case schema.Bool:
		c.declared = "tinyint(1)"
		c.form = numberForm
	case schema.Int:
		c.declared = typemap.IntegerFor(source, "smallint", "int", "bigint", "bigint unsigned")
	case schema.Decimal:
		t.mapDecimal(c)
	case schema.Money:
		c.declared = "decimal(19,2)"
		c.form = numberForm
	case schema.Float32:
		c.declared = "float"
		c.finiteFloats(math.MaxFloat32, widenFloat)
	case schema.Float64:
		c.declared = "double"
		c.finiteFloats(math.MaxFloat64, typemap.Copy)
	case schema.Bytes:
		c.asBlob()
	case schema.Bits:
		if source.Base != "bit" || source.Length == 0 || source.Length > 64 {
			t.asText(c, source.Length)
			return nil
		}
		c.declared = fmt.Sprintf("bit(%d)", source.Length)
		c.Convert = typemap.Chain(c.Convert, typemap.Exactly(value.AppendPackedBits), bitsAsNumber)
	case schema.UUID:
		c.kept = schema.Type{Kind: schema.Text, Base: "char", Native: "char(36)", Length: 36, Charset: "ascii", Collation: "ascii_bin"}
		c.form = textForm
		c.spellText()
	case schema.Date:
		c.declared = "date"
		c.boundedDates(schema.Date)
	case schema.Timestamp, schema.TimestampTZ:
		c.declared = fmt.Sprintf("datetime(%d)", source.Scale)
		c.boundedDates(schema.Timestamp)
	case schema.Time:
		c.declared = fmt.Sprintf("time(%d)", source.Scale)
	default:
		t.asText(c, c.source.Codec().MaxTextLength(source))
	}
	return nil
}

func (t Target) mapDecimal(c *column) {
	// A source's scale may be negative, or more than the precision.
	scale := max(c.source.Scale, 0)
	digits := max(c.source.Precision-c.source.Scale, 0) + scale
	if c.source.Precision == 0 || digits > maxDecimalDigits || scale > maxDecimalScale {
		t.asText(c, 0)
		return
	}
	c.declared = fmt.Sprintf("decimal(%d,%d)", digits, scale)
	c.kept.Precision = digits
	c.Substitute = "0 stands for NaN"
	c.Convert = c.UnlessKey(zeroForSpecial)
}

func zeroForSpecial(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if coerce.IsSpecial(raw) {
		return append(dst, '0'), typemap.Substituted, nil
	}
	return append(dst, raw...), 0, nil
}

func (c *column) finiteFloats(largest float64, convert typemap.Converter) {
	c.Substitute = "0 stands for NaN, and the largest number of its sign for an infinity"
	c.Convert = c.UnlessKey(finite(largest, convert))
}

// finite gives substitutes for NaN and the infinities, and converts any other number.
func finite(largest float64, convert typemap.Converter) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		switch string(raw) {
		case "NaN":
			return append(dst, '0'), typemap.Substituted, nil
		case "Infinity":
			return strconv.AppendFloat(dst, largest, 'g', -1, 64), typemap.Substituted, nil
		case "-Infinity":
			return strconv.AppendFloat(dst, -largest, 'g', -1, 64), typemap.Substituted, nil
		}
		return convert(dst, raw)
	}
}

// boundedDates converts another engine's dates to MySQL's years 1 to 9999. In a key the
// infinities become days that aren't in the calendar, so that they meet no other.
func (c *column) boundedDates(into schema.Kind) {
	first, last := "0001-01-01", "9999-12-31"
	if c.source.InKey {
		first, last = "0000-00-00", "9999-12-00"
	}
	switch {
	case into == schema.TimestampTZ && !c.source.InKey:
		first, last = "1970-01-01 00:00:01", "2038-01-19 03:14:07"
	case into != schema.Date && c.source.Kind != schema.Date:
		first, last = first+" 00:00:00", last+" 23:59:59"
	}
	key := c.source.InKey
	c.Substitute = first + " stands for -infinity and dates BC, and " + last + " for infinity and dates after 9999"
	c.Convert = func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		at, err := value.ParseTimestamp(raw)
		switch {
		case err != nil:
			return dst, 0, err
		case at.Year >= 1 && at.Year <= 9999:
			return append(dst, bytes.TrimSuffix(raw, []byte("+00"))...), 0, nil
		case key && at.Infinity == 0:
			return dst, 0, typemap.ErrKeyHasNoEqual
		case at.Infinity > 0 || at.Year > 9999:
			return append(dst, last...), typemap.Substituted, nil
		}
		return append(dst, first...), typemap.Substituted, nil
	}
}
