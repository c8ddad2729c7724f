package pgdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/fault"
)

// DatabaseOID is SQL for the current database's oid. A shared server may hide pg_database, which names its other tenants.
const DatabaseOID = "(SELECT datid FROM pg_catalog.pg_stat_get_activity(pg_catalog.pg_backend_pid()))"

const unreadableQuery = `SELECT name, current_user FROM pg_catalog.unnest('{%s}'::pg_catalog.text[]) name
	WHERE NOT pg_catalog.has_table_privilege('pg_catalog.' || name, 'SELECT')`

// RequireCatalogs refuses a user who may not read these system tables and views, which a hardened server has revoked from PUBLIC.
func RequireCatalogs(ctx context.Context, conn *pgconn.PgConn, names ...string) error {
	results, err := conn.Exec(ctx, fmt.Sprintf(unreadableQuery, strings.Join(names, ","))).ReadAll()
	if err != nil {
		return fmt.Errorf("ask which of PostgreSQL's catalogs may be read: %w", err)
	}
	rows := results[0].Rows
	if len(rows) == 0 {
		return nil
	}
	var unreadable []string
	for _, row := range rows {
		unreadable = append(unreadable, string(row[0]))
	}
	cause := fmt.Errorf("this user may not read PostgreSQL's %s", strings.Join(unreadable, ", "))
	return fault.Setup(cause, grantCatalogs(string(rows[0][1]), unreadable...))
}

func grantCatalogs(user string, names ...string) string {
	return "in this database, run: GRANT SELECT ON pg_catalog." + strings.Join(names, ", pg_catalog.") + " TO " + Quote(user)
}
