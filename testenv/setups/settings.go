package setups

import (
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"rowrelay/testenv"
)

// role says at which end of a pipeline a setting is drawn. The two may share a server, and then its settings.
type role uint8

const (
	forSource role = 1 << iota
	forTarget
	forBoth = forSource | forTarget
)

type setting struct {
	role role
	name string
	// values are SQL.
	values []string
}

func set(role role, name string, values ...string) setting { return setting{role, name, values} }

var postgresSettings = []setting{
	set(forBoth, "DateStyle", "'German'", "'SQL, DMY'"),
	set(forBoth, "TimeZone", "'Asia/Kathmandu'"),
	set(forBoth, "IntervalStyle", "iso_8601", "sql_standard"),
	set(forBoth, "extra_float_digits", "-10"),
	set(forBoth, "bytea_output", "escape"),
	set(forBoth, "client_encoding", "'LATIN1'", "'SJIS'"),
	set(forBoth, "standard_conforming_strings", "off"),
	set(forBoth, "backslash_quote", "off"),
	set(forBoth, "array_nulls", "off"),
	set(forBoth, "transform_null_equals", "on"),
	set(forBoth, "quote_all_identifiers", "on"),
	set(forBoth, "xmloption", "document"),
	set(forBoth, "row_security", "off"),
	set(forBoth, "constraint_exclusion", "on"),
	set(forBoth, "enable_indexscan", "off"),
	set(forBoth, "work_mem", "'64kB'"),
	set(forBoth, "client_min_messages", "error", "debug1"),
	set(forBoth, "synchronous_commit", "off"),
	set(forBoth, "statement_timeout", "'50ms'"),
	set(forBoth, "lock_timeout", "'1ms'"),
	set(forBoth, "idle_in_transaction_session_timeout", "'200ms'"),
	set(forBoth, "default_transaction_isolation", "serializable", "'repeatable read'"),
	set(forBoth, "default_transaction_read_only", "on"),
	set(forBoth, "default_transaction_deferrable", "on"),
	set(forSource, "search_path", "''"),
	set(forSource, "logical_decoding_work_mem", "'64kB'"),
}

// mysqlSettings are those that both MySQL and MariaDB have.
var mysqlSettings = []setting{
	set(forBoth, "sql_select_limit", "1", "7"),
	set(forBoth, "max_join_size", "1"),
	set(forBoth, "sql_safe_updates", "ON"),
	set(forBoth, "sql_auto_is_null", "ON"),
	set(forBoth, "sql_quote_show_create", "OFF"),
	set(forBoth, "sql_mode", "''", "'ANSI'", "'TRADITIONAL'", "'NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'"),
	set(forBoth, "autocommit", "OFF"),
	set(forBoth, "completion_type", "'CHAIN'", "'RELEASE'"),
	set(forBoth, "group_concat_max_len", "4"),
	set(forBoth, "max_sort_length", "64"),
	set(forBoth, "max_error_count", "0"),
	set(forBoth, "div_precision_increment", "0"),
	set(forBoth, "time_zone", "'+05:45'"),
	set(forBoth, "lc_time_names", "'de_DE'"),
	set(forBoth, "character_set_results", "'latin1'"),
	set(forBoth, "character_set_connection", "'latin1'"),
	set(forBoth, "wait_timeout", "2"),
	set(forBoth, "explicit_defaults_for_timestamp", "OFF"),
	set(forTarget, "default_storage_engine", "'MyISAM'"),
	set(forTarget, "auto_increment_increment", "7"),
	set(forTarget, "foreign_key_checks", "OFF"),
	set(forTarget, "unique_checks", "OFF"),
	set(forTarget, "lock_wait_timeout", "1"),
}

// ownSettings are those that only one of them has.
var ownSettings = map[testenv.Engine][]setting{
	testenv.EngineMySQL: {
		set(forBoth, "max_execution_time", "1"),
		set(forBoth, "transaction_isolation", "'READ-UNCOMMITTED'", "'SERIALIZABLE'"),
		set(forBoth, "show_gipk_in_create_table_and_information_schema", "OFF"),
		set(forTarget, "sql_generate_invisible_primary_key", "ON"),
		set(forTarget, "sql_require_primary_key", "ON"),
	},
	testenv.EngineMariaDB: {
		set(forBoth, "max_statement_time", "0.05"),
		set(forBoth, "tx_isolation", "'READ-UNCOMMITTED'", "'SERIALIZABLE'"),
		set(forBoth, "idle_transaction_timeout", "1"),
		set(forBoth, "sql_mode", "'ORACLE'", "'EMPTY_STRING_IS_NULL'"),
	},
}

// serverSettings have no value of a session's own.
var serverSettings = map[testenv.Engine][]setting{
	testenv.EngineMySQL: {
		set(forTarget, "local_infile", "ON"),
		set(forTarget, "innodb_default_row_format", "'COMPACT'"),
		set(forSource, "binlog_row_metadata", "'FULL'"),
		set(forSource, "binlog_checksum", "'NONE'"),
	},
	testenv.EngineMariaDB: {
		set(forTarget, "local_infile", "OFF"),
		set(forTarget, "innodb_force_primary_key", "ON"),
		set(forSource, "log_bin_compress", "ON"),
		set(forSource, "binlog_row_metadata", "'FULL'"),
	},
}

