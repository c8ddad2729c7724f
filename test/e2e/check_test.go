package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

func expectCheck(t *testing.T, code int, args []string, words ...string) {
	t.Helper()
	result := runCheck(t, args...)
	if result.Code != code || strings.Contains(result.String(), testenv.Password) {
		t.Fatalf("want exit %d and no password, got %s", code, result)
	}
	must(t, containsAll(result.Stdout, words...))
}

func TestCheckFindsAllAtOnceAndChangesNothing(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		other := testenv.Shared(t, byEngine(source, testenv.EngineMySQL, testenv.EnginePostgres)).NewDatabase(t)
		file := filepath.Join(t.TempDir(), "new.db")
		endpoint := receiver.New(t)
		source.Exec(t, createItems, "CREATE TABLE loose (day date)", "CREATE TABLE notes (id int PRIMARY KEY, body varchar(99))")
		other.Exec(t, createItems, "CREATE TABLE notes (id int PRIMARY KEY, body varchar(5))")
		urls := []string{source.URL(), other.URL(), "sqlite:" + file, endpoint.URL()}
		endpoint.Down()
		expectCheck(t, 1, append(urls, source.URL()), "ok, 3 tables", "items in the target has rows", "--existing", "loose has no",
			"ALTER TABLE", "too short", "can't reach", "the source's own database", byEngine(source, "max_slot_wal_keep_size", "row_id"))
		must(t, endpoint.Up())
		expectCheck(t, 0, append(urls, "--existing", "replace"), "Ready")

		if _, err := os.Stat(file); err == nil || endpoint.Refusals() > 0 {
			t.Error("a target was touched")
		}
		must(t, other.Expect("SELECT count(*) FROM information_schema.tables WHERE table_schema IN ('public', '"+other.Name+"')", "2"))
		if isPostgres(source) {
			must(t, source.Expect("SELECT count(*) FROM pg_publication", "0"))
			must(t, source.Expect("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0"))
		}
		node := relay.Mirror(t, source.URL(), other.URL(), "--existing", "replace", "--table", "items")
		node.CatchUp(t)
		expectCheck(t, 0, []string{source.URL(), other.URL(), "--name", node.Name, "--table", "items"}, "Ready")
	})
}

func TestCheckGivesTheHostsOwnCures(t *testing.T) {
	t.Parallel()
	db := testenv.StartPostgres(t, "wal_level=replica", "max_replication_slots=0", "rds.logical_replication=off").NewDatabase(t)
	expectCheck(t, 1, []string{db.URL()}, "set rds.logical_replication to 1 in the DB parameter group", "no free replication slot")
}

func TestCheckFindsAShortBinlogAndEachMissingGrant(t *testing.T) {
	t.Parallel()
	db := testenv.StartMySQL(t, "binlog_expire_logs_seconds=3600", "binlog_format=MIXED").NewDatabase(t)
	db.Exec(t, createItems, "CREATE USER reader IDENTIFIED BY '"+testenv.Password+"'; GRANT SELECT ON "+db.Name+".* TO reader")
	expectCheck(t, 1, []string{strings.Replace(db.URL(), "root", "reader", 1)},
		"binlog_format = 'ROW'", "kept for only 1h", "GRANT REPLICATION SLAVE", "GRANT LOCK TABLES")
}
