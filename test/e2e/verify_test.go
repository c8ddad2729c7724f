package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

var (
	verifyRuns    = flag.Int("verify-runs", 2, "how often each pair is verified with nothing wrong")
	plantedFaults = flag.Int("planted-faults", 16, "how many faults are planted in each target")
)

// tamper writes to a target behind rowrelay's back.
func (tg target) tamper(t *testing.T, statements ...string) {
	t.Helper()
	db := tg.DB
	if path, isFile := strings.CutPrefix(tg.url, "sqlite:"); isFile {
		var err error
		db, err = sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(60000)")
		must(t, err)
		defer db.Close()
	}
	for _, statement := range statements {
		// It may lose a deadlock with rowrelay.
		testenv.Eventually(t, func() error {
			_, err := db.Exec(statement)
			if err != nil && !strings.Contains(strings.ToLower(err.Error()), "deadlock") {
				return testenv.Abort(err)
			}
			return err
		})
	}
}

// findings runs verify, and returns each target's differences as sorted lines.
func findings(t *testing.T, node *relay.Node, code int, flags ...string) (all [][]string) {
	t.Helper()
	var report struct {
		Targets []struct {
			Tables []struct {
				Table       string
				Differences []struct {
					Kind, Key string
					Columns   []string
				}
			}
		}
	}
	output := ask(t, node, code, append([]string{"verify", node.Name, "--json"}, flags...)...)
	must(t, json.NewDecoder(strings.NewReader(output)).Decode(&report))
	for _, target := range report.Targets {
		var lines []string
		for _, table := range target.Tables {
			for _, d := range table.Differences {
				_, name, _ := strings.Cut(table.Table, ".")
				lines = append(lines, fmt.Sprint(name, " ", d.Kind, " ", d.Key, " ", d.Columns))
			}
		}
		all = append(all, slices.Sorted(slices.Values(lines)))
	}
	return all
}

// quietOrders starts the ids of rows that no writer touches, so that a fault in them stays.
const quietOrders = 1 << 40

// faults take a number that no other has. Each gives its statement and its finding.
var faults = []func(n int) (string, string){
	changedOrder("note = concat(note, ' ')", "note"),
	changedOrder("note = 'Quiet'", "note"),
	changedOrder("placed = '2024-02-29 12:00:00.250001'", "placed"),
	changedOrder("total = NULL, revision = 1", "revision total"),
	func(n int) (string, string) {
		id := quietOrders + n
		return fmt.Sprint("DELETE FROM orders WHERE id = ", id), fmt.Sprintf("orders missing (id=%d) []", id)
	},
	func(n int) (string, string) {
		id := -quietOrders - n
		return fmt.Sprintf("INSERT INTO orders (id) VALUES (%d)", id), fmt.Sprintf("orders extra (id=%d) []", id)
	},
	func(n int) (string, string) {
		return fmt.Sprint("DELETE FROM visits WHERE seconds = ", -n), fmt.Sprintf(`visits missing (page="quiet", seconds=%d) []`, -n)
	},
	func(n int) (string, string) {
		return fmt.Sprintf("INSERT INTO visits VALUES ('quiet', %d)", -n), fmt.Sprintf(`visits extra (page="quiet", seconds=%d) []`, -n)
	},
}

func changedOrder(assignment, columns string) func(int) (string, string) {
	return func(n int) (string, string) {
		id := quietOrders + n
		return fmt.Sprintf("UPDATE orders SET %s WHERE id = %d", assignment, id), fmt.Sprintf("orders changed (id=%d) [%s]", id, columns)
	}
}

func TestVerifyUnderLoadFindsAndRepairsOnlyWhatIsWrong(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		seedShop(t, source)
		source.Exec(t, fmt.Sprintf(`INSERT INTO orders SELECT id + %d, 0, 1.5, placed, 'quiet' FROM orders WHERE id <= %d;
			INSERT INTO visits SELECT 'quiet', -id FROM orders WHERE id <= %[2]d`, quietOrders, *plantedFaults))
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := startMirror(t, source, targets...)
		node.CatchUp(t)
		stop := meanwhile(t, func(ctx context.Context) error { return writeShop(ctx, source) })
		for range *verifyRuns {
			findings(t, node, 0)
		}

		var want []string
		for n, kind := range rand.New(rand.NewPCG(1, 1)).Perm(*plantedFaults) {
			statement, finding := faults[kind%len(faults)](n + 1)
			for _, target := range targets {
				target.tamper(t, statement)
			}
			want = append(want, finding)
		}
		slices.Sort(want)
		for _, run := range []struct {
			code  int
			flags []string
		}{{1, nil}, {0, []string{"--repair"}}} {
			for i, got := range findings(t, node, run.code, run.flags...) {
				if !slices.Equal(got, want) {
					t.Errorf("%s %s: got %q, want %q", targets[i].Engine, run.flags, got, want)
				}
			}
		}
		stop()
		expectEqual(t, node, source, targets...)
		if strings.Contains(node.Output(), "orders needs a new copy") {
			t.Error("a table with a key was copied again")
		}
	})
}

