//go:build bench

package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

var engines = []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL}

// BenchmarkCost mirrors each engine into itself.
func BenchmarkCost(b *testing.B) {
	for _, engine := range engines {
		b.Run(string(engine), func(b *testing.B) {
			server := startSource(b, engine)
			b.Run("idle", func(b *testing.B) { idle(b, server) })
			b.Run("disk", func(b *testing.B) { disk(b, server) })
			b.Run("transaction", func(b *testing.B) { large(b, server, "a 1 GB transaction", 0, scaled(1_000_000), 1000) })
			b.Run("copy", func(b *testing.B) { large(b, server, "a copy of ten million rows", scaled(10_000_000), 0, 64) })
		})
	}
}

func following(b *testing.B, source *testenv.Database) (*relay.Node, *testenv.Database) {
	target := source.Server.NewDatabase(b)
	node := relay.Mirror(b, source.URL(), target.URL())
	must(b, node.Sync(timeout))
	return node, target
}

func expectSame(b *testing.B, source, target *testenv.Database) {
	want := checksums(b, source)
	got := checksums(b, target)
	if !slices.Equal(got, want) {
		b.Fatalf("the target has %q, want %q", got, want)
	}
}

func idle(b *testing.B, server *testenv.Server) {
	const span = 20 * time.Second
	source := server.NewDatabase(b)
	seedItems(100)(b, source)
	node, _ := following(b, source)
	before := cpuSeconds(b, node.Process.PID())
	time.Sleep(span)
	cpu, peak := stopAll(b, node)
	atMost("CPU when idle, "+string(server.Engine), "%.2f%% of a core", 100*(cpu-before)/span.Seconds(), 1)
	atMost("Memory when idle, "+string(server.Engine), "%.0f MiB", peak, 80)
}

// large has rows of hashes, which compress about as badly as text can.
func large(b *testing.B, server *testenv.Server, name string, copied, streamed, rowBytes int) {
	source := server.NewDatabase(b)
	hash := "sha2(n * 100 + %d, 512)"
	if isPostgres(source) {
		hash = "encode(sha512((n * 100 + %d)::text::bytea), 'hex')"
	}
	var parts []string
	for i := 0; i*128 < rowBytes; i++ {
		parts = append(parts, fmt.Sprintf(hash, i))
	}
	fill := func(rows int) {
		if rows > 0 {
			source.Exec(b, insertSeries(source, "big", fmt.Sprintf("n, left(concat(%s), %d)", strings.Join(parts, ", "), rowBytes), rows))
		}
	}
	source.Exec(b, "CREATE TABLE big (id bigint PRIMARY KEY, body text)")
	fill(copied)
	node, target := following(b, source)
	fill(streamed)
	must(b, node.Sync(timeout))
	_, peak := stopAll(b, node)
	expectSame(b, source, target)
	atMost(fmt.Sprintf("Peak memory, %s, %s", server.Engine, name), "%.0f MiB", peak, 400)
}

// disk compares the data folder, with delivery paused, to what the source has logged for the same changes.
func disk(b *testing.B, server *testenv.Server) {
	source := server.NewDatabase(b)
	rows := seedItems(200_000)(b, source)
	node, target := following(b, source)
	command := func(name string) {
		if result, err := node.Command(timeout, name, node.Name); err != nil || result.Code != 0 {
			b.Fatalf("%s: %v %s", name, err, result)
		}
	}
	command("pause")
	before := loggedMiB(b, source)
	const update = "UPDATE items SET k = k + 1, pad = md5(pad) WHERE id > i * 10 %% %[1]d AND id <= i * 10 %% %[1]d + 10"
	repeat(b, source, scaled(100_000), fmt.Sprintf(update, rows))
	logged := loggedMiB(b, source) - before
	must(b, node.Poll(timeout, func(p relay.Pipeline) error {
		if want := int64(scaled(100_000)) * 10; p.Changes < want {
			return fmt.Errorf("%d of %d changes are captured", p.Changes, want)
		}
		return nil
	}))
	measure := fmt.Sprintf("Data folder with a million changes waiting, against the source's log, %s", server.Engine)
	atMost(measure, "%.0f MiB", folderMiB(b, node.DataDir), logged)
	command("resume")
	must(b, node.Sync(timeout))
	expectSame(b, source, target)
	time.Sleep(15 * time.Second)
	measure = fmt.Sprintf("Data folder 15 s after their delivery, %s", server.Engine)
	limits.add(measure, fmt.Sprintf("%.0f MiB", folderMiB(b, node.DataDir)), "")
}

func loggedMiB(b *testing.B, db *testenv.Database) (total float64) {
	query := "SHOW BINARY LOGS"
	column := 1
	if isPostgres(db) {
		query = "SELECT pg_current_wal_lsn() - '0/0'"
		column = 0
	}
	for _, row := range db.Rows(b, query) {
		size, err := strconv.ParseFloat(strings.Split(row, "|")[column], 64)
		must(b, err)
		total += size / (1 << 20)
	}
	return total
}

func folderMiB(b *testing.B, dir string) (total float64) {
	must(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // or else deleted just now
			total += float64(info.Size()) / (1 << 20)
		}
		return nil
	}))
	return total
}
