package compat

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var engines = []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL}

// startWorker starts rowrelay instead of a Kafka Connect worker, with no file.
func startWorker(t *testing.T, broker string) (rest.Worker, *relay.Node) {
	node := relay.New(t)
	node.Args = []string{"run", "--listen", node.Addr, "--data-dir", node.DataDir}
	node.Env = append(node.Env, "BOOTSTRAP_SERVERS="+broker)
	node.Start(t)
	worker := node.Worker()
	worker.Await(t, "/health", "healthy")
	return worker, node
}

func recordingOf(engine testenv.Engine) string { return "testdata/" + string(engine) + ".events" }

var (
	envelopeSchema  = regexp.MustCompile(`\{"schema":.*?,"payload":`)
	schemaReference = regexp.MustCompile(`#\d+#`)
)

// readRecording expands the references to schemas, which the file has once each, in lines of their own.
func readRecording(t *testing.T, engine testenv.Engine) (lines []string) {
	text, err := os.ReadFile(recordingOf(engine))
	must(t, err)
	var schemas []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		if envelopeSchema.FindString(line) == line {
			schemas = append(schemas, line)
			continue
		}
		lines = append(lines, schemaReference.ReplaceAllStringFunc(line, func(reference string) string {
			n, err := strconv.Atoi(strings.Trim(reference, "#"))
			must(t, err)
			return schemas[n]
		}))
	}
	return lines
}

func TestMessagesAreThoseRecordedFromDebezium(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			broker := topics.Fake(t).ListenAddrs()[0]
			w := newWorkload(t, engine)
			worker, _ := startWorker(t, broker)
			for _, m := range modes {
				m.start(t, worker, w.Database)
			}
			reader := topics.NewReader(t, broker)
			awaitRows(t, reader, ours, w.Database, 0)
			w.run(t)
			for _, m := range modes {
				worker.Must(t, "POST /api/v1/pipelines/"+m.name+"/wait", "")
			}
			got, err := messagesOf(reader, ours, engine)
			must(t, err)
			must(t, difference(apply(acrossRuns, got), readRecording(t, engine)))
		})
	}
}