func TestVerifyCatchesWhatTheStreamNeverHad(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	replica := sqliteTarget(t)
	endpoint := receiver.New(t)
	source.Exec(t, `CREATE TABLE codes (code varchar(9) CHARSET latin1, day date, body blob, secret int, PRIMARY KEY (day, code));
		INSERT INTO codes VALUES ('é', '2024-01-01', 'a', 1), ('it''s', '2024-01-01', 'b', 2), ('z', '2024-01-02', 'c', 3)`)
	node := relay.Mirror(t, source.URL(), replica.url, endpoint.URL(), "--exclude-column", "codes.secret")
	node.CatchUp(t)
	must(t, containsAll(ask(t, node, 2, "verify", node.Name), "target sqlite: equal, 3 rows", "target http: can't be compared"))
	source.Exec(t, `SET sql_log_bin = 0; UPDATE codes SET secret = 0;
		UPDATE codes SET body = 'x' WHERE code = 'é'; DELETE FROM codes WHERE body = 'b'`)
	differences := ask(t, node, 1, "verify", node.Name)
	must(t, containsAll(differences, `changed (day="2024-01-01", code="é"): body`, `extra (day="2024-01-01", code="it's")`))
	must(t, containsAll(ask(t, node, 0, "status"), "verified: different"))
	repaired := ask(t, node, 0, "verify", node.Name, "--target", "sqlite", "--repair", "--rate", "100")
	must(t, containsAll(repaired, "1 changed, 0 missing, 1 extra; repaired"))
	must(t, testenv.ExpectRows(replica.DB, "SELECT code, body FROM codes ORDER BY day", "é|x", "z|c"))

	// On a slow machine the idle target may notice this first, and copy the table before verify looks.
	testenv.Eventually(t, func() error {
		replica.tamper(t, "ALTER TABLE codes DROP body")
		repaired := ask(t, node, 0, "verify", node.Name, "--target", "sqlite", "--repair")
		return containsAll(repaired, "equal, 2 rows", "a column is gone from the target: body; repaired")
	})

	source.Exec(t, `SET sql_log_bin = 0; ALTER TABLE codes ADD unseen int DEFAULT 7`)
	must(t, containsAll(ask(t, node, 1, "verify", node.Name, "--target", "sqlite"), "columns that aren't mirrored: unseen"))
	report := strings.Join(strings.Fields(ask(t, node, 1, "verify", node.Name, "--target", "sqlite", "--json")), "")
	must(t, containsAll(report, `"missing_columns":["unseen"]`))
	node.CatchUp(t)
	if events, err := endpoint.Events(); err != nil || len(events) != 3 {
		t.Errorf("the endpoint has %v: %v", events, err)
	}
	must(t, containsAll(ask(t, node, 0, "verify", node.Name, "--target", "sqlite", "--repair"), "unseen; repaired"))
	must(t, testenv.ExpectRows(replica.DB, "SELECT code, unseen FROM codes ORDER BY day", "é|7", "z|7"))
}

func TestVerifyNeverCallsEqualWhatItCannotRead(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replica := source.Server.NewDatabase(t)
		line := testenv.NewProxy(t, replica.Server.Addr())
		node := relay.Mirror(t, source.URL(), replica.URLVia(line.Addr()))
		node.CatchUp(t)
		must(t, containsAll(ask(t, node, 2, "verify", node.Name, "--table", "nothing"), "matches none"))
		line.Cut()
		must(t, containsAll(ask(t, node, 2, "verify", node.Name), "can't be compared", "can't be reached"))
		node.Kill()
		ask(t, node, 2, "verify", node.Name)
	})
}