// privileged are those that a plain user of MySQL may not set, so that init_connect would lock out any client.
var privileged = []string{"sql_require_primary_key", "max_error_count"}

func sessionSettings(engine testenv.Engine) []setting {
	if engine == testenv.EnginePostgres {
		return postgresSettings
	}
	return slices.Concat(mysqlSettings, ownSettings[engine])
}

// shielded returns a database whose sessions keep the values that the settings have now. PostgreSQL's also get the given ones.
func shielded(t testing.TB, db *testenv.Database, postgres url.Values) *testenv.Database {
	var pool *sql.DB
	var err error
	if db.Server.Engine == testenv.EnginePostgres {
		pool, err = sql.Open("pgx", shieldedPostgresURL(t, db, postgres))
	} else {
		pool, err = sql.Open("mysql", shieldedMySQLDSN(t, db))
	}
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return &testenv.Database{Server: db.Server, Name: db.Name, DB: pool}
}

func shieldedPostgresURL(t testing.TB, db *testenv.Database, more url.Values) string {
	parameters := url.Values{"default_query_exec_mode": {"simple_protocol"}}
	maps.Copy(parameters, more)
	for _, setting := range postgresSettings {
		parameters.Set(setting.name, db.Value(t, "SHOW "+setting.name))
	}
	return db.URL() + "?" + strings.ReplaceAll(parameters.Encode(), "+", "%20")
}

func shieldedMySQLDSN(t testing.TB, db *testenv.Database) string {
	parameters := url.Values{}
	for _, setting := range sessionSettings(db.Server.Engine) {
		parameters.Set(setting.name, literal(db.Value(t, "SELECT @@"+setting.name)))
	}
	config := mysql.NewConfig()
	config.User = "root"
	config.Passwd = testenv.Password
	config.Net = "tcp"
	config.Addr = db.Server.Addr()
	config.DBName = db.Name
	config.MultiStatements = true
	config.TLSConfig = "preferred"
	return config.FormatDSN() + "&" + parameters.Encode()
}

// literal is the SQL for the value of one of MySQL's variables.
func literal(value string) string {
	if value != "" && strings.Trim(value, "0123456789.") == "" {
		return value
	}
	return "'" + value + "'"
}

func (s *Setup) drawSettings(end *End, role role) {
	if end.db == nil {
		return
	}
	isDrawn := func(setting setting) bool { return setting.role&role != 0 && s.oneIn(5) }
	var atLogin []string
	for _, setting := range sessionSettings(end.Engine) {
		if !isDrawn(setting) {
			continue
		}
		value := pick(s, setting.values)
		switch {
		case end.Engine == testenv.EnginePostgres:
			s.setInPostgres(end, setting.name, value)
		case s.oneIn(3) && !slices.Contains(privileged, setting.name):
			atLogin = append(atLogin, setting.name+" = "+value)
		default:
			s.setGlobal(end, setting.name, value)
		}
	}
	if len(atLogin) > 0 {
		s.setGlobal(end, "init_connect", "'SET "+strings.ReplaceAll(strings.Join(atLogin, ", "), "'", "''")+"'")
	}
	for _, setting := range serverSettings[end.Engine] {
		if isDrawn(setting) {
			s.setGlobal(end, setting.name, pick(s, setting.values))
		}
	}
}

func (s *Setup) setGlobal(end *End, name, value string) {
	before := literal(strings.ReplaceAll(end.db.Value(s.t, "SELECT @@GLOBAL."+name), "'", "''"))
	s.Run(end, fmt.Sprintf("SET GLOBAL %s = %s", name, value))
	s.t.Cleanup(func() { s.Run(end, fmt.Sprintf("SET GLOBAL %s = %s", name, before)) })
}

func (s *Setup) setInPostgres(end *End, name, value string) {
	scope := pick(s, []string{"DATABASE " + end.db.Name, "ROLE " + end.user, "ROLE " + end.user + " IN DATABASE " + end.db.Name, "SYSTEM"})
	s.Run(end, fmt.Sprintf("ALTER %s SET %s = %s", scope, name, value))
	if scope != "SYSTEM" {
		return
	}
	s.reload(end)
	s.t.Cleanup(func() {
		s.Run(end, "ALTER SYSTEM RESET "+name)
		s.reload(end)
	})
}

// reload returns once the server has read its configuration again.
func (s *Setup) reload(end *End) {
	before := end.db.Value(s.t, "SELECT pg_conf_load_time()::text")
	s.Run(end, "SELECT pg_reload_conf()")
	testenv.Eventually(s.t, func() error { return end.db.Expect("SELECT pg_conf_load_time() > '"+before+"'", "true") })
}
