//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

// pair is a source and the database of the same name on its replica.
type pair struct {
	primary, replica *testenv.Database
	// caughtUp accepts a replica that could take over, and promote makes it do so.
	caughtUp func() error
	promote  string
}

func newPair(t *testing.T, primary, replica *testenv.Server) (p pair) {
	var err error
	p.primary, err = primary.CreateDatabase("bank")
	must(t, err)
	p.replica, err = replica.CreateDatabase("bank")
	must(t, err)
	return p
}

func TestSourceFailoverOfMySQL(t *testing.T) {
	start := func(id string) *testenv.Server {
		return testenv.StartMySQL(t, "gtid_mode=ON", "enforce_gtid_consistency=ON", "server_id="+id,
			"sync_binlog=0", "innodb_flush_log_at_trx_commit=2")
	}
	p := newPair(t, start("1"), start("2"))
	// The replica's files and offsets differ from the primary's, so only GTIDs can tell the pipeline where to go on.
	p.primary.Exec(t, `RESET BINARY LOGS AND GTIDS`)
	follow := fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d,
		SOURCE_USER = 'root', SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1`, p.primary.Server.Port, testenv.Password)
	p.replica.Exec(t, `RESET BINARY LOGS AND GTIDS TO 50`, follow, `START REPLICA`)
	p.caughtUp = func() error {
		return p.replica.Expect(`SELECT @@gtid_executed`, p.primary.Value(t, `SELECT @@gtid_executed`))
	}
	p.promote = `STOP REPLICA; RESET REPLICA ALL`
	l, proxy := mirrorThroughProxy(t, p.primary)
	l.failOver(p, proxy)
	l.expectOtherHistory(p, "lacks transactions")
}

func TestSourceFailoverOfPostgres(t *testing.T) {
	other := testenv.StartPostgres(t, "fsync=off")
	// Test servers come from one template, and so have one system identifier.
	replaceData(t, other, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
	other.Start(t)
	p := newPair(t, testenv.StartPostgres(t, "fsync=off"), other)
	l, proxy := mirrorThroughProxy(t, p.primary)
	l.step("an unrelated server is refused", func() { l.expectRefusal(p.replica.URL(), "system identifier") })
	makeStandby(t, p.primary.Server, p.replica.Server)
	p.caughtUp = func() error {
		return errors.Join(
			p.replica.Expect(`SELECT count(*) FROM ledger`, p.primary.Value(t, `SELECT count(*) FROM ledger`)),
			p.replica.Expect(`SELECT count(*) FROM pg_replication_slots
				WHERE synced AND NOT temporary AND invalidation_reason IS NULL`, "1"))
	}
	// A slot is usable on the standby once it has passed one of the primary's records of running transactions.
	testenv.Eventually(t, func() error {
		p.primary.Exec(t, `SELECT pg_log_standby_snapshot()`)
		return p.replica.Expect(`SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary`, "1")
	})
	p.promote = `SELECT pg_promote()`
	l.failOver(p, proxy)
	l.expectOtherHistory(p, "timeline")
}

// makeStandby has a server follow the primary and its slots.
func makeStandby(t *testing.T, primary, standby *testenv.Server) {
	replaceData(t, standby, "pg_basebackup", "--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast",
		"--dbname", fmt.Sprintf("host=127.0.0.1 port=%d user=postgres password=%s dbname=postgres", primary.Port, testenv.Password))
	standby.Start(t, "hot_standby_feedback=on", "sync_replication_slots=on")
}

// replaceData stops a PostgreSQL server, and has one of its programs make its data folder anew.
func replaceData(t *testing.T, server *testenv.Server, program string, args ...string) {
	server.Stop(t)
	data := server.DataDir()
	folder, err := os.Stat(data)
	must(t, err)
	must(t, os.RemoveAll(data))
	command := exec.Command(server.Program(program), append(args, "--pgdata", data, "--no-sync")...)
	command.Dir = filepath.Dir(data)
	if os.Getuid() == 0 {
		owner := folder.Sys().(*syscall.Stat_t)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func mirrorThroughProxy(t *testing.T, source *testenv.Database) (*lane, *testenv.Proxy) {
	r := newRig(t)
	proxy := testenv.NewProxy(t, source.Server.Addr())
	l := r.newLaneOn(source)
	l.sourceURL = source.URLVia(proxy.Addr())
	l.apply(r.start(r.Nodes...))
	r.progress()
	return l, proxy
}

// failOver loses the primary with transfers that only its replica can supply.
func (l *lane) failOver(p pair, proxy *testenv.Proxy) {
	l.withoutCopy(func() {
		l.step("a source that goes silent is noticed", func() {
			proxy.BlackHole(testenv.BothWays)
			l.awaitState("waiting")
		})
		l.step("the pipeline resumes on the promoted replica", func() {
			l.workload.Stop()
			testenv.Eventually(l.t, p.caughtUp)
			p.primary.Server.Kill(l.t)
			p.replica.Exec(l.t, p.promote)
			l.source = p.replica
			l.sourceURL = p.replica.URL()
			l.startTransfers()
			l.apply(l.whole())
		})
	})
}

// expectOtherHistory points the pipeline at the old primary, which lacks what its replica has committed since.
func (l *lane) expectOtherHistory(p pair, cause string) {
	l.step("the old primary is refused", func() {
		p.primary.Server.Start(l.t)
		l.expectRefusal(p.primary.URL(), cause)
	})
	l.finish()
}

// expectRefusal also shows that the pipeline goes on, with no copy, once it has its own source again.
func (l *lane) expectRefusal(url, cause string) {
	l.withoutCopy(func() {
		wrong := l.settings()
		wrong.Source.URL = url
		must(l.t, l.whole().Apply(wrong))
		l.awaitState("stopped", cause)
		l.apply(l.whole())
	})
}

func (l *lane) awaitState(state string, wordsOfError ...string) {
	l.t.Helper()
	l.await(func(s nodes.Status) error {
		p := s.Pipeline(l.name)
		return errors.Join(expect("the state", p.State, state), containsAll(p.Error, wordsOfError...))
	})
}
