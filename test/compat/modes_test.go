package compat

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/rest"
)

// mode is a connector's own properties. The workloads in testdata run under each.
type mode struct {
	name       string
	properties []string
}

const (
	kafkaTransforms = "org.apache.kafka.connect.transforms."
	plainJSON       = "org.apache.kafka.connect.json.JsonConverter"
	text            = "org.apache.kafka.connect.storage.StringConverter"
	unwrap          = "io.debezium.transforms.ExtractNewRecordState"
)

var (
	typeTables = "table.include.list=.*\\.(numbers|times|texts|zz_end)"
	timeTables = "table.include.list=.*\\.(times|zz_end)"
	rowTables  = "table.include.list=.*\\.(customers|lines|loose|zz_end)"
	noSchemas  = []string{
		"key.converter=" + plainJSON, "key.converter.schemas.enable=false",
		"value.converter=" + plainJSON, "value.converter.schemas.enable=false",
	}
)

var modes = []mode{
	{name: "defaults", properties: []string{
		"include.schema.changes=true", "topic.creation.default.partitions=3",
		"topic.creation.default.replication.factor=1",
	}},
	{name: "doubles", properties: []string{
		typeTables, "decimal.handling.mode=double", "time.precision.mode=connect", "binary.handling.mode=hex",
		"interval.handling.mode=string", "hstore.handling.mode=map", "bigint.unsigned.handling.mode=precise",
		"include.unknown.datatypes=true",
	}},
	{name: "strings", properties: []string{
		typeTables, "decimal.handling.mode=string", "time.precision.mode=adaptive_time_microseconds",
		"binary.handling.mode=base64-url-safe", "enable.time.adjuster=false",
	}},
	{name: "numeric", properties: []string{
		typeTables, "binary.handling.mode=base64", "value.converter=" + plainJSON,
		"value.converter.decimal.format=NUMERIC", "time.precision.mode=microseconds",
	}},
	{name: "nanos", properties: []string{
		timeTables, "time.precision.mode=nanoseconds",
	}},
	{name: "iso", properties: []string{
		timeTables, "time.precision.mode=isostring",
	}},
	{name: "metadata", properties: []string{
		rowTables, "provide.transaction.metadata=true", "skipped.operations=none", "tombstones.on.delete=false",
		"extended.headers.enabled=false", "value.converter.replace.null.with.default=false", "topic.delimiter=-",
		"value.converter=" + plainJSON,
	}},
	{name: "columns", properties: []string{
		rowTables, "column.exclude.list=.*\\.customers\\.big,.*\\.LINES\\.note", "column.mask.with.3.chars=.*\\.secret",
		"column.truncate.to.2.chars=.*\\.name", "column.mask.hash.SHA-256.with.salt.pepper=.*\\.email",
		"column.mask.hash.v2.MD5.with.salt.pepper=.*\\.loose\\.b",
		"message.key.columns=.*\\.loose:b;.*\\.lines:region,n;", "skip.messages.without.change=true",
		"unavailable.value.placeholder=?", "schema.name.adjustment.mode=avro", "topic.delimiter=-",
	}},
	{name: "nodata", properties: append([]string{
		rowTables, "snapshot.mode=no_data", "skipped.operations=u", "heartbeat.interval.ms=300",
	}, noSchemas...)},
	{name: "unwrapped", properties: []string{
		rowTables, "transforms=flat,route", "transforms.flat.type=" + unwrap,
		"transforms.route.type=io.debezium.transforms.ByLogicalTableRouter",
		"transforms.route.topic.regex=(.*)\\.(customers|lines)", "transforms.route.topic.replacement=$1.all",
	}},
	{name: "rewritten", properties: []string{
		rowTables, "key.converter=" + text, "transforms=flat,key,bare,slim,route", "transforms.flat.type=" + unwrap,
		"transforms.flat.delete.tombstone.handling.mode=rewrite", "transforms.flat.add.fields=op,table,source.db:from",
		"transforms.flat.add.headers=op", "transforms.key.type=" + kafkaTransforms + "ValueToKey",
		"transforms.key.fields=name,id", "transforms.key.predicate=people",
		"transforms.bare.type=" + kafkaTransforms + "ExtractField$Key", "transforms.bare.field=region",
		"transforms.bare.predicate=lines", "transforms.slim.type=" + kafkaTransforms + "ReplaceField$Value",
		"transforms.slim.exclude=big,secret", "transforms.slim.renames=score:points",
		"transforms.route.type=" + kafkaTransforms + "RegexRouter", "transforms.route.regex=([^.]+)\\.[^.]+\\.(cus.*)",
		"transforms.route.replacement=$1.$2_flat", "predicates=people,lines",
		"predicates.people.type=" + kafkaTransforms + "predicates.TopicNameMatches",
		"predicates.people.pattern=.*customers",
		"predicates.lines.type=" + kafkaTransforms + "predicates.TopicNameMatches", "predicates.lines.pattern=.*lines",
	}},
	{name: "filtered", properties: []string{
		rowTables, "value.converter=" + text, "transforms=after,drop",
		"transforms.after.type=" + kafkaTransforms + "ExtractField$Value", "transforms.after.field=after",
		"transforms.after.predicate=tombstone", "transforms.after.negate=true",
		"transforms.drop.type=" + kafkaTransforms + "Filter", "transforms.drop.predicate=tombstone",
		"predicates=tombstone", "predicates.tombstone.type=" + kafkaTransforms + "predicates.RecordIsTombstone",
	}},
}

