package advice

import (
	"context"
	"fmt"

	"rowrelay/internal/pgdb"
)

// Hosting is who runs a server, which decides how its settings are changed. Its zero value is the user.
type Hosting string

const (
	amazon   Hosting = "amazon"
	cloudSQL Hosting = "cloudsql"
)

// HostingOf asks the server. The answer only words a cure, so a failure gives the zero value.
func HostingOf(ctx context.Context, conn pgdb.Querier) Hosting {
	const query = `SELECT CASE WHEN current_setting('rds.logical_replication', true) IS NOT NULL THEN $1::text
		WHEN current_setting('cloudsql.logical_decoding', true) IS NOT NULL THEN $2::text ELSE '' END`
	var hosting Hosting
	_ = conn.QueryRow(ctx, query, string(amazon), string(cloudSQL)).Scan(&hosting)
	return hosting
}

// SetAndRestart says how to change a setting that takes a restart.
func (h Hosting) SetAndRestart(name, value string) string {
	if h == cloudSQL {
		return h.set(name, value) // gcloud restarts the instance
	}
	return h.set(name, value) + "; then restart PostgreSQL"
}

// SetAndReload says how to change a setting that takes only a reload.
func (h Hosting) SetAndReload(name, value string) string {
	if h == amazon || h == cloudSQL {
		return h.set(name, value)
	}
	return h.set(name, value) + "; SELECT pg_reload_conf()"
}

func (h Hosting) set(name, value string) string {
	switch h {
	case amazon:
		return fmt.Sprintf("set %s to %s in the DB parameter group (on Aurora, the DB cluster's)", name, value)
	case cloudSQL:
		return fmt.Sprintf("run, with the instance's other flags too: gcloud sql instances patch INSTANCE --database-flags=%s=%s",
			name, value)
	}
	return fmt.Sprintf("run: ALTER SYSTEM SET %s = %s", name, value)
}

// EnableDecoding says how to turn logical decoding on.
func (h Hosting) EnableDecoding() string {
	switch h {
	case amazon:
		return h.SetAndRestart("rds.logical_replication", "1")
	case cloudSQL:
		return h.SetAndRestart("cloudsql.logical_decoding", "on")
	}
	return h.SetAndRestart("wal_level", "logical")
}

// LimitSlots says how to limit the WAL that a slot may hold.
func (h Hosting) LimitSlots() string { return h.SetAndReload("max_slot_wal_keep_size", "51200") }
