package typemap_test

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/schema"
)

const refused = "(refused)"

// adoption is a user's column, and pairs of a source's value and what is then read, with ~ before a substitute.
type adoption struct {
	from   schema.Engine
	source schema.Type
	into   string
	pairs  []string
}

func fromPG(source, into string, pairs ...string) adoption {
	return adoption{schema.Postgres, pg(source), into, pairs}
}

func fromMy(source schema.Type, into string, pairs ...string) adoption {
	return adoption{schema.MySQL, source, into, pairs}
}

const someUUID = "30313233-3435-3637-3839-616263646566"

var mysqlAdoptions = []adoption{
	fromPG("boolean", "bit(1)", "t", "\x01"),
	fromPG("numeric", "decimal(6,2)", "1.500", "1.50", "-1.005", "~-1.01", "NaN", "~0.00"),
	fromPG("double precision", "int", "1e+06", "1000000", "2.5", "~3"),
	fromPG("double precision", "float", "0.1", "0.1", "0.123456789", "~0.12345679", "1e+300", refused),
	fromPG("real", "float(5,1)", "1.5", "1.5", "1.26", "~1.3"),
	fromPG("integer", "year", "2024", "2024", "24", refused),
	fromPG("text", "varchar(3) latin1_swedish_ci", "é€", "\xE9\x80", "語", "~?", "abc ", refused),
	fromPG("text", "char(3) utf8mb4_bin", "a ", "~a"),
	fromPG("character(3)", "char(3) utf8mb4_bin", "a  ", "a"),
	fromPG("text", "tinytext utf8mb4_bin", strings.Repeat("a", 255)+" ", refused),
	fromPG("text", "enum('2','1','it''s') utf8mb4_general_ci", "1", "2", "it's", "3", "IT'S", refused),
	fromPG("text", "set('a','b') utf8mb4_bin", "a,b", "3", "", "0", "c", refused, "b,a", "~3", "a,a", "~1"),
	fromPG("text", "int", "12", "12", "0", "0", "007", "~7", "1) --", refused),
	fromPG("numeric", "bit(64)", "-1", refused, "NaN", refused),
	fromPG("bit varying", "bit(2)", "01", "\x01", "1", "~\x01"),
	fromPG("bit varying", "int", "10", "2", "0", "0", "010", "~2"),
	fromPG("double precision", "double(5,1)", "-0", "~0"),
	fromPG("timestamp with time zone", "timestamp", "2020-01-02 03:04:05+00", "2020-01-02 03:04:05",
		"-infinity", "~1970-01-01 00:00:01", "infinity", "~2038-01-19 03:14:07"),
	fromPG("text", "datetime", "2020-01-02T03:04:05", "2020-01-02 03:04:05", "101112", "~2010-11-12 00:00:00"),
	fromMy(my("text", "latin1_bin"), "tinytext latin1_bin", "\xE9", "\xE9", strings.Repeat("a", 255)+" ", refused),
	fromPG("uuid", "binary(16)", someUUID, "0123456789abcdef"),
	fromPG("bytea", "binary(2)", `\x61`, "~a\x00"),
	fromPG("timestamp with time zone", "datetime", "2020-12-31 23:59:59.9+00", "~2020-12-31 23:59:59", "infinity", "~9999-12-31 23:59:59"),
	fromPG("timestamp without time zone", "date", "2020-01-02 00:00:00", "2020-01-02", "2020-01-02 00:00:01", "~2020-01-02"),
	fromPG("timestamp without time zone", "time", "2020-01-02 00:00:01", refused),
	fromMy(my("varchar(2)", "sjis_bin"), "varchar(9) sjis_japanese_ci", "\x85\x40", "\x85\x40"),
	fromMy(my("enum('a','b')", "ascii_bin"), "enum('b','a') ascii_bin", "1", "2", "0", "0"),
	fromMy(my("bit(9)"), "int", "\x01\x01", "257"),
	fromMy(my("datetime(3)"), "datetime(1)", "0000-00-00 00:00:00.100", "0000-00-00 00:00:00.1"),
}

