package fields

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// errNumber never quotes the value, as strconv's errors do.
var errNumber = fmt.Errorf("%w number", value.ErrMalformed)

// boolean is for a value of one byte, which is truth once it is decoded, or else false.
func (m *Mapper) boolean(decoder value.Decoder, truth byte) Mapping {
	return Boolean(func(dst, raw []byte) ([]byte, error) {
		if len(raw) != 1 {
			return dst, value.Malformed("boolean")
		}
		decoded, err := m.Decode(decoder, raw, "")
		if err != nil {
			return dst, err
		}
		return strconv.AppendBool(dst, decoded[0] == truth), nil
	})
}

// Boolean returns the mapping of what is written as true or false.
func Boolean(write Write) Mapping {
	return Mapping{Schema: connect.Schema{Type: "boolean"}, Zero: "false", Write: write}
}

// wholeNumber gives int64 for an unsigned integer of 64 bits too. The native format writes its upper half as it is.
func (m *Mapper) wholeNumber(t schema.Type) Mapping {
	whole := Integer(connect.Schema{Type: integerWidth(t)})
	if !t.Unsigned || t.Length < 8 {
		return whole
	}
	if m.preciseUnsigned {
		return m.preciseDecimal(20, 0)
	}
	if m.Faithful {
		whole.Write = m.writeWrapped
	}
	return whole
}

