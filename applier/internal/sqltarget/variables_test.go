package sqltarget_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// setGlobal changes variables of a private server until the test ends.
func (r *rig) setGlobal(settings ...string) {
	r.Helper()
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, " ")
		r.exec("SET GLOBAL " + setting)
		r.Cleanup(func() { r.exec("SET GLOBAL " + name + " = DEFAULT") })
	}
}

func TestMySQLVariables(t *testing.T) {
	t.Parallel()
	for engine, keySettings := range map[testenv.Engine][]string{
		testenv.EngineMySQL:   {"sql_require_primary_key = ON", "sql_generate_invisible_primary_key = ON"},
		testenv.EngineMariaDB: {"innodb_force_primary_key = ON"},
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.StartServer(t, engine, "innodb_flush_log_at_trx_commit=0", "sync_binlog=0")
			run := func(name string, test func(r *rig)) {
				t.Run(name, func(t *testing.T) {
					r := rigOn(t, server)
					r.asPlainUser()
					defer r.stop()
					test(r)
				})
			}
			for _, setting := range keySettings {
				run(setting, func(r *rig) { testMadeUpKeys(r, setting) })
				run("later "+setting, func(r *rig) { testKeysWantedLater(r, setting) })
			}
			if engine == testenv.EngineMySQL {
				run("the server's own key", testServersOwnKey)
			}
			run("awkward", testAwkwardVariables)
			run("binlog cache", testBinlogCache)
			run("check", testSettingsThatCheckRefuses)
		})
	}
}

func testMadeUpKeys(r *rig, setting string) {
	r.setGlobal(setting)
	hits := table(1, "hits", "n int", "my_row_id int")
	hashed := table(2, "hashed", "k text key", "n int")
	r.copy(hits, "1|0", "1|0", "2|0", "2|0")
	r.copy(hashed, "a|1")
	r.Commit(remove(hits, "1|0"), update(hits, "2|0", "3|0"), update(hashed, "", "a|2"))
	r.expect("SELECT * FROM hits", "1|0", "2|0", "3|0")
	r.has("SELECT * FROM hashed", "a|2")

	for _, key := range [][]string{
		{"n int key", "my_row_id int"},
		{"n int", "my_row_id int"},
		{"n int", "rowrelay_row int was=my_row_id"},
		{"n int key", "rowrelay_row int key"},
	} {
		hits = altered(hits, key...)
		r.Commit(define(hits), update(hits, "3|0", "4|0"), update(hits, "4|0", "3|0"))
		r.expect("SELECT * FROM hits", "1|0", "2|0", "3|0")
	}

	// These go through staging, and have their rows converted or replaced.
	hits = altered(hits, "n short")
	hashed = altered(hashed, "k int key", "n int")
	r.copy(hits, "x", "x")
	r.copy(hashed, "5|5")
	r.expect("SELECT * FROM hits", "x", "x")
	r.has("SELECT * FROM hashed", "5|5")
	r.exec("GRANT TRIGGER ON " + r.server.Name + ".* TO " + r.user()) // which allows a shadow table
	r.stop()
	r.copy(altered(hits, "n int key"), "1", "2")
	r.expect("SELECT * FROM hits", "1", "2")
	r.tablesAre("hits", "hashed")
}

func (r *rig) user() string {
	user, _, _ := strings.Cut(strings.TrimPrefix(r.options.URL, "mysql://"), ":")
	return user
}

func testKeysWantedLater(r *rig, setting string) {
	r.exec("CREATE TABLE theirs (n int)", "GRANT TRIGGER ON "+r.server.Name+".* TO "+r.user())
	hits := table(1, "hits", "n int")
	theirs := table(2, "theirs", "n int")
	r.copy(hits, "1", "1")
	r.copy(theirs, "1", "1")
	r.catchUp()
	r.setGlobal(setting)
	r.stop()
	hits = altered(hits, "n bigint", "v int fill=5")
	theirs = altered(theirs, "n int", "v int fill=5")
	hits.Indexes = []schema.Index{{Name: "by_v", Columns: []schema.ColumnID{hits.Columns[1].ID}}}
	r.Commit(define(hits), define(theirs), remove(hits, "1|5"), remove(theirs, "1|5"))
	r.expect("SELECT * FROM hits UNION ALL SELECT * FROM theirs", "1|5", "1|5")
	if r.Warnings() != "" {
		r.Fatal(r.Warnings())
	}

	name, _, _ := strings.Cut(setting, " ")
	r.exec("SET GLOBAL " + name + " = OFF")
	r.stop()
	r.Commit(define(altered(hits, "n bigint key", "v int")))
	r.expect("SELECT column_name FROM information_schema.columns WHERE table_schema = database() AND table_name = 'hits'", "n", "v")
}

