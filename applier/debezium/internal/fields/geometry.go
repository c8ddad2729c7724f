package fields

import (
	"encoding/binary"
	"fmt"
	"math"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// WKB starts with a byte order and a type of four bytes. A point goes on with x and y.
const (
	WKBHeaderSize = 5
	WKBPointSize  = WKBHeaderSize + 16
	LittleEndian  = 1
)

// WKB's numbers for the kinds of shape.
const (
	WKBPoint = iota + 1
	WKBLineString
	WKBPolygon
)

// ErrGeometry is the error for a shape that isn't in its type's form.
var ErrGeometry = fmt.Errorf("%w geometry", value.ErrMalformed)

// Point returns the mapping of what is written by [AppendPoint].
func Point(write Write) Mapping {
	point := connect.Logical("struct", DataTypes+"geometry.Point")
	origin := [WKBPointSize]byte{LittleEndian, WKBPoint}
	point.Doc = "Geometry (POINT)"
	point.Fields = []connect.Schema{
		connect.Required("double", "x"), connect.Required("double", "y"),
		connect.Optional("bytes", "wkb"), connect.Optional("int32", "srid"),
	}
	return Mapping{Schema: point, Write: write, Zero: string(AppendPoint(nil, origin[:], 0))}
}

// Geometry returns the mapping of what is written by [AppendGeometry]. name is Geometry or Geography.
func Geometry(name string, write Write) Mapping {
	geometry := connect.Logical("struct", DataTypes+"geometry."+name)
	texts := connect.Schema{Type: "map", Keys: &connect.Schema{Type: "string"}, Values: &connect.Schema{Type: "string"}}
	geometry.Version = 2
	geometry.Doc = name
	geometry.Fields = []connect.Schema{connect.Required("bytes", "wkb"), connect.Optional("int32", "srid"), texts.OrNull().As("extensions")}
	return Mapping{Schema: geometry, Write: write, Zero: `{"wkb":"AQcAAAAAAAAA","srid":null,"extensions":null}`} // an empty collection
}

// shape maps the kind Geometry, whose values are an SRID and then WKB.
func shape(t schema.Type) Mapping {
	const sridSize = 4
	if t.Base == "point" {
		return Point(func(dst, raw []byte) ([]byte, error) {
			switch len(raw) {
			case 0:
				return dst, emptyGeometry
			case sridSize + WKBPointSize:
				return AppendPoint(dst, raw[sridSize:], binary.LittleEndian.Uint32(raw)), nil
			}
			return dst, ErrGeometry
		})
	}
	return Geometry("Geometry", func(dst, raw []byte) ([]byte, error) {
		if len(raw) == 0 {
			return dst, emptyGeometry
		}
		if len(raw) < sridSize+WKBHeaderSize {
			return dst, ErrGeometry
		}
		return AppendGeometry(dst, raw[sridSize:], binary.LittleEndian.Uint32(raw), javajson.Null), nil
	})
}

// WKBNumber reads size bytes at an offset, in the order that the WKB declares.
func WKBNumber(wkb []byte, offset, size int) uint64 {
	if wkb[0] == LittleEndian {
		return binread.LittleEndian(wkb[offset : offset+size])
	}
	return binread.BigEndian(wkb[offset : offset+size])
}

// AppendPoint writes a point's coordinates, its WKB and its SRID, which is 0 if it has none.
func AppendPoint(dst, wkb []byte, srid uint32) []byte {
	dst = javajson.AppendFloat(append(dst, `{"x":`...), math.Float64frombits(WKBNumber(wkb, WKBHeaderSize, 8)), 64)
	dst = javajson.AppendFloat(append(dst, `,"y":`...), math.Float64frombits(WKBNumber(wkb, WKBHeaderSize+8, 8)), 64)
	dst = append(dst, ',')
	dst = appendShape(dst, wkb, srid)
	return append(dst, '}')
}

// AppendGeometry writes any shape's WKB, its SRID, and the JSON of its extensions.
func AppendGeometry(dst, wkb []byte, srid uint32, extensions string) []byte {
	dst = appendShape(append(dst, '{'), wkb, srid)
	dst = append(dst, `,"extensions":`...)
	dst = append(dst, extensions...)
	return append(dst, '}')
}

// appendShape writes the members "wkb" and "srid".
func appendShape(dst, wkb []byte, srid uint32) []byte {
	dst = javajson.AppendBase64(append(dst, `"wkb":`...), wkb)
	return javajson.AppendIfKnown(append(dst, `,"srid":`...), uint64(srid))
}
