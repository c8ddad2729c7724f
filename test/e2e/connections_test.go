package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// account is a user with all rights to a database, and none that exempt it from a limit.
type account struct {
	*testenv.Database
	user string
}

func newAccount(t *testing.T, db *testenv.Database, connections int) account {
	t.Helper()
	a := account{db, db.NewUser(t)}
	db.Exec(t, byEngine(db, "ALTER ROLE "+a.user+" REPLICATION", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+a.user))
	a.limit(t, connections)
	return a.on(t, db)
}

// on returns the same account with all rights to another database.
func (a account) on(t *testing.T, db *testenv.Database) account {
	t.Helper()
	db.Exec(t, byEngine(db, "ALTER DATABASE "+db.Name+" OWNER TO "+a.user+"; GRANT ALL ON SCHEMA public TO "+a.user,
		"GRANT ALL ON "+db.Name+".* TO "+a.user))
	return account{db, a.user}
}

func (a account) limit(t *testing.T, connections int) {
	t.Helper()
	a.Exec(t, fmt.Sprintf(byEngine(a.Database, "ALTER ROLE %s CONNECTION LIMIT %d", "ALTER USER %s WITH MAX_USER_CONNECTIONS %d"),
		a.user, connections))
}

func (a account) url() string { return a.URLAs(a.user, testenv.Password) }

// change runs statements so that the account owns what they make.
func (a account) change(t *testing.T, statements ...string) {
	t.Helper()
	a.Exec(t, byEngine(a.Database, "SET ROLE "+a.user+"; ", "")+strings.Join(statements, "; "))
}

func (a account) limitName() string {
	return byEngine(a.Database, "CONNECTION LIMIT", "MAX_USER_CONNECTIONS")
}

// The documented numbers.
const targetConnections = 2

func sourceConnections(db *testenv.Database) int { return byEngine(db, 2, 3) }

var limitCure = regexp.MustCompile(`(?m)run: (ALTER (?:ROLE|USER|DATABASE) .*(?:LIMIT|CONNECTIONS) \d+)$`)

// followLimitCures expects a check to refuse with some words, and does what it says.
func followLimitCures(t *testing.T, db *testenv.Database, urls []string, words ...string) {
	t.Helper()
	result := runCheck(t, urls...)
	if result.Code != 1 || strings.Contains(result.Stdout, "start the server") {
		t.Fatalf("want exit 1 for the limit, got %s", result)
	}
	must(t, containsAll(result.Stdout, words...))
	for _, cure := range limitCure.FindAllStringSubmatch(result.Stdout, -1) {
		db.Exec(t, cure[1])
	}
	expectCheck(t, 0, urls, "Ready")
}

func expectNoRefusal(t *testing.T, node *relay.Node) {
	t.Helper()
	if output := node.Output(); strings.Contains(output, "is reached") {
		t.Errorf("a limit was reached:\n%s", output)
	}
}

const manyRows = `INSERT INTO many WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 100)
	SELECT a.n * 100 + b.n FROM r a, r b`

