package compat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

// call is a request, and a regular expression for the status and the reply that Kafka Connect gives.
// A GET is repeated until it gets them.
type call struct{ route, body, want string }

// converse makes the calls that tools make. TestBesideDebezium holds the real Connect to the same.
func converse(t *testing.T, worker rest.Worker, name string) {
	db := testenv.Postgres(t).NewDatabase(t)
	db.Exec(t, "CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
	config := rest.For(db, name).With("publication.autocreate.mode=filtered")
	named := func(more string) string { return fmt.Sprintf(`{"name":" NAME ","config":%s%s}`, config, more) }
	const (
		one      = " /connectors/NAME"
		validate = "PUT /connector-plugins/PostgresConnector/config/validate"
		running  = `"connector":{"state":"RUNNING","worker_id":"127.0.0.1:\d+","version":"3.7.1.Final"},` +
			`"tasks":\[{"id":0,"state":"RUNNING","worker_id"`
	)
	for _, c := range []call{
		{"GET /", "", `200 {.*"version":"4.4.0"`},
		{"GET /health", "", `200 {"status":"healthy","message":`},
		{"GET /nowhere", "", `404 {"error_code":404,"message":"HTTP 404 Not Found"}`},
		{"GET" + one, "", `404 {"error_code":404,"message":"Connector NAME not found"}`},
		{"DELETE" + one, "", `404 {"error_code":404,`},
		{"GET /connector-plugins", "",
			`200 .*{"class":"io.debezium.connector.postgresql.PostgresConnector","type":"source","version":"3.7.1.Final"}`},
		{"GET /connector-plugins?connectorsOnly=false", "",
			`200 .*{"class":"org.apache.kafka.connect.transforms.RegexRouter","type":"transformation"`},
		{"GET /connector-plugins/PostgresConnector/config", "",
			`200 .*{"name":"slot.name","type":"STRING","required":false,"default_value":"debezium","importance":"MEDIUM"`},
		{validate, config.With("name=NAME").String(),
			`200 {"name":"io.debezium.connector.postgresql.PostgresConnector",` +
				`"error_count":0,"groups":\[.*"configs":\[{"definition":{"name"`},
		{validate, config.With("name=NAME", "snapshot.mode=sometimes").String(),
			`200 .*"error_count":1,.*"value":{"name":"snapshot.mode",[^}]*"errors":\["`},
		{"PUT" + one + "/config", config.With("database.password=wrong").String(),
			`400 {"error_code":400,"message":"Connector configuration is invalid and contains the following 1 error\(s\):\\n`},
		{"PUT" + one + "/config", config.With("name=other").String(), `400 .*doesn't match connector name in the URL`},
		{"POST /connectors", named(`,"initial_state":"STOPPED"`),
			`201 {"name":"NAME","config":{.*"name":"NAME".*},"tasks":\[\],"type":"source"}`},
		{"POST /connectors", named(""), `409 {"error_code":409,"message":"Connector NAME already exists"}`},
		{"GET" + one + "/offsets", "", `200 {"offsets":\[\]}`},
		{"PUT" + one + "/resume", "", `202 $`},
		{"GET" + one + "/status", "", `200 {"name":"NAME",` + running + `.*"type":"source"}`},
		{"GET /connectors/", "", `200 \[.*"NAME"`},
		{"GET /connectors?expand=status&expand=info", "", `200 .*"NAME":{"(status|info)":{"name":"NAME"`},
		{"GET" + one, "", `200 .*"tasks":\[{"connector":"NAME","task":0}\]`},
		{"GET" + one + "/tasks", "", `200 \[{"id":{"connector":"NAME","task":0},"config":{`},
		{"GET" + one + "/tasks/0/status", "", `200 {"id":0,"state":"RUNNING"`},
		{"GET" + one + "/tasks/1/status", "", `404 {"error_code":404`},
		{"GET" + one + "/topics", "", `200 {"NAME":{"topics":\["NAME.public.items"\]}}`},
		{"GET" + one + "/offsets", "", `200 {"offsets":\[{"partition":{"server":"NAME"},"offset":{.*"lsn":\d+`},
		{"DELETE" + one + "/offsets", "", `400 .*STOPPED state`},
		{"PUT" + one + "/topics/reset", "", `202 $`},
		{"GET" + one + "/topics", "", `200 {"NAME":{"topics":\[\]}}`},
		{"PATCH" + one + "/config", `{"max.batch.size":100,"tombstones.on.delete":false}`, `200 .*"max.batch.size":"100"`},
		{"PATCH" + one + "/config", `{"max.batch.size":null}`, `200 .*"tombstones.on.delete":"false"`},
		{"PUT" + one + "/config", config.With("poll.interval.ms=10").String(), `200 .*"poll.interval.ms":"10"`},
		{"GET" + one + "/config", "", `200 {.*"poll.interval.ms":"10"`},
		{"GET" + one + "/status", "", `200 .*` + running},
		{"POST" + one + "/restart", "", `204 $`},
		{"POST" + one + "/restart?includeTasks=true", "", `202 .*"state":"RESTARTING"`},
		{"GET" + one + "/status", "", `200 .*` + running},
		{"POST" + one + "/tasks/0/restart", "", `204 $`},
		{"PUT" + one + "/pause", "", `202 $`},
		{"GET" + one + "/status", "", `200 .*"connector":{"state":"PAUSED".*"id":0,"state":"PAUSED"`},
		{"PUT" + one + "/stop", "", `204 $`},
		{"GET" + one + "/status", "", `200 .*"connector":{"state":"STOPPED".*"tasks":\[\]`},
		{"PATCH" + one + "/offsets", `{"offsets":[]}`, `400 {"error_code":400`},
		{"PATCH" + one + "/offsets", `{"offsets":[{"partition":{"server":"NAME"},"offset":{"lsn":5,"lsn_commit":5}}]}`,
			`200 {"message":`},
		{"GET" + one + "/offsets", "", `200 .*"lsn_commit":5[,}]`},
		{"DELETE" + one + "/offsets", "", `200 {"message":`},
		{"GET" + one + "/offsets", "", `200 {"offsets":\[\]}`},
		{"DELETE" + one, "", `204 $`},
		{"GET" + one + "/status", "", `404 {"error_code":404`},
	} {
		fill := strings.NewReplacer("NAME", name).Replace
		want := regexp.MustCompile(`(?s)^` + fill(c.want))
		testenv.Eventually(t, func() error {
			code, reply, err := worker.Call(fill(c.route), fill(c.body))
			answer := fmt.Sprint(code, " ", strings.TrimSpace(reply))
			if err == nil && !want.MatchString(answer) {
				err = fmt.Errorf("%s gave %.1500s\nwant %s", c.route, answer, want)
			}
			if err != nil && !strings.HasPrefix(c.route, "GET") && !strings.Contains(reply, "rebalance") {
				return testenv.Abort(err)
			}
			return err
		})
	}
	must(t, db.Expect("SELECT count(*) FROM pg_replication_slots WHERE slot_name = '"+name+"'", "1"))
}

func TestAPIAnswersAsConnectDoes(t *testing.T) {
	t.Parallel()
	worker, _ := startWorker(t, topics.Fake(t).ListenAddrs()[0])
	converse(t, worker, "converse")
}

func TestConnectorOutlivesItsDeletionAndHidesItsPassword(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t).NewDatabase(t)
	broker := topics.Fake(t).ListenAddrs()[0]
	db.Exec(t, `CREATE TABLE "user" (id int PRIMARY KEY); INSERT INTO "user" VALUES (1);
		CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1)`)
	worker, node := startWorker(t, broker)
	const one = " /connectors/my%20shop%2F1"
	// It has the mistakes of those in the field, and keeps tombstones before ValueToKey.
	config := rest.For(db, "kept").With("tasks.max=2", "message.key.columns="+db.Name+".public.user:id;", "schema.whitelist=none",
		"topic.creation.groups=odd", "topic.creation.odd.include=kept\\.public\\.*", "topic.creation.odd.cleanup.policy=update",
		"topic.creation.default.replication.factor=2", "topic.creation.default.partitions=1",
		"key.converter="+text, "value.converter="+plainJSON, "value.converter.schemas.enable=false",
		"transforms=flat,key,bare", "transforms.flat.type="+unwrap,
		"transforms.flat.drop.tombstones=false", "transforms.flat.delete.handling.mode=rewrite",
		"transforms.key.type="+kafkaTransforms+"ValueToKey", "transforms.key.fields=id", "transforms.key.predicate=users",
		"transforms.bare.type="+kafkaTransforms+"ExtractField$Key", "transforms.bare.field=id",
		"predicates=users", "predicates.users.type="+kafkaTransforms+"predicates.TopicNameMatches", "predicates.users.pattern=.*user")
	worker.Must(t, "PUT"+one+"/config", config.String())
	reader := topics.NewReader(t, broker)
	expect := func(want ...string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			records, err := reader.All("kept.public.user")
			var got []string
			for _, r := range records {
				got = append(got, string(r.Key)+" "+bytesOrNone(r.Value))
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				return fmt.Errorf("got %q, want %q: %w", got, want, err)
			}
			return nil
		})
	}
	first := `1 {"id":1,"__deleted":"false"}`
	expect(first)
	db.Exec(t, "UPDATE keyless SET n = 2") // which a publication of all tables would refuse

	shown := worker.Must(t, "GET"+one+"/config", "")
	if strings.Contains(shown+worker.Must(t, "GET /api/v1/status", ""), testenv.Password) {
		t.Fatalf("the password is shown: %s", shown)
	}
	var sentBack rest.Config
	must(t, json.Unmarshal([]byte(shown), &sentBack))
	worker.Must(t, "PUT"+one+"/config", sentBack.With("tasks.max=1").String())
	worker.Must(t, "DELETE"+one, "")
	db.Exec(t, `DELETE FROM "user"`)
	node.Kill()
	node.Start(t)
	worker.Await(t, "/connectors", "[]")
	worker.Must(t, "PUT"+one+"/config", config.String())
	deleted := []string{first, `1 {"id":1,"__deleted":"true"}`, "1 (none)"}
	expect(deleted...)

	db.Exec(t, `INSERT INTO "user" VALUES (2)`)
	second := `2 {"id":2,"__deleted":"false"}`
	expect(append(deleted, second)...)
	worker.Must(t, "PUT"+one+"/stop", "")
	worker.Must(t, "DELETE"+one+"/offsets", "")
	worker.Must(t, "PUT"+one+"/resume", "")
	expect(append(deleted, second, second)...)
}