var adoptions = map[engine][]adoption{
	onPostgres: {
		fromMy(my("tinyint"), "boolean", "0", "f", "1", "t", "2", "~t"),
		fromMy(my("bit(1)"), "boolean", "\x01", "t"),
		fromMy(my("enum('a','b')", "ascii_bin"), "character varying(1)", "2", "b"),
		fromMy(my("text", "latin1_bin"), "character varying(2)", "\xE9\x00", "~é\uFFFD", "ab ", refused),
		fromMy(my("text", "utf8mb4_bin"), "character(3)", "a", "a  ", "a ", "~a  "),
		fromMy(my("blob"), "text", "é", "é", "\xFF", refused),
		fromMy(my("binary(16)"), "uuid", "0123456789abcdef", someUUID),
		fromMy(my("json"), "jsonb", `{"a": 19.90}`, `{"a": 19.90}`),
		fromMy(my("datetime(3)"), "timestamp(1) with time zone", "2020-01-01 00:00:00.990", "~2020-01-01 00:00:00.9+00",
			"0000-00-00 00:00:00.000", "-infinity", "0000-00-00 00:00:00.001", "~-infinity"),
		fromMy(my("time"), "time without time zone", "12:00:00", "12:00:00"),
		fromMy(my("decimal(6,3)"), "integer", "2.000", "2", "2.500", "~3"),
		fromPG("bigint", "double precision", "9007199254740992", "9.007199254740992e+15", "9007199254740993", "~9.007199254740992e+15"),
		fromPG("numeric[]", "numeric(3,1)[]", "{1.5}", "{1.5}", "{NULL,1.55}", "~{NULL,1.6}"),
		fromPG("text[]", "character varying(1)[]", "{a}", "{a}", "{ab}", refused),
		fromPG("json", "jsonb", `{"b":{"a":1},"a":[{"a":2},{"a":":"}]}`, `{"a": [{"a": 2}, {"a": ":"}], "b": {"a": 1}}`,
			`{"a":1,"b":{},"\u0061":2}`, `~{"a": 2, "b": {}}`),
		fromPG("json[]", "jsonb[]", `{"{\"a\":1,\"a\":2}"}`, `~{"{\"a\": 2}"}`),
		fromPG("text", "name", strings.Repeat("é", 31), strings.Repeat("é", 31), strings.Repeat("é", 32), refused),
		fromPG("text", `"char"`, "a", "a", "ab", refused),
		fromPG("text", "numeric", "0.5", "0.5", "+49", "~49"),
		fromPG("text", "numeric(3,1)[]", "{1.5, 2}", "{1.5,2.0}", "{1.55}", "~{1.6}"),
		fromPG("double precision[]", "weight[]", "{9.999999999999999e+22}", "{9.999999999999999e+22}"),
		fromPG("record", "weighed", "(9.999999999999999e+22)", "(9.999999999999999e+22)", "(9007199254740993)", "~(9.007199254740992e+15)"),
		fromPG("text", "timestamp without time zone", "2020-01-02T03:04:05Z", "2020-01-02 03:04:05",
			"2020-01-02 03:04:05+05", "~2020-01-02 03:04:05", "epoch", "~1970-01-01 00:00:00"),
		fromPG("text", "timestamp with time zone", "2020-01-02 08:04:05+05", "2020-01-02 03:04:05+00"),
		fromPG("timestamp with time zone", "time with time zone", "2020-01-02 03:04:05+00", refused),
		fromPG("interval", "interval year", "2 years", "2 years", "1 year 1 mon", "~1 year"),
		fromPG("interval", "interval day to minute", "1 day 00:01:00", "1 day 00:01:00", "00:01:01", "~00:01:00"),
		fromPG("interval", "interval day to second(0)", "00:00:01.9", "~00:00:01"),
		fromPG("numeric[]", "price[]", "{1.5}", "{1.5}", "{1.55}", "~{1.6}"),
		fromPG("record", "line_item", `(1.5,"a,""","x ",$1.50)`, `(1.5,"a,""","x ",$1.50)`, "(,,,)", "(,,,)",
			"(1.55,a,,)", "~(1.6,a,,)", `(1.5,"abc ",,)`, refused),
		fromPG("record[]", "line_item[]", `{"(1.55,a,,)"}`, `~{"(1.6,a,,)"}`),
		fromPG("tsrange", "daterange", "empty", "empty", `["2020-01-01 00:00:00",)`, "[2020-01-01,)",
			`["2020-01-01 10:00:00",)`, "~[2020-01-01,)"),
		fromPG("tsmultirange", "datemultirange", "{}", "{}", `{(,"2019-01-01 00:00:00"),["2020-01-01 10:00:00",)}`,
			"~{(,2019-01-01),[2020-01-01,)}"),
		fromPG("text", "mood", "ok", "ok"),
		fromPG("text", "inet", "10.0.0.1", "10.0.0.1"),
		fromPG("text", "seg", "1.23456789", "~1.23457"),
		fromPG("text[]", "seg[]", "{1.23456789}", "~{1.23457}"),
		fromPG("record", "reading", "(1.23456789)", "~(1.23457)"),
		fromPG("path", "polygon", "((0,0),(1,1))", refused),
		fromPG("integer", "oid", "7", "7", "-1", refused),
		fromPG("text", "point", "(1, 2)", "(1,2)", "(9007199254740993,0)", "~(9.007199254740992e+15,0)", "(1)", refused),
		fromPG("text", "tsvector", "'cat':3 'fat':2A", "'cat':3 'fat':2A", "fat cat", "~'cat' 'fat'", "'a':20000", "~'a':16383"),
		fromPG("text", "hstore", `"a"=>"b"`, `"a"=>"b"`, `"a"=>"b", "a"=>"c"`, `~"a"=>"b"`, "a", refused),
		fromPG("text[]", "bytea[]", `[0:1]={"\\",NULL}`, `[0:1]={"\\x5c",NULL}`),
		fromPG("boolean[]", "integer[]", "{{t},{f}}", "{{1},{0}}"),
		fromMy(my(`set('a b','"','NULL','')`, "ascii_bin"), "text[]", "15", `{"a b","\"","NULL",""}`, "8", `{""}`, "0", "{}"),
		fromPG("bytea", "bytea", `\x00`, `\x00`),
		fromPG("money", "numeric", "-$1,000.50", "-1000.50"),
	},
	onMySQL: slices.Concat(mysqlAdoptions, []adoption{
		fromPG("jsonb", "json", `{"a": 19.90}`, `{"a": 19.90}`, "[0."+strings.Repeat("1", 70)+"]", refused, "1.00000000000000000001e1",
			"~10.0"),
		fromPG("json", "json", `{"a":1,"a":2}`, `~{"a": 2}`),
		fromPG("text[]", "json", `{{a,NULL},{"\"",""}}`, `[["a", null], ["\"", ""]]`),
	}),
	onMariaDB: append(slices.Clone(mysqlAdoptions), fromPG("real", "double", "-0", "~0"), fromPG("double precision", "float", "-0", "-0")),
	onSQLite: {
		fromPG("numeric", "DECIMAL(30,2)", "19.90", "real 19.9", "12345678901234567890.12", "~real 1.2345678901234567e+19", "NaN", "NaN"),
		fromPG("numeric", "INTEGER", "5.0", "integer 5", "1152921504606847000.0", "~integer 1152921504606846976"),
		fromPG("bigint", "REAL", "5", "real 5", "9007199254740993", "~real 9.007199254740992e+15"),
		fromPG("text", "STRING", "abc", "abc", "7", "integer 7", "007", "~integer 7"),
		fromPG("double precision", "TEXT", "0.30000000000000004", "0.30000000000000004"),
		fromPG("double precision", "REAL", "0.1", "real 0.1", "-0", "~real 0"),
		fromMy(my("bigint unsigned"), "INTEGER", "5", "integer 5", "18446744073709551615", "~real 1.8446744073709552e+19"),
	},
}

