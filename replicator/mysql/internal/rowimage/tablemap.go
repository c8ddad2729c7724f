package rowimage

import (
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

// The types of MariaDB's COMPRESSED columns.
const (
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
)

// typedArray is the type of the hidden column of a multi-valued index, stored as JSON.
const typedArray = 20

// Table is what a table map says.
type Table struct {
	Name    schema.Name
	Columns []Column
}

// Column is how one column's values are stored.
type Column struct {
	// Name is empty unless binlog_row_metadata is FULL.
	Name string

	code             byte
	size             int // of a value, or of its length if counted
	counted          bool
	precision, scale int // a DECIMAL's digits, a BIT's bits, a time's fraction
	signKnown        bool
	unsigned         bool
}

// ParseName reads only the table's name from the description in a table map.
func ParseName(description []byte) schema.Name {
	fields := wire.NewCursor(description)
	return readName(&fields)
}

func readName(fields *wire.Cursor) (name schema.Name) {
	for _, part := range []*string{&name.Namespace, &name.Local} {
		*part = string(fields.Bytes(int(fields.Uint(1))))
		fields.Bytes(1)
	}
	return name
}

// ParseTable reads the description in a table map.
func ParseTable(description []byte) (*Table, error) {
	fields := wire.NewCursor(description)
	table := &Table{Name: readName(&fields)}
	codes := fields.Counted()
	metadata := wire.NewCursor(fields.Counted())
	table.Columns = make([]Column, len(codes))
	for i, code := range codes {
		if !table.Columns[i].read(code, &metadata) {
			return nil, fmt.Errorf("column %d has the unknown type %d", i+1, code)
		}
	}
	fields.Bytes((len(codes) + 7) / 8) // which are nullable
	for fields.Len() > 0 {
		const signedness, names = 1, 4
		switch kind, value := fields.Uint(1), wire.NewCursor(fields.Counted()); kind {
		case signedness:
			table.readSigns(value.Rest())
		case names:
			for i := range table.Columns {
				table.Columns[i].Name = string(value.Counted())
			}
		}
	}
	if metadata.Err() != nil {
		fields.Fail()
	}
	return table, fields.Err()
}

var fixedSizes = map[byte]int{
	protocol.MYSQL_TYPE_TINY: 1, protocol.MYSQL_TYPE_SHORT: 2, protocol.MYSQL_TYPE_INT24: 3, protocol.MYSQL_TYPE_LONG: 4,
	protocol.MYSQL_TYPE_LONGLONG: 8, protocol.MYSQL_TYPE_FLOAT: 4, protocol.MYSQL_TYPE_DOUBLE: 8, protocol.MYSQL_TYPE_YEAR: 1,
	protocol.MYSQL_TYPE_DATE: 3, protocol.MYSQL_TYPE_TIME: 3, protocol.MYSQL_TYPE_TIMESTAMP: 4, protocol.MYSQL_TYPE_DATETIME: 8,
	protocol.MYSQL_TYPE_TIME2: 3, protocol.MYSQL_TYPE_TIMESTAMP2: 4, protocol.MYSQL_TYPE_DATETIME2: 5,
}

// read takes a column's metadata, and reports whether it makes sense.
func (c *Column) read(code byte, metadata *wire.Cursor) bool {

	c.code, c.size = code, fixedSizes[code]
	switch code {
	case protocol.MYSQL_TYPE_FLOAT, protocol.MYSQL_TYPE_DOUBLE:
		metadata.Bytes(1)
	case protocol.MYSQL_TYPE_TIME2, protocol.MYSQL_TYPE_TIMESTAMP2, protocol.MYSQL_TYPE_DATETIME2:
		c.scale = int(metadata.Uint(1))
		c.size += (c.scale + 1) / 2
		return c.scale <= 6
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		c.precision, c.scale = int(metadata.Uint(1)), int(metadata.Uint(1))
		c.size = decimalSize(c.precision, c.scale)
	case protocol.MYSQL_TYPE_BIT:
		c.precision = int(metadata.Uint(1) + 8*metadata.Uint(1))
		c.size = (c.precision + 7) / 8
	case protocol.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		c.countUpTo(metadata.Uint(2))
	case protocol.MYSQL_TYPE_STRING:
		// The first byte is the real type, with two high bits of the length folded in.
		first, second := metadata.Uint(1), metadata.Uint(1)
		if first == uint64(protocol.MYSQL_TYPE_ENUM) || first == uint64(protocol.MYSQL_TYPE_SET) {
			c.code, c.size = byte(first), int(second)
			return c.size >= 1 && c.size <= 8
		}
		c.countUpTo((first&0x30^0x30)<<4 | second)
	case protocol.MYSQL_TYPE_BLOB, protocol.MYSQL_TYPE_GEOMETRY, protocol.MYSQL_TYPE_JSON, protocol.MYSQL_TYPE_VECTOR, typeCompressedBlob:
		c.counted, c.size = true, int(metadata.Uint(1))
		return c.size >= 1 && c.size <= 4
	case typedArray:
		switch byte(metadata.Uint(1)) {
		case protocol.MYSQL_TYPE_VARCHAR:
			metadata.Bytes(3)
		case protocol.MYSQL_TYPE_NEWDECIMAL:
			metadata.Bytes(2)
		case protocol.MYSQL_TYPE_TIME2, protocol.MYSQL_TYPE_DATETIME2, protocol.MYSQL_TYPE_TIMESTAMP2:
			metadata.Bytes(1)
		}
		c.counted, c.size = true, 4
	}
	return c.size > 0
}

func (c *Column) countUpTo(limit uint64) {
	if c.counted, c.size = true, 1; limit > 255 {
		c.size = 2
	}
}

func (t *Table) readSigns(bits []byte) {
	n := 0
	for i := range t.Columns {
		switch c := &t.Columns[i]; c.code {
		case protocol.MYSQL_TYPE_YEAR, protocol.MYSQL_TYPE_BIT, typedArray:
			return // servers disagree on whether these have a bit
		case protocol.MYSQL_TYPE_TINY, protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_INT24, protocol.MYSQL_TYPE_LONG,
			protocol.MYSQL_TYPE_LONGLONG, protocol.MYSQL_TYPE_NEWDECIMAL, protocol.MYSQL_TYPE_FLOAT, protocol.MYSQL_TYPE_DOUBLE:
			if n/8 < len(bits) {
				c.signKnown, c.unsigned = true, bits[n/8]&(0x80>>(n%8)) != 0
			}
			n++
		}
	}
}

// Holds reports whether the column, as far as a table map tells, is of that type.
func (c *Column) Holds(t schema.Type) bool {
	text := t.Kind == schema.Text || t.Kind == schema.Bytes
	switch c.code {
	case protocol.MYSQL_TYPE_TINY, protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_INT24, protocol.MYSQL_TYPE_LONG, protocol.MYSQL_TYPE_LONGLONG:
		return t.Kind == schema.Int && t.Length == c.size && (!c.signKnown || c.unsigned == t.Unsigned)
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		return t.Kind == schema.Decimal && t.Precision == c.precision && t.Scale == c.scale
	case protocol.MYSQL_TYPE_BIT:
		return t.Kind == schema.Bits && t.Length == c.precision
	case protocol.MYSQL_TYPE_TIME2, protocol.MYSQL_TYPE_TIMESTAMP2, protocol.MYSQL_TYPE_DATETIME2,
		protocol.MYSQL_TYPE_TIME, protocol.MYSQL_TYPE_TIMESTAMP, protocol.MYSQL_TYPE_DATETIME:
		return t.Kind == kinds[c.code] && t.Scale == c.scale
	case protocol.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		return text && strings.HasPrefix(t.Base, "var")
	case protocol.MYSQL_TYPE_STRING:
		return t.Base == "char" || t.Base == "binary" || printedSizes[t.Base] != 0
	case protocol.MYSQL_TYPE_BLOB, typeCompressedBlob:
		prefix := [...]string{1: "tiny", 3: "medium", 4: "long"}[c.size]
		return text && (t.Base == prefix+"text" || t.Base == prefix+"blob")
	}
	return t.Kind != "" && t.Kind == kinds[c.code]
}

var kinds = map[byte]schema.Kind{
	protocol.MYSQL_TYPE_FLOAT: schema.Float32, protocol.MYSQL_TYPE_DOUBLE: schema.Float64,
	protocol.MYSQL_TYPE_YEAR: schema.Year, protocol.MYSQL_TYPE_DATE: schema.Date,
	protocol.MYSQL_TYPE_TIME2: schema.Time, protocol.MYSQL_TYPE_TIME: schema.Time,
	protocol.MYSQL_TYPE_DATETIME2: schema.Timestamp, protocol.MYSQL_TYPE_DATETIME: schema.Timestamp,
	protocol.MYSQL_TYPE_TIMESTAMP2: schema.TimestampTZ, protocol.MYSQL_TYPE_TIMESTAMP: schema.TimestampTZ,
	protocol.MYSQL_TYPE_ENUM: schema.Enum, protocol.MYSQL_TYPE_SET: schema.Set, protocol.MYSQL_TYPE_JSON: schema.JSON,
	protocol.MYSQL_TYPE_GEOMETRY: schema.Geometry, protocol.MYSQL_TYPE_VECTOR: schema.Vector,
}
