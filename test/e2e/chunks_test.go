package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// series is a query for the numbers from 1, called n.
func series(db *testenv.Database, count int) string {
	if isPostgres(db) {
		return fmt.Sprintf("generate_series(1, %d) n", count)
	}
	const digits = "(SELECT 0 d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 " +
		"UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum := "1"
	var from []string
	for unit := 1; unit < count; unit *= 10 {
		sum += fmt.Sprintf(" + %d * d%[1]d.d", unit)
		from = append(from, fmt.Sprint(digits, " d", unit))
	}
	return fmt.Sprintf("(SELECT %s n FROM %s HAVING n <= %d) s", sum, strings.Join(from, ", "), count)
}

// wideRows make several chunks.
const wideRows = 12_000

// createWide has rows of 2 kB, whose body an update leaves out.
func createWide(t *testing.T, source *testenv.Database) {
	source.Exec(t, "CREATE TABLE wide (id int PRIMARY KEY, revision int, body text)")
	if isPostgres(source) {
		source.Exec(t, "ALTER TABLE wide ALTER body SET STORAGE EXTERNAL")
	}
	source.Exec(t, "INSERT INTO wide SELECT n, 0, repeat(md5(concat(n)), 66) FROM "+series(source, wideRows))
}

// heldInMidCopy returns a node whose copy of wide has stopped part of the way, since its target takes no more.
func heldInMidCopy(t *testing.T, source *testenv.Database, replica *testenv.Database) *relay.Node {
	node := relay.Mirror(t, source.URL(), replica.URL(), "--table", "items")
	node.CatchUp(t)
	ask(t, node, 0, "pause", node.Name)
	node.Stop(t)
	node.SetMirror(source.URL(), replica.URL())
	node.Start(t)
	node.Await(t, func(p relay.Pipeline) error { return atLeast("rows", p.CopiedRows(), 4000) })
	return node
}

func TestCopyGoesOnThroughKillsMovedKeysAndDDL(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		replica := testenv.Postgres(t).NewDatabase(t)
		source.Exec(t, createItems)
		createWide(t, source)
		node := heldInMidCopy(t, source, replica)
		minimal := byEngine(source, "", "SET binlog_row_image = MINIMAL; ")
		source.Exec(t, minimal+`UPDATE wide SET id = -id WHERE id > 11990;
			UPDATE wide SET id = id + 20000 WHERE id BETWEEN 1 AND 10;
			UPDATE wide SET revision = 1 WHERE id % 1000 = 0`,
			"ALTER TABLE wide ADD extra int DEFAULT 7", "UPDATE wide SET id = -20000 WHERE id = -12000")
		node.Kill()
		node.Start(t)
		random := rand.New(rand.NewPCG(1, 1))
		stop := repeatMeanwhile(t, source, 5*time.Millisecond, func() string {
			return minimal + fmt.Sprintf(`UPDATE wide SET id = -id WHERE id = %d;
				UPDATE wide SET revision = revision + 1 WHERE id = %d;
				DELETE FROM wide WHERE id = %d`, random.IntN(wideRows), random.IntN(wideRows), random.IntN(wideRows))
		})
		node.Await(t, func(p relay.Pipeline) error {
			if p.CopiedRows() > wideRows-1000 {
				return testenv.Abort(fmt.Errorf("the restart let the copy run to row %d, ahead of its target", p.CopiedRows()))
			}
			return errors.Join(atLeast("rows", p.CopiedRows(), 4000), atLeast("changes", p.Changes, 500))
		})
		ask(t, node, 0, "resume", node.Name)
		node.CatchUp(t)
		stop()
		expectEqual(t, node, source, serverTarget(replica))
		if strings.Contains(node.Output(), "needs a new copy") {
			t.Error("the copy started again")
		}
	})
}

// Each statement changes runs of rows, so that most chunks meet some change on their way to the log.
func TestChunksUnderHeavyWrites(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		rows := sized(10_000, 40_000)
		source.Exec(t, "CREATE TABLE busy (id int PRIMARY KEY, a int, b int); INSERT INTO busy SELECT n, 0, n FROM "+series(source, rows))
		minimal := byEngine(source, "", "SET binlog_row_image = MINIMAL; ")
		random := rand.New(rand.NewPCG(1, 1))
		some := func() string { return fmt.Sprintf("id BETWEEN %d AND %[1]d + 20", random.IntN(2*rows)-rows) }
		lastID := rows
		stop := repeatMeanwhile(t, source, time.Duration(sized(20, 5))*time.Millisecond, func() string {
			lastID++
			return minimal + fmt.Sprintf(`UPDATE busy SET a = a + 1 WHERE %s;
				UPDATE busy SET id = -id WHERE %s;
				DELETE FROM busy WHERE b %% 9 = 0 AND %s;
				INSERT INTO busy VALUES (%d, 0, 1)`, some(), some(), some(), lastID)
		})
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := startMirror(t, source, targets...)
		node.CatchUp(t)
		findings(t, node, 0)
		ask(t, node, 0, "resync", node.Name)
		node.Kill()
		node.Start(t)
		node.CatchUp(t)
		stop()
		expectEqual(t, node, source, targets...)
		if strings.Contains(node.Output(), "needs a new copy") {
			t.Error("a copy started again")
		}
	})
}

