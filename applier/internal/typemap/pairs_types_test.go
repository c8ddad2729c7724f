package typemap_test

import (
	"encoding/hex"
	"maps"
	"strings"
)

// This is the oracle of TestEveryPairIsRightOrRefused. It is written out, and uses none of the package's code.

// means has what a value is in each aspect that it has, as a reader of that aspect prints it.
// A column has one aspect. It must refuse a value that lacks it, and must not alter one that has it.
type means map[string]string

// specimen is a value in SQL. Its "text" is what its server prints, unless it has another, or none.
type specimen struct {
	literal string
	means   means
}

const none = "(none)"

func (m means) and(pairs ...string) means {
	all := maps.Clone(m)
	for i := 0; i < len(pairs); i += 2 {
		all[pairs[i]] = pairs[i+1]
	}
	return all
}

func is(literal string, pairs ...string) specimen { return specimen{literal, means{}.and(pairs...)} }

func number(literal, digits string, pairs ...string) specimen {
	return specimen{literal, means{"number": digits, "json": digits, "bit value": digits}.and(pairs...)}
}

// spelled is a value that JSON has only as a string.
func spelled(text string, pairs ...string) specimen {
	return specimen{"'" + text + "'", means{"json": "(its text)"}.and(pairs...)}
}

// inText is a text, which is also its bytes.
func inText(text string, pairs ...string) specimen {
	return specimen{"'" + strings.ReplaceAll(text, "'", "''") + "'", means{"hex": hex.EncodeToString([]byte(text))}.and(pairs...)}
}

const (
	anID       = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	idInHex    = "a0eebc999c0b4ef8bb6d6bb9bd380a11"
	aPoint     = "POINT(1 2)"
	pointWKB   = "0101000000000000000000f03f0000000000000040"
	aLine      = "LINESTRING(0 0,1 1)"
	aTriangle  = "POLYGON((0 0,1 0,1 1,0 0))"
	aPair      = "MULTIPOINT(1 2,3 4)"
	twoLines   = "MULTILINESTRING((0 0,1 1),(2 2,3 3))"
	onePolygon = "MULTIPOLYGON(((0 0,1 0,1 1,0 0)))"
	// Berlin is at 13.4 east and 52.5 north.
	inBerlin = "POINT(13.4 52.5)"
)

