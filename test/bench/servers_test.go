//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"rowrelay/testenv"
)

// Data fits in memory, and no checkpoint is forced. Durability is the default.
var (
	postgresSettings = []string{"shared_buffers=1GB", "max_wal_size=8GB", "checkpoint_timeout=1h", "wal_retrieve_retry_interval=50ms",
		"max_logical_replication_workers=8", "max_worker_processes=16"}
	mysqlSettings = []string{"innodb_buffer_pool_size=1G", "innodb_redo_log_capacity=2G", "local_infile=ON"}
	// tunedSettings make the fastest replica that is known. It gives up durability.
	tunedSettings = []string{"sync_binlog=0", "innodb_flush_log_at_trx_commit=2", "log_replica_updates=OFF",
		"replica_parallel_workers=1", "innodb_log_writer_threads=OFF"}
)

var lastServerID int

func startServer(b *testing.B, engine testenv.Engine, more ...string) *testenv.Server {
	if engine == testenv.EnginePostgres {
		return testenv.StartPostgres(b, slices.Concat(postgresSettings, more)...)
	}
	lastServerID++
	return testenv.StartMySQL(b, slices.Concat(mysqlSettings, more, []string{fmt.Sprint("server_id=", lastServerID)})...)
}

// startSource starts a server that doesn't sync, which shortens the writing of a backlog and not its reading.
func startSource(b *testing.B, engine testenv.Engine, more ...string) *testenv.Server {
	if engine == testenv.EnginePostgres {
		return startServer(b, engine, append(more, "fsync=off")...)
	}
	return startServer(b, engine, append(more, "sync_binlog=0", "innodb_flush_log_at_trx_commit=2",
		"innodb_log_writer_threads=OFF", "innodb_doublewrite=0")...)
}

func isPostgres(db *testenv.Database) bool { return db.Server.Engine == testenv.EnginePostgres }

// quiesce does now what a server would otherwise do in the background of a timed run.
func quiesce(b *testing.B, db *testenv.Database) {
	if isPostgres(db) {
		db.Exec(b, "VACUUM ANALYZE", "CHECKPOINT")
		return
	}
	for _, table := range tablesOf(b, db) {
		db.Exec(b, "SELECT count(*) FROM "+table+" FORCE INDEX (PRIMARY) WHERE id > 0")
	}
	db.Exec(b, `SET GLOBAL innodb_max_dirty_pages_pct_lwm = 0, GLOBAL innodb_max_dirty_pages_pct = 0,
		GLOBAL innodb_io_capacity_max = 40000, GLOBAL innodb_io_capacity = 20000`)
	testenv.Eventually(b, func() error {
		return db.Expect(`SELECT variable_value < 100 FROM performance_schema.global_status
			WHERE variable_name = 'Innodb_buffer_pool_pages_dirty'`, "1")
	})
	db.Exec(b, `SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT; SET GLOBAL innodb_max_dirty_pages_pct_lwm = DEFAULT;
		SET GLOBAL innodb_io_capacity = DEFAULT; SET GLOBAL innodb_io_capacity_max = 20000`)
}

func tablesOf(b *testing.B, db *testenv.Database) []string {
	namespace := db.Name
	if isPostgres(db) {
		namespace = "public"
	}
	return db.Rows(b, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = '`+namespace+`' AND left(table_name, 1) <> '_' ORDER BY 1`)
}

// checksums sums up each table inside the server.
func checksums(b *testing.B, db *testenv.Database) (sums []string) {
	for _, table := range tablesOf(b, db) {
		query := "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM " + table + " t"
		if !isPostgres(db) {
			columns := db.Value(b, `SELECT group_concat(column_name ORDER BY column_name) FROM information_schema.columns
				WHERE table_schema = ? AND table_name = ?`, db.Name, table)
			query = "SELECT count(*), sum(crc32(concat_ws('|', " + columns + "))) FROM " + table
		}
		sums = append(sums, table+" "+db.Value(b, query))
	}
	return sums
}

// cpuSeconds is what a process and its children have used so far.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	all, err := procfs.AllProcs()
	must(b, err)
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
		}
	}
	return seconds
}

func peakMiB(b *testing.B, pid int) float64 {
	process, err := procfs.NewProc(pid)
	must(b, err)
	status, err := process.NewStatus()
	must(b, err)
	return float64(status.VmHWM) / (1 << 20)
}

func run(b *testing.B, command *exec.Cmd) {
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", command.Path, err, output)
	}
}

// pipe runs `from | to`.
func pipe(b *testing.B, from, to *exec.Cmd) {
	var err error
	to.Stdin, err = from.StdoutPipe()
	must(b, err)
	must(b, from.Start())
	run(b, to)
	must(b, from.Wait())
}
