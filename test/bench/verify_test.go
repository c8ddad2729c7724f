//go:build bench

package bench

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

const verifyMiB = 200

// BenchmarkChunks has the first copy against one in a single snapshot, and verify against the first copy.
func BenchmarkChunks(b *testing.B) {
	unchunked := buildUnchunked(b)
	for _, engine := range engines {
		b.Run(string(engine), func(b *testing.B) {
			source := startSource(b, engine)
			target := startServer(b, engine)
			whole := mirroring("one snapshot", target, target.Addr(), func(_ *testing.B, node *relay.Node) func() {
				node.Binary = unchunked
				return func() {}
			})
			load := firstCopy(string(engine)+", first copy", fillItems, 1_000_000)
			r := race(b, source, load, *rounds, into("in chunks", target), whole, verifying(target))
			r[0].against(r[1], 0.9)
			r[2].against(r[0], 1)
		})
	}
}

// verifying compares a copy that is whole, on a node that has just started.
func verifying(server *testenv.Server) contender {
	return contender{"verify", func(b *testing.B, source *testenv.Database, _ bool) consumer {
		target := server.NewDatabase(b)
		node := mirror(b, true, source.URL(), target.URL())
		return consumer{
			target: target,
			prime: func() {
				node.Start(b)
				must(b, node.Sync(timeout))
			},
			drain: func(int) { verify(b, node) },
			stop:  func() (_, _ float64) { return stopAll(b, node) },
		}
	}}
}

func verify(b *testing.B, node *relay.Node) {
	if result, err := node.Command(timeout, "verify", node.Name); err != nil || result.Code != 0 {
		b.Fatalf("verify: %v %s", err, result)
	}
}

// BenchmarkKilledCopy kills a first copy of ten million rows ten times, while another table is written. It then verifies it.
func BenchmarkKilledCopy(b *testing.B) {
	for _, engine := range engines {
		b.Run(string(engine), func(b *testing.B) {
			const kills = 10
			source := startSource(b, engine).NewDatabase(b)
			target := startServer(b, engine).NewDatabase(b)
			source.Exec(b, "CREATE TABLE clock (id int PRIMARY KEY, tick bigint); INSERT INTO clock VALUES (1, 0)",
				"CREATE TABLE big (id int PRIMARY KEY, body varchar(40))")
			rows := scaled(10_000_000)
			source.Exec(b, insertSeries(source, "big", "n, md5(concat(n))", rows))
			readBefore := rowsRead(b, source)
			node := mirror(b, false, source.URL(), target.URL())
			node.Start(b)
			drained(b, node, func() error { return target.Expect("SELECT count(*) FROM clock", "1") })
			stopClock := runClock(b, source, target)
			for kill := 1; kill <= kills; kill++ {
				must(b, node.Poll(timeout, func(p relay.Pipeline) error {
					if want := int64(rows / (kills + 1) * kill); p.CopiedRows() < want {
						return fmt.Errorf("%d of %d rows are read", p.CopiedRows(), want)
					}
					return nil
				}))
				node.Kill()
				node.Start(b)
			}
			must(b, node.Sync(timeout))
			name := fmt.Sprintf(", %s, a copy of ten million rows killed ten times", engine)
			atMost("Another table's greatest lag"+name, "%.1f s", stopClock().Seconds(), 5)
			atMost("Peak memory"+name, "%.0f MiB", peakMiB(b, node.Process.PID()), fullRateMiB)
			node.Stop(b)
			atMost("Rows read for each row"+name, "%.2f", (rowsRead(b, source)-readBefore)/float64(rows), 1.2)
			node.Start(b)
			must(b, node.Sync(timeout))
			verify(b, node)
			_, peak := stopAll(b, node)
			atMost(fmt.Sprintf("Peak memory, %s, verify of ten million rows", engine), "%.0f MiB", peak, verifyMiB)
			expectSame(b, source, target)
		})
	}
}

// rowsRead is by the source's own count. MySQL's is for the whole server.
func rowsRead(b *testing.B, source *testenv.Database) float64 {
	query := "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Innodb_rows_read'"
	if isPostgres(source) {
		query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'big'"
		// A session reports its counts as it ends.
		await(b, func() error {
			return source.Expect("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'rowrelay%'", "0")
		})
	}
	count, err := strconv.ParseFloat(source.Value(b, query), 64)
	must(b, err)
	return count
}

// runClock writes the time to the source, and notes how old the target's is at most.
func runClock(b *testing.B, source, target *testenv.Database) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	var worst time.Duration
	started := time.Now()
	running.Go(func() {
		for ctx.Err() == nil {
			var tick time.Duration
			_, err := source.DB.Exec(fmt.Sprint("UPDATE clock SET tick = ", int64(time.Since(started))))
			if err == nil {
				err = target.DB.QueryRow("SELECT tick FROM clock").Scan(&tick)
			}
			worst = max(worst, time.Since(started)-tick)
			if err != nil {
				b.Error(err)
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	return func() time.Duration {
		cancel()
		running.Wait()
		return worst
	}
}