var (
	smallNumbers = []specimen{number("0", "0"), number("1", "1"), number("5", "5"), number("101", "101")}
	unsigneds    = append(smallNumbers[:4:4], number("2024", "2024"), number("40000", "40000"))
	integers     = append(unsigneds[:6:6], number("-1", "-1"), number("20240229", "20240229"))
	fractions    = append(integers[:7:7], number("1.5", "1.5"), number("-0.25", "-0.25"))
	floats       = append(fractions[:9:9], number("1e20", "100000000000000000000"))

	shortTexts = []specimen{
		inText("a", "list", `["a"]`), inText("1", "number", "1", "json", "1", "bit value", "1", "bit text", "1"),
		inText("é€"), inText("", "list", "[]", "bit text", "", "hstore", "{}"), inText("a,b", "list", `["a","b"]`),
	}
	allTexts = append(shortTexts[:5:5],
		inText("2024", "number", "2024", "json", "2024", "bit value", "2024"),
		inText("00000101", "bit text", "00000101"),
		inText("007"), inText("1.5", "number", "1.5", "json", "1.5"), inText("-1", "number", "-1", "json", "-1"),
		inText("true", "json", "true", "truth", "1"), inText("the fat cat"), inText("0123456789abcdef", "mac", "0123456789abcdef"),
		inText(`{"a": "b"}`, "json", `{"a":"b"}`), inText("[1,2]", "json", "[1,2]", "vector", "[1,2]", "range", "[1,3)"),
		inText("{1}", "array", `["1"]`), inText("{a}", "array", `["a"]`), inText("{}", "json", "{}", "array", "[]", "multirange", "{}"),
		inText(anID, "uuid", anID), inText(strings.ToUpper(idInHex), "uuid", anID),
		inText("2024-02-29", "moment", "2024-02-29 00:00:00"), inText("2023-02-29", "moment", "2023-02-29 00:00:00"),
		inText("2024-02-29 13:00:01", "moment", "2024-02-29 13:00:01"), inText("13:00:01", "seconds", "46801"),
		inText("10.0.0.1", "address", "10.0.0.1"), inText("::1", "address", "::1"), inText("08-00-2B-01-02-03", "mac", "08002b010203"),
		inText("(1,2)", "shape", aPoint, "record", "(1,2)", "range", "empty"), inText("(9007199254740993,2)"),
		inText("[(0,0),(1,1)]", "shape", aLine), inText(aTriangle, "shape", aTriangle), inText(aPair, "shape", aPair),
		inText(twoLines, "shape", twoLines), inText(onePolygon, "shape", onePolygon),
		inText("SRID=4326;"+inBerlin, "shape", "SRID=4326;"+inBerlin), inText("POINT Z (1 2 3)", "shape", "POINT Z (1 2 3)"),
		inText(`"a"=>"b"`, "hstore", `{"a":"b"}`), inText("'cat':3 'fat':2"), inText("0/16B3748"), inText("empty", "range", "empty"),
	)
	labels = []specimen{
		inText("a", "json", `"a"`, "list", `["a"]`),
		inText("1", "json", `"1"`, "number", "1", "bit value", "1", "bit text", "1"),
	}
	ids  = []specimen{spelled(anID, "uuid", anID, "hex", idInHex, "digits", idInHex)}
	days = []specimen{
		spelled("2024-02-29", "moment", "2024-02-29 00:00:00"), spelled("1900-01-01", "moment", "1900-01-01 00:00:00"),
	}
	moments  = append(days[:2:2], spelled("2024-02-29 13:00:01", "moment", "2024-02-29 13:00:01"))
	clocks   = []specimen{spelled("13:00:01", "seconds", "46801")}
	lengths  = append(clocks[:1:1], spelled("-100:00:00", "seconds", "-360000"))
	version4 = spelled("10.0.0.1", "address", "10.0.0.1", "hex", "0a000001")
	version6 = spelled("::1", "address", "::1", "hex", "00000000000000000000000000000001")
	network  = spelled("10.0.0.0/8", "address", "10.0.0.0/8")
	lists    = []specimen{
		is("'{a,b}'", "list", `["a","b"]`, "array", `["a","b"]`, "json", `["a","b"]`),
		is("'{}'", "list", "[]", "array", "[]", "json", "[]"),
	}
	documentSamples = []specimen{
		inText("1", "json", "1", "number", "1"), inText("true", "json", "true", "truth", "1"),
		inText(`{"a": "b"}`, "json", `{"a":"b"}`, "hstore", `{"a":"b"}`), inText("[]", "json", "[]", "list", "[]", "array", "[]"),
		inText(`["a", "b"]`, "json", `["a","b"]`, "list", `["a","b"]`, "array", `["a","b"]`),
		inText("[1, 2]", "json", "[1,2]", "array", `["1","2"]`, "vector", "[1,2]"),
	}
)

// byteSamples takes a function that gives the SQL for hex digits.
func byteSamples(literal func(string) string) (samples []specimen) {
	for _, s := range []specimen{
		is("61", "text", "a", "bit value", "97", "bit text", "01100001"),
		is("31", "text", "1", "json", "1", "bit value", "49", "bit text", "00110001"),
		is("01", "text", "\x01", "bit value", "1", "bit text", "00000001"),
		is("ff", "text", none, "bit value", "255", "bit text", "11111111"),
		is(idInHex, "text", none, "uuid", anID, "address", "a0ee:bc99:9c0b:4ef8:bb6d:6bb9:bd38:a11", "bit text", "(its bits)"),
		is("c0a80001", "text", none, "address", "192.168.0.1", "bit text", "(its bits)", "vector", "[2.3630512e-38]"),
		is("0800ab010203", "text", none, "mac", "0800ab010203", "bit text", "(its bits)"),
		is("00000000"+pointWKB, "text", none, "shape", aPoint, "bit text", "(its bits)"),
	} {
		samples = append(samples, specimen{literal(s.literal), s.means.and("hex", s.literal)})
	}
	return samples
}

func bitSample(bits, digits, inHex string) specimen {
	return is("b'"+bits+"'", "text", bits, "bit text", bits, "bit value", digits, "number", digits, "hex", inHex)
}

var (
	oneBit    = []specimen{bitSample("1", "1", "01"), bitSample("0", "0", "00")}
	eightBits = []specimen{bitSample("00000101", "5", "05"), bitSample("00000001", "1", "01"), bitSample("11111111", "255", "ff")}
	tenBits   = []specimen{bitSample("1000000101", "517", "0205"), bitSample("0000000001", "1", "0001")}
)

