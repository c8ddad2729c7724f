package mysql

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/schema"
)

// Attachments leaves out views and grants, which go by the table's name.
func (c *conn) Attachments(ctx context.Context, table schema.Name) (attached catalog.Attachments, err error) {
	where := " WHERE " + isTable(table)
	indexes, err := c.Query(ctx, "SELECT DISTINCT index_name FROM information_schema.statistics"+where+" AND index_name <> 'PRIMARY'")
	if err != nil {
		return attached, err
	}
	for _, row := range indexes {
		attached.Indexes = append(attached.Indexes, row[0])
	}
	// MariaDB gives each JSON column a check of the column's name.
	checks, err := c.Query(ctx, "SELECT 1 FROM information_schema.table_constraints"+where+" AND constraint_type = 'CHECK'"+
		" AND constraint_name NOT IN (SELECT column_name FROM information_schema.columns"+where+")")
	attached.Others = len(checks) > 0
	return attached, err
}
