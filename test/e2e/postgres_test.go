package e2e

import (
	"fmt"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

const slotsHere = `pg_replication_slots WHERE database = current_database() AND NOT temporary`

func TestKeylessTableStaysWritable(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	replica := sqliteTarget(t)
	source.Exec(t, `CREATE TABLE hits (page text, n int); INSERT INTO hits VALUES ('a', 1), ('a', 1), ('b', 2)`)
	node := startMirror(t, source, replica)
	expectEqual(t, node, source, replica)
	node.Await(t, relay.Mentioning("hits"))

	source.Exec(t, `UPDATE hits SET n = n + 1; DELETE FROM hits WHERE page = 'b'; INSERT INTO hits VALUES ('c', 3)`)
	source.Exec(t, `CREATE TABLE later (n int)`, `INSERT INTO later VALUES (1)`, `UPDATE later SET n = 2`)
	must(t, source.Expect(`SELECT relreplident::text FROM pg_class WHERE relname = 'hits'`, "d"))
	// Only the statistics show these changes, and the server publishes those after a delay.
	testenv.Eventually(t, func() error {
		return source.Expect(`SELECT sum(n_tup_upd)::int FROM pg_stat_user_tables`, "4")
	})
	expectEqual(t, node, source, replica)
}

func TestSlotAdvancesWhileOnlyAnotherDatabaseIsBusy(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	busy := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	startMirror(t, source, sqliteTarget(t)).CatchUp(t)

	busy.Exec(t, `CREATE TABLE noise AS SELECT generate_series(1, 20000)`)
	head := busy.Value(t, `SELECT pg_current_wal_lsn()::text`)
	testenv.Eventually(t, func() error {
		// The server moves restart_lsn, which frees the WAL, only at the records that a checkpoint writes.
		busy.Exec(t, `INSERT INTO noise VALUES (0)`, `CHECKPOINT`)
		query := fmt.Sprintf(`SELECT confirmed_flush_lsn >= '%[1]s', restart_lsn >= '%[1]s' FROM `+slotsHere, head)
		return source.Expect(query, "true|true")
	})
}

func TestStopNamesTheSlotAndRemoveDropsIt(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems+`; CREATE PUBLICATION not_ours FOR TABLE items`)
	node := startMirror(t, source, sqliteTarget(t))
	node.CatchUp(t)
	slot := source.Value(t, `SELECT slot_name FROM `+slotsHere)
	must(t, containsAll(node.Stop(t).String(), slot))

	node.Start(t)
	node.CatchUp(t)
	result, err := node.Command(testenv.Patience, "remove", node.Name)
	if err != nil || result.Code != 0 {
		t.Fatalf("remove: %v %s", err, result)
	}
	must(t, source.Expect(`SELECT slot_name FROM `+slotsHere))
	must(t, source.Expect(`SELECT pubname FROM pg_publication`, "not_ours"))
}

func TestValueThatNamesAMissingTableHoldsTheTarget(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	replica := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, `CREATE TABLE jobs (id int PRIMARY KEY, subject regclass); CREATE TABLE later (id int PRIMARY KEY)`,
		`CREATE VIEW unmirrored AS SELECT 1`, `INSERT INTO jobs VALUES (1, 'later'), (2, 'unmirrored')`)
	node := relay.Mirror(t, source.URL(), replica.URL())
	node.Await(t, relay.Mentioning("create that in the target"))
	node.Await(t, relay.Mentioning("unmirrored"))

	replica.Exec(t, `CREATE VIEW unmirrored AS SELECT 1`)
	node.CatchUp(t)
	must(t, replica.Expect(`SELECT subject::text FROM jobs ORDER BY id`, "later", "unmirrored"))
}
