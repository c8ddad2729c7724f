package debezium

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const null = "null"

// appendString writes a JSON string. A byte that isn't UTF-8 becomes U+FFFD, and makes exact false.
func appendString(dst, text []byte) (out []byte, exact bool) {
	dst, exact = append(dst, '"'), true
	done := 0
	for i := 0; i < len(text); {
		b := text[i]
		if b >= utf8.RuneSelf {
			r, width := utf8.DecodeRune(text[i:])
			if r == utf8.RuneError && width == 1 {
				dst, done, exact = utf8.AppendRune(append(dst, text[done:i]...), r), i+1, false
			}
			if r > 0xffff { // as Jackson writes it, which decides a key's partition
				high, low := utf16.EncodeRune(r)
				dst, done = appendUnit(appendUnit(append(dst, text[done:i]...), high), low), i+width
			}
			i += width
			continue
		}
		if b < ' ' || b == '"' || b == '\\' {
			dst, done = appendEscape(append(dst, text[done:i]...), b), i+1
		}
		i++
	}
	return append(append(dst, text[done:]...), '"'), exact
}

func appendEscape(dst []byte, b byte) []byte {
	const letters = `"\btnfr`
	if i := bytes.IndexByte([]byte("\"\\\b\t\n\f\r"), b); i >= 0 {
		return append(dst, '\\', letters[i])
	}
	return appendUnit(dst, rune(b))
}

func appendUnit(dst []byte, unit rune) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'u', digits[unit>>12], digits[unit>>8&0xf], digits[unit>>4&0xf], digits[unit&0xf])
}

func quote(text string) string {
	quoted, _ := appendString(nil, []byte(text))
	return string(quoted)
}

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// appendFloat spells a number of 32 or 64 bits as Java does: 1.0, 1.0E10, "NaN".
func appendFloat(dst []byte, number float64, bits int) []byte {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, `"NaN"`...)
	case math.IsInf(number, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(number, -1):
		return append(dst, `"-Infinity"`...)
	case size == 0 || 1e-3 <= size && size < 1e7:
		return withPoint(strconv.AppendFloat(dst, number, 'f', -1, bits), len(dst))
	}
	var space [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(space[:0], number, 'e', -1, bits), []byte("e"))
	dst = append(withPoint(append(dst, mantissa...), len(dst)), 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}

// withPoint gives the number at dst[start:] a fraction if it has none.
func withPoint(dst []byte, start int) []byte {
	if bytes.IndexByte(dst[start:], '.') < 0 {
		return append(dst, ".0"...)
	}
	return dst
}
