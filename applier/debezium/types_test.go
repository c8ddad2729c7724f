package debezium

import (
	"encoding/json"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	pg = schema.Postgres
	my = schema.MySQL
	// The WKB of the point (1, 2).
	pointWKB    = "\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\xf0\x3f\x00\x00\x00\x00\x00\x00\x00\x40"
	pointBase64 = `"AQEAAAAAAAAAAADwPwAAAAAAAABA"`
	placeholder = `"__debezium_unavailable_value"`
)

func of(kind schema.Kind) schema.Type                { return schema.Type{Kind: kind} }
func other(base string) schema.Type                  { return schema.Type{Kind: schema.Other, Base: base} }
func arrayOf(t schema.Type) schema.Type              { return schema.Type{Kind: schema.Array, Element: &t} }
func clock(kind schema.Kind, scale int) schema.Type  { return schema.Type{Kind: kind, Scale: scale} }
func sized(kind schema.Kind, length int) schema.Type { return schema.Type{Kind: kind, Length: length} }

func unsigned(size int) schema.Type {
	return schema.Type{Kind: schema.Int, Length: size, Unsigned: true}
}

func decimal(precision, scale int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}
}

func plain(kind string) string { return `{"type":"` + kind + `","optional":true,"field":"v"}` }

func named(kind, name, more string) string {
	return `{"type":"` + kind + `","optional":true,"name":"` + name + `","version":1` + more + `,"field":"v"}`
}

