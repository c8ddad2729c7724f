package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"strconv"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/applier/internal/sqltarget"
)

// load uses LOAD DATA, which only warns where an INSERT would fail. On any warning
// it is undone, and INSERT gets the rows.
func (c *writer) load(ctx context.Context, w *sqltarget.Write) error {
	c.add(sent{}, "SAVEPOINT fresh")
	if err := c.send(ctx); err != nil {
		return err
	}
	lines, name := &sqltarget.Lines{Write: w, MaxValue: c.limit()}, rand.Text()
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
		if _, undoErr := c.conn.ExecContext(ctx, "ROLLBACK TO fresh"); undoErr != nil {
			return w.Fail(0, w.Len(), cmp.Or(err, undoErr))
		}
		return c.addRows(ctx, w, 0, w.Len())
	}
	for _, row := range lines.Aside {
		if err := c.addRows(ctx, w, row, row+1); err != nil {
			return err
		}
	}
	return nil
}

func loadSQL(w *sqltarget.Write, reader string) string {
	fields, set := make([]string, len(w.Set)), []string{}
	var packed []int
	var variables []string
	for n := range fields {
		column, variable := w.Column(n), "@value"+strconv.Itoa(n)
		fields[n] = column.SQL
		if column.Packed() {
			fields[n], packed, variables = variable, append(packed, w.Set[n]), append(variables, variable)
		} else if expression := column.Load(variable); expression != "" {
			fields[n], set = variable, append(set, column.SQL+" = "+expression)
		}
	}
	if len(packed) > 0 {
		set = append(set, sqltarget.Assign(w.Layout.Targets(packed), w.Layout.Values(packed, variables)))
	}
	query := "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' INTO TABLE " + w.Layout.SQL + " CHARACTER SET binary (" + strings.Join(fields, ", ") + ")"
	if len(set) > 0 {
		query += " SET " + strings.Join(set, ", ")
	}
	return query
}
