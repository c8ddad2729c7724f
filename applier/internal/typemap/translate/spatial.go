package translate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/twpayne/go-geom"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/schema"
)

// Every spatial type stores x, or longitude, first. MySQL swaps the axes only in the text and the WKB that its
// functions read and print, so no coordinate is swapped here.

// encoding is the form of a spatial type's values.
type encoding uint8

const (
	sridAndWKB encoding = iota // the kind Geometry: the SRID in four bytes, then WKB
	postGIS                    // extended WKB in hex
	geometric                  // the text of point, lseg, path and polygon
)

const (
	collection = "geometrycollection"
	// wgs84 is the SRID of a geography that declares none.
	wgs84 = 4326
)

// space is what a spatial type asks of its values.
type space struct {
	encoding encoding
	// name is the type's.
	name string
	// shape is in lower case, or empty for any. layout is NoLayout for any, and srid 0.
	shape  string
	layout geom.Layout
	srid   int
}

var (
	geometricShapes = map[string]string{"point": "point", "lseg": "linestring", "path": "linestring", "polygon": "polygon"}
	spatialModifier = regexp.MustCompile(`\(([a-z]+?)(z?m?)(?:,(\d+))?\)$`)
	layouts         = map[string]geom.Layout{"": geom.XY, "z": geom.XYZ, "m": geom.XYM, "zm": geom.XYZM}
)

// IsGeometric reports whether the values of the type with that name are coordinates as text, such as (1,2).
func IsGeometric(name string) bool { return geometricShapes[name] != "" }

func spaceOf(of *family.Type) space {
	s := space{name: of.Name, layout: geom.XY}
	switch {
	case of.Kind == schema.Geometry:
		s.shape = strings.Replace(of.Name, "geomcollection", collection, 1)
	case geometricShapes[of.Name] != "":
		s.encoding = geometric
		s.shape = geometricShapes[of.Name]
	default:
		s.encoding = postGIS
		s.layout = geom.NoLayout
		if parts := spatialModifier.FindStringSubmatch(strings.ToLower(of.Native)); parts != nil {
			s.shape = parts[1]
			s.layout = layouts[parts[2]]
			s.srid, _ = strconv.Atoi(parts[3]) // none is 0
		}
	}
	if s.shape == "geometry" {
		s.shape = ""
	}
	return s
}

// holds reports whether a shape may be in the space. The multiple shapes are collections too.
func (s space) holds(shape string) bool {
	return s.shape == "" || s.shape == shape || s.shape == collection && strings.HasPrefix(shape, "multi")
}

// meets reports whether two spaces have a value in common.
func (s space) meets(other space) bool {
	return (s.holds(other.shape) || other.holds(s.shape)) &&
		(s.layout == other.layout || s.layout == geom.NoLayout || other.layout == geom.NoLayout) &&
		(s.srid == other.srid || s.srid == 0 || other.srid == 0)
}

// within reports whether all of a space's values are another's as they are, even the curves that rowrelay can't read.
func (s space) within(other space) bool {
	if s.encoding != other.encoding || s.name != other.name && (s.encoding == geometric || other.name == "geography") {
		return false
	}
	return other.holds(s.shape) && (other.layout == geom.NoLayout || other.layout == s.layout) && (other.srid == 0 || other.srid == s.srid)
}

func (r Rules) asShape(from, into *family.Type) (typemap.Converter, error) {
	to := spaceOf(into)
	to.srid = cmp.Or(to.srid, r.SRID)
	read := readSRIDAndWKB
	check := typemap.Converter(nil)
	switch {
	case from.Is(family.Texts):
		read = to.readText
		check = checkCoordinates
	case from.Is(family.Binaries) && to.encoding == geometric:
		return nil, ErrNoValue
	case from.Is(family.Shapes):
		own := spaceOf(from)
		if !own.meets(to) || r.Strict && own.srid != 0 && to.encoding == geometric {
			return nil, ErrNoValue
		}
		if own.within(to) {
			return nil, nil
		}
		read = own.read
	}
	return typemap.Chain(check, func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		shape, err := read(raw)
		if err != nil {
			return dst, 0, err
		}
		err = to.check(shape)
		if err != nil {
			return dst, 0, err
		}
		dst, err = to.append(dst, shape)
		return dst, typemap.SubstitutedUnless(to.encoding != geometric || shape.SRID() == 0), err
	}), nil
}

func shapeName(shape geom.T) string {
	switch shape.(type) {
	case *geom.Point:
		return "point"
	case *geom.LineString:
		return "linestring"
	case *geom.Polygon:
		return "polygon"
	case *geom.MultiPoint:
		return "multipoint"
	case *geom.MultiLineString:
		return "multilinestring"
	case *geom.MultiPolygon:
		return "multipolygon"
	}
	return collection
}

func (s space) check(shape geom.T) error {
	switch {
	case !s.holds(shapeName(shape)):
		return fmt.Errorf("the column holds a %s, and the value is a %s", s.shape, shapeName(shape))
	case s.layout != geom.NoLayout && s.layout != cmp.Or(shape.Layout(), geom.XY):
		return fmt.Errorf("the column's coordinates are %s, and the value's are %s", s.layout, shape.Layout())
	case s.srid != 0 && shape.SRID() != 0 && s.srid != shape.SRID():
		return fmt.Errorf("the column's SRID is %d, and the value's is %d", s.srid, shape.SRID())
	}
	return s.checkParts(shape)
}

var (
	errFewPoints = errors.New("the value is an empty shape, or a line or ring with too few points, which the column can't hold")
	errNotFinite = errors.New("the value has a coordinate that is NaN or infinite")
	errOffGlobe  = errors.New("the column holds longitudes and latitudes, and the value has a coordinate out of their range")
)

func (s space) checkParts(shape geom.T) error {
	if several, is := shape.(*geom.GeometryCollection); is {
		for _, part := range several.Geoms() {
			err := s.checkParts(part)
			if err != nil {
				return err
			}
		}
		return nil
	}
	coordinates := shape.FlatCoords()
	stride := shape.Stride()
	if shape.Empty() && s.encoding != postGIS || !hasEnoughPoints(shape) {
		return errFewPoints
	}
	// PostGIS would wrap such a coordinate around. MySQL would store it, and then refuse to read it.
	onGlobe := s.name == "geography" || s.encoding == sridAndWKB && s.srid == wgs84
	for i, coordinate := range coordinates {
		switch {
		case math.IsNaN(coordinate), math.IsInf(coordinate, 0):
			return errNotFinite
		case onGlobe && (i%stride == 0 && math.Abs(coordinate) > 180 || i%stride == 1 && math.Abs(coordinate) > 90):
			return errOffGlobe
		}
	}
	return nil
}

// hasEnoughPoints holds if each line that isn't empty has two, and each ring four.
func hasEnoughPoints(shape geom.T) bool {
	least := 2
	ends := shape.Ends()
	switch shape := shape.(type) {
	case *geom.Point, *geom.MultiPoint:
		return true
	case *geom.LineString:
		ends = []int{len(shape.FlatCoords())}
	case *geom.Polygon:
		least = 4
	case *geom.MultiPolygon:
		least = 4
		for _, rings := range shape.Endss() {
			ends = append(ends, rings...)
		}
	}
	start := 0
	for _, end := range ends {
		if end > start && end-start < least*shape.Stride() {
			return false
		}
		start = end
	}
	return true
}
