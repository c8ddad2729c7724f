package debezium

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// errNumber never quotes the value, as strconv's errors do.
var errNumber = fmt.Errorf("%w number", value.ErrMalformed)

func booleanCodec(truth byte) mapping {
	return mapping{schema: node{Type: "boolean"}, zero: "false", write: func(dst, raw []byte) ([]byte, error) {
		if len(raw) != 1 {
			return dst, fmt.Errorf("%w boolean", value.ErrMalformed)
		}
		return strconv.AppendBool(dst, raw[0] == truth), nil
	}}
}

// wholeNumberCodec gives int64 for BIGINT UNSIGNED too. The native format writes its upper half as it is.
func (c *converter) wholeNumberCodec(t schema.Type) mapping {
	whole := integerCodec(node{Type: integerWidth(t)})
	switch {
	case !t.Unsigned || t.Length < 8:
	case c.preciseUnsigned:
		return c.preciseCodec(20, 0)
	case c.faithful:
		whole.write = func(dst, raw []byte) ([]byte, error) {
			number, err := strconv.ParseUint(string(raw), 10, 64)
			if err != nil {
				return dst, errNumber
			} else if int64(number) < 0 {
				c.inexact = wrapped
			}
			return strconv.AppendInt(dst, int64(number), 10), nil
		}
	}
	return whole
}

func integerWidth(t schema.Type) string {
	switch {
	case t.Length == 1 && !t.Unsigned:
		return "int8"
	case t.Length == 1, t.Length == 2 && !t.Unsigned:
		return "int16"
	case t.Length == 2, t.Length == 3, t.Length == 4 && !t.Unsigned:
		return "int32"
	default:
		return "int64"
	}
}

func integerCodec(schema node) mapping {
	return mapping{schema: schema, zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		digits := bytes.TrimPrefix(raw, []byte("-"))
		if len(digits) == 0 || digits[0] == '0' && len(digits) > 1 || !allDigits(digits) {
			return dst, errNumber
		}
		return append(dst, raw...), nil
	}}
}

func allDigits(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b < '0' || b > '9' })
}

func floatType(bits int) node {
	if bits == 32 {
		return node{Type: "float"}
	}
	return node{Type: "double"}
}

func floatCodec(t schema.Type) mapping {
	stored, written := 64, 64
	if t.Kind == schema.Float32 {
		stored = 32
		if !strings.Contains(t.Native, ",") { // MySQL's FLOAT(m,d) is widened to a double
			written = 32
		}
	}
	return mapping{schema: floatType(written), zero: "0.0", write: func(dst, raw []byte) ([]byte, error) {
		return writeFloat(dst, raw, stored, written)
	}}
}

func writeFloat(dst, raw []byte, stored, written int) ([]byte, error) {
	number, err := strconv.ParseFloat(string(raw), stored)
	if err != nil {
		return dst, errNumber
	}
	return appendFloat(dst, number, written), nil
}

// preciseCodec has no precision in its schema if that is 0.
func (c *converter) preciseCodec(precision, scale int) mapping {
	decimal := mapping{schema: logical("bytes", connectTypes+"Decimal"), zero: `"AA=="`}
	if decimal.schema.Parameters.Scale = strconv.Itoa(scale); precision > 0 {
		decimal.schema.Parameters.Precision = strconv.Itoa(precision)
	}
	decimal.write = func(dst, raw []byte) ([]byte, error) {
		written, err := c.writeUnscaled(dst, raw, scale)
		if c.plainDecimals && err == nil {
			return append(dst, raw...), nil
		}
		return written, err
	}
	if c.plainDecimals {
		decimal.zero = "0"
	}
	return decimal
}

var specialDecimals = map[string]string{"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}

func (c *converter) decimalCodec(t schema.Type) mapping {
	switch {
	case c.decimal == "double":
		return floatCodec(schema.Type{Kind: schema.Float64})
	case c.decimal == "string":
		zero := strconv.FormatFloat(0, 'f', max(t.Scale, 0), 64)
		return mapping{schema: node{Type: "string"}, zero: quote(zero), write: func(dst, raw []byte) ([]byte, error) {
			if special, is := specialDecimals[string(raw)]; is {
				raw = []byte(special)
			}
			return c.appendText(dst, raw), nil
		}}
	case t.Precision == 0 && t.Kind != schema.Money:
		variable := logical("struct", dataTypes+"VariableScaleDecimal")
		variable.Doc, variable.Fields = "Variable scaled decimal", []node{required("int32", "scale"), required("bytes", "value")}
		return mapping{schema: variable, zero: `{"scale":0,"value":"AA=="}`, write: c.writeVariableDecimal}
	}
	return c.preciseCodec(t.Precision, t.Scale)
}

func (c *converter) moneyCodec() mapping {
	money := c.decimalCodec(schema.Type{Kind: schema.Money, Scale: 2})
	write := money.write
	money.write = func(dst, raw []byte) (_ []byte, err error) {
		if c.first, err = value.AppendMoney(c.first[:0], raw); err != nil {
			return dst, err
		}
		return write(dst, c.first)
	}
	return money
}

func (c *converter) writeVariableDecimal(dst, raw []byte) ([]byte, error) {
	_, fraction, _ := bytes.Cut(raw, []byte("."))
	scale := len(bytes.TrimRight(fraction, "0"))
	dst = append(strconv.AppendInt(append(dst, `{"scale":`...), int64(scale), 10), `,"value":`...)
	dst, err := c.writeUnscaled(dst, raw, scale)
	return append(dst, '}'), err
}

// writeUnscaled writes a plain decimal times ten to the scale, which may be negative.
func (c *converter) writeUnscaled(dst, raw []byte, scale int) ([]byte, error) {
	unsigned, negative := bytes.CutPrefix(raw, []byte("-"))
	if string(unsigned) == "NaN" || string(unsigned) == "Infinity" {
		return dst, notANumber
	}
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	digits := append(append(c.second[:0], whole...), fraction...)
	for range scale - len(fraction) {
		digits = append(digits, '0')
	}
	c.second = digits
	kept := max(len(whole)+scale, 0)
	if len(whole) == 0 || !allDigits(digits) || len(bytes.TrimRight(digits[kept:], "0")) > 0 {
		return dst, errNumber
	}
	c.second = c.appendTwosComplement(c.second[:0], digits[:kept], negative)
	return appendBase64(dst, c.second), nil
}

// appendTwosComplement appends a number big-endian, in the fewest bytes. dst may overlap digits.
func (c *converter) appendTwosComplement(dst, digits []byte, negative bool) []byte {
	const digitsInWord = 19
	// big.Int.SetString would allocate.
	number := c.number.SetUint64(0)
	for len(digits) > 0 {
		count := min(len(digits), digitsInWord)
		part, shift := uint64(0), uint64(1)
		for _, digit := range digits[:count] {
			part, shift = part*10+uint64(digit-'0'), shift*10
		}
		c.product.Mul(number, c.term.SetUint64(shift))
		number.Add(&c.product, c.term.SetUint64(part))
		digits = digits[count:]
	}
	// The bits of -n are those of n-1, inverted.
	if negative = negative && number.Sign() > 0; negative {
		number.Sub(number, c.term.SetUint64(1))
	}
	start, size := len(dst), number.BitLen()/8+1
	dst = slices.Grow(dst, size)[:start+size]
	number.FillBytes(dst[start:])
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
