//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

const (
	pipelineName = "shop"
	logLimit     = 1 << 20
	// roundRest is between two background writes, and between two reads of a target.
	roundRest = 50 * time.Millisecond
)

// round is a series of faults on one pipeline, with a source server and nodes of its own.
type round struct {
	*rig
	totals *totals
	// random is seeded anew for each fault, and is never drawn from in a loop whose length depends on timing.
	random *rand.Rand

	source      *shop
	sourceProxy *testenv.Proxy
	// databases are one whose tables rowrelay made, one with the user's own tables, and at times a third.
	databases []*dbTarget
	consumer  *consumer
	excluded  []string
	// sourceBackup is a folder, or empty before the first backup.
	sourceBackup string
	// lineage counts the times that the pipeline lost its state or its source's history.
	lineage int

	// These describe the fault in progress.
	curable bool
	// gapsAllowed says that a target may report changes that it lacks, which a printed resync makes up for.
	gapsAllowed bool
	killsLeader bool
	refused     refusedRow
	damaged     *nodes.Node
	slowest     time.Duration

	logs       string
	journal    *log.Logger
	breaches   chan error
	background sync.WaitGroup
	ctx        context.Context
	cancel     context.CancelFunc
}

// newRound goes through both engines on one node and on three, and then again with the targets' engines swapped.
func newRound(t *testing.T, number int, sums *totals) *round {
	r := &round{rig: &rig{t: t}, totals: sums, breaches: make(chan error, 1)}
	r.ctx, r.cancel = context.WithCancel(t.Context())
	r.openJournal(number)
	variant := number - 1
	server := startSource(t, variant%2 == 1, variant/8%2 == 1)
	db, err := server.CreateDatabase(pipelineName)
	must(t, err)
	t.Cleanup(func() { _ = db.DB.Close() })
	r.source, err = newShop(db, rand.New(rand.NewPCG(*seed, uint64(number))))
	must(t, err)
	r.sourceProxy = testenv.NewProxy(t, server.Addr())
	servers := bothServers(t)
	made := (variant/2 + variant/4) % 2
	r.databases = []*dbTarget{r.newTarget(servers[made], false), r.newTarget(servers[1-made], true)}
	r.consumer = newConsumer(receiver.New(t))
	r.linkNodes(1 + 2*(variant/2%2))
	t.Logf("from %s on %d node(s), to %s, to the user's own tables in %s, and to an endpoint",
		server.Engine, len(r.Nodes), r.databases[0], r.databases[1])
	return r
}

func (r *round) begin() {
	r.repeat(r.source.writeIfBusy)
	r.source.setBusy(true)
	r.start(r.Nodes...)
	r.apply()
	r.awaitInStep()
}

func startSource(t *testing.T, mysql, gtids bool) *testenv.Server {
	if !mysql {
		return testenv.StartPostgres(t, "fsync=off")
	}
	settings := testenv.WithoutSync(testenv.EngineMySQL)
	if gtids {
		settings = append(settings, "loose-gtid_mode=ON", "loose-enforce_gtid_consistency=ON")
	}
	return testenv.StartMySQL(t, settings...)
}

func (r *round) linkNodes(count int) {
	processes := make([]*relay.Node, count)
	for i := range processes {
		process, err := relay.NewNode()
		must(r.t, err)
		r.t.Cleanup(process.Close)
		processes[i] = process
	}
	cluster, err := nodes.Link(processes...)
	must(r.t, err)
	r.t.Cleanup(cluster.Close)
	r.Cluster = cluster
	r.members = cluster.Nodes
	var peers []*nodes.Node
	if r.clustered() {
		peers = r.Nodes
	}
	for _, n := range r.Nodes {
		n.Settings = fmt.Sprintf("log_limit: %dMiB", logLimit>>20)
		must(r.t, n.Configure(nodes.Secret, peers...))
	}
}

func (r *round) clustered() bool { return len(r.Nodes) > 1 }

// newTarget makes a database, and reads it until the round ends. The pipeline knows nothing of it until apply.
func (r *round) newTarget(server *testenv.Server, own bool) *dbTarget {
	d := &dbTarget{Database: server.NewDatabase(r.t), proxy: testenv.NewProxy(r.t, server.Addr()), own: own}
	d.settings = nodes.Target{Name: newName("db"), URL: d.URLVia(d.proxy.Addr())}
	if own {
		d.Exec(r.t, constrainedTables)
		d.settings.Existing = "replace"
	}
	r.repeat(func() error {
		checked, breach := d.inspect(r.ctx, r.source)
		if checked {
			r.totals.states.Add(1)
		}
		return breach
	})
	return d
}