// testServersOwnKey has tables with MySQL's my_row_id: one of the user's, and one as an earlier release made it.
func testServersOwnKey(r *rig) {
	hits := table(1, "hits", "n int")
	theirs := table(2, "theirs", "n int")
	r.copy(hits, "1")
	r.catchUpAndStop()
	r.setGlobal("sql_generate_invisible_primary_key = ON", "show_gipk_in_create_table_and_information_schema = OFF")
	const generated = "my_row_id bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
	r.exec("ALTER TABLE hits ADD "+generated+" FIRST", "CREATE TABLE theirs ("+generated+", n int)",
		"GRANT TRIGGER ON "+r.server.Name+".* TO "+r.user())
	r.MarkStale(hits.ID) // which has been rebuilt
	r.copy(hits, "1", "2")
	r.copy(theirs, "1", "1")
	hits = altered(hits, "n int key", "my_row_id int")
	r.Commit(define(hits), insert(hits, "3|3"), remove(theirs, "1"))
	r.expect("SELECT * FROM hits", "1|NULL", "2|NULL", "3|3")
	r.has("SELECT * FROM theirs", "1")
}

func testAwkwardVariables(r *rig) {
	r.setGlobal("binlog_format = STATEMENT", "max_prepared_stmt_count = 0", "max_error_count = 0", "unique_checks = 0", "sql_notes = 0",
		"explicit_defaults_for_timestamp = 0", "default_storage_engine = MyISAM", "innodb_default_row_format = redundant",
		"auto_increment_increment = 7", "max_allowed_packet = 1048576")
	if r.engine == onMariaDB {
		r.setGlobal("alter_algorithm = INSTANT")
	}
	timestamp := schema.Type{Kind: schema.TimestampTZ, Native: "timestamp", Base: "timestamp"}
	items := mysqlTable(1, "items", "at date key", "n int", "e enum", "data blob")
	items.Columns[0].Type = timestamp
	_, err := r.target().Check(r.Context(), "p", []*schema.Table{items})
	r.must(err)
	const at = "2020-01-01 00:00:00"
	r.Copy(items, feedtest.Row(at, "1", "0", strings.Repeat("\x00'", 400<<10)))
	r.Commit(update(items, at+"|1|0|?", at+"|2|0|?"))
	items = altered(items, "at date key", "n unsigned", "e enum", "data blob")
	items.Columns[0].Type = timestamp
	r.Commit(define(items))
	r.expect("SELECT unix_timestamp(at), n, e + 0, data = repeat(x'0027', 409600) FROM items", "1577836800|2|0|1")
	r.has("SELECT extra FROM information_schema.columns WHERE table_schema = database() AND column_name = 'at'", "")

	// An invalid ENUM is written without strict mode, which must not let another value be altered.
	r.Commit(insert(items, "2020-01-02 00:00:00|-1|0|-"))
	_ = r.faults(false, "max_error_count")
}

func testBinlogCache(r *rig) {
	r.setGlobal("binlog_format = ROW", "binlog_cache_size = 4096", "max_binlog_cache_size = 65536")
	items := table(1, "items", "id int key", "v text")
	r.copy(items)
	r.Commit(many(0, 200, items, insert, "%d|"+strings.Repeat("x", 1000))...)
	err := r.faults(false, "max_binlog_cache_size")
	if strings.Contains(fmt.Sprint(err), "id=") {
		r.Fatalf("a row is blamed: %v", err)
	}
	r.cure(err)
	r.expect("SELECT count(*) FROM items", "200")
}

func testSettingsThatCheckRefuses(r *rig) {
	settings := []string{"max_binlog_cache_size = 1048576", "max_allowed_packet = 65536"}
	if r.engine == onMariaDB {
		settings = append(settings, "enforce_storage_engine = Aria")
	}
	check := func() error {
		_, err := r.target().Check(r.Context(), "p", []*schema.Table{table(1, "items", "id int key")})
		return err
	}
	for _, setting := range settings {
		r.setGlobal(setting)
		err := check()
		r.mentions(fmt.Sprint(err), strings.Fields(setting)[0])
		r.cure(err)
		r.must(check())
	}
	if r.engine == onMySQL {
		alter := "ALTER DATABASE `" + r.server.Name + "` READ ONLY = "
		r.exec(alter + "1")
		r.mentions(fmt.Sprint(check()), "run: "+alter+"0")
		r.exec(alter + "0")
		r.must(check())
	}
}
