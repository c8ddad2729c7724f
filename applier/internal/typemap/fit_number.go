package typemap

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"rowrelay/schema"
)

var (
	errNotNumber  = errors.New("the column holds numbers, and the value isn't one")
	errNotBool    = errors.New("the column holds booleans, and the value isn't one")
	errOutOfRange = errors.New("the value is out of the column's range")
)

// parseNumber reads a decimal number exactly. Its exponent is at most a double's, which bounds the work.
func parseNumber(raw []byte) (*big.Rat, bool) {
	text := strings.ToLower(string(raw))
	if _, exponent, _ := strings.Cut(text, "e"); !isNumeral([]byte(text)) || len(exponent) > len("-324") {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func sameNumber(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, xOK := parseNumber(a)
	y, yOK := parseNumber(b)
	return xOK && yOK && x.Cmp(y) == 0
}

// fractionDigits counts those of a plain decimal, and is -1 for any other text.
func fractionDigits(raw []byte) int {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(raw, []byte("-")), []byte("."))
	notDigit := func(r rune) bool { return r < '0' || r > '9' }
	if len(whole) == 0 || bytes.ContainsFunc(whole, notDigit) || bytes.ContainsFunc(fraction, notDigit) {
		return -1
	}
	return len(fraction)
}

// fitScale rounds as both servers do, halves away from zero. NaN and the infinities pass.
func fitScale(scale int) Converter {
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(-scale, 0))), nil))
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		raw = bytes.TrimSpace(raw)
		if digits := fractionDigits(raw); digits >= 0 && digits <= scale || isSpecial(raw) {
			return append(dst, raw...), 0, nil
		}
		n, ok := parseNumber(raw)
		if !ok {
			return dst, 0, errNotNumber
		}
		start := len(dst)
		dst = append(dst, n.Quo(n, unit).FloatString(max(scale, 0))...)
		dst = append(dst, strings.Repeat("0", max(-scale, 0))...)
		return dst, substitutedUnless(sameNumber(raw, dst[start:])), nil
	}
}

// checkDigits marks a code such as 007 or +49, which is another text once it is a number. It is nil for a source that holds no text.
func checkDigits(source *schema.Type) Converter {
	if source.Kind != schema.Text && source.Kind != schema.Enum && source.Kind != schema.Set {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		digits := bytes.TrimLeft(raw, " -")
		isCode := len(digits) > 1 && (digits[0] == '+' || digits[0] == '0' && digits[1] != '.')
		return append(dst, raw...), substitutedUnless(!isCode), nil
	}
}

func floatBits(kind schema.Kind) int {
	if kind == schema.Float32 {
		return 32
	}
	return 64
}

// fitFloat takes a float for exact if it prints as the same number, as 0.1 does.
func fitFloat(source, into *schema.Type) Converter {
	if source.Kind == into.Kind {
		return nil
	}
	bits := floatBits(into.Kind)
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		raw = bytes.TrimSpace(raw)
		if isSpecial(raw) {
			return append(dst, raw...), 0, nil
		}
		f, err := strconv.ParseFloat(string(raw), bits)
		if errors.Is(err, strconv.ErrRange) {
			return dst, 0, errOutOfRange
		} else if err != nil {
			return dst, 0, errNotNumber
		}
		start := len(dst)
		dst = strconv.AppendFloat(dst, f, 'g', -1, bits)
		exact := sameNumber(raw, dst[start:])
		if !exact && source == untyped {
			// It may be a float of this size, which PostgreSQL at times prints with more digits than are needed.
			mantissa, _, _ := bytes.Cut(raw, []byte("e"))
			digits := len(bytes.Trim(bytes.Replace(mantissa, []byte("."), nil, 1), "-0"))
			exact = sameNumber(raw, strconv.AppendFloat(nil, f, 'e', digits-1, 64))
		}
		return dst, substitutedUnless(exact), nil
	}
}

func (t Target) fitMySQLFloat(source, into *schema.Type) Converter {
	fit := fitFloat(source, into)
	if into.Precision > 0 {
		fit = chain(fitDigits(into), fitFloat(&schema.Type{}, into))
	}
	if t.Engine == MariaDB && into.Native == "float" {
		return chain(fit, chain(finite(math.MaxFloat32, widenFloat), underflowNegativeZero))
	}
	if into.Precision > 0 || t.Engine == MariaDB {
		fit = chain(fit, dropZerosSign)
	}
	if into.Kind == schema.Float32 {
		return chain(fit, finite(math.MaxFloat32, widenFloat))
	}
	return chain(fit, finite(math.MaxFloat64, copyValue))
}

// truthWord is what PostgreSQL reads as a boolean, besides 0 and 1.
var truthWord = regexp.MustCompile(`(?i)^\s*(t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|0|1)\s*$`)

func fitBool(dst, raw []byte) ([]byte, Outcome, error) {
	if len(raw) == 1 && (raw[0] == '0' || raw[0] == '1') {
		return append(dst, raw...), 0, nil
	}
	n, ok := parseNumber(raw)
	switch {
	case !ok && truthWord.Match(raw):
		return append(dst, raw...), 0, nil
	case !ok:
		return dst, 0, errNotBool
	case n.Sign() == 0:
		return append(dst, '0'), 0, nil
	}
	return append(dst, '1'), substitutedUnless(n.Cmp(big.NewRat(1, 1)) == 0), nil
}

// fitAffinity marks what SQLite alters when it turns a value into an INTEGER or a REAL.
func fitAffinity(into affinity, source schema.Kind) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		dst = append(dst, raw...)
		text := bytes.TrimSpace(raw)
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) || bytes.ContainsAny(text, "xXnN_") {
			return dst, 0, nil // it stays text, or is an infinity already
		}
		var buffer [32]byte
		stored := strconv.AppendFloat(buffer[:0], f, 'g', -1, 64)
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && (into == numericAffinity || max(n, -n) < 1<<53 && n != math.MinInt64) {
			stored = strconv.AppendInt(buffer[:0], n, 10)
		}
		isWhole := f == math.Trunc(f) && math.Abs(f) < 1<<63
		if source == schema.Decimal && into == numericAffinity && bytes.IndexByte(text, '.') >= 0 && isWhole {
			stored = strconv.AppendInt(buffer[:0], int64(f), 10) // it goes by way of a REAL
		}
		if isNumber(source) && string(raw) == "-0" {
			return append(dst[:len(dst)-len(raw)], '0'), Substituted, nil
		}
		if isNumber(source) || source == schema.Bool {
			return dst, substitutedUnless(sameNumber(raw, stored)), nil
		}
		return dst, substitutedUnless(into == numericAffinity && bytes.Equal(raw, stored)), nil
	}
}
