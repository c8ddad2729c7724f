package mydb_test

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/testenv"
)

const awkwardVariables = `sql_select_limit = 0, max_join_size = 1, sql_safe_updates = 1, sql_auto_is_null = 1, autocommit = 0,
	completion_type = 2, group_concat_max_len = 4, character_set_results = utf16, sql_quote_show_create = 0, time_zone = '+05:00',
	lc_messages = 'de_DE', wait_timeout = 1`

func TestSessionsIgnoreTheServersDefaults(t *testing.T) {
	for engine, variables := range map[testenv.Engine]string{
		testenv.EngineMySQL: `sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH', max_execution_time = 20,
			cte_max_recursion_depth = 1, transaction_read_only = 1, transaction_isolation = 'SERIALIZABLE'`,
		testenv.EngineMariaDB: `sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH', max_statement_time = 0.02,
			max_recursive_iterations = 1, tx_read_only = 1, system_versioning_asof = '2020-01-01', default_regex_flags = 'EXTENDED'`,
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testenv.StartServer(t, engine).NewDatabase(t)
			user := db.NewUser(t)
			db.Exec(t, `CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, c char(4)) /*M! WITH SYSTEM VERSIONING */;
				INSERT INTO t (c) VALUES ('é'), ('b'); CREATE TABLE logins (n int); GRANT ALL ON `+db.Name+`.* TO `+user)
			db.Exec(t, `SET GLOBAL init_connect = "SET NAMES latin1, autocommit = 0; INSERT INTO logins VALUES (1); USE information_schema;
				SET `+awkwardVariables+", "+variables+`"`)
			config, err := mydb.Parse(db.URLAs(user, testenv.Password))
			if err != nil {
				t.Fatal(err)
			}
			config.Params["wait_timeout"] = "77"
			pool, err := mydb.Open(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			if err := db.Expect("SELECT count(*) FROM logins", "1"); err != nil {
				t.Error(err)
			}
			pool.SetMaxIdleConns(0) // so that each statement has a new session
			if _, err := pool.Exec("UPDATE t SET c = 'c' WHERE c = 'b'"); err != nil {
				t.Fatal(err)
			}
			for query, want := range map[string]string{
				"SELECT GROUP_CONCAT(a.c, b.c ORDER BY a.id, b.id) FROM t a, t b":                                   "éé,éc,cé,cc",
				`SELECT CONCAT("a", '', '\\', CHAR_LENGTH('é'), 'a b' REGEXP 'a b')`:                                `a\11`,
				"SELECT CONCAT(SLEEP(0.05), FROM_UNIXTIME(0))":                                                      "01970-01-01 00:00:00",
				"WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 9) SELECT max(n) FROM r": "9",
				"SELECT CONCAT_WS(' ', @@wait_timeout, @@completion_type, @@lc_messages)":                           "77 NO_CHAIN en_US",
			} {
				if err := testenv.ExpectRows(pool, query, want); err != nil {
					t.Error(err)
				}
			}

			db.Exec(t, "SET GLOBAL init_connect = 'INSERT INTO absent VALUES (1)'")
			_, err = identity(t, db.URLAs(user, testenv.Password))
			if fault.Of(err) == nil || !strings.Contains(err.Error(), "correct the server's init_connect") {
				t.Errorf("got %v from an init_connect that fails", err)
			}
		})
	}
}
