package mytypes

import (
	"bytes"
	"math"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/internal/value"
)

// exactJSON gives a document's text if MySQL's parser reads each of its numbers
// back as it was. Otherwise it gives an expression that builds the document.
func exactJSON(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if len(raw) == 0 {
		return append(dst, "null"...), 0, nil
	}
	for rest := raw; len(rest) > 0; {
		token := rest[:coerce.JSONTokenLength(rest)]
		if isJSONNumber(token) && !parsesExactly(token) {
			dst, err := appendJSONExpression(dst, raw)
			return dst, typemap.Expression, err
		}
		rest = rest[len(token):]
	}
	return append(dst, raw...), 0, nil
}

func isJSONNumber(token []byte) bool { return token[0] == '-' || '0' <= token[0] && token[0] <= '9' }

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
	size := math.Abs(f)
	getsExponent := size != 0 && size < 1e-15 || size >= 1e15 && f == math.Trunc(f)
	if err != nil || getsExponent {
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
		token := document[:coerce.JSONTokenLength(document)]
		document = document[len(token):]
		switch string(token) {
		case " ", "\t", "\n", "\r":
			continue
		case "{":
			dst = append(dst, "JSON_OBJECT("...)
			depth++
		case "[":
			dst = append(dst, "JSON_ARRAY("...)
			depth++
		case "}", "]":
			dst = append(dst, ')')
			depth--
		case ",", ":":
			dst = append(dst, ',')
		case "true", "false", "null":
			dst = append(dst, token...)
		default:
			var ok bool
			dst, ok = appendJSONScalar(dst, token)
			if !ok {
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
		dst = append(dst, token...)
		if !bytes.ContainsAny(token, "eE") && printsAsDouble(token) {
			dst = append(dst, "e0"...)
		}
		return dst, true
	case len(token) < 2 || token[0] != '"' || token[len(token)-1] != '"':
		return dst, false
	case bytes.IndexByte(token, '\\') < 0:
		return appendString(dst, token[1:len(token)-1]), true
	}
	dst = append(dst, "JSON_UNQUOTE("...)
	dst = appendString(dst, token)
	return append(dst, ')'), true
}

// checkJSONNumbers marks a document with a number that MySQL's JSON holds only as the nearest double.
func checkJSONNumbers(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	var outcome typemap.Outcome
	for rest := raw; len(rest) > 0; {
		token := rest[:coerce.JSONTokenLength(rest)]
		rest = rest[len(token):]
		if !isJSONNumber(token) {
			continue
		}
		switch {
		case bytes.ContainsAny(token, "eE"):
			f, _ := strconv.ParseFloat(string(token), 64)
			outcome |= typemap.SubstitutedUnless(coerce.SameNumber(token, strconv.AppendFloat(nil, f, 'g', -1, 64)))
		case len(token) > maxDecimalDigits+len("-."):
			return dst, 0, coerce.ErrOutOfRange
		}
	}
	return append(dst, raw...), outcome, nil
}
