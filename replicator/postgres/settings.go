package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
)

// pinned is what a source's connections set besides pgdb's own, whatever the server, the database, the role or the URL says.
var pinned = map[string]string{
	// An error, rather than a short copy.
	"row_security": "off",
	// A constraint that older rows don't meet would hide them from a query.
	"constraint_exclusion": "off",
	// The value of a generated column may depend on it.
	"xmlbinary":                     "base64",
	"default_transaction_read_only": "off",
	// rowrelay's own commits must not wait for a standby, which may be rowrelay itself.
	"synchronous_commit": "local",
	// The stream goes unread for as long as the log is full.
	"tcp_user_timeout": "0",
	// A slice is read from the key's index, and the catalog by joins in memory. So neither needs a temporary file.
	"enable_indexscan":                "on",
	"enable_seqscan":                  "on",
	"enable_hashjoin":                 "on",
	"enable_nestloop":                 "on",
	"work_mem":                        "64MB",
	"max_parallel_workers_per_gather": "0",
}

// loginSQL sets what can't be set at start-up. Older minor releases lack the first setting, which would hide foreign partitions.
// A default role stays in force only if it gives something: rights that the user doesn't inherit, or the ownership of tables.
const loginSQL = `
	SELECT set_config(name, '', false) FROM (VALUES ('restrict_nonsystem_relation_kind')) s (name) WHERE current_setting(name, true) <> '';
	SELECT set_config('role', 'none', false) FROM pg_roles given, pg_roles login
	WHERE current_user <> session_user AND given.rolname = current_user AND login.rolname = session_user
		AND pg_has_role(login.oid, given.oid, 'USAGE')
		AND (login.rolsuper OR NOT given.rolsuper AND given.rolbypassrls <= login.rolbypassrls
			AND NOT EXISTS (SELECT FROM pg_class WHERE relowner = given.oid AND relkind IN ('r', 'p')))`

func pinSettings(config *pgx.ConnConfig) {
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool {
		// A URL that was written for another reader may ask for a replication connection, on which few queries work.
		return pinned[strings.ToLower(name)] != "" || name == "replication"
	})
	maps.Copy(config.RuntimeParams, pinned)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, loginSQL).Close() }
}

// asLogin runs statements as the user who logged in. A default role may lack REPLICATION, and may not end that user's sessions.
func asLogin(ctx context.Context, conn *pgx.Conn, run func() error) error {
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		if _, err := conn.Exec(ctx, "SET LOCAL ROLE NONE"); err != nil {
			return err
		}
		return run()
	})
}

func (cat *catalog) readRole(ctx context.Context, conn *pgx.Conn) error {
	return conn.QueryRow(ctx, "SELECT current_user").Scan(&cat.role)
}

// role is the one whose rights count, and so the one that a cure must grant them to.
func (k *keeper) role() string { return k.watcher.latest.Load().role }

// explainSetting adds the cure to a refusal that is due to a setting which only an administrator can change.
func (s *source) explainSetting(ctx context.Context, err error) error {
	const outOfMemory, limitExceeded, snapshotTooOld = "53200", "53400", "72000"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused || fault.Of(err) != nil {
		return err
	}
	var cure string
	switch {
	case refusal.Code == limitExceeded && strings.Contains(refusal.Message, "temp_file_limit"):
		cure = fmt.Sprintf("run: ALTER ROLE %s IN DATABASE %s SET temp_file_limit = -1", pgdb.Quote(s.config.User), pgdb.Quote(s.config.Database))
	case refusal.Code == outOfMemory && strings.Contains(refusal.Hint, "max_locks_per_transaction"):
		cure = "a query locks each partition and each of its indexes, so " + s.cureBySetting(ctx, "max_locks_per_transaction", "1024")
	case refusal.Code == snapshotTooOld:
		cure = s.cureBySetting(ctx, "old_snapshot_threshold", "-1")
	default:
		return err
	}
	return fault.Setup(err, cure)
}

// cureBySetting is for a setting that takes a restart.
func (s *source) cureBySetting(ctx context.Context, name, value string) string {
	runner := selfHosted
	// It only words the cure, so a failure leaves the usual one.
	_ = s.borrow(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		runner = hostOf(ctx, conn)
		return nil
	})
	return runner.set(name, value, "")
}

// rawTextsQuery gives, unconverted, the catalog's texts that have more than ASCII, each with the name of what has it.
const rawTextsQuery = `SELECT convert_to(place, 'SQL_ASCII'), convert_to(text, 'SQL_ASCII') FROM (
		SELECT oid::regclass::text, oid::regclass::text FROM pg_class
		UNION ALL SELECT oid::regtype::text, typname FROM pg_type WHERE typrelid = 0 AND typelem = 0
		UNION ALL SELECT attrelid::regclass::text, concat(attname, attmissingval) FROM pg_attribute
		UNION ALL SELECT adrelid::regclass::text, pg_get_expr(adbin, adrelid) FROM pg_attrdef
		UNION ALL SELECT enumtypid::regtype::text, enumlabel FROM pg_enum) t (place, text)
	WHERE text ~ '[^\x01-\x7f]' ORDER BY 1`

// explainCatalog names the tables and types that keep a catalog from being read as UTF-8, as in a SQL_ASCII database.
func explainCatalog(ctx context.Context, conn *pgx.Conn, err error) error {
	if !pgdb.IsBadText(err) {
		return err
	}
	var place, text []byte
	var places []string
	rows, _ := conn.Query(ctx, rawTextsQuery)
	_, searchErr := pgx.ForEachRow(rows, []any{&place, &text}, func() error {
		if !utf8.Valid(text) {
			places = append(places, strconv.Quote(string(place)))
		}
		return nil
	})
	if searchErr != nil {
		return searchErr
	}
	return fault.Setup(err, "a name, a label or a default has no form in UTF-8, so rename it, or set it anew and rewrite its table; look at "+
		some(distinct(places), ", "))
}
