// Package binread reads binary fields off a byte slice that may be damaged or cut short.
//
// A read that passes the end returns zero or nil, and so does every read after it. A parser can therefore read
// all of its fields and check [Reader.Failed] once. Only a loop whose count came from the input must also check
// as it goes. Nothing here allocates or panics, and the slices that are returned point into the input.
package binread

import (
	"bytes"
	"encoding/binary"
)

// Reader is a position in a byte slice. Its zero value is at the end of an empty input.
type Reader struct {
	rest   []byte
	failed bool
}

// New starts at the first byte of data.
func New(data []byte) Reader { return Reader{rest: data} }

// Failed reports whether a read has passed the end, or Fail was called.
func (r *Reader) Failed() bool { return r.failed }

// Err returns malformed, the caller's own error for bad input, if the reader has failed. Otherwise it returns nil.
func (r *Reader) Err(malformed error) error {
	if r.failed {
		return malformed
	}
	return nil
}

// Fail marks the input as malformed and drops what is left of it. A parser calls it for a field that makes no sense.
func (r *Reader) Fail() {
	r.rest = nil
	r.failed = true
}

// ExpectEnd fails the reader if any input is left.
func (r *Reader) ExpectEnd() {
	if len(r.rest) > 0 {
		r.Fail()
	}
}

// Len returns the number of bytes that are left.
func (r *Reader) Len() int { return len(r.rest) }

// Rest returns the bytes that are left, without reading them.
func (r *Reader) Rest() []byte { return r.rest }

// Bytes reads n bytes, and fails for a negative n. The result has no spare capacity, so appending to it spares the input.
func (r *Reader) Bytes(n int) []byte {
	if uint(n) > uint(len(r.rest)) {
		r.Fail()
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Skip passes over n bytes.
func (r *Reader) Skip(n int) { r.Bytes(n) }

// CString reads text that ends with a NUL byte, and returns it without that byte.
func (r *Reader) CString() []byte {
	text := r.Bytes(bytes.IndexByte(r.rest, 0))
	r.Skip(1)
	return text
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.Fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// zeros is what a number of a fixed size is decoded from after a failure.
var zeros [8]byte

// fixed always returns n bytes, for an n of up to 8.
func (r *Reader) fixed(n int) []byte {
	if len(r.rest) < n {
		r.Fail()
		return zeros[:n]
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

// Uint16BE reads a big-endian number of 2 bytes.
func (r *Reader) Uint16BE() uint16 { return binary.BigEndian.Uint16(r.fixed(2)) }

// Uint32BE reads a big-endian number of 4 bytes.
func (r *Reader) Uint32BE() uint32 { return binary.BigEndian.Uint32(r.fixed(4)) }

// Uint64BE reads a big-endian number of 8 bytes.
func (r *Reader) Uint64BE() uint64 { return binary.BigEndian.Uint64(r.fixed(8)) }

// Uint16LE reads a little-endian number of 2 bytes.
func (r *Reader) Uint16LE() uint16 { return binary.LittleEndian.Uint16(r.fixed(2)) }

// Uint32LE reads a little-endian number of 4 bytes.
func (r *Reader) Uint32LE() uint32 { return binary.LittleEndian.Uint32(r.fixed(4)) }

// Uint64LE reads a little-endian number of 8 bytes.
func (r *Reader) Uint64LE() uint64 { return binary.LittleEndian.Uint64(r.fixed(8)) }

// UintBE reads a big-endian number of n bytes, for an n of up to 8.
func (r *Reader) UintBE(n int) uint64 { return BigEndian(r.Bytes(n)) }

// UintLE reads a little-endian number of n bytes, for an n of up to 8.
func (r *Reader) UintLE(n int) uint64 { return LittleEndian(r.Bytes(n)) }

// Uvarint reads what [binary.AppendUvarint] wrote. It fails for a number of more than 64 bits.
func (r *Reader) Uvarint() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// Count reads a varint that counts items of at least one byte each. It fails if fewer bytes than that are left,
// so the result is safe to allocate by and to loop over.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Counted reads a length in the form of a varint, and then that many bytes.
func (r *Reader) Counted() []byte { return r.Bytes(r.Count()) }

// BigEndian returns the number that up to 8 bytes hold, most significant first.
func BigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// LittleEndian returns the number that up to 8 bytes hold, least significant first.
func LittleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}
