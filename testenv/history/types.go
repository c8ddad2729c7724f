package history

import "strings"

// columnType is a type and SQL expressions for the values at its edges.
type columnType struct {
	sql    string
	family string // types that a column may change between
	key    bool   // can be a primary key, whose values stay distinct in every target
	large  bool   // MySQL's TEXT, BLOB, JSON and spatial types
	values []string
	// retyped says that a column has had another type before.
	retyped bool
}

func plain(family, sql string, values ...string) columnType {
	return columnType{sql: sql, family: family, values: values}
}

func keyable(family, sql string, values ...string) columnType {
	return columnType{sql: sql, family: family, key: true, values: values}
}

func large(family, sql string, values ...string) columnType {
	return columnType{sql: sql, family: family, large: true, values: values}
}

func nines(n int) string { return strings.Repeat("9", n) }

const postgresUserTypes = `CREATE TYPE mood AS ENUM ('sad', 'ok', 'Ok', 'it''s, "fine"', '');
CREATE DOMAIN positive AS numeric(12, 3) CHECK (VALUE > 0);
CREATE TYPE pair AS (n int, s text)`

// postgresToasted doesn't compress, so it is stored out of line.
const postgresToasted = `(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)`

var postgresTypes = []columnType{
	keyable("boolean", "boolean", "true", "false"),
	keyable("number", "smallint", "-32768", "32767", "0"),
	keyable("number", "integer", "-2147483648", "2147483647", "0", "7"),
	keyable("number", "bigint", "-9223372036854775808", "9223372036854775807", "9007199254740993", "9007199254740992", "0"),
	keyable("number", "numeric(10,2)", "99999999.99", "-99999999.99", "0.01", "0", "12.30"),
	plain("number", "numeric(65,30)", nines(35)+"."+nines(30), "-1e-30", "0", "'NaN'"),
	plain("number", "numeric(100,40)", nines(60)+"."+nines(40), "1"),
	plain("number", "numeric", nines(90), "1e-70", "1.500", "0", "'NaN'", "'Infinity'", "'-Infinity'"),
	plain("number", "positive", "0.001", "999999999.999"),
	plain("number", "real", "'3.4028235e38'", "'1e-45'", "0.1", "'-0'", "16777216", "1.2345678", "'NaN'", "'-Infinity'"),
	plain("number", "double precision", "'1.7976931348623157e308'", "'5e-324'", "0.1", "'-0'", "0.30000000000000004",
		"'NaN'", "'Infinity'"),
	plain("money", "money", "'92233720368547758.07'", "'-92233720368547758.08'", "'0.01'"),
	plain("oid", "oid", "0", "4294967295"),
	keyable("text", "varchar(20)", "''", "'a'", "'A'", "'a '", "'á'", "'ß'", "'ss'", "'😀'", "'😁'", "'007'", "'7'", "repeat('字', 20)"),
	keyable("text", "char(5)", "''", "'a'", "'A'", "' b'", "'ééééé'"),
	keyable("text", "text", "''", "'a'", "'A'", "'a '", "'NULL'", `'\N'`, "'1e3'"),
	plain("text", "text", "''", `E'tab\t line\n return\r back\\ quote'' "double"'`, `'\.'`, "'😀'",
		"repeat('x', 70000)", postgresToasted),
	plain("text", "name", "''", "repeat('n', 63)"),
	keyable("bytea", "bytea", `'\x'`, `'\x00'`, `'\x0000'`, `'\xff5c27000a'`),
	plain("bytea", "bytea", `'\x'`, `'\x80'`, "decode("+postgresToasted+", 'hex')"),
	plain("bit", "bit(1)", "B'0'", "B'1'"),
	plain("bit", "bit(70)", "B'"+strings.Repeat("01", 35)+"'", "B'"+strings.Repeat("0", 70)+"'"),
	plain("bit", "varbit", "B''", "B'0'", "B'00101'"),
	keyable("moment", "date", "'2024-02-29'", "'1000-01-01'", "'9999-12-31'", "'1582-10-10'", "'1970-01-01'"),
	plain("moment", "date", "'0001-01-01'", "'4713-01-01 BC'", "'5874897-12-31'", "'infinity'", "'-infinity'"),
	keyable("moment", "timestamp(3)", "'1969-12-31 23:59:59.999'", "'2024-03-31 02:30:00'", "'2038-01-19 03:14:08.5'"),
	plain("moment", "timestamp", "'9999-12-31 23:59:59.999999'", "'0001-01-01 00:00:00'", "'294276-12-31 23:59:59'",
		"'0044-03-15 12:00 BC'", "'infinity'"),
	plain("moment", "timestamptz", "'2024-10-27 02:30:00.000001+05:45'", "'1883-11-18 12:00:00-04:56:02'",
		"'1970-01-01 00:00:00+00'", "'-infinity'"),
	keyable("time", "time", "'00:00'", "'24:00'", "'23:59:59.999999'", "'12:00:00.5'"),
	plain("time", "timetz", "'00:00+15:59'", "'24:00-15:59'", "'12:34:56.789+00'"),
	plain("interval", "interval", "'0'", "'178000000 years'", "'1 mon -1 day 00:00:00.000001'", "'-1000 hours'"),
	keyable("uuid", "uuid", "'00000000-0000-0000-0000-000000000000'", "'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF'",
		"'123e4567-e89b-12d3-a456-426614174000'"),
	plain("json", "json", "'null'", `'{"b": 1,  "a": 2, "a": 3}'`, `'"😀\n"'`, "'[1.10, 1e400]'", "'12345678901234567890123'"),
	plain("json", "jsonb", "'null'", `'{"k": [true, {"": null}], "é": "\""}'`, "'0.10000000000000000001'", "'[]'",
		"to_jsonb("+postgresToasted+")"),
	plain("xml", "xml", `'<a b="c">&amp;é</a>'`, "''"),
	keyable("mood", "mood", "'sad'", "'ok'", "'Ok'", `'it''s, "fine"'`, "''"),
	plain("pair", "pair", "'(1,one)'", "'(,)'", `'(-1,"a ""b"", c")'`),
	plain("array", "integer[]", "'{}'", "'{1,NULL,-2147483648}'", "'{{1,2},{3,4}}'", "'[0:1]={5,6}'"),
	plain("array", "text[]", "'{}'", `'{"",NULL,"NULL","a,b","q\"\\"}'`),
	plain("moments", "timestamptz[]", `'{"2024-01-01 00:00:00+09",infinity}'`),
	plain("moods", "mood[]", "'{sad,ok}'", "'{}'"),
	keyable("network", "inet", "'192.0.2.1'", "'192.0.2.1/24'", "'2001:db8::1'"),
	plain("network", "cidr", "'0.0.0.0/0'", "'2001:db8::/32'"),
	plain("mac", "macaddr", "'08:00:2b:01:02:03'"),
	plain("mac", "macaddr8", "'08:00:2b:01:02:03:04:05'"),
	plain("range", "int4range", "'empty'", "'[1,5]'", "'(,)'"),
	plain("range", "numrange", "'(1.50,2]'", "'[0,)'"),
	plain("period", "tstzrange", `'["2024-01-01 00:00+02",infinity)'`),
	plain("ranges", "datemultirange", "'{}'", "'{[2024-01-01,2024-02-01),[2025-01-01,)}'"),
	plain("point", "point", "'(0.1,-1e300)'"),
	plain("line", "line", "'{1,-1,0}'"),
	plain("segment", "lseg", "'[(0,0),(1,1)]'"),
	plain("box", "box", "'(0,0),(1,2)'", "'(0,0),(2,1)'"), // equal to the server, which compares areas
	plain("path", "path", "'[(0,0),(1,1)]'", "'((0,0),(1,1),(2,0))'"),
	plain("polygon", "polygon", "'((0,0),(1,1),(2,0))'"),
	plain("circle", "circle", "'<(0,0),1>'", "'<(5,5),1>'"),
	plain("document", "tsvector", "'fat:2A cat:3'", "''"),
	plain("query", "tsquery", "'fat & !(rat | cat:*)'"),
	plain("lsn", "pg_lsn", "'0/0'", "'FFFFFFFF/FFFFFFFF'"),
}

