package mysql

import (
	"context"
	"fmt"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

// Columns asks in another way than the history does, so that one fault can't mislead both.
func (s *slicer) Columns(ctx context.Context, table *schema.Table) (names []string, err error) {
	c := s.capture
	rows, err := c.server.query(ctx, "SHOW FULL COLUMNS FROM "+mydb.QuoteName(table.Name))
	if err != nil {
		return nil, fmt.Errorf("read the columns of %s: %w", table.Name, c.server.explainRead(err, table.Name))
	}
	for _, row := range rows {
		name, columnType, comment := row[0], row[1], row[8]
		if !history.IsPack(columnType, comment) && !s.history.Load().Excludes(table.Name, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

const reasonIncomplete = "its definition lacked columns or keys that the source has"

// completeDefinitions has those tables read and copied again of which the catalog shows more than the log. An earlier
// release made such definitions under sql_select_limit, and so does DDL that is kept out of the binlog.
func (c *capture) completeDefinitions(ctx context.Context) error {
	suspects, err := c.history.Incomplete(ctx, c.server.db)
	if err != nil || len(suspects) == 0 {
		return err
	}
	// The catalog may have been ahead of the stream. A table that any statement has changed since is no longer the same one.
	head, err := c.head(ctx)
	if err != nil {
		return err
	}
	if err := c.advanceTo(ctx, head); err != nil {
		return err
	}
	c.tables.outdate()
	return c.history.Complete(ctx, c.server.db, suspects, reasonIncomplete)
}
