package debezium

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
)

// WKB's numbers for the kinds of shape.
const (
	wkbPoint = iota + 1
	wkbLineString
	wkbPolygon
)

// shapeCodec is for PostgreSQL's own geometric types. Those that WKB has no equal of are plain structs.
func shapeCodec(base string) mapping {
	shape := logical("struct", dataTypes+"geometry."+strings.ToUpper(base[:1])+base[1:])
	shape.Doc = "Geometry (" + strings.ToUpper(base) + ")"
	switch base {
	case "point":
		return pointCodec(fromNumbers(2, appendPostgresPoint))
	case "line":
		shape.Fields = []node{required("double", "a"), required("double", "b"), required("double", "c")}
		return mapping{schema: shape, write: fromNumbers(3, appendLine), zero: string(appendLine(nil, make([]float64, 3)))}
	case "circle":
		shape.Fields = []node{pointCodec(nil).schema.as("center"), required("double", "radius")}
		return mapping{schema: shape, write: fromNumbers(3, appendCircle), zero: string(appendCircle(nil, make([]float64, 3)))}
	}
	return geometryCodec("Geometry", func(dst, raw []byte) ([]byte, error) {
		n, err := appendNumbers(nil, raw)
		if err != nil || len(n) == 0 || len(n)%2 != 0 || base == "box" && len(n) != 4 {
			return dst, errGeometry
		}
		wkb, extensions := []byte{littleEndian, wkbLineString, 0, 0, 0}, `{"type":"`+base+`"`
		switch base {
		case "path":
			extensions += `,"closed":"` + strconv.FormatBool(raw[0] == '(') + `"`
		case "box":
			n = []float64{n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]}
			fallthrough
		case "polygon":
			if wkb = []byte{littleEndian, wkbPolygon, 0, 0, 0, 1, 0, 0, 0}; !slices.Equal(n[:2], n[len(n)-2:]) { // one ring, closed
				n = append(n, n[:2]...)
			}
		}
		wkb = appendCoordinates(binary.LittleEndian.AppendUint32(wkb, uint32(len(n)/2)), n)
		return appendGeometry(dst, wkb, 0, extensions+"}"), nil
	})
}

// appendNumbers reads the numbers of a shape, whatever its brackets.
func appendNumbers(numbers []float64, raw []byte) ([]float64, error) {
	for text := range bytes.FieldsFuncSeq(raw, func(r rune) bool { return strings.ContainsRune("()[]{}<>,", r) }) {
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

func fromNumbers(count int, write func(dst []byte, numbers []float64) []byte) writer {
	scratch := make([]float64, 0, count)
	return func(dst, raw []byte) ([]byte, error) {
		numbers, err := appendNumbers(scratch, raw)
		if err != nil || len(numbers) != count {
			return dst, errGeometry
		}
		return write(dst, numbers), nil
	}
}

func appendCoordinates(wkb []byte, numbers []float64) []byte {
	for _, number := range numbers {
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(number))
	}
	return wkb
}

func appendPostgresPoint(dst []byte, n []float64) []byte {
	wkb := [wkbPointSize]byte{littleEndian, wkbPoint}
	return appendPoint(dst, appendCoordinates(wkb[:wkbHeaderSize], n[:2]), 0)
}

func appendCircle(dst []byte, n []float64) []byte {
	dst = appendPostgresPoint(append(dst, `{"center":`...), n)
	return append(appendFloat(append(dst, `,"radius":`...), n[2], 64), '}')
}

func appendLine(dst []byte, n []float64) []byte {
	for i, member := range [...]string{`{"a":`, `,"b":`, `,"c":`} {
		dst = appendFloat(append(dst, member...), n[i], 64)
	}
	return append(dst, '}')
}