func TestCopyStartsAgainIfItsKeyChanges(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		replica := source.Server.NewDatabase(t)
		source.Exec(t, createItems)
		createWide(t, source)
		source.Exec(t, "UPDATE wide SET revision = -id")
		node := heldInMidCopy(t, source, replica)
		source.Exec(t, "ALTER TABLE wide DROP "+byEngine(source, "CONSTRAINT wide_pkey", "PRIMARY KEY")+", ADD PRIMARY KEY (revision)")
		ask(t, node, 0, "resume", node.Name)
		expectEqual(t, node, source, serverTarget(replica))
	})
}

// orderedKey is the columns of a key, and their values as expressions of n.
type orderedKey struct{ names, columns, values string }

const oddWord = `concat(substr('aBcÉ''\\ z', 1 + n % 8, 1), md5(concat(n)))`

var postgresOrderedKeys = []orderedKey{
	{"a", "a text", oddWord},
	{"a", "a uuid", "md5(n::text)::uuid"},
	{"a, b", "a numeric, b timestamptz", "n % 7 / 3.0, '2024-01-01'::timestamptz + n * interval '1.1 s'"},
	{"a, b", "a bytea, b float8", "decode(md5((n % 9)::text), 'hex'), 1.0 / n"},
	{"a, b", "a mood, b int[]", "(enum_range(NULL::mood))[1 + n % 3], ARRAY[-n]"},
}

var mysqlOrderedKeys = []orderedKey{
	{"a", "a varchar(40)", oddWord},
	{"a", "a varchar(40) CHARSET latin1", oddWord},
	{"a", "a binary(16)", "unhex(md5(n))"},
	{"a, b", "a decimal(5,2), b timestamp(3)", "n % 7 / 3, '2024-01-01' + INTERVAL n * 1.1 SECOND"},
	{"a, b", "a enum('z','a','m'), b time(2)", "1 + n % 3, sec_to_time(n / 4 - 600)"},
	{"a, b", "a date, b bigint unsigned", "elt(1 + n % 3, '0000-00-00', '2021-02-31', '2021-03-01'), 18446744073709551615 - n"},
}

func TestChunksFollowTheSourcesOrderOfKeys(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		keys := byEngine(source, postgresOrderedKeys, mysqlOrderedKeys)
		scripts := []string{byEngine(source, "CREATE TYPE mood AS ENUM ('z', 'a', 'm')", "SET sql_mode = 'ALLOW_INVALID_DATES'")}
		for i, key := range keys {
			scripts = append(scripts,
				fmt.Sprintf("CREATE TABLE t%d (%s, PRIMARY KEY (%s))", i, key.columns, key.names),
				fmt.Sprintf("INSERT INTO t%d SELECT %s FROM %s", i, key.values, series(source, 5000)))
		}
		source.Exec(t, scripts...)
		replica := serverTarget(source.Server.NewDatabase(t))
		node := startMirror(t, source, replica)
		expectEqual(t, node, source, replica)
		if read := strings.Count(node.Output(), "read 5000 rows"); read != len(keys) {
			t.Errorf("%d tables were read exactly once", read)
		}
		for i := range keys {
			replica.tamper(t, fmt.Sprintf(byEngine(source, "DELETE FROM t%d WHERE ctid < '(0,4)'", "DELETE FROM t%d LIMIT 3"), i))
		}
		findings(t, node, 0, "--repair")
		expectEqual(t, node, source, replica)
		if strings.Contains(node.Output(), "needs a new copy") {
			t.Error("some keys didn't find their rows")
		}
	})
}

