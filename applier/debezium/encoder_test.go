package debezium

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/internal/fault"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

const (
	sqlNull = feedtest.Null
	absent  = feedtest.Absent
)

var (
	row     = feedtest.Row
	integer = schema.Type{Kind: schema.Int, Length: 4}
	text    = schema.Type{Kind: schema.Text}
	origin  = &schema.Origin{
		Time: time.UnixMicro(1_700_000_000_123_456), Transaction: 555, PreviousCommit: 24022000,
		GTID: "3e11fa47-71ca-11e1-9e33-c80aa9429562:42", File: "binlog.000007", Server: 7, Thread: 19,
	}
)

func orders(engine schema.Engine) *schema.Table {
	table := &schema.Table{
		ID: 1, Version: 1, Engine: engine, Database: "store", Name: schema.Name{Namespace: "store", Local: "orders"},
		Key: []int{0}, PrimaryKey: []int{0},
		Columns: []schema.Column{
			{Name: "id", Type: integer, ComputedDefault: true},
			{Name: "note", Type: text, Nullable: true, Default: &schema.Value{Data: []byte("<none>")}},
		},
	}
	if engine == schema.Postgres {
		table.Name.Namespace = "public"
	}
	return table
}

func encode(t *testing.T, e *Encoder, record schema.Record) (events []string) {
	t.Helper()
	record.Origin = origin
	messages, err := e.Encode(&record)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		if e.format.Value.IsNull(m.Value) {
			continue
		}
		out, err := e.format.Value.Append(nil, m.Topic, m.Value)
		if err != nil || !json.Valid(out) {
			t.Fatalf("got %s, %v", out, err)
		}
		events = append(events, string(out))
	}
	return events
}

func native(prefix string) *Encoder {
	return NewEncoder(Options{Format: Native(prefix, false, applier.Names{})})
}

// compact removes the layout from JSON that has no tab or line break in its strings.
var compact = strings.NewReplacer("\n", "", "\t", "").Replace

const (
	commonSource = `
		{"type":"string","optional":false,"field":"version"},
		{"type":"string","optional":false,"field":"connector"},
		{"type":"string","optional":false,"field":"name"},
		{"type":"int64","optional":false,"field":"ts_ms"},
		{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,
			"parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},
			"default":"false","field":"snapshot"},
		{"type":"string","optional":false,"field":"db"},
		{"type":"string","optional":true,"field":"sequence"},
		{"type":"int64","optional":true,"field":"ts_us"},
		{"type":"int64","optional":true,"field":"ts_ns"},`
	commonEnvelope = `
		{"type":"struct","fields":[
			{"type":"string","optional":false,"field":"id"},
			{"type":"int64","optional":false,"field":"total_order"},
			{"type":"int64","optional":false,"field":"data_collection_order"}
		],"optional":true,"name":"event.block","version":1,"field":"transaction"},
		{"type":"string","optional":false,"field":"op"},
		{"type":"int64","optional":true,"field":"ts_ms"},
		{"type":"int64","optional":true,"field":"ts_us"},
		{"type":"int64","optional":true,"field":"ts_ns"}`
)