// writeWrapped writes an unsigned integer as Java's long with the same bits.
func (w *Writer) writeWrapped(dst, raw []byte) ([]byte, error) {
	number, err := strconv.ParseUint(string(raw), 10, 64)
	if err != nil {
		return dst, errNumber
	}
	if int64(number) < 0 {
		w.inexact = wrapped
	}
	return strconv.AppendInt(dst, int64(number), 10), nil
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

// Integer returns the mapping of digits that are written as they are.
func Integer(of connect.Schema) Mapping {
	return Mapping{Schema: of, Zero: "0", Write: func(dst, raw []byte) ([]byte, error) {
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

func floatType(bits int) connect.Schema {
	if bits == 32 {
		return connect.Schema{Type: "float"}
	}
	return connect.Schema{Type: "double"}
}

func float(t schema.Type) Mapping {
	stored, written := 64, 64
	if t.Kind == schema.Float32 {
		stored = 32
		if !strings.Contains(t.Native, ",") { // MySQL's FLOAT(m,d) is widened to a double
			written = 32
		}
	}
	return Mapping{Schema: floatType(written), Zero: "0.0", Write: func(dst, raw []byte) ([]byte, error) {
		return WriteFloat(dst, raw, stored, written)
	}}
}

// WriteFloat reads a float of stored bits, and spells it as one of written bits.
func WriteFloat(dst, raw []byte, stored, written int) ([]byte, error) {
	number, err := strconv.ParseFloat(string(raw), stored)
	if err != nil {
		return dst, errNumber
	}
	return javajson.AppendFloat(dst, number, written), nil
}

// preciseDecimal has no precision in its schema if that is 0.
func (m *Mapper) preciseDecimal(precision, scale int) Mapping {
	decimal := Mapping{Schema: connect.Logical("bytes", connectTypes+"Decimal"), Zero: `"AA=="`}
	decimal.Schema.Parameters.Scale = strconv.Itoa(scale)
	if precision > 0 {
		decimal.Schema.Parameters.Precision = strconv.Itoa(precision)
	}
	decimal.Write = func(dst, raw []byte) ([]byte, error) {
		written, err := m.writeUnscaled(dst, raw, scale)
		if m.PlainDecimals && err == nil {
			return append(dst, raw...), nil
		}
		return written, err
	}
	if m.PlainDecimals {
		decimal.Zero = "0"
	}
	return decimal
}

var specialDecimals = map[string]string{"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}

func (m *Mapper) decimalNumber(t schema.Type) Mapping {
	switch {
	case m.decimal == "double":
		return float(schema.Type{Kind: schema.Float64})
	case m.decimal == "string":
		zero := strconv.FormatFloat(0, 'f', max(t.Scale, 0), 64)
		return Mapping{Schema: connect.Schema{Type: "string"}, Zero: javajson.Quote(zero), Write: func(dst, raw []byte) ([]byte, error) {
			if special, is := specialDecimals[string(raw)]; is {
				raw = []byte(special)
			}
			return m.AppendText(dst, raw), nil
		}}
	case t.Precision == 0 && t.Kind != schema.Money:
		variable := connect.Logical("struct", DataTypes+"VariableScaleDecimal")
		variable.Doc = "Variable scaled decimal"
		variable.Fields = []connect.Schema{connect.Required("int32", "scale"), connect.Required("bytes", "value")}
		return Mapping{Schema: variable, Zero: `{"scale":0,"value":"AA=="}`, Write: m.writeVariableDecimal}
	}
	return m.preciseDecimal(t.Precision, t.Scale)
}

func (m *Mapper) money(t schema.Type) Mapping {
	money := m.decimalNumber(schema.Type{Kind: schema.Money, Scale: 2})
	write := money.Write
	decoder, err := m.codec.TextDecoder(&t)
	money.Write = func(dst, raw []byte) ([]byte, error) {
		if err != nil {
			return dst, err
		}
		amount, err := m.Decode(decoder, raw, "")
		if err != nil {
			return dst, err
		}
		return write(dst, amount)
	}
	return money
}

func (w *Writer) writeVariableDecimal(dst, raw []byte) ([]byte, error) {
	_, fraction, _ := bytes.Cut(raw, []byte("."))
	scale := len(bytes.TrimRight(fraction, "0"))
	dst = append(dst, `{"scale":`...)
	dst = strconv.AppendInt(dst, int64(scale), 10)
	dst = append(dst, `,"value":`...)
	dst, err := w.writeUnscaled(dst, raw, scale)
	return append(dst, '}'), err
}

// writeUnscaled writes a plain decimal times ten to the scale, which may be negative.
func (w *Writer) writeUnscaled(dst, raw []byte, scale int) ([]byte, error) {
	unsigned, negative := bytes.CutPrefix(raw, []byte("-"))
	if string(unsigned) == "NaN" || string(unsigned) == "Infinity" {
		return dst, notANumber
	}
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	digits := append(append(w.second[:0], whole...), fraction...)
	for range scale - len(fraction) {
		digits = append(digits, '0')
	}
	w.second = digits
	kept := max(len(whole)+scale, 0)
	if len(whole) == 0 || !allDigits(digits) || len(bytes.TrimRight(digits[kept:], "0")) > 0 {
		return dst, errNumber
	}
	w.second = w.appendTwosComplement(w.second[:0], digits[:kept], negative)
	return javajson.AppendBase64(dst, w.second), nil
}

// appendTwosComplement appends a number big-endian, in the fewest bytes. dst may overlap digits.
func (w *Writer) appendTwosComplement(dst, digits []byte, negative bool) []byte {
	const digitsIn64Bits = 19
	// big.Int.SetString would allocate.
	number := w.number.SetUint64(0)
	for len(digits) > 0 {
		count := min(len(digits), digitsIn64Bits)
		part, shift := uint64(0), uint64(1)
		for _, digit := range digits[:count] {
			part = part*10 + uint64(digit-'0')
			shift *= 10
		}
		w.product.Mul(number, w.term.SetUint64(shift))
		number.Add(&w.product, w.term.SetUint64(part))
		digits = digits[count:]
	}
	// The bits of -n are those of n-1, inverted.
	negative = negative && number.Sign() > 0
	if negative {
		number.Sub(number, w.term.SetUint64(1))
	}
	start := len(dst)
	size := number.BitLen()/8 + 1
	dst = slices.Grow(dst, size)[:start+size]
	number.FillBytes(dst[start:])
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