// ours starts the names of rowrelay's topics, so that both programs can share a broker and a prefix.
const ours = "ours."

// config returns a mode's properties for the real Debezium.
func (m mode) config(db *testenv.Database) rest.Config {
	id := 7100 + slices.IndexFunc(modes, func(other mode) bool { return other.name == m.name })
	config := rest.For(db, m.prefix(db)).With("include.schema.changes=false", fmt.Sprint("database.server.id=", id), "poll.interval.ms=50")
	return config.With(m.properties...)
}

func (m mode) prefix(db *testenv.Database) string { return string(db.Server.Engine) + "_" + m.name }

// ourConfig has a slot and topics of its own.
func (m mode) ourConfig(db *testenv.Database) rest.Config {
	config := m.config(db)
	return config.With("slot.name=our_"+m.name, "publication.name=our_"+m.name,
		"transforms="+strings.TrimPrefix(config["transforms"]+",ours", ","),
		"transforms.ours.type="+kafkaTransforms+"RegexRouter", "transforms.ours.regex=.*", "transforms.ours.replacement="+ours+"$0")
}

// start waits for the copy, since one that meets another's lock takes the tables in another order.
func (m mode) start(t *testing.T, worker rest.Worker, db *testenv.Database) {
	worker.Must(t, "PUT /connectors/"+m.name+"/config", m.ourConfig(db).String())
	worker.Must(t, "POST /api/v1/pipelines/"+m.name+"/wait", "")
}

// workload is a database, and the transactions that are still to run in it.
type workload struct {
	*testenv.Database
	later []string
}

func newWorkload(t *testing.T, engine testenv.Engine) workload {
	script, err := os.ReadFile("testdata/" + string(engine) + ".sql")
	must(t, err)
	setup, stream, _ := strings.Cut(string(script), "-- stream\n")
	db, err := testenv.StartServer(t, engine, manySlots(engine)...).CreateDatabase("inventory")
	must(t, err)
	db.Exec(t, setup)
	return workload{db, strings.Split(stream, "-- then\n")}
}

func manySlots(engine testenv.Engine) []string {
	if engine == testenv.EnginePostgres {
		return []string{"max_replication_slots=60", "max_wal_senders=60", "max_connections=200"}
	}
	return nil
}

func (w workload) run(t *testing.T) {
	for _, transaction := range w.later {
		w.Exec(t, transaction)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