func inPostGIS(ewkt string) specimen {
	return is("'"+ewkt+"'", "shape", ewkt, "hex", "(its text)")
}

func inSpatial(wkt string) specimen {
	return is("ST_GeomFromText('"+wkt+"')", "shape", wkt, "text", none, "hex", "(its bytes)")
}

// sourceType is a type with values of it.
type sourceType struct {
	name    string
	samples []specimen
}

var (
	postgresBytes = byteSamples(func(digits string) string { return `'\x` + digits + "'" })
	mysqlBytes    = byteSamples(func(digits string) string { return "X'" + digits + "'" })
	// MySQL's functions take the latitude first.
	berlinInMySQL = is("ST_GeomFromText('POINT(52.5 13.4)', 4326)", "shape", "SRID=4326;"+inBerlin, "text", none, "hex", "(its bytes)")
)

var postgresSources = []sourceType{
	{"boolean", []specimen{number("true", "1", "json", "true", "label", "1"), number("false", "0", "json", "false", "label", "0")}},
	{"smallint", append(smallNumbers[:4:4], number("2024", "2024"), number("-1", "-1"))},
	{"integer", integers},
	{"bigint", append(integers[:8:8], number("9007199254740993", "9007199254740993"))},
	{"oid", unsigneds},
	{"numeric", append(floats[:10:10], is("'NaN'", "number", "NaN"))},
	{"numeric(12,2)", fractions},
	{"money", []specimen{number("1", "1", "text", "1.00"), number("2024", "2024", "text", "2024.00"),
		number("1.5", "1.5", "text", "1.50")}},
	{"real", floats},
	{"double precision", append(floats[:10:10], is("'Infinity'", "number", "Infinity"))},
	{"text", allTexts},
	{"character varying(100)", allTexts},
	{"name", allTexts},
	{"citext", allTexts},
	{"character(1)", shortTexts[:2]},
	{`"char"`, shortTexts[:2]},
	{"bytea", postgresBytes},
	{"bit(1)", oneBit},
	{"bit(8)", eightBits},
	{"bit(10)", tenBits},
	{"bit varying", []specimen{
		eightBits[2], is("b'1'", "bit text", "1", "bit value", "1", "number", "1"),
		is("b'00000101'", "bit text", "00000101", "bit value", "5", "hex", "05"),
	}},
	{"json", documentSamples},
	{"jsonb", documentSamples},
	{"uuid", ids},
	{"letter", labels},
	{"date", append(days[:2:2], spelled("infinity", "moment", "infinity"))},
	{"timestamp without time zone", moments},
	{"timestamp with time zone", moments},
	{"time without time zone", clocks},
	{"time with time zone", []specimen{spelled("13:00:01+00", "seconds", "46801")}},
	{"interval", append(lengths[:2:2], spelled("1 day", "seconds", "86400"))},
	{"inet", []specimen{version4, version6, network}},
	{"cidr", []specimen{version4, version6, network}},
	{"macaddr", []specimen{spelled("08:00:2b:01:02:03", "mac", "08002b010203", "hex", "08002b010203")}},
	{"macaddr8", []specimen{spelled("08:00:2b:ff:fe:01:02:03", "mac", "08002b010203", "hex", "08002bfffe010203")}},
	{"point", []specimen{is("'(1,2)'", "shape", aPoint), is("'(200,100)'", "shape", "POINT(200 100)")}},
	{"lseg", []specimen{is("'[(0,0),(1,1)]'", "shape", aLine)}},
	{"path", []specimen{is("'[(0,0),(1,1)]'", "shape", aLine), is("'((0,0),(1,0),(1,1))'", "shape", "LINESTRING(0 0,1 0,1 1,0 0)")}},
	{"polygon", []specimen{is("'((0,0),(1,0),(1,1))'", "shape", aTriangle)}},
	{"geometry", []specimen{
		inPostGIS(aPoint), inPostGIS(aLine), inPostGIS(aTriangle), inPostGIS(aPair), inPostGIS("SRID=4326;" + inBerlin),
		inPostGIS("POINT Z (1 2 3)"), inPostGIS("POINT EMPTY"), inPostGIS(twoLines), inPostGIS(onePolygon),
		inPostGIS("SRID=3857;POINT(1491681 6891041)"),
		inPostGIS("POLYGON((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1))"), inPostGIS("GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))"),
	}},
	{"geometry(Point,4326)", []specimen{inPostGIS("SRID=4326;" + inBerlin)}},
	{"geometry(PointZ)", []specimen{inPostGIS("POINT Z (1 2 3)")}},
	{"geography(Point,4326)", []specimen{inPostGIS("SRID=4326;" + inBerlin)}},
	{"hstore", []specimen{is("'a=>b'", "hstore", `{"a":"b"}`, "json", `{"a":"b"}`)}},
	{"text[]", append(lists[:2:2], is(`'{"a,b"}'`, "array", `["a,b"]`, "json", `["a,b"]`),
		is("'{NULL}'", "array", "[null]", "json", "[null]"))},
	{"letter[]", []specimen{is("'{a}'", "list", `["a"]`, "array", `["a"]`, "json", `["a"]`), lists[1]}},
	{"integer[]", []specimen{is("'{1,2}'", "array", `["1","2"]`, "json", "[1,2]", "vector", "[1,2]"),
		is("'{}'", "array", "[]", "json", "[]")}},
	{"bit(8)[]", []specimen{is("'{00000101}'", "array", `["00000101"]`, "numbers", `["5"]`, "hexes", `["\\x05"]`, "json", `["00000101"]`)}},
	{"int4range", []specimen{is("'[1,3)'", "range", "[1,3)")}},
	{"daterange", []specimen{is("'[2024-01-01,)'", "range", "[2024-01-01,)")}},
	{"int4multirange", []specimen{is("'{[1,3)}'", "multirange", "{[1,3)}")}},
	{"couple", []specimen{is("'(1,2)'", "record", "(1,2)")}},
	{"tsvector", []specimen{is("'fat:2 cat:3'")}},
	{"tsquery", []specimen{is("'fat & cat'")}},
	{"ltree", []specimen{is("'a.b'")}},
	{"xml", []specimen{is("'<a/>'")}},
	{"pg_lsn", []specimen{is("'0/16B3748'")}},
	{"jsonpath", []specimen{is("'$.a'")}},
	{"box", []specimen{is("'(1,1),(0,0)'")}},
	{"line", []specimen{is("'{1,2,3}'")}},
	{"circle", []specimen{is("'<(1,2),3>'")}},
	{"xid8", []specimen{number("'1'", "1"), number("'2024'", "2024")}},
}

