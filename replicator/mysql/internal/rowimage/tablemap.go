package rowimage

import (
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
	"rowrelay/schema/binread"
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
	fields := binread.New(description)
	return readName(&fields)
}

func readName(fields *binread.Reader) (name schema.Name) {
	name.Namespace = string(fields.Bytes(int(fields.Byte())))
	fields.Skip(1) // a NUL
	name.Local = string(fields.Bytes(int(fields.Byte())))
	fields.Skip(1)
	return name
}

// ParseTable reads the description in a table map.
func ParseTable(description []byte) (*Table, error) {
	fields := binread.New(description)
	table := &Table{Name: readName(&fields)}
	codes := wire.ReadString(&fields)
	metadata := binread.New(wire.ReadString(&fields))
	table.Columns = make([]Column, len(codes))
	for i, code := range codes {
		if !table.Columns[i].read(code, &metadata) {
			return nil, fmt.Errorf("column %d has the unknown type %d", i+1, code)
		}
	}
	fields.Skip((len(codes) + 7) / 8) // which are nullable
	for fields.Len() > 0 {
		const signedness, names = 1, 4
		kind := fields.Byte()
		value := binread.New(wire.ReadString(&fields))
		switch kind {
		case signedness:
			table.readSigns(value.Rest())
		case names:
			for i := range table.Columns {
				table.Columns[i].Name = string(wire.ReadString(&value))
			}
		}
	}
	if metadata.Failed() {
		fields.Fail()
	}
	return table, fields.Err(wire.ErrMalformed)
}

var fixedSizes = map[byte]int{
	protocol.MYSQL_TYPE_TINY: 1, protocol.MYSQL_TYPE_SHORT: 2, protocol.MYSQL_TYPE_INT24: 3, protocol.MYSQL_TYPE_LONG: 4,
	protocol.MYSQL_TYPE_LONGLONG: 8, protocol.MYSQL_TYPE_FLOAT: 4, protocol.MYSQL_TYPE_DOUBLE: 8, protocol.MYSQL_TYPE_YEAR: 1,
	protocol.MYSQL_TYPE_DATE: 3, protocol.MYSQL_TYPE_TIME: 3, protocol.MYSQL_TYPE_TIMESTAMP: 4, protocol.MYSQL_TYPE_DATETIME: 8,
	protocol.MYSQL_TYPE_TIME2: 3, protocol.MYSQL_TYPE_TIMESTAMP2: 4, protocol.MYSQL_TYPE_DATETIME2: 5,
}

// read takes a column's metadata, and reports whether it makes sense.
func (c *Column) read(code byte, metadata *binread.Reader) bool {
	c.code = code
	c.size = fixedSizes[code]
	switch code {
	case protocol.MYSQL_TYPE_FLOAT, protocol.MYSQL_TYPE_DOUBLE:
		metadata.Skip(1)
	case protocol.MYSQL_TYPE_TIME2, protocol.MYSQL_TYPE_TIMESTAMP2, protocol.MYSQL_TYPE_DATETIME2:
		c.scale = int(metadata.Byte())
		c.size += (c.scale + 1) / 2
		return c.scale <= 6
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		c.precision = int(metadata.Byte())
		c.scale = int(metadata.Byte())
		c.size = decimalSize(c.precision, c.scale)
	case protocol.MYSQL_TYPE_BIT:
		c.precision = int(metadata.Byte())
		c.precision += 8 * int(metadata.Byte())
		c.size = (c.precision + 7) / 8
	case protocol.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		c.countUpTo(metadata.UintLE(2))
	case protocol.MYSQL_TYPE_STRING:
		// The first byte is the real type, with two high bits of the length folded in.
		first := metadata.Byte()
		second := metadata.Byte()
		if first == protocol.MYSQL_TYPE_ENUM || first == protocol.MYSQL_TYPE_SET {
			c.code = first
			c.size = int(second)
			return c.size >= 1 && c.size <= 8
		}
		c.countUpTo(uint64(first&0x30^0x30)<<4 | uint64(second))
	case protocol.MYSQL_TYPE_BLOB, protocol.MYSQL_TYPE_GEOMETRY, protocol.MYSQL_TYPE_JSON, protocol.MYSQL_TYPE_VECTOR, typeCompressedBlob:
		c.counted = true
		c.size = int(metadata.Byte())
		return c.size >= 1 && c.size <= 4
	case typedArray:
		switch metadata.Byte() {
		case protocol.MYSQL_TYPE_VARCHAR:
			metadata.Skip(3)
		case protocol.MYSQL_TYPE_NEWDECIMAL:
			metadata.Skip(2)
		case protocol.MYSQL_TYPE_TIME2, protocol.MYSQL_TYPE_DATETIME2, protocol.MYSQL_TYPE_TIMESTAMP2:
			metadata.Skip(1)
		}
		c.counted = true
		c.size = 4
	}
	return c.size > 0
}

func (c *Column) countUpTo(limit uint64) {
	c.counted = true
	c.size = 1
	if limit > 255 {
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
				c.signKnown = true
				c.unsigned = bits[n/8]&(0x80>>(n%8)) != 0
			}
			n++
		}
	}
}

// Holds reports whether the column, as far as a table map tells, is of that type.
func (c *Column) Holds(t schema.Type) bool {
	text := t.Kind == schema.Text || t.Kind == schema.Bytes
	switch c.code {
	case protocol.MYSQL_TYPE_TINY, protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_INT24,
		protocol.MYSQL_TYPE_LONG, protocol.MYSQL_TYPE_LONGLONG:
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