func TestWholeMySQLEvent(t *testing.T) {
	const columns = `{"type":"struct","fields":[
		{"type":"int32","optional":false,"field":"id"},
		{"type":"string","optional":true,"default":"<none>","field":"note"}
	],"optional":true,"name":"shop.store.orders.Value",`
	want := compact(`{"schema":{"type":"struct","fields":[` + columns + `"field":"before"},` + columns + `"field":"after"},
		{"type":"struct","fields":[` + commonSource + `
			{"type":"string","optional":true,"field":"table"},
			{"type":"int64","optional":false,"field":"server_id"},
			{"type":"string","optional":true,"field":"gtid"},
			{"type":"string","optional":false,"field":"file"},
			{"type":"int64","optional":false,"field":"pos"},
			{"type":"int32","optional":false,"field":"row"},
			{"type":"int64","optional":true,"field":"thread"},
			{"type":"string","optional":true,"field":"query"}
		],"optional":false,"name":"io.debezium.connector.mysql.Source","version":1,"field":"source"},` + commonEnvelope + `
	],"optional":false,"name":"shop.store.orders.Envelope","version":2},
	"payload":{"before":{"id":1,"note":"old"},"after":{"id":1,"note":null},
		"source":{"version":"3.7.1.Final","connector":"mysql","name":"shop","ts_ms":1700000000123,"snapshot":"false",
			"db":"store","sequence":null,"ts_us":1700000000123456,"ts_ns":1700000000123456000,"table":"orders","server_id":7,
			"gtid":"3e11fa47-71ca-11e1-9e33-c80aa9429562:42","file":"binlog.000007","pos":1204,"row":2,"thread":19,"query":null},
		"transaction":null,"op":"u","ts_ms":1700000000123,"ts_us":1700000000123456,"ts_ns":1700000000123456000}}`)
	got := encode(t, native("shop"), schema.Record{
		Op: schema.Update, Table: orders(schema.MySQL), Offset: 1204, Index: 2, Before: row("1", "old"), After: row("1", sqlNull),
	})
	if len(got) != 1 || got[0] != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWholePostgresEvent(t *testing.T) {
	const columns = `{"type":"struct","fields":[
		{"type":"int32","optional":false,"default":0,"field":"id"},
		{"type":"string","optional":true,"default":"<none>","field":"note"}
	],"optional":true,"name":"shop.public.orders.Value",`
	want := compact(`{"schema":{"type":"struct","fields":[` + columns + `"field":"before"},` + columns + `"field":"after"},
		{"type":"struct","fields":[` + commonSource + `
			{"type":"string","optional":false,"field":"schema"},
			{"type":"string","optional":false,"field":"table"},
			{"type":"int64","optional":true,"field":"txId"},
			{"type":"int64","optional":true,"field":"lsn"},
			{"type":"int64","optional":true,"field":"xmin"},
			{"type":"string","optional":true,"field":"origin"},
			{"type":"int64","optional":true,"field":"origin_lsn"}
		],"optional":false,"name":"io.debezium.connector.postgresql.Source","version":1,"field":"source"},` + commonEnvelope + `
	],"optional":false,"name":"shop.public.orders.Envelope","version":2},
	"payload":{"before":null,"after":{"id":1,"note":"new"},
		"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":1700000000123,"snapshot":"false",
			"db":"store","sequence":"[\"24022000\",\"24023128\"]","ts_us":1700000000123456,"ts_ns":1700000000123456000,
			"schema":"public","table":"orders","txId":555,"lsn":24023128,"xmin":null,"origin":null,"origin_lsn":null},
		"transaction":null,"op":"c","ts_ms":1700000000123,"ts_us":1700000000123456,"ts_ns":1700000000123456000}}`)
	got := encode(t, native("shop"), schema.Record{
		Op: schema.Insert, Table: orders(schema.Postgres), Offset: 24023128, After: row("1", "new"),
	})
	if len(got) != 1 || got[0] != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// images returns an event's op, before and after.
func images(t *testing.T, payload string) string {
	t.Helper()
	var event struct {
		Op            string
		Before, After json.RawMessage
	}
	if err := json.Unmarshal([]byte(payload), &event); err != nil {
		t.Fatal(err)
	}
	return event.Op + " " + string(event.Before) + " " + string(event.After)
}

func TestImages(t *testing.T) {
	keyed := orders(schema.Postgres)
	keyless := orders(schema.Postgres)
	byIndex := orders(schema.Postgres)
	strict := orders(schema.Postgres)
	keyless.Key = nil
	keyless.PrimaryKey = nil
	byIndex.Key = []int{1}
	strict.Columns[1].Nullable = false
	for name, c := range map[string]struct {
		op            schema.Op
		table         *schema.Table
		before, after schema.Row
		want          string
	}{
		"read":                   {schema.Read, keyed, nil, row("1", "a"), `r null {"id":1,"note":"a"}`},
		"update with no old row": {schema.Update, keyed, nil, row("1", "a"), `u null {"id":1,"note":"a"}`},
		"unchanged TOAST":        {schema.Update, keyed, nil, row("1", absent), `u null {"id":1,"note":"__debezium_unavailable_value"}`},
		"TOAST in the old row":   {schema.Update, keyed, row("1", "a"), row("1", absent), `u {"id":1,"note":"a"} {"id":1,"note":"a"}`},
		"key change": {schema.Update, keyed, row("1", absent), row("2", "a"),
			`d {"id":1,"note":null} null; c null {"id":2,"note":"a"}`},
		"key change with TOAST": {schema.Update, keyed, row("1", "a"), row("2", absent),
			`d {"id":1,"note":"a"} null; c null {"id":2,"note":"a"}`},
		"no key":                 {schema.Update, keyless, row("1", "a"), row("2", "a"), `u {"id":1,"note":"a"} {"id":2,"note":"a"}`},
		"identity isn't the key": {schema.Update, byIndex, row(absent, "a"), row("2", "b"), `u {"id":0,"note":"a"} {"id":2,"note":"b"}`},
		"delete":                 {schema.Delete, keyed, row("1", absent), nil, `d {"id":1,"note":null} null`},
		"delete with NOT NULL":   {schema.Delete, strict, row("1", absent), nil, `d {"id":1,"note":"<none>"} null`},
		"truncate":               {schema.Truncate, keyed, nil, nil, `t null null`},
		"cascade":                {schema.Cascade, keyed, row("1", absent), nil, ``},
		"definition":             {schema.Define, keyed, nil, nil, ``},
		"commit":                 {schema.Commit, nil, nil, nil, ``},
	} {
		e := NewEncoder(Options{Format: Native("", true, applier.Names{})})
		events := encode(t, e, schema.Record{Op: c.op, Table: c.table, Before: c.before, After: c.after})
		for i := range events {
			events[i] = images(t, events[i])
		}
		if got := strings.Join(events, "; "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
}

func TestSnapshotMarkers(t *testing.T) {
	const wholeTable = schema.FirstOfTable | schema.LastOfTable
	for edge, want := range map[schema.Edge]string{
		0:                                   "true",
		schema.FirstOfTable:                 "first_in_data_collection",
		wholeTable:                          "last_in_data_collection",
		wholeTable | schema.FirstOfSnapshot: "first",
		wholeTable | schema.FirstOfSnapshot | schema.LastOfSnapshot: "last",
	} {
		got := encode(t, native(""), schema.Record{Op: schema.Read, Edge: edge, Table: orders(schema.MySQL), After: row("1", "a")})
		contains(t, got[0], `"snapshot":"`+want+`"`, `"server_id":0,`)
	}
}

func TestUnknownCoordinatesAreNull(t *testing.T) {
	for engine, want := range map[schema.Engine][]string{
		schema.MySQL: {`"gtid":null`, `"thread":null`}, schema.Postgres: {`"sequence":"[null,\"9\"]"`, `"txId":null`},
	} {
		record := schema.Record{Op: schema.Truncate, Table: orders(engine), Offset: 9, Origin: &schema.Origin{Time: origin.Time}}
		got, err := native("").Encode(&record)
		if err != nil {
			t.Fatal(err)
		}
		contains(t, string(got[0].Value.JSON), want...)
	}
}

func TestNames(t *testing.T) {
	table := orders(schema.Postgres)
	table.Columns[1].Name = "a\"b\n"
	e := NewEncoder(Options{Format: Native("shop", false, applier.Names{Default: "sales", Tables: map[string]string{"orders": `é"😀`}})})
	got := encode(t, e, schema.Record{Op: schema.Insert, Table: table, After: row("1", "x")})
	contains(t, got[0], `"name":"shop.sales.____.Envelope"`, `"schema":"sales","table":"é\"\uD83D\uDE00"`, `"a\"b\n":"x"`,
		`"field":"a\"b\n"`)
}

func TestNewVersionIsCompiled(t *testing.T) {
	e := native("")
	old := orders(schema.MySQL)
	encode(t, e, schema.Record{Op: schema.Insert, Table: old, After: row("1", "a")})
	next := old.Clone()
	next.Version = 2
	next.Columns = append(next.Columns, schema.Column{Name: "size", Type: integer})
	got := encode(t, e, schema.Record{Op: schema.Read, Table: next, After: row("1", "a", "3")})
	contains(t, got[0], `"field":"size"`, `"note":"a","size":3}`)
}

func TestMalformedValueIsRefusedUnquoted(t *testing.T) {
	for _, kind := range []schema.Kind{
		schema.Bool, schema.Int, schema.Float64, schema.Decimal, schema.Money, schema.Bytes, schema.Bits, schema.Date, schema.Time,
		schema.TimeTZ, schema.Timestamp, schema.TimestampTZ, schema.Interval, schema.Array,
	} {
		table := orders(schema.Postgres)
		table.Columns[1].Type = schema.Type{Kind: kind, Element: &integer}
		_, err := native("").Encode(&schema.Record{Op: schema.Insert, Table: table, After: row("1", "private"), Origin: origin})
		if !errors.Is(err, value.ErrMalformed) || fault.Of(err) == nil || strings.Contains(err.Error(), "private") {
			t.Fatalf("%s: got %v", kind, err)
		}
		contains(t, err.Error(), `column "note" of table "public.orders"`)
	}
}

func BenchmarkUpdate(b *testing.B) {
	table := orders(schema.Postgres)
	table.Columns = append(table.Columns,
		schema.Column{Name: "total", Type: decimal(12, 2)}, schema.Column{Name: "placed", Type: clock(schema.TimestampTZ, 6)})
	values := row("123456", "leave it with the neighbour at number 12", "1234.50", "2024-03-01 09:30:00.12+00")
	record := &schema.Record{Op: schema.Update, Table: table, Before: values, After: values, Origin: origin, Offset: 24023128}
	e := native("shop")
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		messages, err := e.Encode(record)
		if err != nil {
			b.Fatal(err)
		}
		out, _ = e.format.Value.Append(out[:0], "", messages[0].Value)
	}
	b.SetBytes(int64(len(out)))
}
