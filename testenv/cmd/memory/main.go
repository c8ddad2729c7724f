// Command memory measures rowrelay's peak resident memory, from each source engine, when it is idle,
// in a large transaction and in a large copy. It exits 1 if a run passes its limit.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

var (
	copyRows      = flag.Int("copy-rows", 10_000_000, "rows in the copy")
	transactionMB = flag.Int("transaction-mb", 1000, "megabytes of values in the transaction")
)

// A run's rows are in the source before rowrelay starts, or are written in one transaction while it runs.
type run struct {
	name             string
	limitMiB         int64
	copied, streamed int
	rowBytes         int
}

func main() {
	flag.Parse()
	if err := measureAll(); err != nil {
		fmt.Fprintln(os.Stderr, "memory:", err)
		os.Exit(1)
	}
}

func measureAll() error {
	runs := []run{
		{name: "idle start", limitMiB: 80},
		{name: fmt.Sprintf("%d MB transaction", *transactionMB), limitMiB: 400, streamed: *transactionMB * 1000, rowBytes: 1000},
		{name: fmt.Sprintf("%d row copy", *copyRows), limitMiB: 400, copied: *copyRows, rowBytes: 64},
	}
	postgres, err := testenv.Launch(testenv.EnginePostgres, "max_wal_size=8GB")
	if err != nil {
		return err
	}
	defer postgres.Close()
	mysql, err := testenv.Launch(testenv.EngineMySQL, "innodb_buffer_pool_size=1G", "loose-innodb_redo_log_capacity=2G")
	if err != nil {
		return err
	}
	defer mysql.Close()

	var excesses error
	fmt.Printf("%-20s  %-20s  %8s  %9s  %7s\n", "Pair", "Run", "Peak MiB", "Limit MiB", "Seconds")
	for _, r := range runs {
		for _, source := range []*testenv.Server{postgres, mysql} {
			pair := fmt.Sprintf("%s to %[1]s", source.Engine)
			peak, took, err := r.measure(source)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", pair, r.name, err)
			}
			fmt.Printf("%-20s  %-20s  %8d  %9d  %7.1f\n", pair, r.name, peak>>20, r.limitMiB, took.Seconds())
			if peak > r.limitMiB<<20 {
				excesses = errors.Join(excesses, fmt.Errorf("%s, %s: over the limit", pair, r.name))
			}
		}
	}
	return excesses
}

// measure returns the peak in bytes, and the time from the last write, or the start, until the target was level.
func (r run) measure(server *testenv.Server) (peak int64, took time.Duration, err error) {
	source, err := server.CreateDatabase("source")
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, source.Drop()) }()
	target, err := server.CreateDatabase("target")
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, target.Drop()) }()
	if err := source.Run(`CREATE TABLE big (id bigint PRIMARY KEY, body text)`, fill(server.Engine, r.copied, r.rowBytes)); err != nil {
		return 0, 0, err
	}
	node, err := relay.NewNode()
	if err != nil {
		return 0, 0, err
	}
	defer node.Close()
	node.SetMirror(source.URL(), target.URL())
	if took, err = r.drive(node, source); err != nil {
		return 0, 0, fmt.Errorf("%w\n%s", err, node.Output())
	}
	node.Kill()
	return node.Process.PeakRSS(), took, sameChecksum(source, target)
}

func (r run) drive(node *relay.Node, source *testenv.Database) (time.Duration, error) {
	started := time.Now()
	if err := node.Up(); err != nil {
		return 0, err
	}
	if err := node.Sync(time.Hour); err != nil {
		return 0, err
	}
	if r.streamed > 0 {
		if err := source.Run(fill(source.Server.Engine, r.streamed, r.rowBytes)); err != nil {
			return 0, err
		}
		started = time.Now()
		if err := node.Sync(time.Hour); err != nil {
			return 0, err
		}
	}
	took := time.Since(started)
	time.Sleep(3 * time.Second) // background work counts too
	return took, nil
}

// fill is one statement that inserts rows of hashes, which compress about as badly as text can.
func fill(engine testenv.Engine, rows, rowBytes int) string {
	hash, numbers := "encode(sha512((n * 100 + %d)::text::bytea), 'hex')", fmt.Sprintf("generate_series(1::bigint, %d) n", rows)
	prelude := ""
	if engine != testenv.EnginePostgres {
		hash, numbers = "sha2(n * 100 + %d, 512)", fmt.Sprintf(
			"(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %[1]d) SELECT n FROM s WHERE n <= %[1]d) numbers", rows)
		prelude = "SET cte_max_recursion_depth = 4294967295; "
	}
	body := "''"
	for i := 0; i*128 < rowBytes; i++ {
		body += ", " + fmt.Sprintf(hash, i)
	}
	return fmt.Sprintf("%sINSERT INTO big SELECT n, left(concat(%s), %d) FROM %s", prelude, body, rowBytes, numbers)
}

// sameChecksum compares inside the server: holding the rows here would raise the floor of the next peak.
func sameChecksum(source, target *testenv.Database) error {
	hash := "crc32"
	if source.Server.Engine == testenv.EnginePostgres {
		hash = "hashtext"
	}
	query := "SELECT count(*), sum(" + hash + "(concat(id, ' ', body))) FROM big"
	want, err := testenv.QueryRows(source.DB, query)
	if err != nil {
		return err
	}
	return target.Expect(query, want...)
}
