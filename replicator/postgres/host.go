package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// host is who runs a server, which decides how its settings are changed.
type host string

const (
	selfHosted host = ""
	amazon     host = "amazon"
	cloudSQL   host = "cloudsql"
)

func hostOf(ctx context.Context, conn *pgx.Conn) (h host) {
	// It only words a cure, so a failure leaves the usual one.
	_ = conn.QueryRow(ctx, `SELECT CASE WHEN current_setting('rds.logical_replication', true) IS NOT NULL THEN $1::text
		WHEN current_setting('cloudsql.logical_decoding', true) IS NOT NULL THEN $2::text ELSE '' END`, string(amazon), string(cloudSQL)).Scan(&h)
	return h
}

// set says how to change a setting. reload is the SQL that makes it count, or empty if that takes a restart.
func (h host) set(name, value, reload string) string {
	restart := "; then restart PostgreSQL"
	if reload != "" {
		restart, reload = "", "; "+reload
	}
	switch h {
	case amazon:
		return fmt.Sprintf("set %s to %s in the DB parameter group (on Aurora, the DB cluster's)%s", name, value, restart)
	case cloudSQL:
		return fmt.Sprintf("run, with the instance's other flags too: gcloud sql instances patch INSTANCE --database-flags=%s=%s", name, value)
	}
	return fmt.Sprintf("run: ALTER SYSTEM SET %s = %s%s%s", name, value, reload, restart)
}

func (h host) enableDecoding() string {
	switch h {
	case amazon:
		return h.set("rds.logical_replication", "1", "")
	case cloudSQL:
		return h.set("cloudsql.logical_decoding", "on", "")
	}
	return h.set("wal_level", "logical", "")
}
