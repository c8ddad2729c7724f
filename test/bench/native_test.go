//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
)

// subscription is PostgreSQL's own logical replication, on its defaults.
func subscription(server *testenv.Server) contender {
	return contender{"CREATE SUBSCRIPTION", func(b *testing.B, source *testenv.Database, level bool) consumer {
		target := server.NewDatabase(b)
		pipe(b, source.Client("pg_dump", "--schema-only", "--no-publications"), target.Client("psql", "--set=ON_ERROR_STOP=1"))
		name := "native_" + target.Name
		source.Exec(b, "CREATE PUBLICATION "+name+" FOR ALL TABLES")
		subscribe := func(int) {
			target.Exec(b, fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %[1]s", name, source.URL()))
			await(b, func() error {
				return target.Expect("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')", "0")
			})
		}
		c := consumer{target: target, drain: subscribe, stop: func() (_, _ float64) {
			target.Exec(b, "DROP SUBSCRIPTION "+name)
			return 0, 0
		}}
		if !level {
			return c
		}
		subscribe(0)
		await(b, func() error {
			source.Exec(b, "SELECT pg_logical_emit_message(true, 'bench', '')") // tables turn ready as the stream moves
			return target.Expect("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'", "0")
		})
		target.Exec(b, "ALTER SUBSCRIPTION "+name+" DISABLE")
		await(b, func() error {
			return source.Expect("SELECT active::text FROM pg_replication_slots WHERE slot_name = '"+name+"'", "false")
		})
		c.drain = func(int) {
			target.Exec(b, "ALTER SUBSCRIPTION "+name+" ENABLE")
			await(b, func() error { return target.Expect(markerQuery, "1") })
		}
		return c
	}}
}

// replica is MySQL's own replication.
func replica(name string, server *testenv.Server) contender {
	return contender{name, func(b *testing.B, source *testenv.Database, _ bool) consumer {
		target := server.NewDatabase(b)
		dumpInto(b, source, target)
		position := strings.Split(source.Value(b, "SHOW BINARY LOG STATUS"), "|")
		return consumer{
			target: target,
			drain: func(int) {
				target.Exec(b, fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d,
					SOURCE_USER = 'root', SOURCE_PASSWORD = '%s',
					GET_SOURCE_PUBLIC_KEY = 1, SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s;
					CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ((%s, %s));
					START REPLICA`, source.Server.Port, testenv.Password, position[0], position[1], source.Name, target.Name))
				await(b, func() error { return target.Expect(markerQuery, "1") })
			},
			stop: func() (_, _ float64) {
				target.Exec(b, "STOP REPLICA; RESET REPLICA ALL")
				return 0, 0
			},
		}
	}}
}

// dump is MySQL's usual way to a first copy.
func dump(server *testenv.Server) contender {
	return contender{"mysqldump into mysql", func(b *testing.B, source *testenv.Database, _ bool) consumer {
		target := server.NewDatabase(b)
		var cpu float64
		return consumer{
			target: target,
			drain:  func(int) { cpu = dumpInto(b, source, target) },
			stop:   func() (_, _ float64) { return cpu, 0 },
		}
	}}
}

// dumpInto returns the CPU time of the two programs.
func dumpInto(b *testing.B, source, target *testenv.Database) float64 {
	from := source.Client("mysqldump", "--single-transaction")
	to := target.Client("mysql")
	pipe(b, from, to)
	cpuTime := func(program *exec.Cmd) time.Duration {
		return program.ProcessState.UserTime() + program.ProcessState.SystemTime()
	}
	return (cpuTime(from) + cpuTime(to)).Seconds()
}
