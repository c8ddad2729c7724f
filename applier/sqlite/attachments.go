package sqlite

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/schema"
)

// Attachments takes any view that has the table's name in its text to depend on it.
func (c *conn) Attachments(ctx context.Context, table schema.Name) (attached catalog.Attachments, err error) {
	name := c.Literal(table.Local)
	rows, err := c.Query(ctx, "SELECT type, name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL AND tbl_name = "+name+
		" COLLATE NOCASE OR type = 'view' AND instr(lower(sql), lower("+name+"))")
	for _, row := range rows {
		if row[0] == "index" {
			attached.Indexes = append(attached.Indexes, row[1])
		} else {
			attached.Others = true
		}
	}
	return attached, err
}