var mysqlTypes = []columnType{
	keyable("number", "tinyint", "-128", "127", "0"),
	plain("number", "tinyint(1)", "0", "1", "2", "-128"),
	keyable("number", "tinyint unsigned", "0", "255", "128"),
	keyable("number", "smallint", "-32768", "32767"),
	plain("number", "smallint unsigned", "0", "65535"),
	keyable("number", "mediumint", "-8388608", "8388607", "-1"),
	plain("number", "mediumint unsigned", "16777215", "8388608"),
	keyable("number", "int", "-2147483648", "2147483647", "0"),
	plain("number", "int unsigned", "4294967295", "0"),
	plain("number", "int(6) zerofill", "42", "0"),
	keyable("number", "bigint", "-9223372036854775808", "9223372036854775807", "9007199254740993", "9007199254740992"),
	keyable("number", "bigint unsigned", "18446744073709551615", "18446744073709551614", "9223372036854775808", "0"),
	keyable("number", "decimal(10,2)", "99999999.99", "-99999999.99", "-0.01", "0", "12.30"),
	keyable("number", "decimal(65,30)", nines(35)+"."+nines(30), nines(35)+"."+nines(29), "-0."+strings.Repeat("0", 29)+"1", "0"),
	plain("number", "decimal(20,0)", nines(20), "-1000000000"),
	plain("number", "float", "3.40282e38", "1.17549435e-38", "0.1", "16777216", "1.2345678", "0"),
	plain("number", "double", "1.7976931348623157e308", "2.2250738585072014e-308", "0.1", "0.30000000000000004", "-1e15"),
	plain("bit", "bit(1)", "b'0'", "b'1'"),
	keyable("bit", "bit(10)", "b'0'", "b'1000000001'", "b'11'"),
	plain("bit", "bit(64)", "b'"+strings.Repeat("1", 64)+"'", "b'1'"),
	keyable("text", "varchar(20)", "''", "'a'", "'A'", "'b '", "'á'", "'😀'", "'007'", "'7'", "repeat('字', 20)"),
	keyable("text", "varchar(20) COLLATE utf8mb4_bin", "'a'", "'A'", "'á'", "'ß'", "'ss'", "'😀'", "'😁'"),
	keyable("text", "char(5)", "''", "'a'", "' b '", "'ééééé'"),
	plain("text", "char(100)", "''", "repeat('😀', 100)"),
	plain("text", "varchar(300)", `'tab\t line\n return\r back\\ quote'' "double"'`, `'\\N'`, "'NULL'", `'nul\0inside'`,
		"repeat('é', 300)"),
	keyable("text", "varchar(20) CHARACTER SET latin1", "'café'", "'€‚ƒ'", "'ÿ'", "''"),
	plain("text", "varchar(20) CHARACTER SET sjis", "'日本語'", "'表ソ能'", "'ｶﾅ'"),
	plain("text", "varchar(20) CHARACTER SET euckr", "'한국어'", "'abc'"),
	plain("text", "char(4) CHARACTER SET utf16", "'😀a'", "''"),
	large("text", "tinytext", "''", "repeat('x', 255)"),
	large("text", "text CHARACTER SET latin1", "'naïve'", "repeat('é', 65535)"),
	large("text", "longtext", "''", "'trailing  '", "repeat('😀', 20000)"),
	keyable("bytes", "binary(4)", "x''", "x'61'", "x'00000001'", "x'ff202020'"),
	keyable("bytes", "varbinary(20)", "x''", "x'00'", "x'0000'", "x'ff5c27000a'"),
	large("bytes", "blob", "x''", "x'80'", "repeat(x'00ff', 30000)"),
	large("bytes", "mediumblob", "x'5c4e'", "repeat(x'fe', 70000)"),
	keyable("moment", "date", "'2024-02-29'", "'1000-01-01'", "'9999-12-31'", "'1582-10-10'"),
	plain("moment", "date", "'0000-00-00'", "'2024-00-00'", "'2024-05-00'", "'0001-01-01'"),
	keyable("moment", "datetime", "'1000-01-01 00:00:00'", "'9999-12-31 23:59:59'", "'2024-03-31 02:30:00'"),
	plain("moment", "datetime(3)", "'1969-12-31 23:59:59.999'", "'2024-01-01 00:00:00.010'", "'0000-00-00 00:00:00'"),
	plain("moment", "datetime(6)", "'9999-12-31 23:59:59.999999'", "'2024-01-01 00:00:00.000001'"),
	plain("moment", "timestamp NULL", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'", "'0000-00-00 00:00:00'"),
	plain("moment", "timestamp(6) NULL", "'2024-10-27 01:30:00.000001'", "'2038-01-19 03:14:07.999999'"),
	keyable("time", "time", "'-838:59:59'", "'838:59:59'", "'00:00:00'", "'24:00:00'"),
	plain("time", "time(2)", "'-00:00:00.01'", "'-01:00:00.50'", "'12:00:00.99'"),
	plain("time", "time(6)", "'-00:00:00.000001'", "'838:59:58.999999'"),
	keyable("year", "year", "0", "1901", "2155"),
	keyable("label", "enum('b','a','it''s, ok','é','2')", "'a'", "'b'", "'it''s, ok'", "'é'", "'2'"),
	plain("label", "enum('2','new','é','it''s, ok','a','b')", "'new'", "'a'"),
	plain("labels", "set('x','y','z z')", "''", "'x'", "'z z,x'", "'x,y,z z'"),
	large("json", "json", "'null'", `'{"b": 1, "a": [true, {"": null}], "é": "😀\\n"}'`,
		"'[1.5, 1.0, 1e300, -9223372036854775808, 18446744073709551615]'",
		`'"text"'`, "'[]'", "JSON_OBJECT('price', 12.50, 'long', repeat('x', 70000))"),
	large("shape", "point", "POINT(1.5, -2)"),
	large("shape", "geometry", "ST_GeomFromText('LINESTRING(0 0, 1 1)')", "ST_GeomFromText('POINT(1 2)', 3857)"),
}
