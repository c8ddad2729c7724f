//go:build bench

package bench

import (
	"testing"
	"time"

	"rowrelay/testenv"
)

const fullRateMiB = 250

func BenchmarkPostgres(b *testing.B) {
	source := startSource(b, testenv.EnginePostgres)
	target := startServer(b, testenv.EnginePostgres)
	native := subscription(target)
	rowrelay := into("rowrelay", target)
	b.Run("pgbench", func(b *testing.B) {
		r := race(b, source, pgbench, *rounds, rowrelay, native, threeNodes(target), intoEndpoint)
		r[0].against(r[1], 1.5)
		r[2].against(r[0], 0.7)
		r[3].against(r[0], 1)
		allCPU := r[0].sourceCPU + r[0].relayCPU + r[0].targetCPU
		atMost("rowrelay's share of all CPU time, pgbench", "%.0f%%", 100*r[0].relayCPU/allCPU, 25)
		atMost("Peak memory, pgbench", "%.0f MiB", r[0].peakMiB, fullRateMiB)
	})
	for _, c := range []struct {
		name string
		workload
		aim float64
	}{
		{"updates", oneRowUpdates("PostgreSQL", 1_000_000, 300_000), 1.3},
		{"insert", bulkInsert("PostgreSQL", fillAccounts), 1.3},
		{"copy", firstCopy("PostgreSQL, first copy", fillAccounts, 2_000_000), 1},
		{"hashes", firstCopy("PostgreSQL, first copy of rows that don't compress", fillItems, 1_000_000), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := race(b, source, c.workload, *rounds, rowrelay, native)
			r[0].against(r[1], c.aim)
		})
	}
}

func BenchmarkMySQL(b *testing.B) {
	source := startSource(b, testenv.EngineMySQL)
	target := startServer(b, testenv.EngineMySQL)
	rowrelay := into("rowrelay", target)
	usual := replica("default replica", target)
	for _, c := range []struct {
		name string
		workload
	}{{"sysbench", oltpWriteOnly}, {"updates", oneRowUpdates("MySQL", 1_000_000, 30_000)}} {
		b.Run(c.name, func(b *testing.B) {
			tuned := replica("tuned replica", startServer(b, testenv.EngineMySQL, tunedSettings...))
			r := race(b, source, c.workload, *rounds, rowrelay, usual, tuned)
			r[0].against(r[1], 20)
			r[0].against(r[2], 3)
		})
	}
	b.Run("insert", func(b *testing.B) {
		r := race(b, source, bulkInsert("MySQL", fillItems), *rounds, rowrelay, usual)
		r[0].against(r[1], 0.8)
	})
	b.Run("copy", func(b *testing.B) {
		plain := into("without local_infile", startServer(b, testenv.EngineMySQL, "local_infile=OFF"))
		r := race(b, source, firstCopy("MySQL, first copy", fillItems, 1_000_000), *rounds, rowrelay, plain, dump(target))
		r[0].against(r[2], 1.5)
		r[1].against(r[2], 1)
	})
}

// BenchmarkAcrossEngines writes the same backlog on both engines.
func BenchmarkAcrossEngines(b *testing.B) {
	postgres := startServer(b, testenv.EnginePostgres)
	mysql := startServer(b, testenv.EngineMySQL)
	fromPostgres := race(b, startSource(b, testenv.EnginePostgres), oneRowUpdates("PostgreSQL", 300_000, 200_000), *rounds,
		into("PostgreSQL into PostgreSQL", postgres), into("into MySQL", mysql), intoSQLite)
	fromMySQL := race(b, startSource(b, testenv.EngineMySQL), oneRowUpdates("MySQL", 300_000, 200_000), *rounds,
		into("MySQL into MySQL", mysql), into("into PostgreSQL", postgres))
	fromPostgres[1].against(fromMySQL[0], 0.8)
	fromMySQL[1].against(fromPostgres[0], 0.8)
	fromPostgres[2].against(fromPostgres[0], 0.8)
}

// BenchmarkDistantTarget has both contenders go through a proxy, so that only the delay differs.
func BenchmarkDistantTarget(b *testing.B) {
	target := startServer(b, testenv.EnginePostgres)
	near := testenv.NewProxy(b, target.Addr())
	far := testenv.NewProxy(b, target.Addr())
	far.Delay(20 * time.Millisecond)
	r := race(b, startSource(b, testenv.EnginePostgres), pgbench, *rounds,
		via("20 ms to the target", target, far.Addr()), via("no delay", target, near.Addr()))
	r[0].against(r[1], 2.0/3)
}

func BenchmarkGrowth(b *testing.B) {
	source := startSource(b, testenv.EnginePostgres)
	target := startServer(b, testenv.EnginePostgres)
	small := spread("PostgreSQL, a million changes in 4 tables", 4, 1_000_000)
	base := race(b, source, small, *rounds, into("a million in 4 tables", target))[0]
	grown := func(b *testing.B, w workload, rounds int) {
		r := race(b, source, w, rounds, into("rowrelay", target))[0]
		r.against(base, 0.8)
		atMost("Peak memory, "+w.name, "%.0f MiB", r.peakMiB, fullRateMiB)
	}
	atMost("Peak memory, "+base.workload, "%.0f MiB", base.peakMiB, fullRateMiB)
	b.Run("tables", func(b *testing.B) {
		grown(b, spread("PostgreSQL, a million changes in 1,000 tables", 1000, 1_000_000), *rounds)
	})
	b.Run("backlog", func(b *testing.B) { grown(b, spread("PostgreSQL, ten million changes in 4 tables", 4, 10_000_000), 1) })
}
