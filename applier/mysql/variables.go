package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// pins are the variables that a target's session sets besides those of [mydb.SessionSetup], where the server has them.
// None needs a privilege.
var pins = map[string]string{
	"sql_mode": "'" + mytypes.Mode + "'",
	// Without autocommit, a transaction goes on after DDL has ended the one before.
	"autocommit": "0",
	// The source has checked its foreign keys, and its cascades come as records.
	"foreign_key_checks": "0",
	// Upserts rely on unique indexes.
	"unique_checks": "1",
	// A rounded value is only a note.
	"sql_notes": "1", "note_verbosity": "'basic'",
	// Otherwise a TIMESTAMP in a key would take the time of each update.
	"explicit_defaults_for_timestamp": "1",
	// Limits that are meant for applications would cut a long statement short, at every try.
	"innodb_lock_wait_timeout": "31536000", "lock_wait_timeout": "31536000", "range_optimizer_max_mem_size": "8388608",
	// MariaDB would refuse an ALTER that isn't instant, or one of a table with history.
	"alter_algorithm": "'DEFAULT'", "system_versioning_alter_history": "'KEEP'",
	// It would also refuse to write a row that a loader has committed since the transaction began.
	"innodb_snapshot_isolation": "0",
}

// consulted are the variables that a session reads.
var consulted = []string{
	"lower_case_table_names", "max_allowed_packet", "local_infile", "innodb_page_size", "innodb_strict_mode",
	"sql_generate_invisible_primary_key", "sql_require_primary_key", "innodb_force_primary_key", "group_replication_group_name", "wsrep_on",
	"log_bin", "max_binlog_cache_size", "enforce_storage_engine", "disabled_storage_engines", "innodb_read_only", "innodb_force_recovery",
}

// variables are the values that a session began with, by name. One that the server lacks is empty.
type variables map[string]string

func (v variables) isOn(name string) bool { return v[name] == "ON" }

func (v variables) number(name string) int {
	n, _ := strconv.Atoi(v[name]) // one that is too large gives the largest
	return n
}

// requireKeys reports whether the server refuses to create, alter or write a table that has no primary key.
func (v variables) requireKeys() bool {
	return v.isOn("sql_require_primary_key") || v.isOn("innodb_force_primary_key") || v.inGroup() || v.isOn("wsrep_on")
}

func (v variables) inGroup() bool { return v["group_replication_group_name"] != "" }

func (v variables) innoDB(isMariaDB bool) mytypes.InnoDB {
	return mytypes.InnoDB{
		PageBytes:         v.number("innodb_page_size"),
		CountsShortValues: !isMariaDB && v.isOn("innodb_strict_mode"),
		AddsKeys:          v.requireKeys() || v.isOn("sql_generate_invisible_primary_key"),
	}
}

// pinVariables reads the session's variables, and sets the pins.
func (c *conn) pinVariables(ctx context.Context) error {
	names := slices.Concat(slices.Sorted(maps.Keys(pins)), consulted)
	rows, err := c.Query(ctx, "SHOW SESSION VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	if err != nil {
		return err
	}
	c.variables = variables{}
	var assignments []string
	for _, row := range rows {
		c.variables[row[0]] = row[1]
		if value, pinned := pins[row[0]]; pinned {
			assignments = append(assignments, row[0]+" = "+value)
		}
	}
	_, err = c.session.ExecContext(ctx, "SET SESSION "+sqltext.List(assignments))
	return err
}

const (
	// minPacket has room for a table's definition in the bookkeeping.
	minPacket = 1 << 20
	// minBinlogCache has room for the batches that a session commits, with the rows as they were before.
	minBinlogCache = 32 << 20

	raiseBinlogCache = "run: SET GLOBAL max_binlog_cache_size = 18446744073709547520"
)

// CheckSettings refuses what no session can work with. A pipeline doesn't ask, since it waits for such a server to change.
func (c *conn) CheckSettings() error {
	var faults []error
	refuse := func(cure, format string, args ...any) {
		faults = append(faults, fault.Setup(fmt.Errorf(format, args...), cure))
	}
	v := c.variables
	if v.isOn("innodb_read_only") || v.number("innodb_force_recovery") > 0 {
		refuse("restart it without them", "the target's InnoDB is read-only, by innodb_read_only or innodb_force_recovery")
	}
	if engine := v["enforce_storage_engine"]; engine != "" && !strings.EqualFold(engine, "InnoDB") {
		refuse("run: SET GLOBAL enforce_storage_engine = NULL", "the target's enforce_storage_engine is %s, and rowrelay needs InnoDB",
			engine)
	}
	if strings.Contains(strings.ToLower(v["disabled_storage_engines"]), "innodb") {
		refuse("restart it without that", "the target's disabled_storage_engines has InnoDB, which rowrelay needs")
	}
	if size := v.number("max_allowed_packet"); size < minPacket {
		refuse("run: SET GLOBAL max_allowed_packet = 67108864",
			"the target's max_allowed_packet is %d, and rowrelay needs %d", size, minPacket)
	}
	if size := v.number("max_binlog_cache_size"); v.isOn("log_bin") && size < minBinlogCache {
		refuse(raiseBinlogCache, "the target's max_binlog_cache_size is %d, and rowrelay needs %d", size, minBinlogCache)
	}
	return errors.Join(faults...)
}

// explainLimit gives the cure for a write that is refused because of a setting, and not because of its rows.
func explainLimit(err error) error {
	if mydb.ErrorNumber(err) == binlogCacheFull {
		return fault.Refused(fmt.Errorf("the target's binary log has no room for a transaction: %w", err), raiseBinlogCache)
	}
	return err
}
