package history

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// integers gives each type's bytes, and its default display widths, signed and not.
var integers = map[string]struct{ bytes, signed, unsigned int }{
	"tinyint": {1, 4, 3}, "smallint": {2, 6, 5}, "mediumint": {3, 9, 8}, "int": {4, 11, 10}, "bigint": {8, 20, 20},
}

var kinds = map[string]schema.Kind{
	"tinyint": schema.Int, "smallint": schema.Int, "mediumint": schema.Int, "int": schema.Int, "bigint": schema.Int,
	"decimal": schema.Decimal, "float": schema.Float32, "double": schema.Float64, "bit": schema.Bits,
	"char": schema.Text, "varchar": schema.Text,
	"tinytext": schema.Text, "text": schema.Text, "mediumtext": schema.Text, "longtext": schema.Text,
	"binary": schema.Bytes, "varbinary": schema.Bytes,
	"tinyblob": schema.Bytes, "blob": schema.Bytes, "mediumblob": schema.Bytes, "longblob": schema.Bytes,
	"enum": schema.Enum, "set": schema.Set, "json": schema.JSON, "vector": schema.Vector, "uuid": schema.UUID,
	"year": schema.Year, "date": schema.Date, "time": schema.Time, "datetime": schema.Timestamp, "timestamp": schema.TimestampTZ,
	"geometry": schema.Geometry, "point": schema.Geometry, "linestring": schema.Geometry, "polygon": schema.Geometry,
	"multipoint": schema.Geometry, "multilinestring": schema.Geometry, "multipolygon": schema.Geometry,
	"geomcollection": schema.Geometry, "geometrycollection": schema.Geometry,
}

// largeSizes are the prefixes of the TEXT and BLOB types, with the most bytes that they hold.
var largeSizes = []struct {
	prefix string
	bytes  int64
}{{"tiny", 1<<8 - 1}, {"", 1<<16 - 1}, {"medium", 1<<24 - 1}, {"long", 1<<32 - 1}}

// largeBytes returns the capacity of a TEXT or BLOB type, or 0 for any other.
func largeBytes(base string) int64 {
	for _, size := range largeSizes {
		if base == size.prefix+"text" || base == size.prefix+"blob" {
			return size.bytes
		}
	}
	return 0
}

// isLarge reports whether a type is stored outside its row, so that no plain index holds it whole.
func isLarge(t schema.Type) bool { return largeBytes(t.Base) > 0 || t.Kind == schema.Geometry }

// maxRowBytes is the most that a type which isn't large can hold.
const maxRowBytes = 1<<16 - 1

// largeType returns the smallest of the family, "text" or "blob", that holds so many bytes.
func largeType(family string, bytes int64) string {
	for _, size := range largeSizes {
		if bytes <= size.bytes {
			return size.prefix + family
		}
	}
	return "long" + family
}

func hasCharset(kind schema.Kind) bool { return kind == schema.Text || hasLabels(kind) }

func hasLabels(kind schema.Kind) bool { return kind == schema.Enum || kind == schema.Set }

func kindOf(base string) schema.Kind { return cmp.Or(kinds[base], schema.Other) }

// newType makes a type, but for its labels, from the catalog's name for it and
// the numbers in its parenthesis.
func newType(base, native, collation string, length, scale int) schema.Type {
	t := schema.Type{Kind: kindOf(base), Base: base, Native: native}
	length, scale = max(length, 0), max(scale, 0)
	switch t.Kind {
	case schema.Int:
		t.Length = integers[base].bytes
	case schema.Decimal:
		t.Precision, t.Scale = length, scale
	case schema.Text, schema.Bytes, schema.Bits, schema.Vector:
		t.Length = length
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		t.Scale = length
	default:
	}
	if hasCharset(t.Kind) {
		t.Collation = cmp.Or(collation, "binary")
		t.Charset = charsetOf(t.Collation)
	} else {
		t.Unsigned = strings.Contains(native, " unsigned")
	}
	return t
}

var labelEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

func withLabels(t schema.Type, labels []string) schema.Type {
	spelled := make([]string, len(labels))
	valid := make([]string, len(labels))
	for i, label := range labels {
		valid[i] = strings.ToValidUTF8(label, "\uFFFD")
		spelled[i] = "'" + labelEscapes.Replace(label) + "'"
		if !utf8.ValidString(label) {
			spelled[i] = "x'" + hex.EncodeToString([]byte(label)) + "'"
		}
	}
	t.Native = t.Base + "(" + strings.Join(spelled, ",") + ")"
	t.Labels = valid
	return t
}

