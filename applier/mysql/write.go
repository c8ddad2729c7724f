package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/schema"
)

const (
	// minLoad is the fewest rows that repay the round trips of a LOAD DATA.
	minLoad = 1000
	// packetSize is how much SQL is sent at once, and the size of a row that goes alone.
	packetSize = 1 << 20
	// maxDeleted keeps a DELETE's list within the optimizer's memory for ranges.
	maxDeleted = 2000
)

// writer gathers statements, to send them in one round trip.
type writer struct {
	conn      *sql.Conn
	maxPacket int
	mayLoad   bool
	// deprecatesValues says that each VALUES() of an upsert gives a warning. MariaDB has nothing else.
	deprecatesValues bool

	text   []byte
	sent   []sent
	reader rowbatch.Reader
}

// sent is a statement in the text. One that is only a setting has no write.
type sent struct {
	write    *rowbatch.Write
	from, to int
}

func (c *writer) Write(ctx context.Context, writes []*rowbatch.Write) error {
	return explainLimit(c.write(ctx, writes))
}

func (c *writer) write(ctx context.Context, writes []*rowbatch.Write) (err error) {
	c.reset()
	for _, w := range writes {
		// The user's tables that refer to a mirrored one get their cascades, and their say.
		checked := w.Layout != nil && w.Layout.ActOnChildren &&
			(w.Kind == rowbatch.Delete || w.Kind == rowbatch.Update && slices.ContainsFunc(w.Set, w.Layout.InKey))
		if checked {
			c.add(sent{}, "SET foreign_key_checks = 1")
		}
		switch {
		case w.Kind == rowbatch.Raw:
			if len(c.text)+len(w.SQL) > c.limit() || w.SQL == rowbatch.Commit {
				err = c.send(ctx)
			}
			c.add(sent{write: w}, w.SQL)
		case w.IsBulkLoad() && w.Len() >= minLoad && c.mayLoad:
			err = c.load(ctx, w)
		default:
			err = c.addRows(ctx, w, 0, w.Len())
		}
		if err != nil {
			return err
		}
		if checked {
			c.add(sent{}, "SET foreign_key_checks = 0")
		}
	}
	return c.send(ctx)
}

// reset starts a new text.
func (c *writer) reset() {
	c.text = c.text[:0]
	c.sent = c.sent[:0]
}

// limit leaves room for one more row, whose literals may take twice its size.
func (c *writer) limit() int { return min(packetSize, c.maxPacket/5) }

// add starts a statement. An error doesn't say which statement failed, so each
// write notes on the server that it has been reached.
func (c *writer) add(s sent, start string) {
	if len(c.sent) > 0 {
		c.text = append(c.text, ';')
		if s.write != nil && c.sent[len(c.sent)-1].write != s.write {
			c.sent = append(c.sent, sent{})
			c.text = append(c.text, "SET @reached = "...)
			c.text = strconv.AppendInt(c.text, int64(len(c.sent)), 10)
			c.text = append(c.text, ';')
		}
	}
	c.text = append(c.text, start...)
	c.sent = append(c.sent, s)
}

func (c *writer) send(ctx context.Context) error {
	if len(c.sent) == 0 {
		return nil
	}
	query := string(c.text)
	statements := c.sent
	c.reset()
	if len(query) >= c.maxPacket {
		last := statements[len(statements)-1]
		return last.write.Fail(last.from, last.to, c.tooLarge(len(query)))
	}
	skipped := 0
	if len(statements) > 1 {
		query = "SET @reached = 0;" + query
		skipped = 1
	}
	var found []int64
	err := c.conn.Raw(func(raw any) error {
		result, err := raw.(sqldriver.ExecerContext).ExecContext(ctx, query, nil)
		if err == nil {
			found = result.(driver.Result).AllRowsAffected()[skipped:]
		}
		return err
	})
	if err != nil {
		return c.blame(ctx, statements, err)
	}
	for i, s := range statements {
		if s.write != nil && s.write.Must && found[i] == 0 {
			return s.write.Fail(s.from, s.to, rowbatch.ErrNoRow)
		}
	}
	return nil
}

// blame returns the error of the write that the server had reached.
func (c *writer) blame(ctx context.Context, statements []sent, err error) error {
	reached := 0
	if len(statements) > 1 {
		if c.conn.QueryRowContext(ctx, "SELECT @reached").Scan(&reached) != nil {
			return err
		}
		_, _ = c.conn.ExecContext(ctx, "SET foreign_key_checks = 0") // if it fails, so does all that follows
	}
	first := statements[reached]
	if first.write == nil {
		return err
	}
	for _, s := range statements[reached:] {
		if s.write == first.write {
			first.to = s.to
		}
	}
	return first.write.Fail(first.from, first.to, err)
}