func TestLongTransactionStallsNoCopy(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			var server *testenv.Server
			if engine == testenv.EnginePostgres {
				server = testenv.StartPostgres(t) // on the shared one it would hold up the slots of other tests
			} else {
				server = testenv.MySQL(t)
			}
			source := server.NewDatabase(t)
			first := sqliteTarget(t)
			second := sqliteTarget(t)
			endpoint := receiver.New(t)
			source.Exec(t, createItems)
			node := relay.Mirror(t, source.URL(), first.url, endpoint.URL())
			node.CatchUp(t)
			long := source.Session(t)
			_, err := long.ExecContext(t.Context(), "BEGIN; UPDATE items SET name = 'late' WHERE id = 1")
			must(t, err)
			node.Stop(t)
			node.SetMirror(source.URL(), first.url, endpoint.URL(), second.url)
			node.Start(t)
			node.CatchUp(t)
			ask(t, node, 0, "resync", node.Name, "--target", "sqlite")
			source.Exec(t, "CREATE TABLE fresh (id int PRIMARY KEY)", "INSERT INTO items VALUES (3, 'three')")
			expectEqual(t, node, source, first, second)
			_, err = long.ExecContext(t.Context(), "COMMIT")
			must(t, err)
			expectEqual(t, node, source, first, second)
			if events, err := endpoint.Events(); err != nil || len(events) != 4 {
				t.Errorf("the endpoint has %v: %v", events, err)
			}
		})
	}
}

func TestCopyWaitsForWritesFromBeforeTheTableWasPublished(t *testing.T) {
	t.Parallel()
	source := testenv.StartPostgres(t).NewDatabase(t)
	replica := sqliteTarget(t)
	source.Exec(t, createItems+"; CREATE TABLE late (id int PRIMARY KEY); CREATE PUBLICATION kept FOR TABLE items")
	node := relay.Mirror(t, source.URL(), replica.url, "--publication", "kept")
	node.CatchUp(t)
	long := source.Session(t)
	_, err := long.ExecContext(t.Context(), "BEGIN; INSERT INTO late VALUES (1)")
	must(t, err)
	source.Exec(t, "ALTER PUBLICATION kept ADD TABLE late")
	node.Await(t, relay.Mentioning("wrote to it before it was published"))
	_, err = long.ExecContext(t.Context(), "COMMIT")
	must(t, err)
	expectEqual(t, node, source, replica)
}

// A commit that waits for a replica is streamed, but no read sees it yet.
func TestChunkIsNeverOlderThanTheStream(t *testing.T) {
	t.Parallel()
	semiSyncOn := []string{
		"INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'",
		"SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = 1",
	}
	semiSyncOff := []string{"SET GLOBAL rpl_semi_sync_source_enabled = 0"}
	for name, c := range map[string]struct {
		start         func(testing.TB, ...string) *testenv.Server
		settings      []string
		hold, release []string
	}{
		"postgres": {testenv.StartPostgres, []string{"synchronous_standby_names=absent", "synchronous_commit=local"}, nil,
			[]string{"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"}},
		"mysql": {testenv.StartMySQL, nil, semiSyncOn, semiSyncOff},
		"gtids": {testenv.StartMySQL, []string{"gtid_mode=ON", "enforce_gtid_consistency=ON"}, semiSyncOn, semiSyncOff},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := c.start(t, c.settings...).NewDatabase(t)
			replica := sqliteTarget(t)
			source.Exec(t, createItems)
			node := startMirror(t, source, replica)
			node.CatchUp(t)
			source.Exec(t, c.hold...)
			committed := meanwhile(t, func(context.Context) error {
				return source.Run(byEngine(source, "SET synchronous_commit = on", "DO 1"), "UPDATE items SET name = 'new'")
			})
			defer func() { _ = source.Run(c.release...) }()
			testenv.Eventually(t, func() error { return testenv.ExpectRows(replica.DB, "SELECT DISTINCT name FROM items", "new") })
			must(t, source.Expect("SELECT name FROM items WHERE id = 1", "one"))
			ask(t, node, 0, "resync", node.Name)
			node.Await(t, relay.Mentioning("a copy is held up"))
			source.Exec(t, c.release...)
			committed()
			expectEqual(t, node, source, replica)
		})
	}
}

func TestReadersNeverFindAResyncedTableEmpty(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		createWide(t, source)
		replica := source.Server.NewDatabase(t)
		node := relay.Mirror(t, source.URL(), replica.URL(), "--log-limit", "1MiB")
		node.CatchUp(t)
		stop := meanwhile(t, func(ctx context.Context) error {
			for ctx.Err() == nil {
				if err := replica.Expect("SELECT count(*) FROM wide", strconv.Itoa(wideRows)); err != nil {
					return err
				}
				// A reader without a pause would take the processor from the copy.
				time.Sleep(20 * time.Millisecond)
			}
			return nil
		})
		ask(t, node, 0, "resync", node.Name)
		expectEqual(t, node, source, serverTarget(replica))
		stop()
	})
}