func TestWhatWouldChangeTheDataIsRefusedByName(t *testing.T) {
	t.Parallel()
	worker, _ := startWorker(t, topics.Fake(t).ListenAddrs()[0])
	config := rest.For(testenv.MySQL(t).NewDatabase(t), "refused")
	for _, properties := range [][]string{
		{"value.converter=io.confluent.connect.avro.AvroConverter"}, {"connector.class=io.debezium.connector.oracle.OracleConnector"},
		{"transforms.mine.type=com.example.Mine", "transforms=mine"}, {"converters=mine", "mine.type=com.example.Mine"},
		{"time.precision.mode=adaptive"}, {"table.include.list=(?!a).*"}, {"column.mask.hash.MD2.with.salt.x=.*"},
		{"snapshot.select.statement.overrides=a.b"}, {"producer.override.partitioner.class=Mine"}, {"topic.prefix=a b"},
		{"database.password=${vault:secret/db:password}"}, {"database.ssl.truststore=trust.jks"},
	} {
		name, _, _ := strings.Cut(properties[0], "=")
		code, reply, err := worker.Call("PUT /connectors/refused/config", config.With(properties...).String())
		must(t, err)
		if code != 400 || !strings.Contains(reply, `\n`+name+": ") {
			t.Errorf("%s gave %d %s", properties, code, reply)
		}
	}
}