func TestAllWorksWithTheFewestConnections(t *testing.T) {
	forEachServer(t, func(t *testing.T, db *testenv.Database) {
		source := newAccount(t, db, sourceConnections(db)-1)
		copied := newAccount(t, db.Server.NewDatabase(t), targetConnections)
		source.change(t, createItems, "CREATE TABLE many (id int PRIMARY KEY)", manyRows,
			"CREATE TABLE loose (a int)", "CREATE TABLE slack (a int)"+byEngine(db, "", " ENGINE=MyISAM"),
			"INSERT INTO loose VALUES (1)", "INSERT INTO slack VALUES (1)")
		if isPostgres(db) {
			source.change(t, "CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 2'",
				"CREATE FUNCTION by_path(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN twice(n); END'",
				"ALTER TABLE items ADD doubled int GENERATED ALWAYS AS (by_path(id)) STORED")
		}
		targets := []target{{copied.url(), serverTarget(copied.Database).Side}, sqliteTarget(t)}
		urls := []string{source.url(), targets[0].url, targets[1].url}
		needs := fmt.Sprint("rowrelay needs ", sourceConnections(db))
		expectRefusal(t, relay.Mirror(t, urls...), source.limitName(), needs)
		copied.limit(t, targetConnections-1)
		followLimitCures(t, db, urls, source.limitName(), needs, "allows 1 and rowrelay needs 2")

		node := relay.Mirror(t, urls...)
		expectEqual(t, node, db, targets...)
		// A trigger of the target's own has the source asked about its triggers.
		copied.Exec(t, byEngine(db, "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'; "+
			"CREATE TRIGGER own BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION pass()",
			"CREATE TRIGGER own BEFORE INSERT ON items FOR EACH ROW SET @seen = 1"))
		source.change(t, "INSERT INTO items (id) VALUES (3)", "ALTER TABLE loose ADD b int", "INSERT INTO loose VALUES (2, 2)",
			"CREATE TABLE later (a int)", "INSERT INTO later VALUES (1)")
		expectEqual(t, node, db, targets...)
		if strings.Contains(node.Output(), "can no longer be computed") {
			t.Error("the generated column was computed without the database's search path")
		}

		ask(t, node, 0, "resync", node.Name)
		node.Kill()
		node.Start(t)
		expectEqual(t, node, db, targets...)
		ask(t, node, 0, "verify", node.Name)
		ask(t, node, 0, "remove", node.Name)
		if isPostgres(db) {
			must(t, db.Expect("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0"))
		}
	})
}

func TestOneAccountServesAsSourceAndTarget(t *testing.T) {
	forEachEngine(t, func(t *testing.T, db *testenv.Database) {
		both := sourceConnections(db) + targetConnections
		source := newAccount(t, db, both-1)
		copied := source.on(t, db.Server.NewDatabase(t))
		source.change(t, createItems, "CREATE TABLE loose (a int)", "INSERT INTO loose VALUES (1)")
		urls := []string{source.url(), copied.url()}
		followLimitCures(t, db, urls, source.limitName(), fmt.Sprint("needs ", both, " for the source and the targets"))
		node := relay.Mirror(t, urls...)
		expectEqual(t, node, db, serverTarget(copied.Database))
		ask(t, node, 0, "verify", node.Name)
		expectNoRefusal(t, node)
	})
}

func TestALoweredConnectionLimitIsNoticed(t *testing.T) {
	forEachEngine(t, func(t *testing.T, db *testenv.Database) {
		source := newAccount(t, db, 100)
		file := sqliteTarget(t)
		source.change(t, createItems, "CREATE TABLE loose (a int)", "INSERT INTO loose VALUES (1)")
		node := relay.Mirror(t, source.url(), file.url)
		expectEqual(t, node, db, file)
		source.limit(t, sourceConnections(db)-1)
		node.Await(t, relay.Mentioning("the connection limit is too low"))
		ask(t, node, 0, "resync", node.Name)
		node.Await(t, relay.Mentioning("is reached"))
		// The connections that were only for speed must have been given up.
		source.limit(t, sourceConnections(db))
		expectEqual(t, node, db, file)
	})
}

func TestTheSessionsOfAVanishedNodeDontUseUpTheLimit(t *testing.T) {
	forEachEngine(t, func(t *testing.T, db *testenv.Database) {
		source := newAccount(t, db, sourceConnections(db))
		file := sqliteTarget(t)
		source.change(t, createItems, "CREATE TABLE loose (a int)", "INSERT INTO loose VALUES (1)")
		proxy := testenv.NewProxy(t, db.Server.Addr())
		proxied, err := url.Parse(source.url())
		must(t, err)
		proxied.Host = proxy.Addr()
		node := relay.Mirror(t, proxied.String(), file.url)
		expectEqual(t, node, db, file)
		// The server hears nothing of the node's end.
		proxy.BlackHole(testenv.BothWays)
		node.Kill()
		// What is left of the limit goes, as if a copy had been under way.
		if isPostgres(db) {
			source.limit(t, 1)
		}
		node.SetMirror(source.url(), file.url)
		node.Start(t)
		source.change(t, "INSERT INTO items VALUES (3, 'three')")
		expectEqual(t, node, db, file)
		source.limit(t, sourceConnections(db))
		ask(t, node, 0, "resync", node.Name)
		expectEqual(t, node, db, file)
	})
}