var mysqlSources = []sourceType{
	{"tinyint", append(smallNumbers[:4:4], number("-1", "-1"))},
	{"smallint unsigned", unsigneds},
	{"mediumint", integers[:7]},
	{"int", integers},
	{"bigint unsigned", append(unsigneds[:6:6], number("18446744073709551615", "18446744073709551615"))},
	{"decimal(12,2)", fractions},
	{"float", fractions},
	{"double", append(fractions[:9:9], number("1e20", "100000000000000000000", "text", "1e+20"))},
	{"year", []specimen{number("2024", "2024"), number("0", "0", "text", "0")}},
	{"bit(1)", oneBit},
	{"bit(8)", eightBits},
	{"bit(10)", tenBits},
	{"char(100)", allTexts},
	{"varchar(100) latin1_swedish_ci", allTexts},
	{"text", allTexts},
	{"binary(16)", mysqlBytes[4:5]},
	{"varbinary(100)", mysqlBytes},
	{"blob", mysqlBytes},
	{"enum('a','1')", labels},
	{"set('a','b')", []specimen{
		inText("a,b", "list", `["a","b"]`, "array", `["a","b"]`, "json", `["a","b"]`),
		inText("a", "list", `["a"]`, "array", `["a"]`, "json", `["a"]`), inText("", "list", "[]", "array", "[]", "json", "[]"),
	}},
	{"date", days},
	{"datetime", moments},
	{"timestamp", []specimen{moments[0], moments[2]}},
	{"time", lengths},
	{"geometry", []specimen{
		inSpatial(aPoint), inSpatial(aLine), inSpatial(aTriangle), inSpatial(aPair), inSpatial("POINT(200 100)"),
		inSpatial(twoLines), inSpatial(onePolygon),
	}},
	{"point", []specimen{inSpatial(aPoint)}},
	{"linestring", []specimen{inSpatial(aLine), inSpatial("LINESTRING(0 0,1 0,1 1)")}},
	{"polygon", []specimen{inSpatial(aTriangle), inSpatial("POLYGON((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1))")}},
	{"multipoint", []specimen{inSpatial(aPair)}},
	{"multilinestring", []specimen{inSpatial(twoLines)}},
	{"multipolygon", []specimen{inSpatial(onePolygon)}},
	{"geometrycollection", []specimen{inSpatial("GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))")}},
}

