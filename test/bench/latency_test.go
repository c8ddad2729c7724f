//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rowrelay/testenv"
)

func BenchmarkLatency(b *testing.B) {
	for _, engine := range engines {
		b.Run(string(engine), func(b *testing.B) {
			server := startServer(b, engine)
			target := startServer(b, engine)
			native := subscription(target)
			if engine == testenv.EngineMySQL {
				native = replica("default replica", target)
			}
			var own, theirs []time.Duration
			for range *rounds {
				own = append(own, latencies(b, server, into("rowrelay", target))...)
				theirs = append(theirs, latencies(b, server, native)...)
			}
			for _, p := range []struct {
				name        string
				rank, limit float64
			}{{"median", 0.5, 5}, {"p99", 0.99, 25}} {
				measure := fmt.Sprintf("Latency on %s, %s (%s: %.1f ms)", engine, p.name, native.name, quantile(theirs, p.rank))
				atMost(measure, "%.1f ms", quantile(own, p.rank), p.limit)
			}
		})
	}
}

// latencies are from a commit's acknowledgement until a query of the target finds it, at 200 commits a second.
func latencies(b *testing.B, server *testenv.Server, c contender) []time.Duration {
	source := server.NewDatabase(b)
	source.Exec(b, "CREATE TABLE marker (id int PRIMARY KEY)")
	running := c.attach(b, source, true)
	source.Exec(b, "INSERT INTO marker VALUES (1)")
	running.drain(1)
	defer running.stop()

	committed := make([]time.Time, scaled(1000))
	seen := make([]time.Time, 0, scaled(1000))
	writer := source.Session(b)
	written := make(chan error, 1)
	go func() {
		var err error
		tick := time.Tick(5 * time.Millisecond)
		for i := 0; i < len(committed) && err == nil; i++ {
			<-tick
			_, err = writer.ExecContext(b.Context(), fmt.Sprintf("INSERT INTO marker VALUES (%d)", i+2))
			committed[i] = time.Now()
		}
		written <- err
	}()
	reader := running.target.Session(b)
	deadline := time.Now().Add(testenv.Patience)
	for len(seen) < len(committed) {
		var last int
		must(b, reader.QueryRowContext(b.Context(), "SELECT max(id) FROM marker").Scan(&last))
		now := time.Now()
		for len(seen) < last-1 {
			seen = append(seen, now)
		}
		if now.After(deadline) {
			b.Fatalf("%s delivered %d of %d commits", c.name, len(seen), len(committed))
		}
		time.Sleep(100 * time.Microsecond) // a tight loop would take one of few cores
	}
	must(b, <-written)
	took := make([]time.Duration, len(seen))
	for i := range took {
		took[i] = seen[i].Sub(committed[i])
	}
	return took
}

// quantile is in milliseconds.
func quantile(samples []time.Duration, rank float64) float64 {
	slices.Sort(samples)
	return samples[int(rank*float64(len(samples)))].Seconds() * 1000
}
