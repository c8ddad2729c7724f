package postgres

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
)

// geometric is for PostgreSQL's own geometric types. Those that WKB has no equal of are plain structs.
func geometric(base string) fields.Mapping {
	shape := connect.Logical("struct", fields.DataTypes+"geometry."+strings.ToUpper(base[:1])+base[1:])
	shape.Doc = "Geometry (" + strings.ToUpper(base) + ")"
	switch base {
	case "point":
		return fields.Point(fromNumbers(2, appendPoint))
	case "line":
		shape.Fields = []connect.Schema{connect.Required("double", "a"), connect.Required("double", "b"), connect.Required("double", "c")}
		return fields.Mapping{Schema: shape, Write: fromNumbers(3, appendLine), Zero: string(appendLine(nil, make([]float64, 3)))}
	case "circle":
		shape.Fields = []connect.Schema{fields.Point(nil).Schema.As("center"), connect.Required("double", "radius")}
		return fields.Mapping{Schema: shape, Write: fromNumbers(3, appendCircle), Zero: string(appendCircle(nil, make([]float64, 3)))}
	}
	return fields.Geometry("Geometry", func(dst, raw []byte) ([]byte, error) {
		n, err := appendNumbers(nil, raw)
		if err != nil || len(n) == 0 || len(n)%2 != 0 || base == "box" && len(n) != 4 {
			return dst, fields.ErrGeometry
		}
		wkb := []byte{fields.LittleEndian, fields.WKBLineString, 0, 0, 0}
		extensions := `{"type":"` + base + `"`
		switch base {
		case "path":
			extensions += `,"closed":"` + strconv.FormatBool(raw[0] == '(') + `"`
		case "box":
			n = []float64{n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]}
			fallthrough
		case "polygon":
			wkb = []byte{fields.LittleEndian, fields.WKBPolygon, 0, 0, 0, 1, 0, 0, 0} // with one ring, which must be closed
			if !slices.Equal(n[:2], n[len(n)-2:]) {
				n = append(n, n[:2]...)
			}
		}
		wkb = appendCoordinates(binary.LittleEndian.AppendUint32(wkb, uint32(len(n)/2)), n)
		return fields.AppendGeometry(dst, wkb, 0, extensions+"}"), nil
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

func fromNumbers(count int, write func(dst []byte, numbers []float64) []byte) fields.Write {
	scratch := make([]float64, 0, count)
	return func(dst, raw []byte) ([]byte, error) {
		numbers, err := appendNumbers(scratch, raw)
		if err != nil || len(numbers) != count {
			return dst, fields.ErrGeometry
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

func appendPoint(dst []byte, n []float64) []byte {
	wkb := [fields.WKBPointSize]byte{fields.LittleEndian, fields.WKBPoint}
	return fields.AppendPoint(dst, appendCoordinates(wkb[:fields.WKBHeaderSize], n[:2]), 0)
}

func appendCircle(dst []byte, n []float64) []byte {
	dst = appendPoint(append(dst, `{"center":`...), n)
	dst = append(dst, `,"radius":`...)
	dst = javajson.AppendFloat(dst, n[2], 64)
	return append(dst, '}')
}

func appendLine(dst []byte, n []float64) []byte {
	for i, member := range [...]string{`{"a":`, `,"b":`, `,"c":`} {
		dst = javajson.AppendFloat(append(dst, member...), n[i], 64)
	}
	return append(dst, '}')
}