// typeCases give each type's schema, as a nullable column, and its values. A
// result that starts with ~ is reported as a substitute.
var typeCases = []struct {
	engine schema.Engine
	of     schema.Type
	schema string
	values map[string]string
}{
	{pg, of(schema.Bool), plain("boolean"), map[string]string{"t": "true", "f": "false", sqlNull: "null"}},
	{pg, sized(schema.Bits, 1), plain("boolean"), map[string]string{"1": "true", "0": "false"}},
	{my, sized(schema.Bits, 1), plain("boolean"), map[string]string{"\x01": "true", "\x00": "false"}},
	{my, sized(schema.Int, 1), plain("int8"), map[string]string{"-128": "-128"}},
	{my, unsigned(1), plain("int16"), map[string]string{"255": "255"}},
	{pg, sized(schema.Int, 2), plain("int16"), map[string]string{"0": "0"}},
	{my, unsigned(2), plain("int32"), map[string]string{"65535": "65535"}},
	{my, unsigned(3), plain("int32"), map[string]string{"16777215": "16777215"}},
	{my, unsigned(4), plain("int64"), map[string]string{"4294967295": "4294967295"}},
	{my, unsigned(8), plain("int64"), map[string]string{"18446744073709551615": "18446744073709551615"}},
	{pg, sized(schema.Int, 8), plain("int64"), map[string]string{"-9223372036854775808": "-9223372036854775808"}},
	{pg, other("oid"), plain("int64"), map[string]string{"4294967295": "4294967295"}},
	{pg, of(schema.Float32), plain("float"),
		map[string]string{"1": "1.0", "0.1": "0.1", "1e+10": "1.0E10", "3.4028235e+38": "3.4028235E38"}},
	{my, schema.Type{Kind: schema.Float32, Native: "float(7,2)"}, plain("double"), map[string]string{"5.61": "5.610000133514404"}},
	{pg, of(schema.Float64), plain("double"), map[string]string{
		"-0": "-0.0", "0.001": "0.001", "0.00012": "1.2E-4", "9999999": "9999999.0", "10000000": "1.0E7", "1e+100": "1.0E100",
		"NaN": `"NaN"`, "Infinity": `"Infinity"`, "-Infinity": `"-Infinity"`,
	}},
	{pg, decimal(10, 2), named("bytes", "org.apache.kafka.connect.data.Decimal",
		`,"parameters":{"scale":"2","connect.decimal.precision":"10"}`),
		map[string]string{
			"12.34": `"BNI="`, "0.00": `"AA=="`, "-0.01": `"/w=="`, "1.27": `"fw=="`, "1.28": `"AIA="`, "-1.28": `"gA=="`,
			"-1.29": `"/38="`,
			"1":     `"ZA=="`, "NaN": "~null",
		}},
	{pg, decimal(3, -2), named("bytes", "org.apache.kafka.connect.data.Decimal",
		`,"parameters":{"scale":"-2","connect.decimal.precision":"3"}`),
		map[string]string{"12300": `"ew=="`, "0": `"AA=="`}},
	{pg, of(schema.Money), named("bytes", "org.apache.kafka.connect.data.Decimal", `,"parameters":{"scale":"2"}`),
		map[string]string{"$12.34": `"BNI="`, "-$1,000.00": `"/nlg"`}},
	{pg, of(schema.Decimal), `{"type":"struct","fields":[{"type":"int32","optional":false,"field":"scale"},
		{"type":"bytes","optional":false,"field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal",
		"version":1,"doc":"Variable scaled decimal","field":"v"}`, map[string]string{
		"12.3400": `{"scale":2,"value":"BNI="}`, "100": `{"scale":0,"value":"ZA=="}`, "0.000": `{"scale":0,"value":"AA=="}`,
		"-Infinity": "~null",
	}},
	{pg, text, plain("string"), map[string]string{
		"": `""`, "é\"\\\n\t\x00\x1f😀<": `"é\"\\\n\t\u0000\u001F\uD83D\uDE00<"`, "a\xffb": "~\"a\ufffdb\"", "\ufffd": "\"\ufffd\"",
		absent: placeholder,
	}},
	{my, schema.Type{Kind: schema.Text, Charset: "latin1"}, plain("string"), map[string]string{"caf\xe9 \x80": `"café €"`}},
	{my, schema.Type{Kind: schema.Text, Charset: "sjis"}, plain("string"), map[string]string{"\x83\x5c": `"ソ"`}},
	{my, schema.Type{Kind: schema.Text, Charset: "ascii"}, plain("string"), map[string]string{"\xe9": "~\"\ufffd\""}},
	{pg, other("int4range"), plain("string"), map[string]string{"[1,5)": `"[1,5)"`}},
	{my, of(schema.Bytes), plain("bytes"), map[string]string{"\x00\xff": `"AP8="`}},
	{pg, of(schema.Bytes), plain("bytes"),
		map[string]string{`\x00ff`: `"AP8="`, `\x`: `""`, absent: `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`}},
	{my, sized(schema.Bits, 10), named("bytes", "io.debezium.data.Bits", `,"parameters":{"length":"10"}`),
		map[string]string{"\x02\x01": `"AQI="`}},
	{pg, sized(schema.Bits, 10), `"length":"10"`, map[string]string{"1000000001": `"AQI="`, "0000000001": `"AQ=="`, "0000000000": `""`}},
	{pg, schema.Type{Kind: schema.Bits, Base: "varbit", Length: 9}, `"length":"9"`, map[string]string{"1": `"AQ=="`, "01": `~"AQ=="`}},
	{pg, schema.Type{Kind: schema.Bits, Base: "varbit"}, named("bytes", "io.debezium.data.Bits", `,"parameters":{"length":"2147483647"}`),
		map[string]string{"1000000001": `"AQI="`, "": `""`}},
	{my, of(schema.JSON), named("string", "io.debezium.data.Json", ""), map[string]string{`{"a": 1}`: `"{\"a\": 1}"`}},
	{pg, other("hstore"), named("string", "io.debezium.data.Json", ""), map[string]string{
		`"a"=>"1", "b"=>NULL`: `"{\"a\":\"1\",\"b\":null}"`, "": `"{}"`,
		absent: `"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`,
	}},
	{my, schema.Type{Kind: schema.Enum, Labels: []string{"a", "b,c"}},
		named("string", "io.debezium.data.Enum", `,"parameters":{"allowed":"a,b\\,c"}`),
		map[string]string{"2": `"b,c"`, "0": `""`}},
	{pg, schema.Type{Kind: schema.Enum, Labels: []string{"2", "1", "a,b"}},
		named("string", "io.debezium.data.Enum", `,"parameters":{"allowed":"2,1,a,b"}`),
		map[string]string{"2": `"2"`}},
	{my, schema.Type{Kind: schema.Set, Labels: []string{"a", "b", "c"}},
		named("string", "io.debezium.data.EnumSet", `,"parameters":{"allowed":"a,b,c"}`),
		map[string]string{"5": `"a,c"`, "0": `""`}},
	{my, schema.Type{Kind: schema.Enum, Labels: []string{"", "a"}}, `"allowed":",a"`, map[string]string{"1": `""`, "0": `~""`}},
	{pg, of(schema.UUID), named("string", "io.debezium.data.Uuid", ""),
		map[string]string{"3e11fa47-71ca-11e1-9e33-c80aa9429562": `"3e11fa47-71ca-11e1-9e33-c80aa9429562"`}},
	{pg, other("xml"), named("string", "io.debezium.data.Xml", ""), map[string]string{"<a/>": `"<a/>"`}},
	{pg, other("ltree"), named("string", "io.debezium.data.Ltree", ""), map[string]string{"a.b": `"a.b"`}},
	{pg, other("tsvector"), named("string", "io.debezium.data.Tsvector", ""), map[string]string{"'a':1": `"'a':1"`}},
	{my, of(schema.Year), named("int32", "io.debezium.time.Year", ""), map[string]string{"2024": "2024", "0": "0"}},
	{my, of(schema.Date), named("int32", "io.debezium.time.Date", ""), map[string]string{
		"2024-03-01": "19783", "1969-12-31": "-1", "0001-01-01": "-719162",
		"0000-00-00": "null", "2024-02-00": "~null", "2024-02-30": "~null",
	}},
	{pg, of(schema.Date), named("int32", "io.debezium.time.Date", ""), map[string]string{
		"0001-12-31 BC": "-719163", "infinity": "2146033979", "-infinity": "-2147483648",
	}},
	{pg, clock(schema.Time, 3), named("int32", "io.debezium.time.Time", ""),
		map[string]string{"00:00:01.5": "1500", "24:00:00": "86400000"}},
	{pg, clock(schema.Time, 6), named("int64", "io.debezium.time.MicroTime", ""), map[string]string{"00:00:01.000002": "1000002"}},
	{my, clock(schema.Time, 0), named("int64", "io.debezium.time.MicroTime", ""), map[string]string{"-838:59:59": "-3020399000000"}},
	{my, clock(schema.Timestamp, 3), named("int64", "io.debezium.time.Timestamp", ""), map[string]string{
		"2024-03-01 09:30:00.120": "1709285400120", "1969-12-31 23:59:59.999": "-1", "0000-00-00 00:00:00.000": "null",
		"0000-00-00 00:00:01.000": "~null",
	}},
	{pg, clock(schema.Timestamp, 6), named("int64", "io.debezium.time.MicroTimestamp", ""), map[string]string{
		"2024-03-01 09:30:00.12": "1709285400120000", "infinity": "9223372036854775807", "-infinity": "-9223372036854775808",
		"294247-01-10 04:00:54.775806": "9223372036854775806", "294247-01-10 04:00:54.775807": "~null",
		"294247-01-10 04:00:54.775808": "~null", "294276-12-31 00:00:00": "~null",
	}},
	{my, clock(schema.TimestampTZ, 0), named("string", "io.debezium.time.ZonedTimestamp", ""), map[string]string{
		"2024-03-01 09:30:00": `"2024-03-01T09:30:00Z"`, "0000-00-00 00:00:00": "null",
	}},
	{pg, clock(schema.TimestampTZ, 6), named("string", "io.debezium.time.ZonedTimestamp", ""), map[string]string{
		"2024-03-01 09:30:00.12+00": `"2024-03-01T09:30:00.120000Z"`, "infinity": `"infinity"`, "-infinity": `"-infinity"`,
		"0044-03-15 12:00:00+00 BC": `"-0043-03-15T12:00:00.000000Z"`, "10000-01-01 00:00:00+00": `"+10000-01-01T00:00:00.000000Z"`,
	}},
	{pg, clock(schema.TimeTZ, 6), named("string", "io.debezium.time.ZonedTime", ""), map[string]string{
		"11:30:00.12+02": `"09:30:00.12Z"`, "01:00:00+05:30": `"19:30:00Z"`, "23:00:00-01": `"00:00:00Z"`,
	}},
	{pg, of(schema.Interval), named("int64", "io.debezium.time.MicroDuration", ""), map[string]string{
		"1 day -00:00:00.5": "86399500000", "1 mon": "~2629800000000", "178000000 years": "~null", "infinity": "~null",
	}},
	{my, schema.Type{Kind: schema.Geometry, Base: "point"}, `{"type":"struct","fields":[{"type":"double","optional":false,"field":"x"},
		{"type":"double","optional":false,"field":"y"},
		{"type":"bytes","optional":true,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"}],
		"optional":true,"name":"io.debezium.data.geometry.Point","version":1,"doc":"Geometry (POINT)","field":"v"}`,
		map[string]string{"\xe6\x10\x00\x00" + pointWKB: `{"x":1.0,"y":2.0,"wkb":` + pointBase64 + `,"srid":4326}`, "": "~null"}},
	{pg, other("point"), `"name":"io.debezium.data.geometry.Point"`,
		map[string]string{"(1,2)": `{"x":1.0,"y":2.0,"wkb":` + pointBase64 + `,"srid":null}`}},
	{my, of(schema.Geometry), `{"type":"struct","fields":[{"type":"bytes","optional":false,"field":"wkb"},
		{"type":"int32","optional":true,"field":"srid"},
		{"type":"map","keys":{"type":"string","optional":false},"values":{"type":"string","optional":false},
		"optional":true,"field":"extensions"}],
		"optional":true,"name":"io.debezium.data.geometry.Geometry","version":2,"doc":"Geometry","field":"v"}`,
		map[string]string{"\x00\x00\x00\x00" + pointWKB: `{"wkb":` + pointBase64 + `,"srid":null,"extensions":null}`}},
	{pg, other("geography"), `"name":"io.debezium.data.geometry.Geography"`, map[string]string{
		"0107000020E610000000000000": `{"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326,"extensions":null}`,
		"010700000000000000":         `{"wkb":"AQcAAAAAAAAA","srid":null,"extensions":null}`,
	}},
	{my, of(schema.Vector), `{"type":"array","items":{"type":"float","optional":false},
		"optional":true,"name":"io.debezium.data.FloatVector","version":1,"field":"v"}`,
		map[string]string{"\x00\x00\x80\x3f\x00\x00\x20\xc0": "[1.0,-2.5]"}},
	{pg, other("vector"), `{"type":"array","items":{"type":"double","optional":false},
		"optional":true,"name":"io.debezium.data.DoubleVector","version":1,"field":"v"}`,
		map[string]string{"[1,-2.5]": "[1.0,-2.5]"}},
	{pg, other("halfvec"), `"name":"io.debezium.data.FloatVector"`, map[string]string{"[0.5]": "[0.5]"}},
	{pg, arrayOf(integer), `{"type":"array","items":{"type":"int32","optional":true},"optional":true,"field":"v"}`, map[string]string{
		"{}": "[]", "{1,NULL,3}": "[1,null,3]", "{{1,2},{3,4}}": "[[1,2],[3,4]]", "[0:1]={1,2}": "~[1,2]",
		absent: "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
	}},
	{pg, arrayOf(text), `"items":{"type":"string","optional":true}`,
		map[string]string{`{a,"b \"c","NULL"}`: `["a","b \"c","NULL"]`, absent: "[" + placeholder + "]"}},
	{pg, arrayOf(of(schema.UUID)), `"name":"io.debezium.data.Uuid"`, map[string]string{absent: `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`}},
	{pg, arrayOf(decimal(4, 2)), `"items":{"type":"bytes"`, map[string]string{"{12.34,NaN,0.00}": `~["BNI=",null,"AA=="]`}},
	{pg, arrayOf(other("box")), `"items":{"type":"string"`,
		map[string]string{"{(1,1),(0,0);(2,2),(0,0)}": `["(1,1),(0,0)","(2,2),(0,0)"]`}},
}

