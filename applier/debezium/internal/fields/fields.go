// Package fields maps a column's type to a field of an event, and writes its values as JSON. It goes by the
// type's kind and by decoded values. What one engine's connector does otherwise comes in as a [Dialect].
package fields

import (
	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/codec"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// The packages of the logical types' names.
const (
	DataTypes    = "io.debezium.data."
	timeTypes    = "io.debezium.time."
	connectTypes = "org.apache.kafka.connect.data."
)

// Write appends the JSON of a value that is in its source's form.
type Write func(dst, raw []byte) ([]byte, error)

// Mapping is how one type appears in events. Its texts are JSON. The zero Mapping leaves a column out.
type Mapping struct {
	Schema connect.Schema
	Write  Write
	Zero   string
	// Placeholder marks an unchanged value that the source left out. It is empty if the type has none.
	Placeholder string
}

// Dialect is where one of Debezium's connectors departs from the mapping by kind.
type Dialect struct {
	// Special returns the mapping of a type that the connector knows by its name. An array's element comes as a column without a name.
	Special func(m *Mapper, column schema.Column) (mapping Mapping, found bool)
	// AdjustsYears says that [Modes.adjustYears] applies.
	AdjustsYears bool
	// MillisecondTimes says that the mode "adaptive" gives a time in milliseconds if it has no finer digits.
	MillisecondTimes bool
	// CompactsStreamedJSON says that a document loses its spaces, unless it was copied.
	CompactsStreamedJSON bool
	// TrimsCopiedInstants says that a copied instant has no zeros at the end of its fraction.
	TrimsCopiedInstants bool
	// EscapesLabels says that a comma within a label gets a backslash in the list of allowed values.
	EscapesLabels bool
	// TrimsBits says that a bit string loses its high bytes that are zero, as in Java's BitSet.
	TrimsBits bool
}

// Mapper makes the mappings of one table's columns.
type Mapper struct {
	*Writer
	Table   *schema.Table
	dialect Dialect
	codec   codec.Codec
}

// Mapper returns a mapper whose mappings write through w.
func (w *Writer) Mapper(table *schema.Table, dialect Dialect) *Mapper {
	return &Mapper{Writer: w, Table: table, dialect: dialect, codec: codec.For(table.Engine)}
}

// Map returns a column's mapping.
func (m *Mapper) Map(column schema.Column) Mapping {
	if m.dialect.Special != nil {
		if special, found := m.dialect.Special(m, column); found {
			return special
		}
	}
	t := column.Type
	switch t.Kind {
	case schema.Bool:
		return m.boolean(value.Decoder{}, 't')
	case schema.Int:
		return m.wholeNumber(t)
	case schema.Year:
		return Integer(connect.Logical("int32", timeTypes+"Year"))
	case schema.Float32, schema.Float64:
		return float(t)
	case schema.Decimal:
		return m.decimalNumber(t)
	case schema.Money:
		return m.money(t)
	case schema.Bytes:
		return m.bytes(m.codec.BytesDecoder(&t))
	case schema.Bits:
		return m.bits(t)
	case schema.JSON:
		return m.document()
	case schema.UUID:
		return m.uuid()
	case schema.Enum, schema.Set:
		return m.labels(t)
	case schema.Date:
		return m.date()
	case schema.Time:
		return m.timeOfDay(t)
	case schema.TimeTZ:
		return m.zonedTime()
	case schema.Timestamp:
		return m.timestamp(t)
	case schema.TimestampTZ:
		return m.zonedTimestamp(t)
	case schema.Interval:
		return m.interval()
	case schema.Geometry:
		return shape(t)
	case schema.Vector:
		return Vector(32, writePackedVector)
	case schema.Array:
		return m.array(*t.Element)
	}
	return m.text(t)
}

// Unknown returns the mapping of a type that Debezium doesn't know: none, or else its text as bytes.
func (m *Mapper) Unknown() Mapping {
	if !m.unknownTypes {
		return Mapping{}
	}
	return m.bytes(value.Decoder{})
}