func (c *writer) tooLarge(size int) error {
	return layout.RefuseValue(fmt.Errorf("it takes %d bytes, and the target's max_allowed_packet is %d: raise that", size, c.maxPacket))
}

// addRows adds the statements for a write's rows in [from, to).
func (c *writer) addRows(ctx context.Context, w *rowbatch.Write, from, to int) error {
	start, end := bulkSQL(w)
	between, appendOne := ",", appendRow
	if deletesByCondition(w) {
		between, appendOne = " OR ", appendCondition
	} else if w.Kind != rowbatch.Delete && w.Layout.Pack() != "" {
		appendOne = appendPackedRow
	}
	open := false // whether the last statement takes more rows
	finish := func() {
		if open {
			c.text = append(c.text, end...)
			open = false
		}
	}
	for row := from; row < to; row++ {
		cells, err := c.reader.Cells(w, row)
		if err != nil {
			return err
		}
		alone := c.goesAlone(cells)
		if alone || len(c.text) > c.limit() {
			finish()
			if err := c.send(ctx); err != nil {
				return err
			}
		}
		switch {
		case alone:
			if err := c.sendAlone(ctx, w, row, cells); err != nil {
				return w.Fail(row, row+1, err)
			}
		case w.Kind > rowbatch.Delete:
			c.add(sent{w, row, row + 1}, w.RowSQL(literals(w, cells)))
		case open:
			c.text = appendOne(append(c.text, between...), w, cells)
			last := &c.sent[len(c.sent)-1]
			last.to++
			if w.Kind == rowbatch.Delete && last.to-last.from == maxDeleted {
				finish()
			}
		default:
			c.add(sent{w, row, row + 1}, start)
			c.text = appendOne(c.text, w, cells)
			open = true
		}
	}
	finish()
	return nil
}

// deletesByCondition is true unless the key is all integers. In a list of rows after IN, the
// server compares a TIME or an ENUM otherwise than "=" does, and misses rows.
func deletesByCondition(w *rowbatch.Write) bool {
	isNoInteger := func(p int) bool { return w.Layout.Source.Columns[p].Type.Kind != schema.Int }
	return w.Kind == rowbatch.Delete && slices.ContainsFunc(w.Match, isNoInteger)
}

func appendCondition(dst []byte, w *rowbatch.Write, cells []rowbatch.Cell) []byte {
	return append(dst, w.Condition(literals(w, cells))...)
}

// bulkSQL returns what goes before and after the rows.
func bulkSQL(w *rowbatch.Write) (start, end string) {
	switch w.Kind {
	case rowbatch.Delete:
		if deletesByCondition(w) {
			return "DELETE FROM " + w.Layout.SQL + " WHERE ", ""
		}
		return "DELETE FROM " + w.Layout.SQL + " WHERE (" + sqltext.List(w.Layout.Names(w.Match)) + ") IN (", ")"
	case rowbatch.Upsert:
		columns := w.Overwritten()
		if len(columns) == 0 {
			columns = w.Layout.Names(w.Set[:1])
		}
		values := sqltext.Each(columns, func(column string) string { return "VALUES(" + column + ")" })
		end = " ON DUPLICATE KEY UPDATE " + sqltext.Assign(columns, values)
	}
	return w.Into() + "VALUES ", end
}

func appendRow(dst []byte, w *rowbatch.Write, cells []rowbatch.Cell) []byte {
	dst = append(dst, '(')
	for n, cell := range cells {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = appendCell(dst, w.Column(n), cell)
	}
	return append(dst, ')')
}

func appendPackedRow(dst []byte, w *rowbatch.Write, cells []rowbatch.Cell) []byte {
	return append(dst, rowOf(w, literals(w, cells))...)
}

func rowOf(w *rowbatch.Write, operands []string) string {
	return "(" + strings.Join(w.Layout.Values(w.Set, operands), ",") + ")"
}

func appendCell(dst []byte, column *layout.Column, cell rowbatch.Cell) []byte {
	if cell.Null {
		return append(dst, "NULL"...)
	}
	return mytypes.AppendLiteral(&column.Column, dst, cell.Data, cell.Outcome)
}

func literals(w *rowbatch.Write, cells []rowbatch.Cell) []string {
	operands := make([]string, len(cells))
	for n, cell := range cells {
		operands[n] = string(appendCell(nil, w.Column(n), cell))
	}
	return operands
}