func TestValuesFitTheUsersColumns(t *testing.T) {
	onServers(t, func(t *testing.T, s *server) {
		if s.engine == onPostgres {
			s.exec(t, "CREATE DOMAIN price AS numeric(3,1)")
			s.exec(t, "CREATE TYPE line_item AS (each price, name varchar(3), code char(2), paid money)")
			s.exec(t, "CREATE EXTENSION seg; CREATE EXTENSION hstore; CREATE TYPE reading AS (span seg); CREATE TYPE mood AS ENUM ('ok')")
			s.exec(t, "CREATE DOMAIN weight AS float8; CREATE TYPE weighed AS (kilograms weight)")
		}
		for _, a := range adoptions[s.engine] {
			t.Run(a.source.Native+" into "+a.into, func(t *testing.T) {
				existing := typemap.Existing{Name: "v", Type: a.into}
				declared := a.into
				if columnType, collation, ok := strings.Cut(a.into, " "); ok && s.engine.isMySQL() {
					existing.Type = columnType
					existing.Collation = collation
					declared = columnType + " COLLATE " + collation
					existing.Charset, _, _ = strings.Cut(collation, "_")
				}
				s.create(t, "id integer", "v "+declared)
				target := s.Target
				var compounds [][]string
				query := s.DetailsQuery(schema.Name{Namespace: "pg_temp", Local: "t"}, []typemap.Existing{existing})
				if s.engine == onPostgres && query != "" {
					compounds = s.table(t, query)
					target = s.WithDetails(compounds)
				}
				table := tableOf(a.from, a.source)
				if strings.HasPrefix(a.source.Native, "record") {
					defineRecord(table, countParts(compounds, strings.TrimSuffix(a.into, "[]")))
				}
				c, err := target.Adopt(table, 1, existing)
				must(t, err)
				for pair := range slices.Chunk(a.pairs, 2) {
					_, _, err := c.Convert(nil, []byte(pair[0]))
					if (err != nil) != (pair[1] == refused) {
						t.Fatalf("%q gives the error %v", pair[0], err)
					}
					if err != nil {
						continue
					}
					want, substitute := strings.CutPrefix(pair[1], "~")
					data, outcome := convert(t, &c, pair[0])
					s.insert(t, &c, 1, data, outcome)
					s.load(t, &c, 2, data, outcome)
					got := s.read(t, "v", a.into)
					if !slices.Equal(got, []string{want, want}) || substitute != (outcome&typemap.Substituted != 0) {
						t.Errorf("%q gives %q with the outcome %b, want %q", pair[0], got, outcome, pair[1])
					}
					s.exec(t, "DELETE FROM t WHERE "+c.Match("v", string(c.AppendLiteral(nil, data, outcome))))
					s.expect(t, "SELECT count(*) FROM t", "0")
					s.exec(t, "DELETE FROM t")
				}
			})
		}
	})
}

