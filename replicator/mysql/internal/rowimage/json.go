package rowimage

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"rowrelay/schema/binread"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxDepth is above the server's own limit of 100.
const maxDepth = 128

// jsonValue is a value in binary JSON. Its data may run on past its end.
type jsonValue struct {
	kind byte
	data []byte
}

// parseDocument returns the root. An empty document, which a NOT NULL column
// has when it is given no value, reads as null.
func parseDocument(data []byte) jsonValue {
	if len(data) == 0 {
		return jsonValue{jsonLiteral, []byte{0}}
	}
	return jsonValue{data[0], data[1:]}
}

// container is an object or an array: a count, a size, an entry for each key, an
// entry for each value, and then what the entries point to.
type container struct {
	data         []byte
	count, width int
	values       int // where their entries start
	end          int // where all entries end
	object       bool
}

func (v jsonValue) container() (c container, ok bool) {
	c.width = 2 << (v.kind & 1) // the large kinds are odd
	c.object = v.kind <= jsonLargeObject
	fields := binread.New(v.data)
	c.count = int(fields.UintLE(c.width))
	size := int(fields.UintLE(c.width))
	c.values = 2 * c.width
	if c.object {
		c.values += c.count * (c.width + 2)
	}
	c.end = c.values + c.count*(1+c.width)
	if v.kind > jsonLargeArray || size > len(v.data) || c.end > size {
		return c, false
	}
	c.data = v.data[:size]
	return c, true
}

func (c *container) key(i int) (key []byte, ok bool) {
	entry := binread.New(c.data[2*c.width+i*(c.width+2):])
	offset := int(entry.UintLE(c.width))
	size := int(entry.Uint16LE())
	if offset+size > len(c.data) {
		return nil, false
	}
	return c.data[offset : offset+size], true
}

// value returns a member. One that is out of bounds has no data, and so fails to print.
func (c *container) value(i int) jsonValue {
	entry := c.data[c.values+i*(1+c.width):][:1+c.width]
	kind := entry[0]
	if kind >= jsonLiteral && kind <= jsonUint16 || c.width == 4 && (kind == jsonInt32 || kind == jsonUint32) {
		return jsonValue{kind, entry[1:]}
	}
	offset := int(binread.LittleEndian(entry[1:]))
	if offset < c.end || offset > len(c.data) {
		return jsonValue{kind: kind}
	}
	return jsonValue{kind, c.data[offset:]}
}

// printer writes JSON exactly as the server does.
type printer struct {
	out []byte
	// budget is how many more values the input can hold. Entries that all point
	// at one container would otherwise multiply without bound.
	budget int
}

func appendDocument(dst, data []byte) (_ []byte, ok bool) {
	p := printer{out: dst, budget: len(data) + 1}
	ok = p.value(parseDocument(data), 0)
	return p.out, ok
}

func (p *printer) value(v jsonValue, depth int) (ok bool) {
	p.budget--
	if p.budget < 0 || depth > maxDepth {
		return false
	}
	if v.kind > jsonLargeArray {
		p.out, ok = appendScalar(p.out, v)
		return ok
	}
	c, ok := v.container()
	if !ok {
		return false
	}
	p.open(c.object)
	for i := range c.count {
		var key []byte
		if c.object {
			key, ok = c.key(i)
		}
		p.member(i, c.object, key)
		if !ok || !p.value(c.value(i), depth+1) {
			return false
		}
	}
	p.close(c.object)
	return true
}

func (p *printer) open(object bool) {
	if object {
		p.out = append(p.out, '{')
	} else {
		p.out = append(p.out, '[')
	}
}

func (p *printer) close(object bool) {
	if object {
		p.out = append(p.out, '}')
	} else {
		p.out = append(p.out, ']')
	}
}

func (p *printer) member(i int, object bool, key []byte) {
	if i > 0 {
		p.out = append(p.out, ", "...)
	}
	if object {
		p.out = append(appendString(p.out, key), ": "...)
	}
}

func appendScalar(dst []byte, v jsonValue) (_ []byte, ok bool) {
	fields := binread.New(v.data)
	switch v.kind {
	case jsonLiteral:
		literal := fields.Byte()
		if literal > 2 {
			return dst, false
		}
		dst = append(dst, [...]string{"null", "true", "false"}[literal]...)
	case jsonInt16, jsonInt32, jsonInt64:
		dst = strconv.AppendInt(dst, signed(fields.Bytes(2<<((v.kind-jsonInt16)/2))), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		dst = strconv.AppendUint(dst, fields.UintLE(2<<((v.kind-jsonUint16)/2)), 10)
	case jsonDouble:
		number := math.Float64frombits(fields.Uint64LE())
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return dst, false
		}
		dst = appendDouble(dst, number)
	case jsonString:
		dst = appendString(dst, fields.Counted())
	case jsonOpaque:
		code := fields.Byte()
		dst, ok = appendOpaque(dst, code, fields.Counted())
		return dst, ok && !fields.Failed()
	default:
		return dst, false
	}
	return dst, !fields.Failed()
}

// appendDouble uses the shortest digits. It uses an exponent only for whole
// numbers from 1e15 up and for those below 1e-15, and marks other whole ones with ".0".
func appendDouble(dst []byte, number float64) []byte {
	var buffer [32]byte
	size := math.Abs(number)
	if size != 0 && size < 1e-15 || size >= 1e15 && size == math.Trunc(size) {
		digits, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], number, 'e', -1, 64), []byte("e"))
		return append(append(append(dst, digits...), 'e'), bytes.TrimPrefix(exponent, []byte("+"))...)
	}
	dst = strconv.AppendFloat(dst, number, 'f', -1, 64)
	if size == math.Trunc(size) {
		dst = append(dst, ".0"...)
	}
	return dst
}

var escapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendString(dst, text []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i, b := range text {
		if b >= ' ' && escapes[b] == 0 {
			continue
		}
		dst = append(dst, text[plain:i]...)
		plain = i + 1
		if escapes[b] != 0 {
			dst = append(dst, '\\', escapes[b])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', digits[b>>4], digits[b&15])
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

// appendOpaque prints a value of an SQL type that JSON lacks.
func appendOpaque(dst []byte, code byte, data []byte) (_ []byte, ok bool) {
	packed := int64(binread.LittleEndian(data[:min(len(data), 8)]))
	switch code {
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		if len(data) < 3 || decimalSize(int(data[0]), int(data[1])) != len(data)-2 {
			return dst, false
		}
		return appendDecimal(dst, data[2:], int(data[0]), int(data[1])), true
	case protocol.MYSQL_TYPE_VAR_STRING:
		return appendString(dst, data), true
	case protocol.MYSQL_TYPE_DATE:
		dst = appendPackedDate(append(dst, '"'), packed)
	case protocol.MYSQL_TYPE_TIME:
		dst = appendPackedTime(append(dst, '"'), packed, 6)
	case protocol.MYSQL_TYPE_DATETIME, protocol.MYSQL_TYPE_TIMESTAMP:
		dst = appendPackedDateTime(append(dst, '"'), packed, 6)
	default:
		const bytesPerLine = 57
		dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(code), 10), ':')
		for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
			dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), `\n`...)
		}
		dst = base64.StdEncoding.AppendEncode(dst, data)
	}
	return append(dst, '"'), true
}
