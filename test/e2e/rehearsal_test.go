package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// checkup is what `check --json` prints for the source or a target.
type checkup struct {
	Errors, Warnings []string
	Sample           sample
}

type sample struct {
	Rows          int
	PartialTables int `json:"partial_tables"`
	Scan          bool
}

// checkups runs a check, and returns what it has found at the source and at each target.
func checkups(t *testing.T, args ...string) (all []checkup) {
	t.Helper()
	result := runCheck(t, append([]string{"--json"}, args...)...)
	if json.Unmarshal([]byte(result.Stdout), &all) != nil {
		t.Fatalf("want JSON, got %s", result)
	}
	return all
}

func TestCheckReadsASampleOrEveryRow(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		const rows = 60_000
		numbers := byEngine(source, "generate_series(1, 60000) AS numbers (n)",
			"(WITH RECURSIVE few (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM few WHERE n < 299) "+
				"SELECT a.n * 300 + b.n + 1 AS n FROM few a, few b WHERE a.n < 200) AS numbers")
		source.Exec(t, "CREATE TABLE keyed (id int PRIMARY KEY, size int, secret int)", "CREATE TABLE loose (id int, size int)",
			"INSERT INTO keyed SELECT n, 60000 - n, 987654 FROM "+numbers, "INSERT INTO loose SELECT id, size FROM keyed WHERE size < 700")
		other := testenv.Postgres(t).NewDatabase(t)
		other.Exec(t, "CREATE TABLE keyed (id int PRIMARY KEY, size int CHECK (size > 0))",
			"CREATE TABLE loose (id int, size int CHECK (size > 0))")
		other.Exec(t, "ALTER TABLE loose ADD FOREIGN KEY (size) REFERENCES keyed")
		args := []string{source.URL(), other.URL(), "--exclude-column", "keyed.secret"}
		expectCheck(t, 1, args, "tried a sample of", "lacks rows of 1 table; --scan",
			"loose: the target refuses the row", "1 row: (id=60000, size=0)")
		all := checkups(t, append(args, "--scan")...)
		if got := all[0].Sample; got != (sample{Rows: rows + 700, Scan: true}) {
			t.Errorf("the scan read %+v", got)
		}
		found := strings.Join(all[1].Errors, "\n")
		must(t, containsAll(found, "keyed: the target refuses the row", "1 row: (id=60000)", "finds no parent for the row, in 1 row"))
		if strings.Contains(found, "987654") {
			t.Errorf("an excluded value is shown: %s", found)
		}
	})
}

func TestCheckNamesValuesAndIndexesAndNothingElse(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		other := testenv.Shared(t, byEngine(source, testenv.EngineMySQL, testenv.EnginePostgres)).NewDatabase(t)
		endpoint := receiver.New(t)
		source.Exec(t, "CREATE TABLE days (id int PRIMARY KEY, day "+byEngine(source, "numeric(9)", "date")+", note varchar(9))",
			"INSERT INTO days VALUES (1, '20200101', 'a')")
		urls := []string{source.URL(), other.URL(), endpoint.URL()}
		for _, checkup := range checkups(t, urls...)[1:] {
			if len(checkup.Errors)+len(checkup.Warnings) > 0 {
				t.Errorf("clean rows got %+v", checkup)
			}
		}
		odd := byEngine(source, "NaN", "1987-06-00")
		source.Exec(t, byEngine(source, "CREATE INDEX by_part ON days (lower(note))", "CREATE INDEX by_part ON days (note(3))"),
			byEngine(source, "", "SET sql_mode = '';")+"INSERT INTO days VALUES (2, '"+odd+"', 'b')")
		named := fmt.Sprintf("in 1 row: (id=2) with %q", odd)
		strict := checkups(t, urls...)
		lenient := checkups(t, append(urls, "--strict=false")...)
		for n := 1; n < len(urls); n++ {
			must(t, containsAll(strings.Join(strict[n].Errors, "\n"), "column day", named, "--strict=false"))
			must(t, containsAll(strings.Join(lenient[n].Warnings, "\n"), "column day", named))
			if len(lenient[n].Errors) > 0 {
				t.Errorf("after the cure, got %q", lenient[n].Errors)
			}
		}
		must(t, containsAll(strings.Join(strict[1].Warnings, "\n"), "won't get these indexes", "by_part of"))
	})
}

func TestCheckFindsTablesThatAnotherTargetOrRunHas(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	other := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	twice := []string{source.URL(), other.URL(), strings.Replace(other.URL(), "127.0.0.1", "localhost", 1)}
	expectCheck(t, 1, twice, "public.items would be written by target")

	node := relay.Mirror(t, source.URL(), other.URL())
	node.CatchUp(t)
	node.Stop(t)
	other.Exec(t, "DELETE FROM _rowrelay_checkpoints")
	expectCheck(t, 1, []string{source.URL(), other.URL()}, "left behind", "--take-over")
	expectCheck(t, 0, []string{source.URL(), other.URL(), "--take-over"}, "Ready")
}

func TestCheckHasASharedTableMadeFirst(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	other := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	file := "sqlite:" + filepath.Join(t.TempDir(), "new.db")
	expectCheck(t, 1, []string{source.URL(), file, file, "--existing", "keep"}, "items would be shared", "create it in the target first")

	twice := []string{source.URL(), other.URL(), strings.Replace(other.URL(), "127.0.0.1", "localhost", 1), "--existing", "keep"}
	expectCheck(t, 1, twice, "public.items would be shared", "create it in the target first")
	other.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, name text)")
	expectCheck(t, 0, twice, "Ready")
	relay.Mirror(t, twice...).CatchUp(t)
	must(t, other.Expect(itemsQuery, "1 one", "2 two"))
}

func TestCheckSaysToStartOnlyAServerThatIsDown(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	other := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	other.Exec(t, "ALTER DATABASE "+other.Name+" SET default_transaction_read_only = on")
	down := receiver.New(t)
	down.Down()
	all := checkups(t, source.URL(), other.URL(), down.URL())
	got := all[1].Errors
	if len(got) != 1 || !strings.Contains(got[0], "read-only") || strings.Contains(got[0], "start the server") {
		t.Errorf("a read-only target got %q", got)
	}
	must(t, containsAll(strings.Join(all[2].Errors, "\n"), "start the server"))
}
