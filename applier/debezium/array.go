package debezium

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errVector = fmt.Errorf("%w vector", value.ErrMalformed)

var unknownInArrays = []string{"interval", "xml", "name", "varbit", "point", "box", "line", "lseg", "path", "polygon", "circle"}

// arrayCodec nests further dimensions, which keeps them, although a schema shows only one.
func (c *converter) arrayCodec(table *schema.Table, t schema.Type) mapping {
	element, delimiter := c.codecFor(table, t), value.Delimiter(t.Base)
	if c.faithful && t.Base == "money" { // left out even with include.unknown.datatypes
		return mapping{}
	}
	if c.faithful && slices.Contains(unknownInArrays, t.Base) || element.write == nil {
		return c.unknownCodec()
	}
	element.schema.Optional = !c.faithful || t.Kind != schema.Enum
	array := mapping{schema: node{Type: "array", Items: &element.schema}, zero: "[]", placeholder: c.arrayPlaceholder(t, element)}
	array.write = func(dst, raw []byte) ([]byte, error) {
		if value.HasBounds(raw) {
			c.inexact = lostBounds
		}
		previous := value.Open
		err := value.WalkArray(raw, delimiter, func(token value.Token, text []byte) (err error) {
			if previous != value.Open && token != value.Close {
				dst = append(dst, ',')
			}
			switch previous = token; token {
			case value.Open:
				dst = append(dst, '[')
			case value.Close:
				dst = append(dst, ']')
			case value.Null:
				dst = append(dst, null...)
			case value.Element:
				dst, err = c.writeOr(dst, element.write, text, null)
			}
			return err
		})
		return dst, err
	}
	return array
}

func (c *converter) arrayPlaceholder(t schema.Type, element mapping) string {
	switch {
	case t.Kind == schema.Int:
		numbers := []byte("[")
		for _, b := range []byte(c.unavailable) {
			numbers = append(strconv.AppendUint(numbers, uint64(b), 10), ',')
		}
		return string(numbers[:len(numbers)-1]) + "]"
	case t.Kind == schema.UUID:
		// Java's name-based UUID, which has no namespace.
		id := uuid.UUID(md5.Sum([]byte(c.unavailable)))
		id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
		return "[" + quote(id.String()) + "]"
	case element.placeholder != "":
		return "[" + element.placeholder + "]"
	default:
		return ""
	}
}

func vectorCodec(bits int, write writer) mapping {
	vector, element := logical("array", dataTypes+"DoubleVector"), floatType(bits)
	if bits == 32 {
		vector.Name = dataTypes + "FloatVector"
	}
	vector.Items = &element
	return mapping{schema: vector, write: write, zero: "[]"}
}

func writeMySQLVector(dst, raw []byte) ([]byte, error) {
	if len(raw)%4 != 0 {
		return dst, errVector
	}
	dst = append(dst, '[')
	for i := 0; i < len(raw); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[i:]))), 32)
	}
	return append(dst, ']'), nil
}

// postgresVector reads pgvector's [1,2.5], which is never empty.
func postgresVector(bits int) writer {
	return func(dst, raw []byte) (_ []byte, err error) {
		dst = append(dst, '[')
		for rest := bytes.Trim(raw, "[]"); ; dst = append(dst, ',') {
			number, after, more := bytes.Cut(rest, []byte(","))
			if dst, err = writeFloat(dst, number, bits, bits); err != nil || !more {
				return append(dst, ']'), err
			}
			rest = after
		}
	}
}
