package typemap

import (
	"bytes"
	"encoding/hex"
)

// IsNegative returns the condition that a number is below 0, or is -0.
func IsNegative(number string) string { return "(atan2(" + number + ", -1) < 0)" }

// IsNumeral reports whether data is safe in SQL without quotes.
func IsNumeral(data []byte) bool {
	for i, b := range data {
		isDigit := '0' <= b && b <= '9'
		isSign := (b == '-' || b == '+') && (i == 0 || data[i-1] == 'e')
		if !isDigit && !isSign && b != '.' && b != 'e' {
			return false
		}
	}
	return len(data) > 0 && data[0] != 'e'
}

// AppendHex appends standard SQL's literal for bytes.
func AppendHex(dst, data []byte) []byte {
	dst = append(dst, "X'"...)
	dst = hex.AppendEncode(dst, data)
	return append(dst, '\'')
}

// AppendString appends standard SQL's literal for text, in which a backslash is an ordinary character.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for piece := range bytes.SplitAfterSeq(text, []byte("'")) {
		dst = append(dst, piece...)
		if bytes.HasSuffix(piece, []byte("'")) {
			dst = append(dst, '\'')
		}
	}
	return append(dst, '\'')
}

// QuoteString returns the literal of [AppendString].
func QuoteString(text string) string { return string(AppendString(nil, []byte(text))) }
