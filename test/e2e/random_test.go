package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/history"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many random set-ups to run, and histories from each engine (default: two and one)")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first one")
)

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seeds, 1); seed++ {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { mirrorHistory(t, engine, seed) })
			}
		})
	}
}

// mirrorHistory's seed fixes the statements, and between which of them the kills fall.
// How far rowrelay has got by then is up to the machine.
func mirrorHistory(t *testing.T, engine testenv.Engine, seed uint64) {
	source := testenv.Shared(t, engine).NewDatabase(t)
	targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
	author, err := history.New(source, seed)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat: make fuzz-mirror PART=Histories FIRST_SEED=%d SEEDS=1\n%s", seed, author.Log())
		}
	})
	author.Begin()
	author.Note("start")
	run := startRandomRun(t, source, author, targets)
	node := run.node
	random := rand.New(rand.NewPCG(seed, 1))
	running := true
	toggle := func() {
		running = !running
		if running {
			author.Note("start")
			node.Start(t)
			return
		}
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		if node.Process.Exited() {
			t.Fatalf("rowrelay ended: %s", node.Finish(t))
		}
		author.Note("kill")
		node.Kill()
	}

	// Comparing after each round keeps a later copy from covering up an earlier fault. The first round
	// overlaps the first copy, and the second has no schema change, so it can only pass by streaming.
	for _, alterations := range []int{random.IntN(2), 0, 3, 5} {
		for range 12 {
			switch n := random.IntN(14); {
			case n == 0:
				toggle()
			case n <= alterations:
				author.Alter()
			default:
				author.Write()
			}
		}
		if !running {
			toggle()
		}
		author.Note("compare")
		run.expectEqualDatabases()
		run.expectEqualConsumer()
		run.expectNoLeak()
	}
}
