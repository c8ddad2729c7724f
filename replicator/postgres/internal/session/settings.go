// Package session opens the source's connections with the settings that they need, and shares them out.
//
// Besides its WAL senders a capture needs two connections: a [Shared] one for all short queries,
// and one that reads tables. Any other is for speed.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/gather"
)

// ProbeTimeout limits a query that a server which is up answers at once.
const ProbeTimeout = 5 * time.Second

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
	// A chunk is read from the key's index, and the catalog by joins in memory. So neither needs a temporary file.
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
	SELECT set_config(name, '', false) FROM (VALUES ('restrict_nonsystem_relation_kind')) s (name)
	WHERE current_setting(name, true) <> '';
	SELECT set_config('role', 'none', false) FROM pg_roles given, pg_roles login
	WHERE current_user <> session_user AND given.rolname = current_user AND login.rolname = session_user
		AND pg_has_role(login.oid, given.oid, 'USAGE')
		AND (login.rolsuper OR NOT given.rolsuper AND given.rolbypassrls <= login.rolbypassrls
			AND NOT EXISTS (SELECT FROM pg_class WHERE relowner = given.oid AND relkind IN ('r', 'p')))`

// Pin gives a source's settings to a configuration from [pgdb.Parse].
func Pin(config *pgx.ConnConfig) {
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool {
		// A URL that was written for another reader may ask for a replication connection, on which few queries work.
		return pinned[strings.ToLower(name)] != "" || name == "replication"
	})
	maps.Copy(config.RuntimeParams, pinned)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, loginSQL).Close() }
}

// AsLogin runs statements as the user who logged in. A default role may lack REPLICATION, and may not end that user's sessions.
func AsLogin(ctx context.Context, conn *pgx.Conn, run func() error) error {
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		if _, err := conn.Exec(ctx, "SET LOCAL ROLE NONE"); err != nil {
			return err
		}
		return run()
	})
}

// Marked returns a copy of a configuration whose application_name is a log's mark and a random suffix.
// That tells one capture's connections from those of earlier captures for the same log.
func Marked(config *pgx.ConnConfig, mark string) *pgx.ConnConfig {
	config = config.Copy()
	config.RuntimeParams["application_name"] = mark + " " + rand.Text()[:8]
	return config
}

// ConnectSender opens a connection to a WAL sender, which takes replication commands.
func ConnectSender(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	config = config.Copy()
	params := config.RuntimeParams
	// The URL may spell the name in another case, and synchronous_standby_names may list what it gives.
	maps.DeleteFunc(params, func(name, _ string) bool {
		return name != "application_name" && strings.EqualFold(name, "application_name")
	})
	params["replication"] = "database"
	params["wal_sender_timeout"] = "30s"
	// A larger transaction goes through files in the source, which takes three times as long.
	params["logical_decoding_work_mem"] = cmp.Or(params["logical_decoding_work_mem"], "256MB")
	config.DialFunc = gather.Through(config.DialFunc)
	return pgdb.Connect(ctx, config)
}