// defineRecord makes a composite of the type of a table's column, with so many fields of text.
func defineRecord(table *schema.Table, fields int) {
	name := schema.Name{Namespace: "public", Local: "record"}
	table.Columns[1].Type.Defined = &name
	table.Types = []schema.UserType{{Name: name, Form: schema.CompositeForm,
		Fields: slices.Repeat([]schema.Column{{Type: pg("text")}}, fields)}}
}

// countParts takes the rows of PostgreSQL's DetailsQuery.
func countParts(compounds [][]string, name string) (count int) {
	for _, row := range compounds {
		if row[0] == name {
			count++
		}
	}
	return count
}

func TestNegativeScalesRound(t *testing.T) {
	c, err := pgtypes.Target{}.Adopt(tableOf(schema.Postgres, pg("integer")), 1, typemap.Existing{Name: "v", Type: "numeric(3,-2)"})
	must(t, err)
	for raw, want := range map[string]string{"1200": "1200", "-1250": "-1300"} {
		if data, outcome := convert(t, &c, raw); string(data) != want || (outcome == 0) != (raw == want) {
			t.Errorf("%s gives %s with the outcome %b", raw, data, outcome)
		}
	}
}

func TestRoundedKeysAreRefused(t *testing.T) {
	table := tableOf(schema.Postgres, pg("numeric"))
	table.Key = []int{1}
	c, err := mytypes.Target{}.Adopt(table, 1, typemap.Existing{Name: "v", Type: "int"})
	must(t, err)
	if _, _, err := c.Convert(nil, []byte("1.4")); err == nil {
		t.Error("1.4 could become the key 1")
	}
}

