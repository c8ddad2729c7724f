package typemap

import (
	"bytes"
	"math"
	"strconv"

	"rowrelay/internal/value"
)

// exactJSON gives a document's text if MySQL's parser reads each of its numbers
// back as it was. Otherwise it gives an expression that builds the document.
func exactJSON(dst, raw []byte) ([]byte, Outcome, error) {
	if len(raw) == 0 {
		return append(dst, "null"...), 0, nil
	}
	for rest := raw; len(rest) > 0; {
		token := rest[:jsonTokenLength(rest)]
		if isJSONNumber(token) && !parsesExactly(token) {
			dst, err := appendJSONExpression(dst, raw)
			return dst, Expression, err
		}
		rest = rest[len(token):]
	}
	return append(dst, raw...), 0, nil
}

// jsonTokenLength measures the string, number, word or single byte at the start of text.
func jsonTokenLength(text []byte) int {
	i := 1
	switch {
	case text[0] == '"':
		for ; i < len(text) && text[i] != '"'; i++ {
			if text[i] == '\\' {
				i++
			}
		}
		return min(i+1, len(text))
	case isWordByte(text[0]):
		for i < len(text) && isWordByte(text[i]) {
			i++
		}
	}
	return i
}

func isWordByte(b byte) bool {
	return b-'0' <= 9 || b-'a' < 26 || b == '-' || b == '+' || b == '.' || b == 'E'
}

func isJSONNumber(token []byte) bool { return token[0] == '-' || token[0]-'0' <= 9 }

// parsesExactly holds for 64-bit integers, and for doubles that are a small integer
// over a small power of ten: for those the parser's one division is exact.
func parsesExactly(number []byte) bool {
	if bytes.ContainsAny(number, "eE") {
		return false
	}
	if bytes.IndexByte(number, '.') >= 0 {
		return len(number) <= 16 && string(number) != "-0.0" && printsAsDouble(number)
	}
	if len(number) <= 18 {
		return true
	}
	_, signedErr := strconv.ParseInt(string(number), 10, 64)
	_, unsignedErr := strconv.ParseUint(string(number), 10, 64)
	return signedErr == nil || unsignedErr == nil
}

// printsAsDouble reports whether MySQL prints some double as this number, which
// has no exponent. If not, the number is a DECIMAL, such as 19.90.
func printsAsDouble(number []byte) bool {
	f, err := strconv.ParseFloat(string(number), 64)
	if size := math.Abs(f); err != nil || size != 0 && size < 1e-15 || size >= 1e15 && f == math.Trunc(f) {
		return false
	}
	var buffer [48]byte
	printed := strconv.AppendFloat(buffer[:0], f, 'f', -1, 64)
	if f == math.Trunc(f) {
		printed = append(printed, ".0"...)
	}
	return bytes.Equal(printed, number)
}

// appendJSONExpression rewrites a document token by token. Nothing reaches the SQL
// but numbers that parse, quoted strings and fixed words, whatever the input.
func appendJSONExpression(dst, document []byte) ([]byte, error) {
	dst = append(dst, "CAST("...)
	depth := 0
	for len(document) > 0 {
		token := document[:jsonTokenLength(document)]
		document = document[len(token):]
		switch string(token) {
		case " ", "\t", "\n", "\r":
		case "{":
			dst, depth = append(dst, "JSON_OBJECT("...), depth+1
		case "[":
			dst, depth = append(dst, "JSON_ARRAY("...), depth+1
		case "}", "]":
			dst, depth = append(dst, ')'), depth-1
		case ",", ":":
			dst = append(dst, ',')
		case "true", "false", "null":
			dst = append(dst, token...)
		default:
			var ok bool
			if dst, ok = appendJSONScalar(dst, token); !ok {
				return dst, value.ErrMalformed
			}
		}
		if depth < 0 {
			return dst, value.ErrMalformed
		}
	}
	if depth != 0 {
		return dst, value.ErrMalformed
	}
	return append(dst, " AS JSON)"...), nil
}

func appendJSONScalar(dst, token []byte) (out []byte, ok bool) {
	switch {
	case isJSONNumber(token):
		if _, err := strconv.ParseFloat(string(token), 64); err != nil || bytes.ContainsAny(token, "xn") {
			return dst, false
		}
		if dst = append(dst, token...); !bytes.ContainsAny(token, "eE") && printsAsDouble(token) {
			dst = append(dst, "e0"...)
		}
		return dst, true
	case len(token) < 2 || token[0] != '"' || token[len(token)-1] != '"':
		return dst, false
	case bytes.IndexByte(token, '\\') < 0:
		return appendMySQLString(dst, token[1:len(token)-1]), true
	}
	return append(appendMySQLString(append(dst, "JSON_UNQUOTE("...), token), ')'), true
}
