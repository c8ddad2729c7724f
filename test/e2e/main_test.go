package e2e

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/sqlitefile"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var large = flag.Bool("large", false, "give the tests under load their large tables and fast writers")

// sized chooses a table's size, or a writer's pace.
func sized(usually, ifLarge int) int {
	if *large {
		return ifLarge
	}
	return usually
}

var engines = []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL}

// forEachEngine runs a test on a new database of each shared server.
func forEachEngine(t *testing.T, test func(t *testing.T, db *testenv.Database)) {
	forEach(t, engines, test)
}

// forEachServer is forEachEngine with MariaDB too.
func forEachServer(t *testing.T, test func(t *testing.T, db *testenv.Database)) {
	forEach(t, []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL, testenv.EngineMariaDB}, test)
}

func forEach(t *testing.T, engines []testenv.Engine, test func(t *testing.T, db *testenv.Database)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, testenv.Shared(t, engine).NewDatabase(t))
		})
	}
}

func isPostgres(db *testenv.Database) bool { return db.Server.Engine == testenv.EnginePostgres }

// byEngine chooses between what PostgreSQL needs and what MySQL does.
func byEngine[T any](db *testenv.Database, postgres, mysql T) T {
	if isPostgres(db) {
		return postgres
	}
	return mysql
}

// target is a database target: what rowrelay is given, and what a test reads.
type target struct {
	url string
	compare.Side
}

func serverTarget(db *testenv.Database) target { return target{db.URL(), compare.Server(db)} }

func sqliteTarget(t *testing.T) target {
	file := sqlitefile.New(t)
	return target{file.URL(), compare.SQLite(file.DB)}
}

// everyTarget is a new database of each kind. MySQL's has a default character set that can't hold all text.
func everyTarget(t *testing.T, postgres, mysql *testenv.Server) []target {
	return []target{serverTarget(postgres.NewDatabase(t)), serverTarget(mysql.NewDatabase(t, "CHARACTER SET latin1")), sqliteTarget(t)}
}

func startMirror(t *testing.T, source *testenv.Database, targets ...target) *relay.Node {
	t.Helper()
	args := []string{source.URL()}
	for _, target := range targets {
		args = append(args, target.url)
	}
	return relay.Mirror(t, args...)
}

// expectEqual waits as a user would, then compares once: `wait` is under test too.
func expectEqual(t *testing.T, node *relay.Node, source *testenv.Database, targets ...target) {
	t.Helper()
	node.CatchUp(t)
	for _, target := range targets {
		if err := compare.Equal(compare.Server(source), target.Side); err != nil {
			t.Errorf("%s to %s: %v", source.Server.Engine, target.Engine, err)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

const createItems = `CREATE TABLE items (id int PRIMARY KEY, name varchar(40)); INSERT INTO items VALUES (1, 'one'), (2, 'two')`

// ask runs a command, which must exit so, and returns what it printed.
func ask(t *testing.T, node *relay.Node, code int, args ...string) string {
	t.Helper()
	result, err := node.Command(testenv.Patience, args...)
	must(t, err)
	if result.Code != code || strings.Contains(result.String(), testenv.Password) {
		t.Fatalf("%s: want exit %d and no password, got %s", args, code, result)
	}
	return result.Stdout + result.Stderr
}

// runCheck runs `rowrelay check`.
func runCheck(t *testing.T, args ...string) relay.Result {
	t.Helper()
	return relay.Run(t, nil, append([]string{"check"}, args...)...)
}

// meanwhile runs a writer until the returned function is called, or the test ends.
func meanwhile(t *testing.T, write func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer errgroup.Group
	writer.Go(func() error { return write(ctx) })
	stop = func() {
		cancel()
		must(t, writer.Wait())
	}
	t.Cleanup(stop)
	return stop
}

// repeatMeanwhile is meanwhile for one script after another, on one connection. It rests between two,
// since a writer that doesn't would take the processor from rowrelay.
func repeatMeanwhile(t *testing.T, db *testenv.Database, rest time.Duration, nextScript func() string) (stop func()) {
	session := db.Session(t)
	return meanwhile(t, func(ctx context.Context) error {
		for ctx.Err() == nil {
			if _, err := session.ExecContext(context.WithoutCancel(ctx), nextScript()); err != nil {
				return err
			}
			time.Sleep(rest)
		}
		return nil
	})
}

// expectRefusal checks that a node ends with one line that has all the words.
func expectRefusal(t *testing.T, node *relay.Node, words ...string) {
	t.Helper()
	result := node.Finish(t)
	if result.Code != 1 || strings.Count(result.Stderr, "\n") != 1 {
		t.Fatalf("want exit 1 and one line, got %s", result)
	}
	must(t, containsAll(result.Stderr, words...))
}

func containsAll(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			return fmt.Errorf("%q is missing from: %s", word, text)
		}
	}
	return nil
}

func atLeast[N int | int64](what string, got, want N) error {
	if got < want {
		return fmt.Errorf("%d %s, want at least %d", got, what, want)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