func update(engine schema.Engine, column schema.Column, raw string) schema.Record {
	table := &schema.Table{Engine: engine, Name: schema.Name{Namespace: "n", Local: "t"}, Columns: []schema.Column{column}}
	return schema.Record{Op: schema.Update, Table: table, After: row(raw), Origin: origin}
}

// written returns the event of a record from update, and its value, marked as in typeCases.
func written(t *testing.T, record schema.Record) (event, value string) {
	t.Helper()
	e := NewEncoder(Options{Format: Native("", false, applier.Names{}), Substituted: func(*schema.Table, string, string) { value += "~" }})
	event = encode(t, e, record)[0]
	var parsed struct {
		Payload struct{ After struct{ V json.RawMessage } }
	}
	if err := json.Unmarshal([]byte(event), &parsed); err != nil {
		t.Fatal(err)
	}
	return event, value + string(parsed.Payload.After.V)
}

func TestTypes(t *testing.T) {
	for _, c := range typeCases {
		for raw, want := range c.values {
			event, got := written(t, update(c.engine, schema.Column{Name: "v", Type: c.of, Nullable: true}, raw))
			if got != want {
				t.Errorf("%s %s %s %q: got %s, want %s", c.engine, c.of.Kind, c.of.Base, raw, got, want)
			}
			row, _, _ := strings.Cut(event, `"field":"before"`)
			contains(t, row, compact(c.schema))
		}
	}
}

