package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

// detours gives each node its own way to each server as a target.
type detours map[*nodes.Node][]*testenv.Proxy

// startWithDetours starts the cluster, and a pipeline from each engine.
func startWithDetours(t *testing.T) (*rig, detours) {
	r := newRig(t)
	ways := detours{}
	variable := func(server *testenv.Server) string { return "TARGET_" + string(server.Engine) }
	for _, n := range r.Nodes {
		n.Env = append(n.Env, "ROWRELAY_ALLOWED_VARIABLES=TARGET_*")
		for _, server := range bothServers(t) {
			proxy := testenv.NewProxy(t, server.Addr())
			ways[n] = append(ways[n], proxy)
			n.Env = append(n.Env, variable(server)+"="+proxy.Addr())
		}
	}
	leader := r.start(r.Nodes...)
	for _, server := range bothServers(t) {
		l := r.newLane(server)
		for _, m := range l.mirrors {
			m.url = strings.Replace(m.url, m.Server.Addr(), "${"+variable(m.Server)+"}", 1)
		}
		l.apply(leader)
	}
	r.progress()
	return r, ways
}

// overlapLeaders freezes the leader with writes on their way to every database target. They
// arrive after its successor has written the same changes, and then it wakes.
func (r *rig) overlapLeaders(ways detours) {
	old := r.whole()
	for _, proxy := range ways[old] {
		proxy.BlackHole(testenv.ToServer)
	}
	for _, l := range r.lanes {
		l.awaitEvents(l.transfers() + 3) // the databases' writes were sent no later
	}
	old.Freeze()
	r.progress()
	for _, proxy := range ways[old] {
		proxy.Heal()
	}
	for _, l := range r.lanes {
		l.awaitEvents(l.transfers() + 3)
	}
	old.Wake()
	r.whole()
}

func TestFailover(t *testing.T) {
	t.Parallel()
	r, ways := startWithDetours(t)
	r.withoutCopy(func() {
		r.step("a frozen leader is replaced, and writes nothing once woken", func() {
			r.overlapLeaders(ways)
			r.progress()
		})
		r.step("a rolling restart", func() {
			for _, n := range r.Nodes {
				n.Stop(t)
				r.progress()
				r.start(n)
			}
		})
		r.step("without a quorum nothing is confirmed, and a wiped node makes none", r.loseQuorumAndADisk)
	})
	r.finish()
}

func (r *rig) loseQuorumAndADisk() {
	leader := r.whole()
	postgres := r.lanes[0]
	wiped := r.others(leader)[0]
	away := r.others(leader)[1]
	away.Kill()
	must(r.t, wiped.Wipe())
	lastWithQuorum := postgres.source.Value(r.t, `SELECT pg_current_wal_lsn()`)
	status := r.awaitProblem(leader, "no quorum", away.Name, "rowrelay cluster recover")
	must(r.t, expect("the leader", status.Leader, ""))
	must(r.t, containsAll(status.Pipeline(postgres.name).Error, "no quorum"))

	wiped.Start(r.t)
	r.awaitProblem(wiped, "waiting to join")
	// Several elections would fit into this time.
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if n, _, err := r.Leader(r.t.Context()); err == nil {
			r.t.Fatalf("node %s leads with the vote of a node that has lost its disk", n.Name)
		}
		must(r.t, postgres.source.Expect(slotIsPast(lastWithQuorum), "false"))
	}

	r.transfer(r.start(away), wiped)
	postgres.awaitSlotPast(lastWithQuorum)
}

// This purges the shared MySQL server's log, so it runs alone.
func TestBacklogOutlivesTheLeadersDiskAndTheSourcesLog(t *testing.T) {
	r := newRig(t)
	leader := r.start(r.Nodes...)
	var proxies []*testenv.Proxy
	for _, server := range bothServers(t) {
		l := r.newLane(server)
		proxy := testenv.NewProxy(t, l.mirrors[0].Server.Addr())
		proxies = append(proxies, proxy)
		l.mirrors[0].url = l.mirrors[0].URLVia(proxy.Addr())
		l.apply(leader)
	}
	r.progress()
	r.withoutCopy(func() {
		for i, l := range r.lanes {
			proxies[i].Cut()
			l.receiver.Down()
		}
		for _, l := range r.lanes {
			l.buildBacklog(l.mirrors[1])
		}
		must(t, leader.Wipe())
		for i, l := range r.lanes {
			proxies[i].Heal()
			must(t, l.receiver.Up())
		}
		r.progress()
		r.start(leader)
	})
	r.finish()
}

// buildBacklog returns once the source has forgotten transfers that only the witness has got.
func (l *lane) buildBacklog(witness *mirror) {
	l.awaitMirror(witness, l.transfers()+20)
	if l.source.Server.Engine == testenv.EnginePostgres {
		l.awaitSlotPast(l.source.Value(l.t, `SELECT pg_current_wal_lsn()`))
		return
	}
	l.source.Exec(l.t, `FLUSH BINARY LOGS`)
	l.awaitMirror(witness, l.transfers()+2)
	testenv.Eventually(l.t, func() error {
		logs := l.source.Rows(l.t, `SHOW BINARY LOGS`)
		if len(logs) == 1 {
			return nil
		}
		newest, _, _ := strings.Cut(logs[len(logs)-1], "|")
		l.source.Exec(l.t, `PURGE BINARY LOGS TO '`+newest+`'`)
		return fmt.Errorf("the source still has %v", logs)
	})
}
