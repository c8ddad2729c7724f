package translate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/ewkb"
	"github.com/twpayne/go-geom/encoding/wkbcommon"
	"github.com/twpayne/go-geom/encoding/wkt"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/schema"
)

const sridSize = 4

var (
	errNotShape   = errors.New("the column holds shapes, and the value isn't a point, a line, a polygon or a collection of those")
	errHasHoles   = errors.New("the column holds a polygon without holes")
	errNotSegment = errors.New("the column holds a line of two points")
)

// The reader allocates by the counts in its input, which may be any bytes. 2^24 points take 256 MB.
func init() { wkbcommon.MaxGeometryElements = [4]int{0, 1 << 24, 1 << 24, 1 << 24} }

func (s space) read(raw []byte) (geom.T, error) {
	switch s.encoding {
	case sridAndWKB:
		return readSRIDAndWKB(raw)
	case postGIS:
		return readPostGIS(raw)
	}
	return readGeometric(s.shape, raw)
}

func readWKB(data []byte) (geom.T, error) {
	reader := bytes.NewReader(data)
	shape, err := ewkb.Read(reader)
	if err != nil || reader.Len() > 0 {
		return nil, errNotShape
	}
	return shape, nil
}

func readSRIDAndWKB(raw []byte) (geom.T, error) {
	if len(raw) < sridSize {
		return nil, errNotShape
	}
	shape, err := readWKB(raw[sridSize:])
	if err != nil {
		return nil, err
	}
	return geom.SetSRID(shape, int(binary.LittleEndian.Uint32(raw)))
}

func readPostGIS(raw []byte) (geom.T, error) {
	data, err := hex.AppendDecode(nil, raw)
	if err != nil {
		return nil, errNotShape
	}
	return readWKB(data)
}

var (
	hexText  = regexp.MustCompile(`^[[:xdigit:]]+$`)
	sridText = regexp.MustCompile(`^(?i:SRID)=(\d{1,9});`)
	// pointsText is one point in parentheses, or a list of them in parentheses or square brackets.
	pointsText = regexp.MustCompile(`^(\([^(),]+,[^(),]+\)|[(\[]\s*\([^(),]+,[^(),]+\)(\s*,\s*\([^(),]+,[^(),]+\))*\s*[)\]])$`)
)

// readText takes what PostgreSQL and PostGIS print, and WKT with x first.
func (s space) readText(raw []byte) (geom.T, error) {
	raw = bytes.TrimSpace(raw)
	switch {
	case hexText.Match(raw):
		return readPostGIS(raw)
	case !pointsText.Match(raw):
		return readWKT(raw)
	case bytes.Count(raw, []byte("(")) == 1 && raw[0] == '(':
		return readGeometric("point", raw)
	case raw[0] == '[' || s.shape == "linestring":
		return readGeometric("linestring", raw)
	}
	return readGeometric("polygon", raw)
}

func readWKT(raw []byte) (geom.T, error) {
	srid := 0
	if prefix := sridText.FindSubmatch(raw); prefix != nil {
		srid, _ = strconv.Atoi(string(prefix[1])) // nine digits fit
		raw = raw[len(prefix[0]):]
	}
	shape, err := wkt.Unmarshal(string(raw))
	if err != nil {
		return nil, errNotShape
	}
	return geom.SetSRID(shape, srid)
}

// checkCoordinates marks a text with a number that no double equals.
func checkCoordinates(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if hexText.Match(bytes.TrimSpace(raw)) {
		return append(dst, raw...), 0, nil
	}
	var all typemap.Outcome
	fit := coerce.Float(coerce.Untyped, &schema.Type{Kind: schema.Float64})
	for _, number := range coerce.NumberText.FindAll(raw, -1) {
		_, outcome, err := fit(dst, number)
		if err != nil {
			return dst, 0, err
		}
		all |= outcome
	}
	return append(dst, raw...), all, nil
}

// readGeometric repeats the first point at the end of a polygon or a closed path, as WKB has it.
func readGeometric(shape string, raw []byte) (geom.T, error) {
	var coordinates []float64
	for number := range bytes.FieldsFuncSeq(raw, func(r rune) bool { return bytes.ContainsRune([]byte("()[], "), r) }) {
		f, err := strconv.ParseFloat(string(number), 64)
		if err != nil {
			return nil, errNotShape
		}
		coordinates = append(coordinates, f)
	}
	if len(coordinates) == 0 || len(coordinates)%2 != 0 {
		return nil, errNotShape
	}
	if shape == "point" {
		return geom.NewPointFlat(geom.XY, coordinates), nil
	}
	if raw[0] == '(' && !isClosed(coordinates) {
		coordinates = append(coordinates, coordinates[:2]...)
	}
	if shape == "polygon" {
		return geom.NewPolygonFlat(geom.XY, coordinates, []int{len(coordinates)}), nil
	}
	return geom.NewLineStringFlat(geom.XY, coordinates), nil
}

func isClosed(coordinates []float64) bool {
	return slices.Equal(coordinates[:2], coordinates[len(coordinates)-2:])
}

// append takes a shape that has passed check. One without an SRID gets the column's.
func (s space) append(dst []byte, shape geom.T) ([]byte, error) {
	if s.encoding == geometric {
		return s.appendGeometric(dst, shape)
	}
	srid := cmp.Or(shape.SRID(), s.srid)
	if s.name == "geography" {
		srid = cmp.Or(srid, wgs84)
	}
	if s.encoding == sridAndWKB {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(srid))
		srid = 0
	}
	shape, err := geom.SetSRID(shape, srid)
	if err != nil {
		return dst, err
	}
	data, err := ewkb.Marshal(shape, ewkb.NDR)
	if s.encoding == postGIS {
		data = bytes.ToUpper(hex.AppendEncode(nil, data)) // as PostGIS prints it
	}
	return append(dst, data...), err
}

func (s space) appendGeometric(dst []byte, shape geom.T) ([]byte, error) {
	coordinates := shape.FlatCoords()
	open := "["
	end := "]"
	switch {
	case s.name == "point":
		open, end = "", ""
	case s.name == "lseg" && len(coordinates) != 4:
		return dst, errNotSegment
	case s.name == "polygon" && len(shape.Ends()) > 1:
		return dst, errHasHoles
	case s.name == "polygon":
		open, end = "(", ")"
		if isClosed(coordinates) {
			coordinates = coordinates[:len(coordinates)-2]
		}
	}
	dst = append(dst, open...)
	for point := range slices.Chunk(coordinates, 2) {
		dst = strconv.AppendFloat(append(dst, '('), point[0], 'g', -1, 64)
		dst = strconv.AppendFloat(append(dst, ','), point[1], 'g', -1, 64)
		dst = append(dst, "),"...)
	}
	return append(dst[:len(dst)-1], end...), nil
}

// CanonicalCoordinates gives one spelling to each number in a geometric type's text.
func CanonicalCoordinates(dst, data []byte) []byte {
	canonical := typemap.CanonicalFloat(64, true)
	return append(dst, coerce.NumberText.ReplaceAllFunc(data, func(number []byte) []byte { return canonical(nil, number) })...)
}
