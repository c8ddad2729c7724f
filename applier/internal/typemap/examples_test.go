package typemap_test

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// example is a type at its edges.
type example struct {
	schema.Type
	values []sample
}

// sample is a source's value, and what the other server and SQLite then hold. Empty
// stands for the same as the source's, and a leading ~ marks a substitute.
type sample struct{ raw, other, sqlite string }

const emptyText = "(empty)"

func same(values ...string) (samples []sample) {
	for _, raw := range values {
		samples = append(samples, sample{raw: raw})
	}
	return samples
}

func stored(class string, values ...string) (samples []sample) {
	for _, raw := range values {
		samples = append(samples, sample{raw: raw, sqlite: class + " " + raw})
	}
	return samples
}

// textsIn are those that both the other server and SQLite hold alike, each after its raw form.
func textsIn(pairs ...string) (samples []sample) {
	for i := 0; i < len(pairs); i += 2 {
		samples = append(samples, sample{pairs[i], pairs[i+1], pairs[i+1]})
	}
	return samples
}

func blobs(values ...string) (samples []sample) {
	for _, raw := range values {
		samples = append(samples, sample{raw, fmt.Sprintf(`\x%x`, raw), "blob " + raw})
	}
	return samples
}

var awkwardTexts = []string{"", "a", "A", "a ", "á", " ", "😀", "😁", `\`, `it's "so" \n ? $1`, "tab\tline\nreturn\r\x1A", `\N`, "NULL",
	"007"}

