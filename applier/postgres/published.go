package postgres

import (
	"context"
	"fmt"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// These tell that a statement was refused since its table is published, and has no replica identity.
const notReady, checksIdentity = "55000", "CheckCmdReplicaIdentity"

// giveIdentity returns the statement that lets a published table be updated.
func giveIdentity(table schema.Name) string {
	return "ALTER TABLE " + pgdb.QuoteName(table) + " REPLICA IDENTITY FULL"
}

// unidentifiedQuery gives those of a table and its partitions that refuse updates or deletes for that reason.
// The CASE keeps the slow view from being read for a table that has an identity.
func unidentifiedQuery(table schema.Name) string {
	return `SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid IN (` + pgdb.FamilyQuery(oidOf(table)) + `) AND relkind = 'r' AND CASE
			WHEN relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate
				AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)) THEN false
			ELSE EXISTS (SELECT FROM pg_publication JOIN pg_publication_tables USING (pubname)
				JOIN pg_namespace m ON m.nspname = schemaname JOIN pg_class p ON p.relnamespace = m.oid AND p.relname = tablename
				WHERE (pubupdate OR pubdelete) AND (p.oid = c.oid OR p.oid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))) END
		ORDER BY 1, 2`
}

func (c *conn) checkIdentity(ctx context.Context, table schema.Name) error {
	rows, err := c.Query(ctx, unidentifiedQuery(table))
	if len(rows) == 0 {
		return err
	}
	cures := make([]string, len(rows))
	for i, row := range rows {
		cures[i] = giveIdentity(schema.Name{Namespace: row[0], Local: row[1]})
	}
	cause := fmt.Errorf("table %s in the target is in a publication and has no replica identity, so it refuses updates and deletes", table)
	return fault.Setup(cause, "run: "+strings.Join(cures, "; "))
}
