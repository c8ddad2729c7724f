package mysql_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"rowrelay/schema"
	"rowrelay/testenv"
)

// valueCase is a column type, with pairs of an SQL expression and its form in a row.
type valueCase struct {
	column string
	pairs  []string
}

// same makes pairs of values that are written, in quotes, as they are read.
func same(values ...string) (pairs []string) {
	for _, value := range values {
		pairs = append(pairs, "'"+value+"'", value)
	}
	return pairs
}

var commonValues = []valueCase{
	{"TINYINT", same("-128", "127", "0")},
	{"TINYINT UNSIGNED", same("255")},
	{"SMALLINT", same("-32768", "32767")},
	{"MEDIUMINT", same("-8388608", "8388607", "-1")},
	{"MEDIUMINT UNSIGNED", same("16777215")},
	{"INT(8) ZEROFILL", same("0", "42", "4294967295")},
	{"BIGINT", same("-9223372036854775808", "9223372036854775807")},
	{"BIGINT UNSIGNED", same("18446744073709551615")},
	{"DECIMAL(65,30)", same(strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "-0."+strings.Repeat("0", 29)+"1")},
	{"DECIMAL(9,9)", same("0.000000000", "-0.999999999")},
	{"DECIMAL(18,0)", same("0", "-1000000000", "999999999999999999")},
	{"DECIMAL(7,2) ZEROFILL", same("0.50", "12.00")},
	{"FLOAT", same("1.2345678", "1.6777215e+07", "3.4e+38", "1e-45", "0", "-1e-07")},
	{"FLOAT", []string{"-1e-50", "-0"}},
	{"FLOAT(7,2) ZEROFILL", same("1234.56", "0.1")},
	{"DOUBLE", same("1.7976931348623157e+308", "5e-324", "0.30000000000000004", "-2.2250738585072014e-308")},
	{"DOUBLE(20,3)", same("0.125", "1.2345678901234568e+16")},
	{"BIT(1)", []string{"1", "\x01", "0", "\x00"}},
	{"BIT(9)", []string{"257", "\x01\x01"}},
	{"BIT(64)", []string{"~0", strings.Repeat("\xff", 8)}},
	{"YEAR", []string{"0", "0", "1901", "1901", "2155", "2155"}},
	{"DATE", same("0000-00-00", "2023-02-31", "2020-00-15", "0001-01-01", "9999-12-31")},
	{"TIME", same("-838:59:59", "838:59:59", "00:00:00", "-00:00:01")},
	{"TIME(1)", same("-00:00:00.1", "-01:02:03.9", "100:00:00.0")},
	{"TIME(4)", same("-00:00:00.0001", "-12:00:59.9999", "01:00:00.5000")},
	{"TIME(6)", same("-00:00:00.000001", "-838:59:58.999999", "00:00:00.000000")},
	{"DATETIME", same("0000-00-00 00:00:00", "9999-12-31 23:59:59", "2021-04-00 01:02:03")},
	{"DATETIME(3)", same("1000-01-01 00:00:00.001", "2024-02-29 13:00:00.000")},
	{"DATETIME(6)", same("9999-12-31 23:59:59.999999")},
	{"TIMESTAMP NULL", []string{"'1970-01-01 05:30:01'", "1970-01-01 00:00:01", "0", "0000-00-00 00:00:00"}},
	{"TIMESTAMP(5) NULL", []string{"'2038-01-19 08:44:07.99999'", "2038-01-19 03:14:07.99999", "0", "0000-00-00 00:00:00.00000"}},
	{"CHAR(5)", []string{"'a  '", "a", "''", "", "' é'", " é"}},
	{"CHAR(255)", same(strings.Repeat("😀", 255))},
	{"CHAR(4) CHARACTER SET utf16", []string{"'a '", "\x00a"}},
	{"CHAR(4) CHARACTER SET utf32", []string{"'a '", "\x00\x00\x00a"}},
	{"VARCHAR(10) CHARACTER SET latin1", []string{"'é '", "\xe9 ", "x'81FF'", "\x81\xff"}},
	{"VARCHAR(300) CHARACTER SET sjis", []string{"'ソ'", "\x83\x5c"}},
	{"TEXT CHARACTER SET euckr", []string{"'한'", "\xc7\xd1"}},
	{"BINARY(4)", []string{"x'0100'", "\x01\x00\x00\x00", "''", "\x00\x00\x00\x00", "'a   '", "a   "}},
	{"VARBINARY(4)", []string{"x'FF00'", "\xff\x00"}},
	{"TINYBLOB", []string{"''", "", "x'FB'", "\xfb"}},
	{"MEDIUMTEXT", []string{"REPEAT('x', 300000)", strings.Repeat("x", 300000)}},
	{"ENUM('b', '7', '')", []string{"'b'", "1", "'7'", "2", "''", "3", "'nothing'", "0"}},
	{"ENUM(" + labels(300) + ")", []string{"'m300'", "300"}},
	{"SET(" + labels(64) + ")", []string{"'m1,m64'", "9223372036854775809", "''", "0"}},
	{"POINT", []string{"POINT(0, 2)", "\x00\x00\x00\x00\x01\x01\x00\x00\x00" + strings.Repeat("\x00", 15) + "\x40"}},
}

