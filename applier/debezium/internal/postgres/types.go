package postgres

import (
	"bytes"
	"encoding/hex"
	"slices"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// What Debezium knows of the types that have no kind of their own, and of the elements of arrays.
var (
	knownAsText = []string{
		"inet", "cidr", "macaddr", "macaddr8", "citext", "name", "char",
		"int4range", "int8range", "numrange", "tsrange", "tstzrange", "daterange",
	}
	unknownInArrays = []string{"interval", "xml", "name", "varbit", "point", "box", "line", "lseg", "path", "polygon", "circle"}
)

func special(m *fields.Mapper, column schema.Column) (fields.Mapping, bool) {
	t := column.Type
	if mapping, found := byName(m, t); found {
		return mapping, true
	}
	switch {
	case !m.Faithful:
		return fields.Mapping{}, false
	case t.Kind == schema.Array && t.Element.Base == "money": // left out even with include.unknown.datatypes
		return fields.Mapping{}, true
	case t.Kind == schema.Array && slices.Contains(unknownInArrays, t.Element.Base):
		return m.Unknown(), true
	case t.Kind == schema.Other && !slices.Contains(knownAsText, t.Base):
		return m.Unknown(), true
	}
	return fields.Mapping{}, false
}

// byName finds the types that have a form in events, but no kind of their own. A user's type of the same name isn't one of them.
func byName(m *fields.Mapper, t schema.Type) (fields.Mapping, bool) {
	isUsers := func(u schema.UserType) bool {
		return u.Name.Local == t.Base && u.Form != schema.ExtensionForm && u.Form != schema.DomainForm
	}
	if slices.ContainsFunc(m.Table.Types, isUsers) {
		return fields.Mapping{}, false
	}
	switch t.Base {
	case "oid":
		return fields.Integer(connect.Schema{Type: "int64"}), true
	case "xml":
		return m.NamedText("Xml"), true
	case "ltree":
		return m.NamedText("Ltree"), true
	case "tsvector":
		return m.NamedText("Tsvector"), true
	case "hstore":
		return m.Hstore(), true
	case "point":
		return geometric(t.Base), true
	case "box", "line", "lseg", "path", "polygon", "circle":
		return geometric(t.Base), m.Faithful
	case "geometry":
		return fields.Geometry("Geometry", postGIS(m)), true
	case "geography":
		return fields.Geometry("Geography", postGIS(m)), true
	case "vector":
		return fields.Vector(64, pgvector(64)), true
	case "halfvec":
		return fields.Vector(32, pgvector(32)), true
	}
	return fields.Mapping{}, false
}

// pgvector reads a text such as [1,2.5], which is never empty.
func pgvector(bits int) fields.Write {
	return func(dst, raw []byte) (_ []byte, err error) {
		separator := byte('[')
		rest := bytes.Trim(raw, "[]")
		for more := true; more; {
			var number []byte
			number, rest, more = bytes.Cut(rest, []byte(",")) // an iterator would allocate
			dst, err = fields.WriteFloat(append(dst, separator), number, bits, bits)
			if err != nil {
				return dst, err
			}
			separator = ','
		}
		return append(dst, ']'), nil
	}
}

// hasSRID is the flag in PostGIS's type of shape that says that an SRID follows it.
const hasSRID = 0x20000000

var fromHex = value.Decoder{Append: func(dst, raw []byte) ([]byte, bool, error) {
	dst, err := hex.AppendDecode(dst, raw)
	return dst, true, err
}}

// postGIS reads extended WKB in hex, and passes it on whole.
func postGIS(m *fields.Mapper) fields.Write {
	return func(dst, raw []byte) ([]byte, error) {
		wkb, err := m.Decode(fromHex, raw, "")
		if err != nil || len(wkb) < fields.WKBHeaderSize+4 {
			return dst, fields.ErrGeometry
		}
		var srid uint64
		if fields.WKBNumber(wkb, 1, 4)&hasSRID != 0 {
			srid = fields.WKBNumber(wkb, fields.WKBHeaderSize, 4)
		}
		return fields.AppendGeometry(dst, wkb, uint32(srid), javajson.Null), nil
	}
}
