package mydb

import (
	"context"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// pins are the session's variables that could change what a statement reads or does. None needs a privilege.
// Each has a value, since DEFAULT is the server's global one. MariaDB skips the comments that have a version of
// MySQL 8, and MySQL those that start with M.
const pins = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'NO_ENGINE_SUBSTITUTION', lc_messages = 'en_US',
	autocommit = 1, completion_type = 0, sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1,
	sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1, sql_buffer_result = 0,
	group_concat_max_len = 16777216, max_sort_length = 65536, sort_buffer_size = 4194304,
	wait_timeout = 2147483, net_read_timeout = 2147483, net_write_timeout = 2147483
	/*!80000 , max_execution_time = 0, cte_max_recursion_depth = 4294967295, timestamp = DEFAULT */
	/*!80013 , use_secondary_engine = OFF */
	/*!80030 , show_gipk_in_create_table_and_information_schema = ON */
	/*M!100502 , max_statement_time = 0, max_recursive_iterations = 4294967295,
		idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0,
		max_session_mem_used = 9223372036854775807, tmp_disk_table_size = 18446744073709551615,
		old_mode = 0, default_regex_flags = 0, sql_if_exists = 0, query_cache_type = OFF, system_versioning_asof = DEFAULT */`

// SessionSetup returns the statements that make a new session independent of the server's global variables and
// of its init_connect. The variables in config.Params come last, and so win.
func SessionSetup(config *mysql.Config) []string {
	var set strings.Builder
	set.WriteString(pins)
	for _, name := range slices.Sorted(maps.Keys(config.Params)) {
		set.WriteString(", " + name + " = " + config.Params[name])
	}
	return []string{
		"COMMIT AND NO CHAIN NO RELEASE", // of what init_connect has begun, such as a row in a table of logins
		set.String(),
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ WRITE",
	}
}

// pinnedConnector sets up each connection of a pool.
type pinnedConnector struct {
	driver.Connector
	setup []string
}

func newConnector(config *mysql.Config) (driver.Connector, error) {
	setup := SessionSetup(config)
	if config.DBName != "" {
		setup = append(setup, "USE "+Quote(config.DBName)) // init_connect may have chosen another
	}
	bare := config.Clone()
	bare.Params = nil
	connector, err := mysql.NewConnector(bare)
	return pinnedConnector{connector, setup}, err
}

func (c pinnedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := RetryWhileFull(ctx, func() (driver.Conn, error) { return c.Connector.Connect(ctx) })
	if err != nil {
		return nil, err
	}
	for _, statement := range c.setup {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("set up the session: %w", err)
		}
	}
	return conn, nil
}
