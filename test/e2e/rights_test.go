package e2e

import (
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// userWith makes a user, and returns its URL. In the script, $user and $db stand for the names.
func userWith(t *testing.T, db *testenv.Database, script string) string {
	user := db.NewUser(t)
	db.Exec(t, strings.NewReplacer("$user", user, "$db", db.Name).Replace(script))
	return db.URLAs(user, testenv.Password)
}

// modestTargets may only create and write tables.
func modestTargets(t *testing.T) []target {
	postgres := testenv.Postgres(t).NewDatabase(t)
	mysql := testenv.MySQL(t).NewDatabase(t)
	targets := []target{serverTarget(postgres), serverTarget(mysql)}
	targets[0].url = userWith(t, postgres, `GRANT USAGE, CREATE ON SCHEMA public TO $user`)
	targets[1].url = userWith(t, mysql, `GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX ON $db.* TO $user`)
	return targets
}

const (
	mysqlReader    = `GRANT SELECT ON $db.* TO $user; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $user; `
	mysqlLocker    = `GRANT SELECT, LOCK TABLES ON $db.* TO $user; `
	postgresReader = `ALTER ROLE $user REPLICATION; GRANT SELECT ON ALL TABLES IN SCHEMA public TO $user; `
	postgresOwner  = `ALTER ROLE $user REPLICATION; ALTER TABLE items OWNER TO $user; GRANT CREATE ON DATABASE $db TO $user; `
)

func TestNoSuperuser(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		engine testenv.Engine
		grants string
		flags  []string
	}{
		{"table owner", testenv.EnginePostgres, postgresOwner, nil},
		{
			"publication of a DBA", testenv.EnginePostgres,
			postgresReader + `CREATE PUBLICATION kept FOR TABLE items`, []string{"--publication", "kept"},
		},
		{"LOCK TABLES", testenv.EngineMySQL, mysqlReader + `GRANT LOCK TABLES ON $db.* TO $user`, nil},
		{"RELOAD", testenv.EngineMySQL, mysqlReader + `GRANT RELOAD ON *.* TO $user`, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source := testenv.Shared(t, c.engine).NewDatabase(t)
			targets := modestTargets(t)
			source.Exec(t, createItems)
			node := relay.Mirror(t, append([]string{userWith(t, source, c.grants), targets[0].url, targets[1].url}, c.flags...)...)
			expectEqual(t, node, source, targets...)
			source.Exec(t, `UPDATE items SET id = 3 WHERE id = 1`, `ALTER TABLE items ADD COLUMN price int DEFAULT 5`,
				`INSERT INTO items VALUES (4, 'four', 6)`)
			expectEqual(t, node, source, targets...)
			source.Exec(t, `TRUNCATE TABLE items`, `INSERT INTO items VALUES (5, 'five', 7)`)
			expectEqual(t, node, source, targets...)
		})
	}
}

func TestPublicationOfADBAIsReportedButNotAltered(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems+`; CREATE TABLE left_out (id int PRIMARY KEY); CREATE PUBLICATION kept FOR TABLE items`)
	node := relay.Mirror(t, source.URL(), sqliteTarget(t).url, "--publication", "kept")
	node.Await(t, relay.Mentioning("left_out"))
	must(t, source.Expect(`SELECT pubname, tablename FROM pg_publication_tables`, "kept|items"))
}

func TestMissingRightIsRefusedWithItsCure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		engine testenv.Engine
		grants string
		words  []string
	}{
		{"REPLICATION", testenv.EnginePostgres, postgresOwner + `ALTER ROLE $user NOREPLICATION`, []string{"ALTER ROLE", "REPLICATION"}},
		{"ownership", testenv.EnginePostgres, postgresReader, []string{"PUBLICATION"}},
		{"SELECT", testenv.EnginePostgres, postgresOwner + `REVOKE SELECT ON items FROM $user`, []string{"GRANT SELECT", "items"}},
		{"row security", testenv.EnginePostgres, postgresOwner + `ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
			CREATE POLICY odd ON items USING (id % 2 = 1)`, []string{"items", "security"}},
		{"REPLICATION SLAVE", testenv.EngineMySQL, mysqlLocker + `GRANT REPLICATION CLIENT ON *.* TO $user`,
			[]string{"GRANT", "REPLICATION SLAVE"}},
		{"REPLICATION CLIENT", testenv.EngineMySQL, mysqlLocker + `GRANT REPLICATION SLAVE ON *.* TO $user`,
			[]string{"GRANT", "REPLICATION CLIENT"}},
		{"a lock", testenv.EngineMySQL, mysqlReader, []string{"GRANT", "LOCK TABLES"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source := testenv.Shared(t, c.engine).NewDatabase(t)
			replica := sqliteTarget(t)
			source.Exec(t, createItems)
			expectRefusal(t, relay.Mirror(t, userWith(t, source, c.grants), replica.url), c.words...)
			if rows, err := testenv.QueryRows(replica.DB, `SELECT * FROM items`); err == nil && len(rows) > 0 {
				t.Errorf("the target got %q", rows)
			}
		})
	}
}

func TestTargetWithoutTheRightToCreateIsRefused(t *testing.T) {
	forEachEngine(t, func(t *testing.T, replica *testenv.Database) {
		source := replica.Server.NewDatabase(t)
		source.Exec(t, createItems)
		url := userWith(t, replica, byEngine(replica, `REVOKE CREATE ON SCHEMA public FROM PUBLIC`, `GRANT SELECT ON $db.* TO $user`))
		expectRefusal(t, relay.Mirror(t, source.URL(), url), "GRANT", "CREATE")
	})
}
