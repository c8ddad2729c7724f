package wire

import (
	"errors"

	"rowrelay/schema/binread"
)

// ErrMalformed is for data that ends early or contradicts itself. It never quotes the data.
var ErrMalformed = errors.New("malformed data from the server")

// The first byte of a length-encoded field is its value, unless it is one of these.
const (
	nullMark = 251 + iota
	twoBytesMark
	threeBytesMark
	eightBytesMark
)

// ReadInt reads a length-encoded integer.
func ReadInt(r *binread.Reader) uint64 {
	switch first := r.Byte(); first {
	case twoBytesMark:
		return r.UintLE(2)
	case threeBytesMark:
		return r.UintLE(3)
	case eightBytesMark:
		return r.UintLE(8)
	default:
		return uint64(first)
	}
}

// ReadString reads a length-encoded string.
func ReadString(r *binread.Reader) []byte { return r.Bytes(int(ReadInt(r))) }

// ReadValue reads one value of a query's row.
func ReadValue(r *binread.Reader) (data []byte, null bool) {
	if r.Len() > 0 && r.Rest()[0] == nullMark {
		r.Skip(1)
		return nil, true
	}
	return ReadString(r), false
}