var mariaDBValues = []valueCase{
	{"UUID", same("123e4567-e89b-12d3-a456-426614174000", "00000000-0000-0000-0000-000000000000",
		"01890a5d-ac96-774b-bcce-b302099a8057", "f47ac10b-58cc-4372-a567-0e0200000000")},
	{"INET4", same("10.0.0.0", "0.0.0.0", "255.255.255.255")},
	{"INET6", same("::", "::1", "1::", "2001:db8::1:0:0:1", "1::2:3:4:5:6:7", "::ffff:1.2.3.4", "::1.2.3.4", "1:2:3:4:5:6:7:8")},
	{"JSON", same(`{"b":1,  "a":2}`)},
	{"TEXT COMPRESSED", same("", "short", strings.Repeat("long ", 500))},
	{"VARCHAR(255) CHARACTER SET latin1 COMPRESSED", same("", "short", strings.Repeat("z", 255))},
}

func labels(n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("'m%d'", i+1)
	}
	return strings.Join(all, ",")
}

// checkValues puts each case in a column, and has the rows both copied and streamed.
func checkValues(t *testing.T, server *testenv.Server, cases []valueCase, settings string) {
	const session = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:30'"
	var columns, rows, want []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.column))
		for j := 0; j < len(c.pairs); j += 2 {
			rows = append(rows, fmt.Sprintf("INSERT INTO t (c%d) VALUES (%s);", i, c.pairs[j]))
			want = append(want, strings.Repeat("NULL|", i)+c.pairs[j+1]+strings.Repeat("|NULL", len(cases)-1-i))
		}
	}
	m := newMirror(t, server, settings, "CREATE TABLE t ("+strings.Join(columns, ", ")+")", session, strings.Join(rows, "")).start()
	m.expect("t", want...)
	m.live("DELETE FROM t", session, strings.Join(rows, ""))
	m.expect("t", want...)
	m.expectCopies(1, "t")
}

func TestValuesAreTheSameFromCopyAndStream(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) { checkValues(t, server, commonValues, "DO 0") })
}

func TestMySQLsOwnValues(t *testing.T) {
	server := realMySQL(t)
	cases := []valueCase{
		{"DOUBLE", []string{"-0e0", "-0"}},
		{"FLOAT", []string{"-0e0", "-0"}},
		{"GEOMETRY SRID 3857", []string{"ST_SRID(POINT(0, 0), 3857)", "\x11\x0f\x00\x00\x01\x01\x00\x00\x00" + strings.Repeat("\x00", 16)}},
	}
	if !strings.Contains(server.Version(), "Ver 8.") {
		cases = append(cases, valueCase{"VECTOR(3)", []string{"TO_VECTOR('[1, 0]')", "\x00\x00\x80\x3f\x00\x00\x00\x00"}})
	}
	checkValues(t, server, cases, "DO 0")
}

func TestMariaDBsOwnTypes(t *testing.T) { checkValues(t, testenv.MariaDB(t), mariaDBValues, "DO 0") }

func TestMariaDBsOldTimeFormats(t *testing.T) {
	server := testenv.MariaDB(t)
	defer server.NewDatabase(t).Exec(t, "SET GLOBAL mysql56_temporal_format = ON")
	checkValues(t, server, []valueCase{
		{"TIME", same("-838:59:59", "01:02:03")},
		{"DATETIME", same("0000-00-00 00:00:00", "2024-02-29 13:14:15")},
		{"TIMESTAMP NULL", []string{"'2024-02-29 05:30:00'", "2024-02-29 00:00:00"}},
	}, "SET GLOBAL mysql56_temporal_format = OFF")
}

