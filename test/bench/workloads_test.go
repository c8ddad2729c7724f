//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// createItems has rows like sysbench's, on either engine.
const createItems = "CREATE TABLE %s (id int PRIMARY KEY, k int NOT NULL, c varchar(120) NOT NULL, pad varchar(60) NOT NULL)"

// insertSeries is one statement that inserts values, which are expressions of n, for n from 1 to rows.
func insertSeries(db *testenv.Database, table, values string, rows int) string {
	if isPostgres(db) {
		return fmt.Sprintf("INSERT INTO %s SELECT %s FROM generate_series(1::bigint, %d) n", table, values, rows)
	}
	return fmt.Sprintf(`SET cte_max_recursion_depth = 4294967295; INSERT INTO %s SELECT %s
		FROM (WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) SELECT n FROM s) numbers`, table, values, rows)
}

func fillItems(b *testing.B, db *testenv.Database, table string, rows int) int {
	db.Exec(b, insertSeries(db, table, "n, n % 1000, concat(md5(concat(n)), md5(concat(-n))), md5(concat(n, 'pad'))", rows))
	return rows
}

func seedItems(rows int) func(*testing.B, *testenv.Database) int {
	return func(b *testing.B, db *testenv.Database) int {
		db.Exec(b, fmt.Sprintf(createItems, "items"))
		if rows == 0 {
			return 0
		}
		return fillItems(b, db, "items", scaled(rows))
	}
}

// repeat runs a statement, which may use i, in so many transactions inside the server.
func repeat(b *testing.B, db *testenv.Database, times int, statement string) {
	if isPostgres(db) {
		db.Exec(b, fmt.Sprintf("DO $$ BEGIN FOR i IN 1..%d LOOP %s; COMMIT; END LOOP; END $$", times, statement))
		return
	}
	procedure := fmt.Sprintf("CREATE PROCEDURE work() BEGIN DECLARE i bigint DEFAULT 0; WHILE i < %d DO SET i = i + 1; %s; END WHILE; END",
		times, statement)
	db.Exec(b, "SET sql_log_bin = 0; "+procedure, "SET sql_log_bin = 1; CALL work()")
}

// oneRowUpdates hits scattered keys, none twice, so that nothing folds.
func oneRowUpdates(engine string, rows, updates int) workload {
	return workload{engine + ", one-row updates", seedItems(rows), func(b *testing.B, db *testenv.Database) int {
		const prime = 3001
		repeat(b, db, scaled(updates), fmt.Sprintf("UPDATE items SET k = k + 1 WHERE id = i * %d %% %d + 1", prime, scaled(rows)))
		return scaled(updates)
	}}
}

// filler writes so many rows to an empty table of items.
type filler func(b *testing.B, db *testenv.Database, table string, rows int) int

// fillAccounts has rows like pgbench's, which are mostly padding.
func fillAccounts(b *testing.B, db *testenv.Database, table string, rows int) int {
	db.Exec(b, insertSeries(db, table, "n, n / 100000 + 1, repeat(' ', 84), '0'", rows))
	return rows
}

func bulkInsert(engine string, fill filler) workload {
	return workload{engine + ", one insert of a million rows", seedItems(0), func(b *testing.B, db *testenv.Database) int {
		return fill(b, db, "items", scaled(1_000_000))
	}}
}

func firstCopy(name string, fill filler, rows int) workload {
	return workload{name: name, seed: func(b *testing.B, db *testenv.Database) int {
		seedItems(0)(b, db)
		return fill(b, db, "items", scaled(rows))
	}}
}

var pgbench = workload{
	name: "PostgreSQL, pgbench",
	seed: func(b *testing.B, db *testenv.Database) int {
		run(b, db.Client("pgbench", "--initialize", fmt.Sprint("--scale=", scaled(10))))
		return scaled(10) * 100_011
	},
	write: func(b *testing.B, db *testenv.Database) int {
		run(b, db.Client("pgbench", "--no-vacuum", "--protocol=prepared", "--client=4", fmt.Sprint("--transactions=", scaled(25_000))))
		return 4 * scaled(25_000) * 4
	},
}

var oltpWriteOnly = workload{
	name: "MySQL, sysbench oltp_write_only",
	seed: func(b *testing.B, db *testenv.Database) int {
		sysbench(b, db, "prepare")
		return scaled(200_000)
	},
	write: func(b *testing.B, db *testenv.Database) int {
		sysbench(b, db, "--threads=4", "--time=0", fmt.Sprint("--events=", scaled(20_000)), "run")
		return 4 * scaled(20_000)
	},
}

func sysbench(b *testing.B, db *testenv.Database, args ...string) {
	options := []string{
		"oltp_write_only", "--mysql-host=127.0.0.1", fmt.Sprint("--mysql-port=", db.Server.Port), "--mysql-user=root",
		"--mysql-password=" + testenv.Password, "--mysql-db=" + db.Name, fmt.Sprint("--table-size=", scaled(200_000)),
	}
	run(b, exec.Command("sysbench", append(options, args...)...))
}

// spread is PostgreSQL transactions that each update ten neighbouring rows in each of four tables. The tables
// hold a million rows between them, and each transaction moves on to the next four, and to distant rows.
func spread(name string, tables, changes int) workload {
	const perTransaction = 4 * 10
	rows := scaled(1_000_000) / tables / 10 * 10
	return workload{
		name: name,
		seed: func(b *testing.B, db *testenv.Database) int {
			for t := range tables {
				db.Exec(b, fmt.Sprintf(createItems, fmt.Sprint("items", t)))
				fillItems(b, db, fmt.Sprint("items", t), rows)
			}
			return tables * rows
		},
		write: func(b *testing.B, db *testenv.Database) int {
			var updates []string
			for t := range 4 {
				const update = `EXECUTE format('UPDATE items%%s SET k = k + 1 WHERE id > $1 AND id <= $1 + 10', (i * 4 + %d) %% %d)
					USING (i::bigint * 4 / %[2]d * 3001 %% %d * 10)::int`
				updates = append(updates, fmt.Sprintf(update, t, tables, rows/10))
			}
			transactions := scaled(changes) / perTransaction
			repeat(b, db, transactions, strings.Join(updates, "; "))
			return transactions * perTransaction
		},
	}
}
