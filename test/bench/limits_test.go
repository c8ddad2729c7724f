//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
)

// BenchmarkLimits mirrors each engine into itself, on a target that syncs.
func BenchmarkLimits(b *testing.B) {
	for _, engine := range engines {
		b.Run(string(engine), func(b *testing.B) {
			var settings []string
			if engine == testenv.EngineMySQL {
				settings = []string{"max_allowed_packet=256M"}
			}
			source := startSource(b, engine, settings...)
			target := startServer(b, engine, settings...)
			b.Run("tables", func(b *testing.B) { manyTables(b, source.NewDatabase(b), target.NewDatabase(b)) })
			b.Run("value", func(b *testing.B) { largeValue(b, source.NewDatabase(b), target.NewDatabase(b)) })
		})
	}
}

func manyTables(b *testing.B, source, target *testenv.Database) {
	for n := range scaled(2000) {
		source.Exec(b, fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, name varchar(20)); INSERT INTO t%[1]d VALUES (%[1]d, 'one')", n))
	}
	node := mirror(b, false, source.URL(), target.URL())
	started := time.Now()
	node.Start(b)
	must(b, node.Sync(timeout))
	atMost(fmt.Sprintf("First copy of 2,000 small tables, %s", source.Server.Engine), "%.0f s", time.Since(started).Seconds(), 60)
	stopAll(b, node)
	expectSame(b, source, target)
}

// largeValue has one in the copy, and one in the stream.
func largeValue(b *testing.B, source, target *testenv.Database) {
	kind := "longtext"
	if isPostgres(source) {
		kind = "text"
	}
	insert := func(id int) {
		piece := strings.Repeat("0123456789abcdef", 4)
		source.Exec(b, fmt.Sprintf("INSERT INTO big VALUES (%d, repeat('%s', %d))", id, piece, scaled(1<<20)))
	}
	source.Exec(b, "CREATE TABLE big (id int PRIMARY KEY, body "+kind+")")
	insert(1)
	node := mirror(b, false, source.URL(), target.URL())
	node.Start(b)
	must(b, node.Sync(timeout))
	insert(2)
	must(b, node.Sync(timeout))
	_, peak := stopAll(b, node)
	expectSame(b, source, target)
	limits.add(fmt.Sprintf("Peak memory, %s, values of 64 MiB", source.Server.Engine), fmt.Sprintf("%.0f MiB", peak), "")
}