func TestStagedKeysKeepTheirOwnForm(t *testing.T) {
	target := mytypes.Target{}
	table := tableOf(schema.Postgres, pg("text"))
	table.Key = []int{1}
	m, err := target.Map(table)
	must(t, err)
	adopted, err := target.Adopt(table, 1,
		typemap.Existing{Name: "v", Type: "varchar(5)", Charset: "latin1", Collation: "latin1_swedish_ci"})
	must(t, err)
	staged := m.Columns[1].CheckedBy(adopted)
	if data, _ := convert(t, &staged, "é"); string(data) != "é" || !adopted.LooseKey {
		t.Errorf("é is staged as %q, with LooseKey %t", data, adopted.LooseKey)
	}
	if _, _, err := staged.Convert(nil, []byte("語")); err == nil {
		t.Error("a key that the user's column can't hold was staged")
	}
}

func TestExtensionsTypesTakeTheirOwnValues(t *testing.T) {
	defined := func(local, suffix string) schema.Type {
		name := schema.Name{Namespace: "ai", Local: local}
		return schema.Type{Kind: schema.Other, Native: `"ai"."` + local + `"` + suffix, Base: local, Defined: &name}
	}
	for _, pair := range []struct {
		source schema.Type
		into   string
		value  string
		exact  bool
	}{
		{defined("vector", "(1)"), "vector(1)", "[0.1]", true},
		{defined("vector", ""), `"My.types".vector(1)`, "[0.1]", true},
		{defined("vector", "(1)"), "halfvec(1)", "[0.1]", false},
		{defined("vector", "(1)"), "halfvec(1)", "[0.5]", true},
		{defined("geometry", "(CircularString,4326)"), "gis.geometry(CircularString,4326)", "unread", true},
		{defined("geometry", "(Point,4326)"), "geometry", "unread", true},
		{defined("seg", ""), "seg", "1", true},
		{defined("seg", ""), "cube", "1", false},
		{defined("embedded", ""), "embedded", "([1])", true},
		{defined("embedded", ""), "halved", "([1])", false},
	} {
		table := tableOf(schema.Postgres, pair.source)
		fields := []schema.Column{{Name: "v", Type: defined("vector", "(3)")}}
		table.Types = []schema.UserType{{Name: schema.Name{Namespace: "ai", Local: "embedded"}, Form: schema.CompositeForm, Fields: fields}}
		compounds := [][]string{{"embedded", "c", "vector(3)"}, {"halved", "c", "halfvec(3)"}}
		c, err := pgtypes.Target{}.WithDetails(compounds).Adopt(table, 1, typemap.Existing{Name: "v", Type: pair.into})
		must(t, err)
		if _, outcome := convert(t, &c, pair.value); (outcome == 0) != pair.exact {
			t.Errorf("%s into %s has the outcome %b", pair.source.Native, pair.into, outcome)
		}
	}
}
