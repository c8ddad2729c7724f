//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"rowrelay/testenv"
)

// workload is what a source holds before the contenders attach, and what is written afterwards.
// Both return their number of row changes. Without write, the race is for the first copy.
type workload struct {
	name        string
	seed, write func(b *testing.B, source *testenv.Database) int
}

// contender makes a consumer with a target of its own. If level is set, it first copies the source.
type contender struct {
	name   string
	attach func(b *testing.B, source *testenv.Database, level bool) consumer
}

// consumer is a stopped way of replicating.
type consumer struct {
	// target is nil if it is no server's database.
	target *testenv.Database
	// prime, if set, starts it before the clock does, and returns at its first event.
	prime func()
	// drain starts it, and returns once the target has that many more changes, which are all.
	drain func(changes int)
	// stop returns what it used outside the servers.
	stop func() (cpuSeconds, peakMiB float64)
	// check compares a target that isn't of the source's engine.
	check func()
}

// result is one drain.
type result struct {
	workload, contender            string
	rate                           float64
	sourceCPU, relayCPU, targetCPU float64
	peakMiB                        float64
}

const markerQuery = "SELECT count(*) FROM marker"

// race makes one backlog, has the contenders drain it in turn for some rounds, and returns each one's median round.
func race(b *testing.B, server *testenv.Server, w workload, rounds int, contenders ...contender) []result {
	source := server.NewDatabase(b)
	source.Exec(b, "CREATE TABLE marker (id int PRIMARY KEY)")
	changes := w.seed(b, source)
	quiesce(b, source)
	var consumers []consumer
	for range rounds {
		for _, c := range contenders {
			consumers = append(consumers, c.attach(b, source, w.write != nil))
		}
	}
	if w.write != nil {
		changes = w.write(b, source) + 1
		source.Exec(b, "INSERT INTO marker VALUES (1)")
		quiesce(b, source)
	}
	want := checksums(b, source)

	all := make([][]result, len(contenders))
	for i, c := range consumers {
		at := i % len(contenders)
		r := c.measure(b, source, changes)
		r.workload = w.name
		r.contender = contenders[at].name
		fmt.Printf("%s, %s: %.0f changes/s, CPU %s, %.0f MiB\n", r.workload, r.contender, r.rate, r.cpu(), r.peakMiB)
		all[at] = append(all[at], r)
		if c.check != nil {
			c.check()
		} else if got := checksums(b, c.target); !slices.Equal(got, want) {
			b.Fatalf("%s left the target with %q, want %q", r.contender, got, want)
		}
		if c.target != nil {
			must(b, c.target.Drop())
		}
	}
	medians := make([]result, len(all))
	for i, results := range all {
		slices.SortFunc(results, func(x, y result) int { return cmp.Compare(x.rate, y.rate) })
		medians[i] = results[len(results)/2]
	}
	return medians
}

func (c consumer) measure(b *testing.B, source *testenv.Database, changes int) (r result) {
	targetCPU := func() float64 { return 0 }
	if c.target != nil {
		quiesce(b, c.target)
		targetCPU = func() float64 { return cpuSeconds(b, c.target.Server.PID()) }
	}
	if c.prime != nil {
		c.prime()
	}
	sourceBefore := cpuSeconds(b, source.Server.PID())
	targetBefore := targetCPU()
	started := time.Now()
	c.drain(changes)
	r.rate = float64(changes) / time.Since(started).Seconds()
	r.sourceCPU = cpuSeconds(b, source.Server.PID()) - sourceBefore
	r.targetCPU = targetCPU() - targetBefore
	r.relayCPU, r.peakMiB = c.stop()
	return r
}

// await polls at a fixed, short interval, since it ends a timed run.
func await(b *testing.B, check func() error) {
	deadline := time.Now().Add(10 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			b.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r result) cpu() string {
	return fmt.Sprintf("%.1f, %.1f, %.1f", r.sourceCPU, r.relayCPU, r.targetCPU)
}

// against reports the ratio of two rates.
func (r result) against(peer result, aim float64) {
	ratio := r.rate / peer.rate
	ratios.add(r.workload, r.contender, peer.contender, fmt.Sprintf("%.0f", r.rate), fmt.Sprintf("%.0f", peer.rate),
		fmt.Sprintf("%.2f×", ratio), markIfMissed(fmt.Sprintf("%.3g×", aim), ratio >= aim),
		r.cpu(), peer.cpu(), fmt.Sprintf("%.0f", r.peakMiB))
}