// collation resolves what a statement says, given the default of the enclosing table or database.
func (s *session) collation(e ddl.Encoding, inherited string) string {
	name, collation := modern(e.Charset), modern(e.Collation)
	if name == "" || name == "default" {
		if collation == "" {
			return inherited
		}
		name = charsetOf(inherited)
	}
	switch {
	case strings.HasPrefix(collation, "uca"): // MariaDB's, which suit any Unicode set
		return name + "_" + collation
	case collation != "" && collation != "default":
		return collation
	case name == "utf8mb4" && s.status.UTF8MB4 != 0:
		return s.collations[s.status.UTF8MB4]
	}
	for own, chosen := range s.status.CharsetDefaults {
		if charsetOf(s.collations[own]) == name {
			return s.collations[chosen]
		}
	}
	return s.charsets[name].collation
}

// columnType is the type that the server makes of a definition.
func (s *session) columnType(c *ddl.Column, tableCollation string) (schema.Type, error) {
	d := *c
	collation := s.collation(d.Encoding, tableCollation)
	if d.BinaryCollation && d.Encoding.Collation == "" && collation != "binary" {
		collation = charsetOf(collation) + "_bin"
	}
	switch {
	case d.Base == "json" && s.mariaDB:
		d.Base = "longtext"
		collation = "utf8mb4_bin"
	case d.Base == "geometrycollection" && !s.mariaDB:
		d.Base = "geomcollection"
	case d.Base == "text" && d.Length > 0:
		d.Base = largeType("text", int64(d.Length)*int64(s.charsets[charsetOf(collation)].maxBytes))
	case d.Base == "blob" && d.Length > 0:
		d.Base = largeType("blob", int64(d.Length))
	}
	if collation == "binary" {
		d.Base = strings.NewReplacer("char", "binary", "text", "blob").Replace(d.Base)
	}
	s.normalizeSizes(&d)
	t := newType(d.Base, spell(&d), collation, d.Length, d.Scale)
	if hasCharset(t.Kind) && s.charsets[t.Charset].maxBytes == 0 {
		return t, fmt.Errorf("the character set of %s is not known", c.Name)
	}
	if t.Length*max(s.charsets[t.Charset].maxBytes, 1) > maxRowBytes {
		return t, fmt.Errorf("the server picks a type for %s, which is too long for its own", c.Name)
	}
	if !hasLabels(t.Kind) {
		return t, nil
	}
	labels := make([]string, len(c.Labels))
	for i, literal := range c.Labels {
		label, exact := s.text(literal, t.Charset)
		if !exact || s.rewritten && strings.Contains(label, "?") {
			return t, fmt.Errorf("a label of %s can't be read exactly", c.Name)
		}
		labels[i] = label
		if t.Charset != "binary" {
			labels[i] = strings.TrimRight(label, " ")
		}
	}
	return withLabels(t, labels), nil
}

// normalizeSizes leaves the length and scale that the catalog shows.
func (s *session) normalizeSizes(d *ddl.Column) {
	orElse := func(n int) {
		if d.Length == ddl.Unspecified {
			d.Length = n
		}
	}
	if kinds[d.Base] != schema.Decimal && kinds[d.Base] != schema.Float32 && kinds[d.Base] != schema.Float64 {
		d.Scale = ddl.Unspecified
		d.Length = max(d.Length, ddl.Unspecified)
	}
	switch d.Base {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		d.Length = s.displayWidth(d)
	case "decimal":
		d.Length = cmp.Or(max(d.Length, 0), 10)
		d.Scale = max(d.Scale, 0)
	case "float", "double":
		if d.Scale == ddl.Unspecified {
			d.Length = ddl.Unspecified
		}
	case "char", "binary", "bit":
		orElse(1)
	case "vector":
		orElse(2048)
	case "varchar", "varbinary": // whose length is always given
	case "time", "datetime", "timestamp":
		d.Length = cmp.Or(d.Length, ddl.Unspecified)
	case "year":
		d.Unsigned = false
		d.Zerofill = false
		if !s.showsWidths() {
			d.Length = ddl.Unspecified
		} else if d.Length != 2 {
			d.Length = 4
		}
	default:
		d.Length = ddl.Unspecified
	}
}

func (s *server) showsWidths() bool { return s.mariaDB || s.version < 80019 }

func (s *server) displayWidth(d *ddl.Column) int {
	boolean := d.Base == "tinyint" && d.Length == 1 && !d.Unsigned
	switch {
	case !s.showsWidths() && !d.Zerofill && !boolean:
		return ddl.Unspecified
	case d.Length > 0:
		return d.Length
	case d.Unsigned:
		return integers[d.Base].unsigned
	}
	return integers[d.Base].signed
}

func spell(d *ddl.Column) string {
	native := d.Base
	if d.Scale != ddl.Unspecified {
		native += fmt.Sprintf("(%d,%d)", d.Length, d.Scale)
	} else if d.Length != ddl.Unspecified {
		native += fmt.Sprintf("(%d)", d.Length)
	}
	if d.Unsigned {
		native += " unsigned"
	}
	if d.Zerofill {
		native += " zerofill"
	}
	return native
}