func TestValuesAllocateNothing(t *testing.T) {
	for _, c := range typeCases {
		for raw, want := range c.values {
			if strings.Contains(want, "~") || strings.Contains(raw, `\"`) { // an array's escapes need a buffer
				continue
			}
			e := native("")
			record := update(c.engine, schema.Column{Type: c.of}, raw)
			if n := testing.AllocsPerRun(5, func() { _, _ = e.Encode(&record) }); n > 0 {
				t.Errorf("%s %s %s %q: %v allocations", c.engine, c.of.Kind, c.of.Base, raw, n)
			}
		}
	}
}

func TestSubstituteInNotNullColumn(t *testing.T) {
	for raw, c := range map[string]struct {
		of   schema.Type
		want string
	}{
		"0000-00-00":          {of(schema.Date), "null"},
		"2021-02-31":          {of(schema.Date), "~null"},
		"0000-00-00 00:00:00": {of(schema.TimestampTZ), "null"},
		"NaN":                 {of(schema.Decimal), `~{"scale":0,"value":"AA=="}`},
	} {
		event, got := written(t, update(my, schema.Column{Name: "v", Type: c.of, Default: &schema.Value{Data: []byte(raw)}}, raw))
		if got != c.want || strings.Count(event, `"default"`) != 1 { // that of source.snapshot
			t.Errorf("%s: got %s, want %s, in %s", raw, got, c.want, event)
		}
	}
}

func TestPointsZeroHasItsWKB(t *testing.T) {
	_, got := written(t, update(my, schema.Column{Name: "v", Type: schema.Type{Kind: schema.Geometry, Base: "point"}}, ""))
	contains(t, got, `~{"x":0.0,"y":0.0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA","srid":null}`)
}

func TestUsersOwnTypeNamedPointIsText(t *testing.T) {
	record := update(pg, schema.Column{Name: "v", Type: other("point")}, "(north,3)")
	record.Table.Types = []schema.UserType{{Name: schema.Name{Namespace: "n", Local: "point"}, Form: schema.CompositeForm}}
	if _, got := written(t, record); got != `"(north,3)"` {
		t.Errorf("got %s", got)
	}
}
