package debezium

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// WKB starts with a byte order and a type of four bytes. A point goes on with x and y.
const (
	wkbHeaderSize = 5
	wkbPointSize  = wkbHeaderSize + 16
	littleEndian  = 1
	// hasSRID is the flag in PostGIS's type that says that an SRID follows it.
	hasSRID = 0x20000000
)

var errGeometry = fmt.Errorf("%w geometry", value.ErrMalformed)

func pointCodec(write writer) mapping {
	point := logical("struct", dataTypes+"geometry.Point")
	origin := [wkbPointSize]byte{littleEndian, wkbPoint}
	point.Doc = "Geometry (POINT)"
	point.Fields = []node{required("double", "x"), required("double", "y"), optional("bytes", "wkb"), optional("int32", "srid")}
	return mapping{schema: point, write: write, zero: string(appendPoint(nil, origin[:], 0))}
}

func geometryCodec(name string, write writer) mapping {
	geometry := logical("struct", dataTypes+"geometry."+name)
	texts := node{Type: "map", Keys: &node{Type: "string"}, Values: &node{Type: "string"}}
	geometry.Version, geometry.Doc = 2, name
	geometry.Fields = []node{required("bytes", "wkb"), optional("int32", "srid"), texts.orNull().as("extensions")}
	return mapping{schema: geometry, write: write, zero: `{"wkb":"AQcAAAAAAAAA","srid":null,"extensions":null}`} // an empty collection
}

func mysqlGeometryCodec(t schema.Type) mapping {
	const sridSize = 4
	if t.Base == "point" {
		return pointCodec(func(dst, raw []byte) ([]byte, error) {
			switch len(raw) {
			case 0:
				return dst, emptyGeometry
			case sridSize + wkbPointSize:
				return appendPoint(dst, raw[sridSize:], binary.LittleEndian.Uint32(raw)), nil
			}
			return dst, errGeometry
		})
	}
	return geometryCodec("Geometry", func(dst, raw []byte) ([]byte, error) {
		if len(raw) == 0 {
			return dst, emptyGeometry
		}
		if len(raw) < sridSize+wkbHeaderSize {
			return dst, errGeometry
		}
		return appendGeometry(dst, raw[sridSize:], binary.LittleEndian.Uint32(raw), null), nil
	})
}

// writePostGIS reads extended WKB in hex, and passes it on whole.
func (c *converter) writePostGIS(dst, raw []byte) (_ []byte, err error) {
	if c.first, err = hex.AppendDecode(c.first[:0], raw); err != nil || len(c.first) < wkbHeaderSize+4 {
		return dst, errGeometry
	}
	wkb, srid := c.first, uint64(0)
	if wkbNumber(wkb, 1, 4)&hasSRID != 0 {
		srid = wkbNumber(wkb, wkbHeaderSize, 4)
	}
	return appendGeometry(dst, wkb, uint32(srid), null), nil
}

// wkbNumber reads size bytes at an offset, in the order that the WKB declares.
func wkbNumber(wkb []byte, offset, size int) (number uint64) {
	for i, b := range wkb[offset : offset+size] {
		if wkb[0] == littleEndian {
			number |= uint64(b) << (8 * i)
		} else {
			number = number<<8 | uint64(b)
		}
	}
	return number
}

func appendPoint(dst, wkb []byte, srid uint32) []byte {
	dst = appendFloat(append(dst, `{"x":`...), math.Float64frombits(wkbNumber(wkb, wkbHeaderSize, 8)), 64)
	dst = appendFloat(append(dst, `,"y":`...), math.Float64frombits(wkbNumber(wkb, wkbHeaderSize+8, 8)), 64)
	return append(appendShape(append(dst, ','), wkb, srid), '}')
}

func appendGeometry(dst, wkb []byte, srid uint32, extensions string) []byte {
	dst = appendShape(append(dst, '{'), wkb, srid)
	return append(append(append(dst, `,"extensions":`...), extensions...), '}')
}

// appendShape writes the members "wkb" and "srid".
func appendShape(dst, wkb []byte, srid uint32) []byte {
	dst = appendBase64(append(dst, `"wkb":`...), wkb)
	return appendIfKnown(append(dst, `,"srid":`...), uint64(srid))
}
