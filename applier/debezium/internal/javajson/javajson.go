// Package javajson writes JSON byte for byte as Kafka Connect does. That matters because a key's bytes decide its partition.
package javajson

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Null is JSON's null.
const Null = "null"

// AppendString writes a JSON string. A byte that isn't UTF-8 becomes U+FFFD, and makes exact false.
func AppendString(dst, text []byte) (out []byte, exact bool) {
	dst = append(dst, '"')
	exact = true
	copied := 0 // text[:copied] is in dst
	for i := 0; i < len(text); {
		b := text[i]
		if b < utf8.RuneSelf {
			if b < ' ' || b == '"' || b == '\\' {
				dst = appendEscape(append(dst, text[copied:i]...), b)
				copied = i + 1
			}
			i++
			continue
		}
		r, width := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && width == 1 {
			dst = utf8.AppendRune(append(dst, text[copied:i]...), r)
			copied = i + 1
			exact = false
		}
		if r > 0xffff { // Java escapes both halves of a surrogate pair
			high, low := utf16.EncodeRune(r)
			dst = append(dst, text[copied:i]...)
			dst = appendUnit(appendUnit(dst, high), low)
			copied = i + width
		}
		i += width
	}
	dst = append(dst, text[copied:]...)
	return append(dst, '"'), exact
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

// Quote returns a text as a JSON string.
func Quote(text string) string {
	quoted, _ := AppendString(nil, []byte(text))
	return string(quoted)
}

// AppendBase64 writes bytes as a JSON string.
func AppendBase64(dst, data []byte) []byte {
	dst = append(dst, '"')
	dst = base64.StdEncoding.AppendEncode(dst, data)
	return append(dst, '"')
}

// AppendFloat spells a number of 32 or 64 bits as Java does: 1.0, 1.0E10, "NaN".
func AppendFloat(dst []byte, number float64, bits int) []byte {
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

// AppendIfKnown writes a number, or null for 0.
func AppendIfKnown(dst []byte, number uint64) []byte {
	if number == 0 {
		return append(dst, Null...)
	}
	return strconv.AppendUint(dst, number, 10)
}

// Members appends the JSON of each member of an object or an array, which must be valid and have no spaces.
// An object's come as name and value in turn.
func Members(dst [][]byte, text []byte) [][]byte {
	depth := 0
	start := 1
	for i := 1; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case b == '{' || b == '[':
			depth++
		case depth > 0 && (b == '}' || b == ']'):
			depth--
		case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']') && i > start:
			dst = append(dst, text[start:i])
			start = i + 1
		}
	}
	return dst
}
