// Package rowimage turns the binlog's row images, and the rows of a copy's
// query, into the same [schema.Row], with no allocation for a value.
package rowimage

import (
	"errors"
	"math"
	"math/bits"
	"strconv"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// ErrDifference says that a JSON value was logged as a difference from one that
// the before image lacks, or that it doesn't fit.
var ErrDifference = errors.New("a JSON value was logged as a difference that can't be applied")

// Decoder reads the images of one table, and keeps some of their columns.
type Decoder struct {
	fields      []field
	jsonColumns int
}

type field struct {
	Column
	keep   bool
	pad    int    // the length that BINARY(n) has with its trailing zeros
	base   string // set for a type that is stored as bytes and shown as text
	before []byte // a JSON column's document in the last before image
	known  bool   // that image had one
}

// NewDecoder makes a decoder that keeps the columns that have a type. The
// caller has checked each with [Column.Holds].
func NewDecoder(table *Table, types []*schema.Type) *Decoder {
	d := &Decoder{fields: make([]field, len(table.Columns))}
	for i, column := range table.Columns {
		f := &d.fields[i]
		f.Column = column
		if column.code == protocol.MYSQL_TYPE_JSON {
			d.jsonColumns++
		}
		if t := types[i]; t != nil {
			f.keep = true
			f.unsigned = t.Unsigned
			if t.Base == "binary" {
				f.pad = t.Length
			} else if printedSizes[t.Base] != 0 {
				f.base = t.Base
			}
		}
	}
	return d
}

// Scratch is a buffer, which decoders on one goroutine can share.
type Scratch struct{ text []byte }

// Image reads an image that has the present columns, and appends it to dst.
func (d *Decoder) Image(dst schema.Row, images *binread.Reader, present []byte, scratch *Scratch) (schema.Row, error) {
	return d.image(dst, images, present, nil, scratch)
}

// Patched reads the after image of a partial update, whose before image was the
// last one read. On [ErrDifference] the image has been read, with that value absent.
func (d *Decoder) Patched(dst schema.Row, images *binread.Reader, present []byte, scratch *Scratch) (schema.Row, error) {
	var partial []byte
	if wire.ReadInt(images)&1 != 0 {
		partial = images.Bytes((d.jsonColumns + 7) / 8)
	}
	return d.image(dst, images, present, partial, scratch)
}

func has(bitmap []byte, i int) bool { return i>>3 < len(bitmap) && bitmap[i>>3]&(1<<(i&7)) != 0 }

// count returns how many of the first n bits are set. The others may be too.
func count(bitmap []byte, n int) (set int) {
	for _, b := range bitmap {
		if n < 8 {
			b &= 1<<max(n, 0) - 1
		}
		set += bits.OnesCount8(b)
		n -= 8
	}
	return set
}

// image takes three bitmaps: present has a bit for each column, the image's own of nulls one for each column that is present,
// and partial one for each JSON column, which is set if the value is a difference.
func (d *Decoder) image(dst schema.Row, images *binread.Reader, present, partial []byte, scratch *Scratch) (schema.Row, error) {
	nulls := images.Bytes((count(present, len(d.fields)) + 7) / 8)
	var failure error
	var seen, documents int
	for i := range d.fields {
		f := &d.fields[i]
		state := schema.Absent
		var data []byte
		if has(present, i) {
			state = schema.Null
			if !has(nulls, seen) {
				size := f.size
				if f.counted {
					size = int(images.UintLE(size))
				}
				state = schema.Present
				data = images.Bytes(size)
			}
			seen++
		}
		if images.Failed() {
			return dst, wire.ErrMalformed
		}
		isDifference := false
		if f.code == protocol.MYSQL_TYPE_JSON {
			isDifference = state == schema.Present && has(partial, documents)
			if !isDifference {
				f.before = data
				f.known = state == schema.Present
			}
			documents++
		}
		if !f.keep {
			continue
		}
		var ok bool
		switch {
		case state != schema.Present:
			dst = dst.Append(schema.Value{State: state})
		case isDifference:
			scratch.text, ok = appendPatched(scratch.text[:0], f.before, data)
			if ok && f.known {
				dst = dst.AppendData(scratch.text)
			} else {
				dst = dst.AppendAbsent()
				failure = ErrDifference
			}
		case f.counted && f.isVerbatim(data):
			dst = dst.AppendData(data)
		default:
			scratch.text, ok = f.format(scratch.text[:0], data)
			if !ok {
				return dst, wire.ErrMalformed
			}
			dst = dst.AppendData(scratch.text)
		}
	}
	if cap(scratch.text) > 1<<20 {
		scratch.text = nil
	}
	return dst, failure
}

// Forget lets go of the last image, which may be large.
func (d *Decoder) Forget() {
	if d.jsonColumns > 0 {
		for i := range d.fields {
			d.fields[i].before = nil
		}
	}
}

func (f *field) isVerbatim(data []byte) bool {
	switch f.code {
	case protocol.MYSQL_TYPE_JSON, typeCompressedBlob, typeCompressedVarchar:
		return false
	}
	return f.base == "" && len(data) >= f.pad
}

// format appends a value in the form that package schema gives.
func (f *field) format(dst, data []byte) (_ []byte, ok bool) {
	switch f.code {
	case protocol.MYSQL_TYPE_TINY, protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_INT24,
		protocol.MYSQL_TYPE_LONG, protocol.MYSQL_TYPE_LONGLONG:
		if f.unsigned {
			return strconv.AppendUint(dst, binread.LittleEndian(data), 10), true
		}
		return strconv.AppendInt(dst, signed(data), 10), true
	case protocol.MYSQL_TYPE_ENUM, protocol.MYSQL_TYPE_SET:
		return strconv.AppendUint(dst, binread.LittleEndian(data), 10), true
	case protocol.MYSQL_TYPE_FLOAT:
		return strconv.AppendFloat(dst, float64(math.Float32frombits(uint32(binread.LittleEndian(data)))), 'g', -1, 32), true
	case protocol.MYSQL_TYPE_DOUBLE:
		return strconv.AppendFloat(dst, math.Float64frombits(binread.LittleEndian(data)), 'g', -1, 64), true
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		return appendDecimal(dst, data, f.precision, f.scale), true
	case protocol.MYSQL_TYPE_BIT:
		return append(dst, data...), true
	case protocol.MYSQL_TYPE_JSON:
		return appendDocument(dst, data)
	case typeCompressedBlob, typeCompressedVarchar:
		return appendInflated(dst, data)
	case protocol.MYSQL_TYPE_STRING:
		if f.base != "" {
			return appendPrinted(dst, data, f.base), true
		}
		return append(append(dst, data...), make([]byte, f.pad-len(data))...), true
	}
	return f.formatTime(dst, data)
}

func signed(data []byte) int64 {
	spare := 64 - 8*len(data)
	return int64(binread.LittleEndian(data)<<spare) >> spare
}

// Whole reports whether an image has all of a table's columns. One that an event lacks does.
func Whole(present []byte, columns int) bool {
	return present == nil || count(present, columns) == columns
}