var postgresExamples = []example{
	{pg("boolean"), []sample{{"t", "1", "integer 1"}, {"f", "0", "integer 0"}}},
	{pg("smallint"), stored("integer", "-32768", "0", "32767")},
	{pg("integer"), stored("integer", "-2147483648", "2147483647")},
	{pg("bigint"), stored("integer", "-9223372036854775808", "9223372036854775807", "9223372036854775806")},
	{pg("oid"), stored("integer", "0", "4294967295")},
	{pg("numeric"), same("0", "1.50", "NaN", "Infinity", "-Infinity", strings.Repeat("9", 300)+"."+strings.Repeat("1", 200))},
	{pg("numeric(10,2)"), []sample{{raw: "-99999999.99"}, {raw: "19.90"}, {"NaN", "~0.00", ""}}},
	{pg("numeric(65,30)"),
		same(strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), strings.Repeat("9", 35)+"."+strings.Repeat("9", 29)+"8")},
	{pg("numeric(70,40)"), same("0." + strings.Repeat("7", 40))},
	{pg("money"), textsIn("-$92,233,720,368,547,758.08", "-92233720368547758.08", "$0.05", "0.05")},
	{pg("real"), append(stored("real", "0.1", "1e-45", "-1.1754944e-38", "1.2345678", "1.2345679", "-0"),
		sample{"NaN", "~0", ""}, sample{"Infinity", "~3.4028235e+38", "real +Inf"}, sample{"-3.4028235e+38", "", "real -3.4028235e+38"})},
	{pg("double precision"), append(stored("real", "0.30000000000000004", "5e-324", "1.7976931348623157e+308", "-2.2250738585072014e-308",
		"-2.225073858507202e-308", "0", "1"),
		sample{"-Infinity", "~-1.7976931348623157e+308", "real -Inf"})},
	{pg("text"), same(append(awkwardTexts, strings.Repeat("k", 2000)+"1", strings.Repeat("k", 2000)+"2")...)},
	{pg("character varying(30)"), same(awkwardTexts...)},
	{pg("character(3)"), same("a  ", "A  ", "   ")},
	{pg("bpchar"), same("a", "b  ")},
	{pg("name"), same("", strings.Repeat("n", 63))},
	{pg(`"char"`), same("a", "A", "")},
	{pg("bytea"), []sample{{`\x`, emptyText, "blob "}, {`\x00`, "\x00", "blob \x00"},
		{`\xff5c27e25c`, "\xff\\'\xe2\\", "blob \xff\\'\xe2\\"}}},
	{pg("bit(1)"), []sample{{"0", "\x00", ""}, {"1", "\x01", ""}}},
	{pg("bit(64)"), []sample{{strings.Repeat("1", 64), strings.Repeat("\xff", 8), ""},
		{strings.Repeat("1", 63) + "0", strings.Repeat("\xff", 7) + "\xfe", ""}}},
	{pg("bit(65)"), same(strings.Repeat("0", 65))},
	{pg("bit varying"), same("", "0", "00", "101")},
	{pg("json"), same(`{"a":1, "a" : 1e400}`, `"\u0000"`, "null", "1.0", "1.00")},
	{pg("jsonb"), same(`{"a": 12345678901234567890123.10}`, "null", "[]")},
	{pg("uuid"), same("00000000-0000-0000-0000-000000000000", "ffffffff-ffff-8fff-0fff-ffffffffffff")},
	{pg("date"), []sample{{raw: "0001-01-02"}, {raw: "1582-10-10"}, {raw: "9999-12-30"}, {"4713-01-01 BC", "~0001-01-01", ""},
		{"5874897-12-31", "~9999-12-31", ""}}},
	{pg("timestamp(0) without time zone"),
		[]sample{{raw: "0001-01-01 00:00:00"}, {raw: "9999-12-31 23:59:58"}, {"infinity", "~9999-12-31 23:59:59", ""}}},
	{pg("timestamp with time zone"), []sample{
		{"2100-02-28 13:00:00.5+00", "2100-02-28 13:00:00.500000", "2100-02-28 13:00:00.5+00:00"},
		{"0044-03-15 12:00:00+00 BC", "~0001-01-01 00:00:00.000000", "0044-03-15 12:00:00+00:00 BC"},
		{"infinity", "~9999-12-31 23:59:59.000000", ""},
	}},
	{pg("time without time zone"), []sample{{"24:00:00", "24:00:00.000000", ""}, {raw: "00:00:00.000001"}}},
	{pg("time with time zone"), same("23:59:59.999999-15:59:59", "12:00:00+00", "13:00:00+01")},
	{pg("interval"), same("00:00:00", "1 mon", "29 days", "-177999999 years -11 mons -2147483648 days -2147483647:00:54.775807")},
	{pg("inet"), same("10.0.0.1", "10.0.0.1/8", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/127")},
	{pg("cidr"), same("10.0.0.0/8")},
	{pg("macaddr"), same("08:00:2b:01:02:03")},
	{pg("macaddr8"), same("08:00:2b:01:02:03:04:05")},
	{pg("pg_lsn"), same("FFFFFFFF/FFFFFFFF")},
	{pg("xml"), same("<a b='c'/>text", "")},
	{pg("point"), same("(0,0)", "(-0,0)", "(1e-300,NaN)")},
	{pg("line"), same("{1,2,3}", "{2,4,6}")},
	{pg("lseg"), same("[(0,0),(1,1)]")},
	{pg("box"), same("(1,2),(0,0)", "(2,1),(0,0)")},
	{pg("path"), same("[(0,0),(1,1)]", "((0,0),(1,1))")},
	{pg("polygon"), same("((0,0),(1,1),(1,0))")},
	{pg("circle"), same("<(0,0),1>", "<(5,5),1>")},
	{pg("tsvector"), same("'a':1A 'it''s'")},
	{pg("tsquery"), same("'a' & !'b'")},
	{pg("jsonpath"), same(`$."a"[0]`)},
	{pg("xid"), same("4294967295")},
	{pg("xid8"), same("18446744073709551615")},
	{pg("tid"), same("(1,2)")},
	{pg("pg_snapshot"), same("10:20:10,14")},
	{pg("regclass"), same("pg_class")},
	{pg("int4range"), same("empty", "[1,5)", "(,)")},
	{pg("tstzrange"), same(`["2020-01-01 00:00:00+00",infinity)`)},
	{pg("nummultirange"), same("{}", "{[1.0,2),[3,4]}")},
	{pg("integer[]"), same("{}", "{{1,2},{NULL,4}}", "[0:1]={1,2}", "{1,2}")},
	{pg("character(2)[]"), same(`{"a ",NULL,"\"\\"}`)},
	{pg("json[]"), same(`{"{\"a\": 1}"}`)},
	{pg("box[]"), same("{(1,1),(0,0);(2,2),(0,0)}")},
}

const (
	mysqlPoint = "\xE6\x10\x00\x00\x01\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\xF0\x3F" + "\x5C\x27\x00\x00\x00\x00\x00\x40"
	noShapes   = "\x00\x00\x00\x00\x01\x07\x00\x00\x00\x00\x00\x00\x00"
)

func members(count int) string {
	labels := make([]string, count)
	for i := range labels {
		labels[i] = fmt.Sprintf("'m%d'", i+1)
	}
	return strings.Join(labels, ",")
}

var mysqlExamples = []example{
	{my("tinyint"), stored("integer", "-128", "127")},
	{my("tinyint unsigned"), stored("integer", "255")},
	{my("smallint unsigned"), stored("integer", "65535")},
	{my("mediumint unsigned"), stored("integer", "16777215")},
	{my("int unsigned"), stored("integer", "4294967295")},
	{my("bigint"), stored("integer", "-9223372036854775808", "9223372036854775807")},
	{my("bigint unsigned"), append(stored("integer", "0", "9223372036854775807"),
		same("9223372036854775808", "18446744073709551614", "18446744073709551615")...)},
	{my("year"), stored("integer", "0", "1901", "2000", "2155")},
	{my("decimal(65,30)"), same("-"+strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "0."+strings.Repeat("0", 29)+"1")},
	{my("decimal(40,38)"), same("1." + strings.Repeat("3", 38))},
	{my("decimal(4,4)"), same("0.0000", "-0.9990")},
	{my("float"), stored("real", "3.4028235e+38", "1e-45", "1.2345678", "1.2345679", "0", "-0")},
	{my("float(9,3)"), stored("real", "123456.79", "-0.001")},
	{my("double"), stored("real", "-1.7976931348623157e+308", "5e-324", "0.30000000000000004", "0.3", "0", "-0")},
	{my("bit(1)"), textsIn("\x00", "0", "\x01", "1")},
	{my("bit(10)"), textsIn("\x00\x31", "0000110001", "\x03\xFF", "1111111111")},
	{my("bit(64)"), textsIn(strings.Repeat("\xFF", 8), strings.Repeat("1", 64), strings.Repeat("\xFF", 7)+"\xFE",
		strings.Repeat("1", 63)+"0")},
	{my("varchar(30)", "utf8mb4_0900_bin"), append(same(awkwardTexts...), sample{"a\x00b", "~a\uFFFDb", ""})},
	{my("varchar(30)", "utf8mb4_0900_ai_ci"), same("a", "a ", "b")},
	{my("char(0)", "utf8mb4_bin"), same("")},
	{my("char(5)", "latin1_bin"), textsIn("\x80\x81\xE9", "€\u0081é", " x", " x")},
	{my("varchar(5)", "sjis_bin"), textsIn("\x95\x5C", "表", "\x95\x5C'", "表'", "\x85\x40", "~\uFFFD")},
	{my("text", "gbk_bin"), textsIn("\xD5\x5C'", "誠'", strings.Repeat("\xE2\x5C'\xD5\x5C", 900), strings.Repeat("鈂'誠", 900))},
	{my("tinytext", "gb18030_bin"), textsIn("\x94\x39\xFC\x36", "😀")},
	{my("char(4)", "utf16_bin"), textsIn("\xD8\x3D\xDE\x00\x00\x27", "😀'", "", emptyText)},
	{my("mediumtext", "utf32_bin"), textsIn("\x00\x00\x00\x5C", `\`)},
	{my("varchar(4)", "utf8mb3_bin"), same("é")},
	{my("varchar(4)", "ucs2_bin"), textsIn("\xD8\x00", "~\uFFFD")},
	{my("varchar(4)", "cp1250_bin"), textsIn("\x81", "~\uFFFD")},
	{my("longtext", "utf8mb4_bin"), same(strings.Repeat("é", 400)+"1", strings.Repeat("é", 400)+"2")},
	{my("binary(3)"), blobs("\x00\x00\x00", "a\x00\x00", "a  ")},
	{my("varbinary(9)"), blobs("", "\x00", "\xE2\\\xF0'\x1A", "\\N")},
	{my("longblob"), blobs("", "\xFF\t\n", strings.Repeat("\xE2\\\xF0\x9F'\x00\xC3", 900))},
	{my(`enum('3','1','it''s','a\\b','é','?')`, "latin1_swedish_ci"),
		textsIn("0", emptyText, "1", "3", "2", "1", "3", "it's", "4", `a\b`, "5", "é")},
	{my("enum('','a')", "utf8mb4_bin"), textsIn("0", "~", "1", emptyText, "2", "a")},
	{my("set('','2','1')", "utf8mb4_bin"), textsIn("0", emptyText, "2", "2", "6", "2,1", "5", "~1")},
	{my("set("+members(64)+")", "ascii_bin"), textsIn("9223372036854775809", "m1,m64", "9223372036854775808", "m64")},
	{my("date"), []sample{{raw: "0001-01-01"}, {raw: "9999-12-31"}, {"0000-05-17", "0001-05-17 BC", ""},
		{"0000-00-00", "-infinity", ""}, {"1987-06-00", "~-infinity", ""}, {"2021-02-31", "~-infinity", ""}, {raw: "2021-03-03"}}},
	{my("datetime(6)"), []sample{{raw: "9999-12-31 23:59:59.999999"}, {"0000-01-01 01:02:03.400000", "0001-01-01 01:02:03.4 BC", ""},
		{"0000-00-00 00:00:00.000000", "-infinity", ""}, {"0000-00-00 12:00:00.250000", "~-infinity", ""}}},
	{my("timestamp"), []sample{{"2038-01-19 03:14:07", "2038-01-19 03:14:07+00", "2038-01-19 03:14:07+00:00"},
		{"0000-00-00 00:00:00", "-infinity", "0000-00-00 00:00:00+00:00"}}},
	{my("time"), same("-838:59:59", "838:59:59", "00:00:00", "24:00:00")},
	{my("time(6)"), same("-00:00:00.000001", "00:00:00.000001", "-838:59:58.999999")},
	{my("json"), same("null", `"null"`, "1", "1.0", "1.00", "-0.0", "0.0", "19.90", "1e15", "100000000000000.0", "1234567890123456.8",
		"0.000000000000001", "1e-16",
		`[18446744073709551615, -9223372036854775808, 18446744073709551616, 1.5e300, 5e-324, 0.30000000000000004]`,
		`{"": [{}, [], true, false, null], "a\"b": "\u0000 \\ \n ' 😀 1.10", "é😀": 98765432109876543210.987654321}`,
		strings.Repeat("[", 99)+"0.10"+strings.Repeat("]", 99))},
	{my("point"), blobs(mysqlPoint)},
	{my("geomcollection"), blobs(noShapes)},
	{my("vector(2)"), []sample{{"\xCD\xCC\xCC\x3D\x00\x00\x00\x80", "{0.1,-0}", "blob \xCD\xCC\xCC\x3D\x00\x00\x00\x80"}}},
	{my("uuid"), same("123e4567-e89b-12d3-a456-426655440000")},
	{my("inet6"), same("::1", "::ffff:1.2.3.4")},
}