func TestJSONIsPrintedAsTheServerPrintsIt(t *testing.T) {
	documents := []string{
		`'null'`, `'[true, false, null, [], {}, ""]'`, `'-32769'`, `'[32767, 65535, -2147483649, 4294967295, 18446744073709551615]'`,
		`'[1.0, -0.0, 1e14, 1e15, 123456789012345678.0, 1234567890123456.5, 1e-15, 1.5e-16, -1.2345678901234567e-15, 1e300, 5e-324]'`,
		`JSON_OBJECT('', 1, 'bb', 2, 'c', CONVERT(x'00011F7F225C2F08090A0C0D' USING utf8mb4), 'é"', '😀')`,
		`JSON_ARRAY(1.50, -0.001, 0.0, 123456789012345678901234567890.5, CAST(7 AS DECIMAL(20, 0)))`,
		`JSON_ARRAY(DATE'2024-02-29', TIME'-100:00:00.5', TIMESTAMP'2024-02-29 23:59:59.000001', NOW())`,
		`JSON_ARRAY(x'', x'00FF', b'101', CAST(REPEAT('a', 57) AS BINARY), CAST(REPEAT('a', 200) AS BINARY))`,
		`JSON_OBJECT('large', REPEAT('x', 70000), 'inlined', JSON_ARRAY(-2147483648, REPEAT('y', 70000), CAST(4000000000 AS UNSIGNED)),
			'n', 100000)`,
		`CONCAT(REPEAT('[', 99), REPEAT(']', 99))`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var numbers []string
		for range 20 {
			numbers = append(numbers, fmt.Sprintf("%.*e", random.IntN(17), random.NormFloat64()*math.Pow10(random.IntN(44)-22)))
		}
		documents = append(documents, "JSON_ARRAY("+strings.Join(numbers, ",")+")")
	}
	m := newMirror(t, realMySQL(t), "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, doc JSON NOT NULL)").start()
	m.live("INSERT INTO t (doc) VALUES ("+strings.Join(documents, "),(")+")", "INSERT IGNORE INTO t (doc) VALUES (NULL)")
	m.expectStreamed("t")
	m.log.Want("t")
	m.live()
	m.expectSame("t")
}

func TestPartialJSON(t *testing.T) {
	m := newMirror(t, realMySQL(t), `CREATE TABLE t (id INT PRIMARY KEY, other JSON, doc JSON);
		INSERT INTO t VALUES (1, '[1]', JSON_OBJECT('pad', REPEAT('p', 500), 'a b', 'long enough to replace', 'q"', 5, 'é', 1,
			'list', JSON_ARRAY('first element', 2, 3, JSON_OBJECT('k', 'long enough to replace', 'z', 1)), 'zz',
			'long enough too'))`).start()
	for _, edit := range []string{
		`JSON_SET(doc, '$."a b"', 'x', '$."q\\""', 6, '$.list[3].k', 1.50, '$.é', 2)`,
		`JSON_REMOVE(doc, '$.list[1]', '$.list[last].z')`,
		`JSON_REPLACE(doc, '$.list[last-1]', 9, '$.zz[0]', 'wrapped')`,
		`JSON_SET(JSON_REMOVE(doc, '$.zz'), '$.b', 1)`,
		`JSON_SET(JSON_REMOVE(doc, '$.list[0]'), '$.list[9]', true)`,
		`JSON_SET(doc, '$.missing.below', 1)`,
	} {
		m.live("SET binlog_row_value_options = PARTIAL_JSON", "UPDATE t SET other = JSON_ARRAY(RAND()), doc = "+edit)
		m.expectStreamed("t")
	}
	m.live("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL", `UPDATE t SET doc = JSON_SET(doc, '$.pad', 'short')`)
	m.expectSame("t")
	m.expectCopies(2, "t")
}

func TestGeneratedInvisibleAndExcludedColumns(t *testing.T) {
	m := newMirror(t, realMySQL(t), `CREATE TABLE t (id INT PRIMARY KEY, secret TEXT, n INT INVISIBLE DEFAULT 3, v INT AS (n + 1),
		s INT AS (n * 2) STORED,
			tags JSON, KEY ((n + 5)), KEY ((CAST(tags AS CHAR(8) ARRAY))), KEY ((CAST(tags->'$.n' AS UNSIGNED ARRAY))));
		INSERT INTO t (id, secret) VALUES (1, 'hush')`)
	m.options.Filter.ExcludeColumns = []string{"t.secret"}
	m.start().live(`INSERT INTO t (id, secret, n, tags) VALUES (2, 'hush', 5, '["a"]'); UPDATE t SET n = 7 WHERE id = 2`,
		"SET binlog_row_image = MINIMAL; UPDATE t SET n = 4 WHERE id = 1")
	m.expect("t", "1|4|5|8|NULL", `2|7|8|14|["a"]`)
	m.expectCopies(1, "t")
}

func TestValueLargerThanAPacket(t *testing.T) {
	const size = 17 << 20
	value := strings.Repeat("x", size)
	m := newMirror(t, realMySQL(t), fmt.Sprintf("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB); "+
		"INSERT INTO t VALUES (1, REPEAT('x', %d))", size)).start()
	m.live("UPDATE t SET id = 2")
	m.expect("t", "2|"+value)

	// Random bytes keep a compressed transaction larger than a packet too.
	m.live(`CREATE TABLE noise (id INT PRIMARY KEY, v BLOB); SET binlog_transaction_compression = ON, cte_max_recursion_depth = 9000;
		INSERT INTO noise WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2100)
		SELECT i, CONCAT(` + strings.Repeat("RANDOM_BYTES(1024), ", 8) + `'') FROM n`)
	m.offline("INSERT INTO noise VALUES (0, '')")
	if len(m.records(schema.Insert)) != 2101 {
		t.Errorf("got %d inserts, want 2101", len(m.records(schema.Insert)))
	}
}
