//go:build debezium

package compat

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/jvm"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

var record = flag.Bool("record", false, "write what the real programs do to testdata")

// peers are a real broker and a real Kafka Connect worker.
type peers struct {
	broker  *jvm.Process
	connect rest.Worker
	reader  *topics.Reader
}

func TestBesideDebezium(t *testing.T) {
	p := peers{broker: jvm.StartBroker(t)}
	p.connect = rest.Worker{Addr: jvm.StartConnect(t, p.broker.Addr).Addr}
	p.reader = topics.NewReader(t, p.broker.Addr)
	for _, engine := range engines {
		t.Run("messages/"+string(engine), func(t *testing.T) { p.compareMessages(t, engine) })
		t.Run("takeover/connect/"+string(engine), func(t *testing.T) { p.takeOverFromConnect(t, testenv.Shared(t, engine)) })
		t.Run("takeover/server/"+string(engine), func(t *testing.T) { takeOverFromServer(t, testenv.Shared(t, engine)) })
	}
	t.Run("takeover/connect/gtids", func(t *testing.T) {
		p.takeOverFromConnect(t, testenv.StartMySQL(t, "gtid_mode=ON", "enforce_gtid_consistency=ON"))
	})
	t.Run("api", func(t *testing.T) { converse(t, p.connect, "real") })
	t.Run("topics/own", func(t *testing.T) { topicsEndEqual(t, p.broker.Addr) })
	t.Run("topics/broker away", brokerAway)
	t.Run("outage", p.outage)
}

func (p peers) compareMessages(t *testing.T, engine testenv.Engine) {
	w := newWorkload(t, engine)
	worker, _ := startWorker(t, p.broker.Addr)
	for i, m := range modes {
		p.connect.Must(t, "PUT /connectors/"+m.prefix(w.Database)+"/config", m.config(w.Database).String())
		t.Cleanup(func() { p.connect.Must(t, "DELETE /connectors/"+m.prefix(w.Database), "") })
		m.start(t, worker, w.Database)
		if i == 0 { // which creates the publication that all share
			p.connect.Await(t, "/connectors/"+m.prefix(w.Database)+"/topics", "zz_end")
		}
	}
	awaitRows(t, p.reader, "", w.Database, 0)
	awaitRows(t, p.reader, ours, w.Database, 0)
	w.run(t)
	awaitRows(t, p.reader, "", w.Database, 1)
	for _, m := range modes {
		worker.Must(t, "POST /api/v1/pipelines/"+m.name+"/wait", "")
	}
	got, err := messagesOf(p.reader, ours, engine)
	must(t, err)
	var want []string
	// The last row may be a moment ahead of other topics' messages.
	err = testenv.Poll(5*time.Second, func() error {
		want, err = messagesOf(p.reader, "", engine)
		must(t, err)
		return difference(got, want)
	})
	if *record {
		writeRecording(t, engine, apply(acrossRuns, want))
	}
	must(t, err)
}

func writeRecording(t *testing.T, engine testenv.Engine, lines []string) {
	var schemas []string
	for i := range lines {
		lines[i] = envelopeSchema.ReplaceAllStringFunc(lines[i], func(schema string) string {
			if !slices.Contains(schemas, schema) {
				schemas = append(schemas, schema)
			}
			return fmt.Sprintf("#%d#", slices.Index(schemas, schema))
		})
	}
	must(t, os.WriteFile(recordingOf(engine), []byte(strings.Join(append(schemas, lines...), "\n")+"\n"), 0o644))
}

func (p peers) takeOverFromConnect(t *testing.T, server *testenv.Server) {
	db := server.NewDatabase(t)
	db.Exec(t, createCounted)
	name := db.Name
	config := rest.For(db, db.Name)
	p.connect.Must(t, "PUT /connectors/"+name+"/config", config.String())
	p.connect.Await(t, "/connectors/"+name+"/topics", "counted")
	l := startLoad(t, db)
	events := valuesOf(p.reader, name+".")
	l.awaitMore(t)
	l.expectNoGap(t, 0, 1, events)
	p.connect.Must(t, "PUT /connectors/"+name+"/stop", "")
	p.connect.Await(t, "/connectors/"+name+"/status", `"tasks":[]`)
	offsets := p.connect.Must(t, "GET /connectors/"+name+"/offsets", "")
	if server.Engine == testenv.EnginePostgres {
		offsets = "" // the slot is enough
	}
	l.awaitMore(t)
	worker, _ := startWorker(t, p.broker.Addr)
	takeOver(t, worker, name, config, offsets)
	l.awaitMore(t)
	l.stop()
	l.expectNoGap(t, 0, 1, events)
}

func takeOverFromServer(t *testing.T, server *testenv.Server) {
	db := server.NewDatabase(t)
	e := newEndpoint(t)
	db.Exec(t, createCounted)
	config := rest.For(db, db.Name)
	debezium, offsets := jvm.StartPoster(t, e.URL, config)
	(&load{}).expectNoGap(t, 0, 1, e.events)
	l := startLoad(t, db)
	l.awaitMore(t)
	l.expectNoGap(t, 0, 1, e.events)
	debezium.Signal(syscall.SIGTERM)
	_, err := debezium.Wait(testenv.Patience)
	must(t, err)
	l.awaitMore(t)
	startServer(t, e.URL, offsets, config)
	l.awaitMore(t)
	l.stop()
	l.expectNoGap(t, 0, 1, e.events)
}

// outage kills the broker under `rowrelay mirror`, and reads the topic with a client that shares no code with it.
func (p peers) outage(t *testing.T) {
	db := testenv.Postgres(t).NewDatabase(t)
	db.Exec(t, createCounted)
	node := relay.Mirror(t, db.URL(), "kafka://"+p.broker.Addr)
	node.CatchUp(t)
	l := startLoad(t, db)
	l.awaitMore(t)
	p.broker.Kill()
	node.Await(t, relay.Mentioning("Kafka at"))
	p.broker.Start(t)
	l.stop()
	node.CatchUp(t)
	l.expectNoGap(t, 0, 1, func() ([]string, error) {
		output, err := exec.Command("kcat", "-C", "-e", "-q", "-b", p.broker.Addr, "-t", node.Name+".public.counted").Output()
		return strings.Split(string(output), "\n"), err
	})
}
