package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/internal/mydb"
)

// goesAlone reports whether a row needs [writer.sendAlone].
func (c *writer) goesAlone(cells []rowbatch.Cell) bool {
	size := 0
	for i := range cells {
		size += len(cells[i].Data)
		if cells[i].Outcome&typemap.Lenient != 0 {
			return true
		}
	}
	return size > c.limit()/2
}

// sendAlone writes a row that is large, or that strict mode would refuse. A large
// value goes ahead in a variable, unescaped, so that it may fill a whole packet.
func (c *writer) sendAlone(ctx context.Context, w *rowbatch.Write, row int, cells []rowbatch.Cell) error {
	operands := make([]string, len(cells))
	excused := 0
	after := "SET sql_mode = '" + mytypes.Mode + "'"
	for n, cell := range cells {
		if cell.Outcome&typemap.Lenient != 0 && n < len(w.Set) {
			excused++
		}
		if len(cell.Data) <= c.limit()/len(cells) || cell.Outcome&typemap.Expression != 0 {
			operands[n] = string(appendCell(nil, w.Column(n), cell))
			continue
		}
		if len(cell.Data) > c.maxPacket {
			return c.tooLarge(len(cell.Data))
		}
		variable := "@value" + strconv.Itoa(n)
		if err := c.setVariable(ctx, variable, cell.Data); err != nil {
			return err
		}
		operands[n] = cmp.Or(mytypes.Load(&w.Column(n).Column, variable), variable)
		after += ", " + variable + " = NULL"
	}
	c.reader = rowbatch.Reader{} // whose buffer is as large as the row
	if excused > 0 {
		c.add(sent{}, "SET sql_mode = '"+mytypes.LenientMode+"'")
	}
	if w.Kind >= rowbatch.Delete {
		c.add(sent{w, row, row + 1}, w.RowSQL(operands))
	} else {
		start, end := bulkSQL(w)
		c.add(sent{w, row, row + 1}, start+rowOf(w, operands)+end)
	}
	err := c.send(ctx)
	if err == nil && excused > 0 {
		err = c.checkWarnings(ctx, w, excused)
	}
	_, resetErr := c.conn.ExecContext(ctx, after)
	if err != nil {
		return err
	}
	return resetErr
}

// setVariable sends the value in pieces if the server's max_prepared_stmt_count leaves no room for a statement.
func (c *writer) setVariable(ctx context.Context, variable string, value []byte) error {
	_, err := c.conn.ExecContext(ctx, "SET "+variable+" = CAST(? AS BINARY)", value)
	if mydb.ErrorNumber(err) != tooManyPrepared {
		return err
	}
	soFar := "X''"
	for piece := range slices.Chunk(value, c.maxPacket/5) {
		if _, err := c.conn.ExecContext(ctx, fmt.Sprintf("SET %s = CONCAT(%s, X'%x')", variable, soFar, piece)); err != nil {
			return err
		}
		soFar = variable
	}
	return nil
}

// checkWarnings fails if the last statement altered any value but so many of an ENUM's.
// The server counts all warnings, but lists only max_error_count of them, which it takes a privilege to raise.
func (c *writer) checkWarnings(ctx context.Context, w *rowbatch.Write, excused int) error {
	const (
		truncated   = "1265"
		deprecated  = "1287"
		unsafeToLog = "1592"
	)
	warnings, err := dialect.Query(ctx, c.conn, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	var count int
	if err := c.conn.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&count); err != nil {
		return err
	}
	harmless := 0
	if w.Kind == rowbatch.Upsert && c.deprecatesValues {
		harmless = max(len(w.Overwritten()), 1)
	}
	for _, warning := range warnings {
		code := warning[1]
		switch {
		case code == unsafeToLog:
			continue
		case code == deprecated:
			harmless--
		case code == truncated && excused > 0:
			excused--
		default:
			return layout.RefuseValue(fmt.Errorf("%s (warning %s)", warning[2], code))
		}
	}
	if count-len(warnings) > excused+max(harmless, 0) {
		return layout.RefuseValue(errors.New("the server would alter a value, and its max_error_count hides which"))
	}
	return nil
}
