package mysql

import (
	"context"
	"crypto/rand"
	"io"
	"strconv"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/mysql/mytypes"
)

// load uses LOAD DATA, which only warns where an INSERT would fail. On any warning
// it is undone, and INSERT gets the rows.
func (c *writer) load(ctx context.Context, w *rowbatch.Write) error {
	c.add(sent{}, "SAVEPOINT fresh")
	if err := c.send(ctx); err != nil {
		return err
	}
	lines := &rowbatch.Lines{Write: w, MaxValue: c.limit()}
	name := rand.Text()
	driver.RegisterReaderHandler(name, func() io.Reader { return lines })
	defer driver.DeregisterReaderHandler(name)
	var warnings int
	_, err := c.conn.ExecContext(ctx, loadSQL(w, name))
	if lines.Err != nil {
		return lines.Err
	}
	if err == nil {
		err = c.conn.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&warnings)
	}
	if err != nil || warnings > 0 {
		c.mayLoad = err == nil
		// If the failure ended the transaction, the savepoint is gone too.
		_, undoErr := c.conn.ExecContext(ctx, "ROLLBACK TO fresh")
		if undoErr == nil {
			return c.addRows(ctx, w, 0, w.Len())
		}
		if err == nil {
			err = undoErr
		}
		return w.Fail(0, w.Len(), err)
	}
	for _, row := range lines.Skipped {
		if err := c.addRows(ctx, w, row, row+1); err != nil {
			return err
		}
	}
	return nil
}

func loadSQL(w *rowbatch.Write, reader string) string {
	fields := make([]string, len(w.Set))
	var packed []int
	var set, variables []string
	for n := range fields {
		column := w.Column(n)
		variable := "@value" + strconv.Itoa(n)
		fields[n] = column.SQL
		if column.Packed() {
			fields[n] = variable
			packed = append(packed, w.Set[n])
			variables = append(variables, variable)
		} else if expression := mytypes.Load(&column.Column, variable); expression != "" {
			fields[n] = variable
			set = append(set, column.SQL+" = "+expression)
		}
	}
	if len(packed) > 0 {
		set = append(set, w.Layout.Assign(packed, variables))
	}
	query := "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' INTO TABLE " + w.Layout.SQL +
		" CHARACTER SET binary (" + sqltext.List(fields) + ")"
	if len(set) > 0 {
		query += " SET " + sqltext.List(set)
	}
	return query
}
