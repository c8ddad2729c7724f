//go:build bench

package bench

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/jvm"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

// BenchmarkDebezium times each program from its first event on, which leaves out the JVM's start.
func BenchmarkDebezium(b *testing.B) {
	for _, e := range []struct {
		name   string
		engine testenv.Engine
	}{{"PostgreSQL", testenv.EnginePostgres}, {"MySQL", testenv.EngineMySQL}} {
		source := startSource(b, e.engine)
		compare := func(b *testing.B, target string, events int, aim float64, contenders ...contender) {
			r := race(b, source, smallInserts(e.name+" "+target, events), *rounds, contenders...)
			r[0].against(r[1], aim)
			measure := fmt.Sprintf("Peak memory, of Debezium's %.0f MiB, %s", r[1].peakMiB, r[0].workload)
			atMost(measure, "%.0f%%", 100*r[0].peakMiB/r[1].peakMiB, 20)
		}
		b.Run(e.name+"Kafka", func(b *testing.B) {
			broker := jvm.StartBroker(b).Addr
			reader := topics.NewReader(b, broker)
			compare(b, "to Kafka", 500_000, 3, rowrelayConnector(broker, reader), debeziumConnector(jvm.StartConnect(b, broker), reader))
		})
		b.Run(e.name+"POST", func(b *testing.B) { compare(b, "at one event per POST", 20_000, 1, rowrelayPoster, debeziumPoster) })
	}
}

// smallInserts has transactions of ten rows. Its seed is one row, whose event shows that a copy is over.
func smallInserts(name string, rows int) workload {
	return workload{name, seedItems(1), func(b *testing.B, db *testenv.Database) int {
		values := ""
		for n := range 10 {
			values += fmt.Sprintf(", (i * 10 + %d, i %% 1000, concat(md5(concat(i)), md5(concat(-i))), md5(concat(i, 'pad')))", n)
		}
		repeat(b, db, scaled(rows/10), "INSERT INTO items VALUES "+values[1:])
		return 10 * scaled(rows/10)
	}}
}

// primed is a consumer whose target has the seed's event.
func primed(b *testing.B, events tally, start func(), stop func() (cpu, peak float64)) consumer {
	var want int64
	return consumer{
		prime: func() {
			start()
			await(b, events.atLeast(2))
		},
		drain: func(changes int) {
			want = 1 + int64(changes)
			await(b, events.atLeast(want))
		},
		stop:  stop,
		check: func() { events.expect(b, want) },
	}
}

var connectors int

// newConnector returns a name that is also its topics' prefix, and Debezium's defaults.
func newConnector(b *testing.B, source *testenv.Database) (string, rest.Config) {
	connectors++
	name := fmt.Sprint("bench", connectors)
	return name, rest.For(source, name).With("include.schema.changes=false", fmt.Sprint("database.server.id=", 9000+connectors),
		"schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename="+b.TempDir()+"/history.dat")
}

func inTopics(b *testing.B, reader *topics.Reader, prefix string) tally {
	return func() int64 {
		_, count, _ := reader.Count(b.Context(), prefix+".") // a new topic has no leader for a moment
		return count
	}
}

func rowrelayConnector(broker string, reader *topics.Reader) contender {
	return contender{"rowrelay", func(b *testing.B, source *testenv.Database, _ bool) consumer {
		node := relay.New(b)
		name, config := newConnector(b, source)
		node.Args = []string{"run", "--listen", node.Addr, "--data-dir", node.DataDir}
		node.Env = append(node.Env, "BOOTSTRAP_SERVERS="+broker)
		node.Start(b)
		node.Worker().Must(b, "PUT /connectors/"+name+"/config", config.String())
		node.Worker().Must(b, "POST /api/v1/pipelines/"+name+"/wait", "")
		node.Process.Signal(syscall.SIGTERM)
		node.Finish(b)
		return primed(b, inTopics(b, reader, name), func() { node.Start(b) }, func() (_, _ float64) { return stopAll(b, node) })
	}}
}

// debeziumConnector keeps its worker running, and so warm, from round to round.
func debeziumConnector(process *jvm.Process, reader *topics.Reader) contender {
	worker := rest.Worker{Addr: process.Addr}
	return contender{"Debezium in Kafka Connect", func(b *testing.B, source *testenv.Database, _ bool) consumer {
		name, config := newConnector(b, source)
		path := "/connectors/" + name
		events := inTopics(b, reader, name)
		before := 0.0
		worker.Must(b, "PUT "+path+"/config", config.String())
		await(b, events.atLeast(1))
		worker.Must(b, "PUT "+path+"/stop", "")
		worker.Await(b, path+"/status", `"tasks":[]`)
		return primed(b, events, func() {
			before = cpuSeconds(b, process.PID())
			worker.Must(b, "PUT "+path+"/resume", "")
		}, func() (_, _ float64) {
			defer worker.Must(b, "DELETE "+path, "")
			return cpuSeconds(b, process.PID()) - before, peakMiB(b, process.PID())
		})
	}}
}

var rowrelayPoster = contender{"rowrelay", func(b *testing.B, source *testenv.Database, level bool) consumer {
	url, events := startReceiver(b)
	node := mirror(b, level, source.URL(), url)
	return primed(b, events, func() { node.Start(b) }, func() (_, _ float64) { return stopAll(b, node) })
}}

var debeziumPoster = contender{"Debezium's engine", func(b *testing.B, source *testenv.Database, _ bool) consumer {
	url, events := startReceiver(b)
	_, config := newConnector(b, source)
	process, offsets := jvm.StartPoster(b, url, config)
	end := func() {
		process.Signal(syscall.SIGTERM)
		_, err := process.Wait(testenv.Patience)
		must(b, err)
	}
	// Without its offsets it would copy again.
	await(b, func() error {
		_, err := os.Stat(offsets)
		return err
	})
	end()
	return primed(b, events, func() { process.Start(b) }, func() (_, _ float64) {
		defer end()
		return cpuSeconds(b, process.PID()), peakMiB(b, process.PID())
	})
}}