// repeat calls step in the background until it fails, or the round ends.
func (r *round) repeat(step func() error) {
	r.background.Go(func() {
		for r.ctx.Err() == nil {
			if err := step(); err != nil {
				r.note("%v", err)
				select {
				case r.breaches <- err:
				default: // the first is enough
				}
				return
			}
			time.Sleep(roundRest)
		}
	})
}

func (r *round) stopAtBreach() {
	r.t.Helper()
	select {
	case err := <-r.breaches:
		r.t.Fatal(err)
	default:
	}
}

// write commits so many ordinary transactions, even while the source is otherwise quiet.
func (r *round) write(count int) {
	r.t.Helper()
	for range count {
		must(r.t, r.source.write())
	}
}

func (r *round) status() (nodes.PipelineStatus, error) {
	_, status, err := r.Leader(r.ctx)
	return status.Pipeline(pipelineName), err
}

func (r *round) anyNode() *nodes.Node { return r.Nodes[rand.IntN(len(r.Nodes))] }

func (r *round) tryCommand(args ...string) relay.Result {
	r.t.Helper()
	via := r.anyNode()
	result, err := via.Command(recoveryLimit, args...)
	r.note("rowrelay %s, on node %s: %s", strings.Join(args, " "), via.Name, result)
	must(r.t, err)
	return result
}

// command must succeed, but may meet an election first.
func (r *round) command(args ...string) {
	r.t.Helper()
	result := r.tryCommand(args...)
	if result.Code != 0 && strings.Contains(result.Stderr, "leader") {
		r.whole()
		result = r.tryCommand(args...)
	}
	if result.Code != 0 {
		r.t.Fatalf("rowrelay %s: %s", strings.Join(args, " "), result)
	}
}

func (r *round) applyCommand() []string {
	r.t.Helper()
	p := nodes.Pipeline{Name: pipelineName, Targets: []nodes.Target{r.consumer.settings}}
	p.Source = nodes.Source{URL: r.source.URLVia(r.sourceProxy.Addr()), ExcludeTables: r.excluded}
	for _, d := range r.databases {
		p.Targets = append(p.Targets, d.settings)
	}
	path, err := r.Nodes[0].WritePipelines(p)
	must(r.t, err)
	return []string{"apply", "--config", path}
}

func (r *round) apply() {
	r.t.Helper()
	r.command(r.applyCommand()...)
}

func (r *round) note(format string, args ...any) {
	r.journal.Print(strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (r *round) openJournal(number int) {
	dir, err := os.MkdirTemp("", fmt.Sprintf("rowrelay-chaos-seed%d-round%d-", *seed, number))
	must(r.t, err)
	file, err := os.Create(filepath.Join(dir, "campaign.log"))
	must(r.t, err)
	r.logs = dir
	r.journal = log.New(file, "", log.Ltime|log.Lmicroseconds)
	r.t.Cleanup(func() {
		_ = file.Close()
		if !r.keepsLogs() {
			_ = os.RemoveAll(dir)
			return
		}
		r.t.Logf("The logs are in %s. Repeat this round with: make chaos PART='Recovery/^%d$$' FAULTS=%d SEED=%d",
			dir, number, *faultCount, *seed)
	})
}

func (r *round) keepsLogs() bool { return r.t.Failed() || *keepLogs }

// close looks for what no node may ever print, and keeps the evidence of a failed round.
func (r *round) close() {
	r.cancel()
	r.background.Wait()
	r.totals.events.Add(int64(r.consumer.applied))
	for _, n := range r.Nodes {
		if err := n.CheckOutput(); err != nil {
			r.t.Errorf("node %s: %v", n.Name, err)
		}
	}
	if !r.keepsLogs() {
		return
	}
	keep := func(name, text string) { must(r.t, os.WriteFile(filepath.Join(r.logs, name), []byte(text), 0o600)) }
	keep("source.log", r.source.Server.Log())
	if result, err := r.anyNode().Command(5*time.Second, "status"); err == nil {
		r.t.Logf("the status: %s", result)
		r.note("the status: %s", result)
	}
	for _, n := range r.Nodes {
		if n.Process != nil {
			n.Process.Signal(syscall.SIGQUIT) // prints its goroutines
			_, _ = n.Process.Wait(5 * time.Second)
		}
		keep("node-"+n.Name+".log", n.Output())
	}
}
