// Package value has the forms of values that all engines share, and their parsers. A source's codec decodes
// to these forms, so a target or an event format maps from them and need not know the source.
//
//	Bool                        t or f
//	Int, Year, Decimal, Money   plain digits; a Decimal may also be NaN, Infinity or -Infinity
//	Float32, Float64            what strconv reads
//	Text, JSON                  UTF-8
//	Enum, Set                   the label, or the labels with commas between them
//	Bytes                       the bytes
//	Bits                        as text, zeros and ones; as bytes, a big-endian number
//	Date, Timestamp             see [ParseTimestamp], also for TimestampTZ
//	Time, TimeTZ, Interval      see [ParseTime], [ParseTimeTZ] and [ParseInterval]
//	Geometry                    a little-endian SRID of four bytes, then WKB
//	Vector                      little-endian float32s
//	Array                       see [WalkArray]; the elements are raw values
//	UUID, Other                 as the source prints them
//
// Functions named Append add to dst and return it, and allocate nothing else on their common paths.
package value

import (
	"errors"
	"fmt"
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

// AppendBitText appends the last length bits of a big-endian number as zeros and ones.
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

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
