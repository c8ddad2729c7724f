// Package jvm runs the real Kafka, Kafka Connect and Debezium on loopback, from the jars that
// `scripts/install-servers debezium` fetched. No process outlives the program that started it.
package jvm

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/testenv"
	"rowrelay/testenv/proc"
)

// Process is a running JVM.
type Process struct {
	*proc.Process
	// Addr is the host:port that it serves, if any.
	Addr string

	dir       string
	arguments []string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepare writes a file of settings. Later ones win.
func prepare(t testing.TB, settings ...string) (p *Process, file string) {
	testenv.SkipIfShort(t)
	p = &Process{dir: t.TempDir()}
	file = filepath.Join(p.dir, "settings.properties")
	must(t, os.WriteFile(file, []byte(strings.ReplaceAll(strings.Join(settings, "\n"), "$DIR", p.dir)), 0o600))
	t.Cleanup(func() {
		if p.Process != nil {
			p.Kill()
		}
		if t.Failed() {
			log := p.Log()
			t.Logf("%s logged:\n%s", p.arguments[0], log[max(0, len(log)-6000):])
		}
	})
	return p, file
}

func java(arguments ...string) *exec.Cmd {
	jars := filepath.Join(testenv.InstallDir(), "debezium", "*")
	options := []string{"-cp", jars, "-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	return exec.Command("java", append(options, arguments...)...)
}

// Start starts a process that has ended, on the same data.
func (p *Process) Start(t testing.TB) {
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	// Both are the sizes in the start scripts that come with Kafka.
	heap := "-Xmx2g"
	if p.arguments[0] == brokerClass {
		heap = "-Xmx1g"
	}
	command := java(append([]string{heap}, p.arguments...)...)
	command.Dir = p.dir
	command.Stdout = log
	command.Stderr = log
	p.Process, err = proc.Start(command, syscall.SIGKILL)
	must(t, err)
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log")) // there is none before the start
	return string(text)
}

func (p *Process) await(t testing.TB, ready func() error) {
	must(t, testenv.Poll(3*time.Minute, func() error {
		if p.Exited() {
			return testenv.Abort(fmt.Errorf("%s has ended", p.arguments[0]))
		}
		return ready()
	}))
}

const brokerClass = "kafka.Kafka"

// StartBroker starts a KRaft cluster of one. Settings are name=value.
func StartBroker(t testing.TB, settings ...string) *Process {
	addr := testenv.FreeAddr(t)
	controller := testenv.FreeAddr(t)
	p, file := prepare(t, slices.Concat([]string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=$DIR/data", "controller.quorum.voters=1@" + controller,
		"listeners=PLAINTEXT://" + addr + ",CONTROLLER://" + controller, "controller.listener.names=CONTROLLER",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0",
	}, settings)...)
	p.formatAndStart(t, addr, file)
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must(t, err)
	defer client.Close()
	p.await(t, func() error { return client.Ping(context.Background()) })
	return p
}

// formatAndStart starts a new broker from its file of settings.
func (p *Process) formatAndStart(t testing.TB, addr, file string) {
	const clusterID = "cm93cmVsYXktdGVzdGVudg"
	p.Addr = addr
	p.arguments = []string{brokerClass, file}
	if output, err := java("kafka.tools.StorageTool", "format", "-t", clusterID, "-c", file).CombinedOutput(); err != nil {
		t.Fatalf("format the broker's storage (`scripts/install-servers debezium` installs it): %v\n%s", err, output)
	}
	p.Start(t)
}

// StartConnect starts a distributed Kafka Connect worker that has Debezium's connectors.
func StartConnect(t testing.TB, broker string) *Process {
	addr := testenv.FreeAddr(t)
	group := "connect-" + strings.ReplaceAll(addr, ":", "-")
	settings := []string{
		"bootstrap.servers=" + broker, "listeners=http://" + addr, "group.id=" + group, "plugin.discovery=service_load",
		"key.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter=org.apache.kafka.connect.json.JsonConverter",
		"offset.flush.interval.ms=500", "scheduled.rebalance.max.delay.ms=0", "offset.storage.partitions=1", "status.storage.partitions=1",
	}
	for _, store := range []string{"config", "offset", "status"} {
		settings = append(settings, store+".storage.topic=_"+group+"-"+store, store+".storage.replication.factor=1")
	}
	p, file := prepare(t, settings...)
	p.Addr = addr
	p.arguments = []string{"org.apache.kafka.connect.cli.ConnectDistributed", file}
	p.Start(t)
	p.await(t, func() error {
		reply, err := http.Get("http://" + addr + "/health")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("its health is %s", reply.Status)
		}
		return nil
	})
	return p
}

//go:embed Poster.java
var posterSource []byte

// StartPoster starts Debezium's embedded engine, which posts each event to a URL as Debezium Server does.
// It keeps its offsets in the file that it returns.
func StartPoster(t testing.TB, url string, properties map[string]string) (p *Process, offsets string) {
	settings := []string{
		"name=http", "offset.storage.file.filename=$DIR/offsets.dat", "offset.flush.interval.ms=0",
		"schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename=$DIR/history.dat",
	}
	for name, value := range properties {
		settings = append(settings, name+"="+strings.ReplaceAll(value, `\`, `\\`))
	}
	p, file := prepare(t, settings...)
	source := filepath.Join(p.dir, "Poster.java")
	must(t, os.WriteFile(source, posterSource, 0o600))
	p.arguments = []string{source, file, url}
	p.Start(t)
	return p, filepath.Join(p.dir, "offsets.dat")
}
