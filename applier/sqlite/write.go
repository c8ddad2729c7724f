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

	"rowrelay/applier/internal/sqltarget"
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
	reader   sqltarget.Reader
	// beginning is set while it asks for the write lock.
	beginning atomic.Bool
}

func (c *writer) Write(ctx context.Context, writes []*sqltarget.Write) error {
	for _, w := range writes {
		var err error
		if w.Kind == sqltarget.Raw {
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
		if code(err)&0xff != codes.SQLITE_BUSY {
			return err
		}
	}
}

func (c *writer) run(ctx context.Context, w *sqltarget.Write) error {
	if w.SQL == begin {
		return c.begin(ctx)
	}
	result, err := c.conn.ExecContext(ctx, w.SQL)
	if w.SQL == "ROLLBACK" && err != nil && strings.Contains(err.Error(), "no transaction is active") {
		return nil // some failures end it by themselves
	}
	return check(w, result, err)
}

func check(w *sqltarget.Write, result driver.Result, err error) error {
	if err != nil || !w.Must {
		return err
	}
	if found, err := result.RowsAffected(); err != nil || found > 0 {
		return err
	}
	return sqltarget.ErrNoRow
}

func (c *writer) runEach(ctx context.Context, raw driver.Conn, w *sqltarget.Write) error {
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
			if arguments[n] = (driver.NamedValue{Ordinal: n + 1}); !cell.Null {
				arguments[n].Value = w.Column(n).Bind(cell.Data)
			}
		}
		result, err := execRow(steady, prepared, w, arguments)
		if err = check(w, result, err); err != nil {
			return w.Fail(row, row+1, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// hasHiddenRowID reports whether a write looks for one row that nothing tells from its twins.
func hasHiddenRowID(w *sqltarget.Write) bool {
	return w.Layout.RowID == "" && len(w.Layout.Source.Key) == 0 && (w.Kind == sqltarget.Update || w.Kind == sqltarget.DeleteOne)
}

func execRow(ctx context.Context, prepared statement, w *sqltarget.Write, arguments []driver.NamedValue) (driver.Result, error) {
	if !hasHiddenRowID(w) {
		return prepared.ExecContext(ctx, arguments)
	}
	arguments, discard := withTicket(arguments)
	defer discard()
	return prepared.ExecContext(ctx, arguments)
}

func rowSQL(w *sqltarget.Write) string {
	operands := make([]string, len(w.Set)+len(w.Match))
	for n := range operands {
		operands[n] = "?"
		if w.Kind >= sqltarget.Delete { // where one may appear twice; the driver is slower with numbers
			operands[n] += strconv.Itoa(n + 1)
		}
	}
	switch w.Kind {
	case sqltarget.Insert:
		return w.Into() + "VALUES (" + strings.Join(operands, ", ") + ")"
	case sqltarget.Upsert:
		return w.IntoAliased() + "VALUES (" + strings.Join(operands, ", ") + ")" + w.OnConflict()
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
