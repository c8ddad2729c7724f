package coerce

import (
	"bytes"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Untyped stands for the source of a part of a value, which is judged by its text alone.
var Untyped = &schema.Type{Kind: schema.Other}

// NumberText matches a decimal number, with or without an exponent.
var NumberText = regexp.MustCompile(`[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

// IsSpecial reports whether a number is NaN or an infinity.
func IsSpecial(raw []byte) bool {
	return string(raw) == "NaN" || string(raw) == "Infinity" || string(raw) == "-Infinity"
}

// ParseNumber reads a decimal number exactly. Its exponent is at most a double's, which bounds the work.
func ParseNumber(raw []byte) (*big.Rat, bool) {
	text := strings.ToLower(string(raw))
	_, exponent, _ := strings.Cut(text, "e")
	if !typemap.IsNumeral([]byte(text)) || len(exponent) > len("-324") {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// SameNumber reports whether two texts spell one number.
func SameNumber(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, xOK := ParseNumber(a)
	y, yOK := ParseNumber(b)
	return xOK && yOK && x.Cmp(y) == 0
}

// FractionDigits counts those of a plain decimal, and is -1 for any other text.
func FractionDigits(raw []byte) int {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(raw, []byte("-")), []byte("."))
	notDigit := func(r rune) bool { return r < '0' || r > '9' }
	if len(whole) == 0 || bytes.ContainsFunc(whole, notDigit) || bytes.ContainsFunc(fraction, notDigit) {
		return -1
	}
	return len(fraction)
}

// Scale rounds as the servers do, halves away from zero. NaN and the infinities pass.
func Scale(scale int) typemap.Converter {
	// A negative scale rounds to a unit with so many zeros.
	zeros := max(-scale, 0)
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil))
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		raw = bytes.TrimSpace(raw)
		digits := FractionDigits(raw)
		if digits >= 0 && digits <= scale || IsSpecial(raw) {
			return append(dst, raw...), 0, nil
		}
		n, ok := ParseNumber(raw)
		if !ok {
			return dst, 0, ErrNotNumber
		}
		start := len(dst)
		dst = append(dst, n.Quo(n, unit).FloatString(max(scale, 0))...)
		dst = append(dst, strings.Repeat("0", zeros)...)
		return dst, typemap.SubstitutedUnless(SameNumber(raw, dst[start:])), nil
	}
}

// Digits marks a code such as 007 or +49, which is another text once it is a number. It is nil for a source that holds no text.
func Digits(source *schema.Type) typemap.Converter {
	if source.Kind != schema.Text && source.Kind != schema.Enum && source.Kind != schema.Set {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		digits := bytes.TrimLeft(raw, " -")
		isCode := len(digits) > 1 && (digits[0] == '+' || digits[0] == '0' && digits[1] != '.')
		return append(dst, raw...), typemap.SubstitutedUnless(!isCode), nil
	}
}

// Float takes a float for exact if it prints as the same number, as 0.1 does.
func Float(source, into *schema.Type) typemap.Converter {
	if source.Kind == into.Kind {
		return nil
	}
	bits := typemap.FloatBits(into.Kind)
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		raw = bytes.TrimSpace(raw)
		if IsSpecial(raw) {
			return append(dst, raw...), 0, nil
		}
		f, err := strconv.ParseFloat(string(raw), bits)
		if errors.Is(err, strconv.ErrRange) {
			return dst, 0, ErrOutOfRange
		}
		if err != nil {
			return dst, 0, ErrNotNumber
		}
		start := len(dst)
		dst = strconv.AppendFloat(dst, f, 'g', -1, bits)
		exact := SameNumber(raw, dst[start:])
		if !exact && source == Untyped {
			// It may be a float of this size, which PostgreSQL at times prints with more digits than are needed.
			mantissa, _, _ := bytes.Cut(raw, []byte("e"))
			digits := len(bytes.Trim(bytes.Replace(mantissa, []byte("."), nil, 1), "-0"))
			exact = SameNumber(raw, strconv.AppendFloat(nil, f, 'e', digits-1, 64))
		}
		return dst, typemap.SubstitutedUnless(exact), nil
	}
}

var integerBytes = map[string]int{
	"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "integer": 4, "bigint": 8, "oid": 4, "xid": 4, "cid": 4, "xid8": 8,
}

// Integer rounds to a whole number, and refuses one that is out of range. It is nil if the column holds every value of the source's.
func Integer(source, into *schema.Type) typemap.Converter {
	size := integerBytes[into.Base]
	sameSign := source.Unsigned == into.Unsigned
	isWider := source.Length < size
	holdsAll := sameSign && source.Length <= size || source.Unsigned && isWider
	if source.Kind == schema.Bool || source.Kind == schema.Int && source.Length > 0 && holdsAll {
		return nil
	}
	inRange := typemap.Checked(func(raw []byte) bool {
		_, err := strconv.ParseInt(string(raw), 10, 8*size)
		if into.Unsigned && string(raw) != "-0" {
			_, err = strconv.ParseUint(string(raw), 10, 8*size)
		}
		return err == nil
	}, ErrOutOfRange)
	if source.Kind == schema.Int {
		return inRange
	}
	return typemap.Chain(Scale(0), withoutZerosSign, inRange)
}

func withoutZerosSign(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if string(raw) == "-0" {
		raw = raw[1:]
	}
	return append(dst, raw...), 0, nil
}

// Decimal rounds to a declared scale, and refuses what then has more digits than the precision. NaN passes.
func Decimal(into *schema.Type) typemap.Converter {
	return typemap.Chain(Scale(into.Scale), typemap.Checked(func(raw []byte) bool {
		if IsSpecial(raw) {
			return string(raw) == "NaN"
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(raw, []byte("-")), []byte("."))
		digits := len(bytes.TrimLeft(whole, "0"))
		if digits == 0 {
			significant := bytes.TrimLeft(fraction, "0")
			return len(significant) == 0 || len(significant)-len(fraction) <= into.Precision-into.Scale
		}
		return digits <= into.Precision-into.Scale
	}, ErrOutOfRange))
}

// Number refuses a text that is no number. It is nil for a source that has only numbers.
func Number(source *schema.Type) typemap.Converter {
	if typemap.IsNumber(source.Kind) {
		return nil
	}
	return typemap.Checked(func(raw []byte) bool {
		raw = bytes.TrimSpace(raw)
		return IsSpecial(raw) || len(NumberText.Find(raw)) == len(raw) && len(raw) > 0
	}, ErrNotNumber)
}
