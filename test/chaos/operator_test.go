//go:build chaos

package chaos

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/receiver"
)

// expectCopies allows every database to be copied again.
func (r *round) expectCopies() {
	for _, d := range r.databases {
		d.expectOnly(pastTables)
	}
}

// expectNewHistory allows all that may follow when the pipeline can't go on from its position.
func (r *round) expectNewHistory() {
	r.expectCopies()
	r.curable = true
	r.consumer.gap = true
	r.lineage++
}

func (r *round) pause() {
	r.command("pause", pipelineName)
	r.write(3)
	r.probe()
	r.command("resume", pipelineName)
	r.recover()
}

func (r *round) resync() {
	args := []string{"resync", pipelineName}
	if r.toss() {
		args = append(args, "--table", oneOf(r, coreTables...))
	}
	if r.toss() {
		args = append(args, "--target", oneOf(r, r.databases[0].settings.Name, r.databases[1].settings.Name, r.consumer.settings.Name))
	}
	r.expectCopies()
	r.command(args...)
	r.recover()
}

// renameTarget leaves the target a backlog, which it must get under its new name.
func (r *round) renameTarget() {
	if r.toss() {
		r.consumer.Down()
		r.write(3)
		r.consumer.settings.Name = newName(endpoint)
		r.apply()
		r.probe()
		must(r.t, r.consumer.Up())
	} else {
		d := oneOf(r, r.databases...)
		d.proxy.Cut()
		r.write(3)
		d.settings.Name = newName("db")
		r.apply()
		r.probe()
		d.proxy.Heal()
	}
	r.recover()
}

func (r *round) addOrDropDatabase() {
	switch {
	case len(r.databases) == 2:
		r.databases = append(r.databases, r.newTarget(oneOf(r, bothServers(r.t)...), r.toss()))
		r.apply()
	case r.toss():
		r.command("remove", pipelineName, "--target", r.dropThirdDatabase().settings.Name)
	default:
		r.dropThirdDatabase()
		r.apply()
	}
	r.recover()
}

func (r *round) dropThirdDatabase() *dbTarget {
	d := r.databases[2]
	d.expectOnly(anyRows)
	r.databases = r.databases[:2]
	return d
}

// replaceEndpoint expects a refusal to drop undelivered events, and then insists.
func (r *round) replaceEndpoint() {
	old := r.consumer
	old.Down()
	r.write(3)
	r.awaitCapture()
	must(r.t, old.catchUp())
	r.totals.events.Add(int64(old.applied))
	r.consumer = newConsumer(receiver.New(r.t))
	drop := oneOf(r, r.applyCommand(), []string{"remove", pipelineName, "--target", old.settings.Name})
	result := r.tryCommand(drop...)
	if result.Code == 0 || !strings.Contains(result.Stderr, "--force") {
		r.t.Fatalf("rowrelay %s drops undelivered events: want a refusal that names --force, got %s", drop[0], result)
	}
	r.command(append(drop, "--force")...)
	r.apply()
	r.recover()
}

// awaitCapture returns once the log has a new write, which shows in a database that has it.
func (r *round) awaitCapture() {
	r.t.Helper()
	must(r.t, r.source.write("UPDATE items SET note = 't@' WHERE id = 4"))
	note := r.source.now()["items"]["4"]["note"]
	testenv.Eventually(r.t, func() error { return r.databases[0].Expect("SELECT note FROM items WHERE id = 4", note) })
}

// repair asks no `wait` before `verify`, since nothing else can know of the spoiled rows.
func (r *round) repair() {
	d := oneOf(r, r.databases...)
	d.expectOnly(anyRows)
	d.Exec(r.t, oneOf(r,
		"UPDATE items SET note = 'spoiled' WHERE id = 1",
		"DELETE FROM items WHERE id = 1",
		"INSERT INTO items (id, n, note) VALUES (9, 0, 'stray')",
		"INSERT INTO parents (id, n, note) VALUES (99, -1, 'stray')",
		"INSERT INTO journal (id, n, note) VALUES (999999, 0, 'stray')"))
	r.command("verify", pipelineName, "--target", d.settings.Name, "--repair")
	r.recover()
}

// removePipeline leaves it to the operator to apply the settings again, and to follow the cure.
func (r *round) removePipeline() {
	r.expectNewHistory()
	result := r.tryCommand("remove", pipelineName)
	if result.Code != 0 {
		must(r.t, containsAll(result.Stderr, "--force"))
		r.command("remove", pipelineName, "--force")
	}
	r.write(3)
	r.recover()
}

// detach keeps a database away until the log has gone on without it. At times the endpoint is away too, and returns last.
func (r *round) detach() {
	d := oneOf(r, r.databases...)
	endpointToo := r.toss()
	r.expectCopies()
	d.proxy.Cut()
	if endpointToo {
		// Only the slowest target is detached.
		r.write(1)
		r.until("the endpoint is ahead", func(p nodes.PipelineStatus) bool {
			return p.Target(r.consumer.settings.Name).Position > p.Target(d.settings.Name).Position
		})
		r.consumer.Down()
	}
	r.writeBulk(logLimit * 3 / 2)
	r.write(1)
	r.until("the target is detached", func(p nodes.PipelineStatus) bool { return p.Target(d.settings.Name).State == "detached" })
	r.probe()
	d.proxy.Heal()
	if endpointToo {
		r.probe()
		must(r.t, r.consumer.Up())
	}
	r.recover()
}

// writeBulk writes so many bytes that hardly compress, and leaves the tables small.
func (r *round) writeBulk(bytes int) {
	r.t.Helper()
	noise := make([]byte, 45_000) // its text fits MySQL's type
	for written := 0; written < bytes; written += len(noise) {
		for i := range noise {
			noise[i] = byte(rand.Uint32())
		}
		must(r.t, r.source.write("UPDATE items SET note = 't@ "+base64.RawURLEncoding.EncodeToString(noise)+"' WHERE id = 2"))
	}
	must(r.t, r.source.write("UPDATE items SET note = 't@' WHERE id = 2"))
}

// interrupt is an outage that needs no cure and no copy.
func (r *round) interrupt() {
	switch r.random.IntN(3) {
	case 0:
		r.withNodesDown(func() { r.write(3) })
	case 1:
		r.withSourceDown(func() {})
	default:
		proxy := oneOf(r, r.sourceProxy, r.databases[0].proxy, r.databases[1].proxy)
		proxy.Cut()
		r.write(3)
		r.probe()
		proxy.Heal()
	}
	r.recover()
}

func (r *round) withNodesDown(do func()) {
	r.note("killing every node")
	for _, n := range r.Nodes {
		n.Kill()
	}
	do()
	r.start(r.Nodes...)
}

// withSourceDown holds the writer, so that the outcome of every commit is known.
func (r *round) withSourceDown(do func()) {
	r.t.Helper()
	r.note("stopping the source")
	busy := r.source.setBusy(false)
	server := r.source.Server
	must(r.t, server.Crash())
	do()
	must(r.t, server.Up())
	must(r.t, r.source.reconnect())
	r.source.setBusy(busy)
}
