package fields

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/google/uuid"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errVector = fmt.Errorf("%w vector", value.ErrMalformed)

// array nests further dimensions, which keeps them, although a schema shows only one.
func (m *Mapper) array(t schema.Type) Mapping {
	element := m.Map(schema.Column{Type: t})
	delimiter := value.Delimiter(t.Base)
	if element.Write == nil {
		return m.Unknown()
	}
	element.Schema.Optional = !m.Faithful || t.Kind != schema.Enum
	array := Mapping{Schema: connect.Schema{Type: "array", Items: &element.Schema}, Zero: "[]", Placeholder: m.arrayPlaceholder(t, element)}
	array.Write = func(dst, raw []byte) ([]byte, error) {
		if value.HasBounds(raw) {
			m.inexact = lostBounds
		}
		previous := value.Open
		err := value.WalkArray(raw, delimiter, func(token value.Token, text []byte) (err error) {
			if previous != value.Open && token != value.Close {
				dst = append(dst, ',')
			}
			previous = token
			switch token {
			case value.Open:
				dst = append(dst, '[')
			case value.Close:
				dst = append(dst, ']')
			case value.Null:
				dst = append(dst, javajson.Null...)
			case value.Element:
				dst, err = m.writeOr(dst, element.Write, text, javajson.Null)
			}
			return err
		})
		return dst, err
	}
	return array
}

func (m *Mapper) arrayPlaceholder(t schema.Type, element Mapping) string {
	switch {
	case t.Kind == schema.Int:
		numbers := []byte("[")
		for _, b := range []byte(m.Unavailable) {
			numbers = append(strconv.AppendUint(numbers, uint64(b), 10), ',')
		}
		return string(numbers[:len(numbers)-1]) + "]"
	case t.Kind == schema.UUID:
		// Java's name-based UUID, which has no namespace.
		id := uuid.UUID(md5.Sum([]byte(m.Unavailable)))
		id[6] = id[6]&0x0f | 0x30 // the version, 3
		id[8] = id[8]&0x3f | 0x80 // the variant of RFC 4122
		return "[" + javajson.Quote(id.String()) + "]"
	case element.Placeholder != "":
		return "[" + element.Placeholder + "]"
	default:
		return ""
	}
}

// Vector returns the mapping of a list of floats with so many bits.
func Vector(bits int, write Write) Mapping {
	vector := connect.Logical("array", DataTypes+"DoubleVector")
	element := floatType(bits)
	if bits == 32 {
		vector.Name = DataTypes + "FloatVector"
	}
	vector.Items = &element
	return Mapping{Schema: vector, Write: write, Zero: "[]"}
}

func writePackedVector(dst, raw []byte) ([]byte, error) {
	if len(raw)%4 != 0 {
		return dst, errVector
	}
	dst = append(dst, '[')
	for i := 0; i < len(raw); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = javajson.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[i:]))), 32)
	}
	return append(dst, ']'), nil
}
