package e2e

import (
	"fmt"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestOnceExitsWhenLevelAndResumes(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		replica := sqliteTarget(t)
		node := relay.New(t)
		node.SetMirror(source.URL(), replica.url, "--once")
		for _, step := range []struct {
			script string
			want   []string
		}{
			{createItems, []string{"1|one", "2|two"}},
			{`DELETE FROM items WHERE id = 1; INSERT INTO items VALUES (3, NULL)`, []string{"2|two", "3|NULL"}},
		} {
			source.Exec(t, step.script)
			node.Start(t)
			if result := node.Finish(t); result.Code != 0 {
				t.Fatal(result)
			}
			must(t, testenv.ExpectRows(replica.DB, `SELECT id, name FROM items ORDER BY id`, step.want...))
		}
	})
}

func TestTablePatterns(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems+`; CREATE TABLE secrets (id int PRIMARY KEY); INSERT INTO secrets VALUES (1)`)
		replica := sqliteTarget(t)
		node := relay.Mirror(t, source.URL(), replica.url, "--table", "item*", "--table", "misspelt")
		node.Await(t, relay.Mentioning("misspelt"))
		source.Exec(t, `CREATE TABLE item_tags (id int PRIMARY KEY)`, `INSERT INTO item_tags VALUES (7); INSERT INTO secrets VALUES (2)`)
		node.CatchUp(t)
		must(t, testenv.ExpectRows(replica.DB, `SELECT id FROM items UNION ALL SELECT id FROM item_tags ORDER BY 1`, "1", "2", "7"))
		must(t, testenv.ExpectRows(replica.DB, `SELECT name FROM sqlite_schema WHERE name = 'secrets'`))
	})
}

func TestRunFromAFileWithAPasswordInTheEnvironment(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	replica := sqliteTarget(t)
	node := relay.New(t)
	source.Exec(t, createItems)
	node.Env = append(node.Env, "SHOP_PASSWORD="+testenv.Password)
	must(t, node.SetConfig(fmt.Sprintf(`
pipelines:
  - name: %s
    source:
      url: mysql://root:${SHOP_PASSWORD}@%s/%s
    targets:
      - {name: reporting, url: %q}`, node.Name, source.Server.Addr(), source.Name, replica.url)))
	node.Start(t)
	expectEqual(t, node, source, replica)
	node.Await(t, relay.InState("streaming"))

	status, err := node.Status()
	must(t, err)
	if status.Node == "" || status.Leader != status.Node {
		t.Errorf("the node doesn't lead: %+v", status)
	}
	if targets := status.Pipelines[0].Targets; len(targets) != 1 || targets[0].Name != "reporting" {
		t.Errorf("want the target reporting, got %+v", targets)
	}
	node.Stop(t)
}

func TestServersThatAreDownAreWaitedFor(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replica := source.Server.NewDatabase(t)
		toSource := testenv.NewProxy(t, source.Server.Addr())
		toTarget := testenv.NewProxy(t, source.Server.Addr())
		toSource.Cut()
		toTarget.Cut()
		node := relay.Mirror(t, source.URLVia(toSource.Addr()), replica.URLVia(toTarget.Addr()))
		node.Await(t, relay.InState("waiting"))
		toSource.Heal()
		toTarget.Heal()
		expectEqual(t, node, source, serverTarget(replica))

		toSource.Cut()
		source.Exec(t, `INSERT INTO items VALUES (3, 'meanwhile')`)
		node.Await(t, relay.InState("waiting"))
		toSource.Heal()
		expectEqual(t, node, source, serverTarget(replica))
	})
}

func TestTLSFromTheURL(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.StartServer(t, engine, testenv.WithTLS)
			source := server.NewDatabase(t)
			replica := server.NewDatabase(t)
			source.Exec(t, createItems)
			if !isPostgres(source) {
				source.Exec(t, `SET GLOBAL require_secure_transport = ON`)
			}
			verify := byEngine(source, "?sslmode=verify-full&sslrootcert=", "?ssl-mode=verify_identity&ssl-ca=")
			expectRefusal(t, relay.Mirror(t, source.URL()+verify+testenv.NewCA(t).File, sqliteTarget(t).url), "certificate")

			node := relay.Mirror(t, source.URL()+verify+server.CA.File, replica.URL()+verify+server.CA.File)
			node.CatchUp(t)
			source.Exec(t, `INSERT INTO items VALUES (3, 'streamed')`)
			expectEqual(t, node, source, serverTarget(replica))
			if isPostgres(source) {
				must(t, source.Expect(`SELECT bool_and(ssl) FROM pg_stat_replication JOIN pg_stat_ssl USING (pid)`, "true"))
			}
		})
	}
}
