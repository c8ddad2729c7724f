// Package value parses the forms in which sources give their values, which the
// comment of package schema lists. Functions named Append add to dst and return
// it, and allocate nothing else on their common paths.
package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
)

// ErrMalformed is in the chain of every error of a parser. No error quotes the value.
var ErrMalformed = errors.New("malformed")

// Malformed returns the error for a raw value that is not in the form of the named type.
func Malformed(what string) error { return fmt.Errorf("%w %s", ErrMalformed, what) }

// ParseUint reads decimal digits.
func ParseUint(raw []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(raw), 10, 64)
	if err != nil {
		return 0, Malformed("unsigned integer")
	}
	return n, nil
}

// AppendEnum appends the label of a MySQL ENUM. The invalid value, 0, is the empty text.
func AppendEnum(dst, raw []byte, labels []string) ([]byte, error) {
	n, err := ParseUint(raw)
	if err != nil || n > uint64(len(labels)) {
		return dst, Malformed("ENUM number")
	}
	if n == 0 {
		return dst, nil
	}
	return append(dst, labels[n-1]...), nil
}

// AppendSet appends the labels of a MySQL SET, joined by commas as the server
// does it: an empty label at the start leaves no trace.
func AppendSet(dst, raw []byte, labels []string) ([]byte, error) {
	mask, err := ParseUint(raw)
	if err != nil || bits.Len64(mask) > len(labels) {
		return dst, Malformed("SET mask")
	}
	for start := len(dst); mask != 0; mask &= mask - 1 {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, labels[bits.TrailingZeros64(mask)]...)
	}
	return dst, nil
}

// AppendBytea appends the bytes that PostgreSQL's \x text stands for.
func AppendBytea(dst, raw []byte) ([]byte, error) {
	if len(raw) < 2 || raw[0] != '\\' || raw[1] != 'x' {
		return dst, Malformed("bytea")
	}
	out, err := hex.AppendDecode(dst, raw[2:])
	if err != nil {
		return dst, Malformed("bytea")
	}
	return out, nil
}

// AppendByteaText appends PostgreSQL's \x text for bytes.
func AppendByteaText(dst, data []byte) []byte {
	return hex.AppendEncode(append(dst, '\\', 'x'), data)
}

// AppendBitText appends a MySQL BIT(length) as that many zeros and ones.
func AppendBitText(dst, raw []byte, length int) ([]byte, error) {
	if length < 0 || len(raw) != (length+7)/8 {
		return dst, Malformed("BIT")
	}
	for i := len(raw)*8 - length; i < len(raw)*8; i++ {
		dst = append(dst, '0'+raw[i/8]>>(7-i%8)&1)
	}
	return dst, nil
}

// AppendPackedBits appends zeros and ones as a big-endian number of (len(text)+7)/8 bytes.
func AppendPackedBits(dst, text []byte) ([]byte, error) {
	var b byte
	for i, digit := range text {
		if digit != '0' && digit != '1' {
			return dst, Malformed("bit string")
		}
		b = b<<1 | digit&1
		if (len(text)-1-i)%8 == 0 {
			dst = append(dst, b)
			b = 0
		}
	}
	return dst, nil
}

// AppendMoney appends PostgreSQL's money, such as -$1,234.50, as a plain decimal: -1234.50.
func AppendMoney(dst, raw []byte) ([]byte, error) {
	if len(raw) > 0 && raw[0] == '-' {
		dst = append(dst, '-')
		raw = raw[1:]
	}
	point := len(raw) - 3
	if point < 2 || raw[0] != '$' || raw[point] != '.' || !isDigit(raw[1]) {
		return dst, Malformed("money")
	}
	for i := 1; i < len(raw); i++ {
		switch {
		case isDigit(raw[i]) || i == point:
			dst = append(dst, raw[i])
		case raw[i] != ',' || i > point:
			return dst, Malformed("money")
		}
	}
	return dst, nil
}

func isDigit(b byte) bool { return b-'0' <= 9 }