func TestVerifyOnASchedule(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	replica := sqliteTarget(t)
	node := relay.New(t)
	source.Exec(t, createItems)
	const config = "pipelines: [{name: %s, verify: {every: 1s}, source: {url: %q}, targets: [{url: %q}]}]"
	must(t, node.SetConfig(fmt.Sprintf(config, node.Name, source.URL(), replica.url)))
	node.Start(t)
	node.CatchUp(t)
	testenv.Eventually(t, func() error { return containsAll(ask(t, node, 0, "status"), "verified: equal as of") })
	replica.tamper(t, "DELETE FROM items")
	testenv.Eventually(t, func() error { return containsAll(ask(t, node, 0, "status"), "verified: different") })
}

func TestVerifyKnowsWhatTheUsersOwnTypesMakeOfValues(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, `
			CREATE TABLE own (id int PRIMARY KEY, flag smallint, price decimal(8,3), ratio double precision, day date,
				moment `+byEngine(source, "timestamp", "datetime(6)")+`, document json, word varchar(9), stamp varchar(30));
			INSERT INTO own VALUES
				(1, 1, 19.905, 0.1, '2024-02-29', '2024-02-29 10:00:00.987654', '{"b": 1.50, "a": [1e2]}', 'abc', '2024-02-29T10:00:00'),
				(2, 0, -0.001, 1e30, NULL, '2024-02-29 00:00:00', '[]', '007', NULL)`)
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := relay.New(t)
		node.SetMirror(source.URL(), targets[0].url, targets[1].url, targets[2].url, "--existing", "keep", "--strict=false")
		for i, columns := range []string{
			"flag boolean, price numeric(6,2), ratio real, day timestamptz, moment timestamp(0), " +
				"document jsonb, word char(5), stamp timestamp",
			"flag bit(2), price decimal(9,5), ratio float, day datetime, moment datetime(3), document json, word char(5), stamp datetime",
			"flag BOOLEAN, price NUMERIC, ratio TEXT, day DATE, moment DATETIME, document TEXT, word INTEGER, stamp TIMESTAMP",
		} {
			targets[i].tamper(t, "CREATE TABLE own (mine int, id bigint PRIMARY KEY, "+columns+")", "INSERT INTO own (id) VALUES (99)")
		}
		node.Start(t)
		node.CatchUp(t)
		findings(t, node, 0)
		for _, target := range targets {
			target.tamper(t, `UPDATE own SET mine = 1, price = 19.92, document = '{"a": 1}' WHERE id = 1`)
		}
		for i, got := range findings(t, node, 0, "--repair") {
			if !slices.Equal(got, []string{"own changed (id=1) [price document]"}) {
				t.Errorf("%s: got %q", targets[i].Engine, got)
			}
			must(t, testenv.ExpectRows(targets[i].DB, "SELECT id, mine FROM own ORDER BY id", "1|1", "2|NULL", "99|NULL"))
		}
	})
}

const createFamily = `CREATE TABLE parents (id int PRIMARY KEY);
	CREATE TABLE children (id int PRIMARY KEY, parent int, note varchar(9),
		FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE toys (id int PRIMARY KEY, child int, FOREIGN KEY (child) REFERENCES children (id) ON DELETE CASCADE)`

func TestCopyAndVerifyUnderCascades(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	replica := serverTarget(testenv.Postgres(t).NewDatabase(t))
	families := sized(5000, 20_000)
	source.Exec(t, createFamily, "INSERT INTO parents SELECT n FROM "+series(source, families),
		"INSERT INTO children SELECT id, id, '' FROM parents; INSERT INTO toys SELECT id, id FROM parents")
	random := rand.New(rand.NewPCG(1, 1))
	stop := repeatMeanwhile(t, source, 10*time.Millisecond, func() string {
		const script = "DELETE FROM parents WHERE id = %d; UPDATE parents SET id = -id WHERE id = %d"
		return fmt.Sprintf(script, 2+random.IntN(families), 2+random.IntN(families))
	})
	node := startMirror(t, source, replica)
	node.CatchUp(t)
	findings(t, node, 0)
	replica.tamper(t, "DELETE FROM toys WHERE id = 1")
	if got := findings(t, node, 0, "--repair"); !slices.Equal(got[0], []string{"toys missing (id=1) []"}) {
		t.Errorf("got %q", got)
	}
	stop()
	node.CatchUp(t)
	must(t, compare.Equal(compare.Server(source), replica.Side))
}
