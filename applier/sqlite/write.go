package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	codes "modernc.org/sqlite/lib"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/sqlite/litetypes"
)

// maxPrepared bounds the statements that are kept.
const maxPrepared = 4000

type statement interface {
	driver.Stmt
	driver.StmtExecContext
}

// writer runs a prepared statement for each row: there is no round trip to save.
type writer struct {
	conn     *sql.Conn
	prepared map[string]statement
	reader   rowbatch.Reader
	// beginning is set while it asks for the write lock.
	beginning atomic.Bool
}

func (c *writer) Write(ctx context.Context, writes []*rowbatch.Write) error {
	for _, w := range writes {
		var err error
		if w.Kind == rowbatch.Raw {
			err = w.Fail(0, 0, c.run(ctx, w))
		} else {
			err = c.conn.Raw(func(raw any) error { return c.runEach(ctx, raw.(driver.Conn), w) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin waits for as long as another connection writes.
func (c *writer) begin(ctx context.Context) error {
	c.beginning.Store(true)
	defer c.beginning.Store(false)
	for {
		_, err := c.conn.ExecContext(ctx, begin)
		if primaryCode(err) != codes.SQLITE_BUSY {
			return err
		}
	}
}

func (c *writer) run(ctx context.Context, w *rowbatch.Write) error {
	if w.SQL == begin {
		return c.begin(ctx)
	}
	result, err := c.conn.ExecContext(ctx, w.SQL)
	if w.SQL == rowbatch.Rollback && err != nil && strings.Contains(err.Error(), "no transaction is active") {
		return nil // some failures end it by themselves
	}
	return checkFound(w, result, err)
}

// checkFound returns the error of a statement, or [rowbatch.ErrNoRow] if it had to find a row and found none.
func checkFound(w *rowbatch.Write, result driver.Result, err error) error {
	if err != nil || !w.Must {
		return err
	}
	found, err := result.RowsAffected()
	if err != nil || found > 0 {
		return err
	}
	return rowbatch.ErrNoRow
}

func (c *writer) runEach(ctx context.Context, raw driver.Conn, w *rowbatch.Write) error {
	prepared, err := c.prepare(raw, rowSQL(w))
	if err != nil {
		return w.Fail(0, 1, err)
	}
	arguments := make([]driver.NamedValue, len(w.Set)+len(w.Match))
	steady := context.WithoutCancel(ctx) // or the driver would start a goroutine for each row
	for row := range w.Len() {
		cells, err := c.reader.Cells(w, row)
		if err != nil {
			return err
		}
		for n, cell := range cells {
			arguments[n] = driver.NamedValue{Ordinal: n + 1}
			if !cell.Null {
				arguments[n].Value = litetypes.Bind(&w.Column(n).Column, cell.Data)
			}
		}
		result, err := execRow(steady, prepared, w, arguments)
		if err := checkFound(w, result, err); err != nil {
			return w.Fail(row, row+1, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// hasHiddenRowID reports whether a write looks for one row that nothing tells from its equals.
func hasHiddenRowID(w *rowbatch.Write) bool {
	return w.Layout.RowID == "" && len(w.Layout.Source.Key) == 0 && (w.Kind == rowbatch.Update || w.Kind == rowbatch.DeleteOne)
}

func execRow(ctx context.Context, prepared statement, w *rowbatch.Write, arguments []driver.NamedValue) (driver.Result, error) {
	if !hasHiddenRowID(w) {
		return prepared.ExecContext(ctx, arguments)
	}
	arguments, discard := withTicket(arguments)
	defer discard()
	return prepared.ExecContext(ctx, arguments)
}

func rowSQL(w *rowbatch.Write) string {
	operands := make([]string, len(w.Set)+len(w.Match))
	for n := range operands {
		operands[n] = "?"
		if w.Kind >= rowbatch.Delete { // where one may appear twice; the driver is slower with numbers
			operands[n] += strconv.Itoa(n + 1)
		}
	}
	switch w.Kind {
	case rowbatch.Insert:
		return w.Into() + "VALUES (" + sqltext.List(operands) + ")"
	case rowbatch.Upsert:
		return w.IntoAliased() + "VALUES (" + sqltext.List(operands) + ")" + w.OnConflict()
	}
	if !hasHiddenRowID(w) {
		return w.RowSQL(operands)
	}
	// Only CASE makes sure that no other row spends the ticket. The condition before it can use an index.
	condition := w.Condition(operands[len(w.Set):])
	unlimited := strings.TrimSuffix(w.RowSQL(operands), " LIMIT 1")
	return fmt.Sprintf("%s AND CASE WHEN %s THEN %s(?%d) END", unlimited, condition, spend, len(operands)+1)
}

func (c *writer) prepare(raw driver.Conn, query string) (statement, error) {
	if known := c.prepared[query]; known != nil {
		return known, nil
	}
	if len(c.prepared) >= maxPrepared {
		c.forget()
	}
	prepared, err := raw.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = prepared.(statement)
	return c.prepared[query], nil
}

func (c *writer) forget() {
	for _, prepared := range c.prepared {
		_ = prepared.Close()
	}
	clear(c.prepared)
}