var (
	onlyMySQLSources   = []sourceType{{"json", documentSamples}, {"point", []specimen{berlinInMySQL, inSpatial(aPoint)}}}
	onlyMariaDBSources = []sourceType{
		{"uuid", ids}, {"inet4", []specimen{version4}}, {"inet6", []specimen{version6}},
		{"point", []specimen{{"ST_GeomFromText('" + inBerlin + "', 4326)", berlinInMySQL.means}, inSpatial(aPoint)}},
	}
)

// columnTypes has types by their aspect. One with * before it is large enough for each value with that aspect, and must take it.
type columnTypes map[string][]string

var postgresColumns = columnTypes{
	"truth": {"boolean"},
	"number": {"smallint", "integer", "bigint", "oid", "xid8", "*numeric", "numeric(4,1)", "money", "real", "double precision",
		"amount"},
	"text":       {"*text", "character varying(3)", "character varying(36)", "character(36)", "name", "citext", `"char"`},
	"digits":     {"character(32)"},
	"label":      {"letter"},
	"hex":        {"*bytea"},
	"bit value":  {"bit(1)", "bit(8)", "bit(10)"},
	"bit text":   {"*bit varying"},
	"json":       {"*json", "*jsonb"},
	"uuid":       {"*uuid"},
	"moment":     {"date", "timestamp(0) without time zone", "timestamp with time zone"},
	"seconds":    {"time without time zone", "time with time zone", "interval"},
	"address":    {"*inet", "cidr"},
	"mac":        {"macaddr", "*macaddr8"},
	"shape":      {"point", "lseg", "path", "polygon", "*geometry", "geometry(PointZ)", "geometry(MultiPoint)"},
	"on earth":   {"geometry(Point,4326)", "geography", "geography(Point,4326)"},
	"hstore":     {"*hstore"},
	"array":      {"*text[]", "letter[]"},
	"numbers":    {"integer[]", "real[]"},
	"hexes":      {"bytea[]"},
	"range":      {"int4range", "daterange"},
	"multirange": {"int4multirange"},
	"record":     {"couple"},
	"itself":     {"tsvector", "tsquery", "ltree", "xml", "pg_lsn", "jsonpath", "box", "line", "circle"},
}

var mysqlColumns = columnTypes{
	"number": {
		"tinyint(1)", "smallint unsigned", "mediumint", "int", "bigint", "bigint unsigned", "year",
		"decimal(4,1)", "decimal(30,5) unsigned", "float", "float(6,2)", "double",
	},
	"text":      {"*longtext", "tinytext", "varchar(3)", "char(36)", "varchar(100) CHARACTER SET latin1"},
	"digits":    {"char(32)"},
	"label":     {"enum('1','a')"},
	"list":      {"set('a','b')"},
	"hex":       {"*longblob", "tinyblob", "binary(1)", "binary(16)", "varbinary(2)"},
	"bit value": {"bit(1)", "bit(8)", "bit(64)"},
	"json":      {"*json"},
	"moment":    {"date", "datetime", "timestamp NULL"},
	"seconds":   {"time"},
	"shape":     {"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection"},
}

var (
	onlyMySQLColumns   = columnTypes{"on earth": {"point SRID 4326"}}
	onlyMariaDBColumns = columnTypes{"uuid": {"*uuid"}, "address": {"inet4", "inet6"}}

	// SQLite's ordinary columns keep any value that they have no form for as text, or as a blob.
	sqliteColumns = columnTypes{
		"number": {"INTEGER", "REAL", "DECIMAL(10,2)", "BOOLEAN"}, "text": {"TEXT"}, "digits": {"CHAR(32)"},
		"hex": {"BLOB", "BINARY(16)"}, "json": {"JSON"},
	}
	strictColumns = columnTypes{"number": {"INTEGER", "REAL"}, "text": {"*TEXT"}, "hex": {"*BLOB"}}
)

var (
	pgvectorColumns = columnTypes{"vector": {"vector(2)", "halfvec(2)"}}
	pgvectorSources = []sourceType{
		{"vector(2)", []specimen{
			is("'[1,2]'", "vector", "[1,2]", "json", "[1,2]", "array", `["1","2"]`, "hex", "0000803f00000040"),
			is("'[1,1]'", "vector", "[1,1]", "json", "[1,1]", "array", `["1","1"]`, "hex", "0000803f0000803f"),
		}},
	}
)
