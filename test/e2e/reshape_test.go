package e2e

import (
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestChainGoesOnThroughChangesOfKey(t *testing.T) {
	forEachEngine(t, func(t *testing.T, a *testenv.Database) {
		b := a.Server.NewDatabase(t)
		c := serverTarget(a.Server.NewDatabase(t))
		a.Exec(t, `CREATE TABLE items (id int PRIMARY KEY, n int NOT NULL); INSERT INTO items VALUES (1, 10), (2, 20), (3, 30), (4, 40)`)
		first := startMirror(t, a, serverTarget(b))
		first.CatchUp(t)
		second := startMirror(t, b, c)
		second.CatchUp(t)
		dropKey := byEngine(a, "REPLICA IDENTITY FULL, DROP CONSTRAINT items_pkey", "DROP PRIMARY KEY")
		serial := byEngine(a, "serial", "int AUTO_INCREMENT")
		for _, change := range []string{dropKey, "ADD PRIMARY KEY (id)", dropKey + ", ADD number " + serial + " PRIMARY KEY"} {
			a.Exec(t, "BEGIN; ALTER TABLE items "+change+"; UPDATE items SET n = n + 1; DELETE FROM items WHERE id = n - 39; COMMIT")
			expectEqual(t, first, a, serverTarget(b))
			expectEqual(t, second, a, c)
		}
	})
}

func TestExcludingATableFreesItsRefusedAlter(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	replica := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems, `CREATE TABLE good (id int PRIMARY KEY)`)
	node := startMirror(t, source, serverTarget(replica))
	node.CatchUp(t)
	replica.Exec(t, `CREATE VIEW report AS SELECT name FROM items`)
	source.Exec(t, `ALTER TABLE items DROP name`, `INSERT INTO items VALUES (3)`, `INSERT INTO good VALUES (1)`)
	node.Await(t, relay.Mentioning("exclude table public.items"))
	node.Stop(t)

	node.Args = append(node.Args, "--exclude-table", "items")
	node.Start(t)
	node.CatchUp(t)
	must(t, testenv.ExpectRows(replica.DB, "SELECT id FROM good", "1"))
}
