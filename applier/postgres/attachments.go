package postgres

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

func (c *conn) Attachments(ctx context.Context, table schema.Name) (attached catalog.Attachments, err error) {
	rows, err := c.Query(ctx, `
		SELECT x.relname,
			c.relrowsecurity OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'x'))
				OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
					AND classid IN ('pg_rewrite'::regclass, 'pg_policy'::regclass, 'pg_proc'::regclass, 'pg_statistic_ext'::regclass)),
			concat(c.relacl, (SELECT array_agg((attname, attacl) ORDER BY attname)
				FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL))
		FROM pg_class c LEFT JOIN pg_index i ON i.indrelid = c.oid AND NOT i.indisprimary LEFT JOIN pg_class x ON x.oid = i.indexrelid
		WHERE c.oid = to_regclass(`+pgdb.Literal(pgdb.QuoteName(table))+`)`)
	for _, row := range rows {
		attached.Others = row[1] == "t"
		attached.Grants = row[2]
		if row[0] != "" {
			attached.Indexes = append(attached.Indexes, row[0])
		}
	}
	return attached, err
}
