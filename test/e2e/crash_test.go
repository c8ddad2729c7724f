package e2e

import (
	"math/rand/v2"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/relay"
)

// watchedBank is transfers on one source, mirrored to every kind of target, each with a checker.
type watchedBank struct {
	source   *testenv.Database
	targets  []target
	node     *relay.Node
	workload *bank.Workload
	checkers []*bank.Checker
}

func startBank(t *testing.T, source *testenv.Database, targets []target) *watchedBank {
	must(t, bank.Create(source.DB))
	pause := time.Duration(sized(60, 20)) * time.Millisecond
	b := &watchedBank{source: source, targets: targets, workload: bank.Start(source.DB, 1, 2, pause)}
	t.Cleanup(b.workload.Stop)
	b.node = startMirror(t, source, targets...)
	b.node.CatchUp(t)
	for _, target := range targets {
		checker := bank.Watch(target.DB, pause)
		t.Cleanup(func() {
			if _, breach := checker.Stop(); breach != nil {
				t.Errorf("%s to %s: %v", source.Server.Engine, target.Engine, breach)
			}
		})
		b.checkers = append(b.checkers, checker)
	}
	return b
}

// awaitProgress returns once every checker has seen transfers that were not yet made at the call.
func (b *watchedBank) awaitProgress(t *testing.T) {
	t.Helper()
	want := b.workload.Committed() + 5
	for i, checker := range b.checkers {
		testenv.Eventually(t, func() error {
			state, breach := checker.Latest()
			if breach != nil {
				return testenv.Abort(breach)
			}
			if b.node.Process.Exited() {
				t.Fatalf("rowrelay ended: %s", b.node.Finish(t))
			}
			return atLeast("transfers from "+string(b.source.Server.Engine)+" in "+string(b.targets[i].Engine), state.Transfers, want)
		})
	}
}

func (b *watchedBank) finish(t *testing.T) {
	t.Helper()
	b.workload.Stop()
	expectEqual(t, b.node, b.source, b.targets...)
}

func TestTransfersSurviveKills(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		b := startBank(t, source, everyTarget(t, testenv.Postgres(t), testenv.MySQL(t)))
		random := rand.New(rand.NewPCG(1, 1))
		for range 3 {
			for range 2 { // once while it streams, and once more while it recovers
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
				b.node.Kill()
				b.node.Start(t)
			}
			b.awaitProgress(t)
		}
		b.finish(t)
	})
}

// Each server is one mirror's source and both mirrors' target.
func TestTransfersSurviveServerRestarts(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	mysql := testenv.StartMySQL(t, "loose-gtid_mode=ON", "loose-enforce_gtid_consistency=ON")
	banks := []*watchedBank{
		startBank(t, postgres.NewDatabase(t), everyTarget(t, postgres, mysql)),
		startBank(t, mysql.NewDatabase(t), everyTarget(t, postgres, mysql)),
	}
	for _, server := range []*testenv.Server{postgres, mysql} {
		for _, end := range []func(testing.TB){server.Kill, server.Stop} {
			end(t)
			server.Start(t)
			for _, b := range banks {
				b.awaitProgress(t)
			}
		}
	}
	for _, b := range banks {
		b.finish(t)
	}
}
