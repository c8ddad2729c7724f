package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/pgdb"
)

const (
	// minCopy is the fewest rows that repay the round trip of a COPY.
	minCopy = 200
	// maxPrepared bounds the server's memory. Further statements are parsed each time.
	maxPrepared = 3000
	// maxKept is the largest buffer that is kept for the next write.
	maxKept = 4 << 20
)

// The binary form of text is the text, and an array's needs no escaping.
var binaryFormat = []int16{pgtype.BinaryFormatCode}

// writer gathers statements, to send them in one round trip.
type writer struct {
	pg       *pgconn.PgConn
	prepared map[string]string // names by SQL
	batch    pgconn.Batch
	sent     []sent
	reader   sqltarget.Reader
	arrays   [][]byte
}

// sent is a statement in the batch.
type sent struct {
	write    *sqltarget.Write
	from, to int
}

func (c *writer) Write(ctx context.Context, writes []*sqltarget.Write) (err error) {
	c.batch, c.sent = pgconn.Batch{}, nil
	for _, w := range writes {
		switch {
		case w.Kind == sqltarget.Raw:
			c.batch.ExecParams(w.SQL, nil, nil, nil, nil)
			c.sent = append(c.sent, sent{write: w})
		case (w.Fresh || w.Kind == sqltarget.Insert) && w.Layout.Own && w.Len() >= minCopy && len(w.Set) > 0:
			err = c.copy(ctx, w)
		case w.Kind <= sqltarget.Delete:
			err = c.addBulk(ctx, w)
		default:
			err = c.addEach(ctx, w)
		}
		if err != nil {
			return err
		}
	}
	return c.send(ctx)
}

func (c *writer) send(ctx context.Context) error {
	if len(c.sent) == 0 {
		return nil
	}
	batch, statements := c.batch, c.sent
	c.batch, c.sent = pgconn.Batch{}, nil
	results := c.pg.ExecBatch(ctx, &batch)
	var missing error
	for len(statements) > 0 && results.NextResult() {
		tag, err := results.ResultReader().Close()
		if err != nil {
			break
		}
		if s := statements[0]; s.write.Must && tag.RowsAffected() == 0 && missing == nil {
			missing = s.write.Fail(s.from, s.to, sqltarget.ErrNoRow)
		}
		statements = statements[1:]
	}
	err := detailed(results.Close())
	if missing != nil {
		return missing
	}
	if len(statements) > 0 {
		return statements[0].write.Fail(statements[0].from, statements[0].to, err)
	}
	return err
}

// add puts a statement in the batch. Its SQL gives the parameters' types.
func (c *writer) add(ctx context.Context, s sent, sql string, parameters [][]byte) error {
	name, known := c.prepared[sql]
	if !known && len(c.prepared) < maxPrepared {
		name = "write" + strconv.Itoa(len(c.prepared))
		if _, err := c.pg.Prepare(ctx, name, sql, nil); err != nil {
			return s.write.Fail(s.from, s.to, detailed(err))
		}
		c.prepared[sql] = name
	}
	formats := binaryFormat[:min(1, len(parameters))]
	if name == "" {
		c.batch.ExecParams(sql, parameters, nil, formats, nil)
	} else {
		c.batch.ExecPrepared(name, parameters, formats, nil)
	}
	c.sent = append(c.sent, s)
	return nil
}

func (c *writer) addEach(ctx context.Context, w *sqltarget.Write) error {
	operands := make([]string, len(w.Set)+len(w.Match))
	for n := range operands {
		operands[n] = w.Column(n).Cast("$" + strconv.Itoa(n+1) + "::text")
	}
	sql, parameters := w.RowSQL(operands), make([][]byte, len(operands))
	for row := range w.Len() {
		cells, err := c.reader.Cells(w, row)
		if err != nil {
			return err
		}
		for n, cell := range cells {
			if parameters[n] = cell.Data; cell.Null {
				parameters[n] = nil
			} else if cell.Data == nil {
				parameters[n] = []byte{}
			}
		}
		if err := c.add(ctx, sent{w, row, row + 1}, sql, parameters); err != nil {
			return err
		}
	}
	return nil
}

// addBulk sends a text array for each column.
func (c *writer) addBulk(ctx context.Context, w *sqltarget.Write) error {
	count := len(w.Set) + len(w.Match)
	for len(c.arrays) < count {
		c.arrays = append(c.arrays, nil)
	}
	arrays := c.arrays[:count]
	for n := range arrays {
		arrays[n] = arrays[n][:0]
		// One dimension, with NULLs, the element's type, the length, the lower bound.
		for _, word := range [...]uint32{1, 1, pgtype.TextOID, uint32(w.Len()), 1} {
			arrays[n] = binary.BigEndian.AppendUint32(arrays[n], word)
		}
	}
	for row := range w.Len() {
		cells, err := c.reader.Cells(w, row)
		if err != nil {
			return err
		}
		for n, cell := range cells {
			if cell.Null {
				arrays[n] = binary.BigEndian.AppendUint32(arrays[n], 1<<32-1)
			} else {
				arrays[n] = append(binary.BigEndian.AppendUint32(arrays[n], uint32(len(cell.Data))), cell.Data...)
			}
		}
	}
	err := c.add(ctx, sent{w, 0, w.Len()}, bulkSQL(w), arrays)
	for n := range arrays {
		if cap(arrays[n]) > maxKept {
			arrays[n], c.reader = nil, sqltarget.Reader{}
		}
	}
	return err
}

func bulkSQL(w *sqltarget.Write) string {
	l, count := w.Layout, len(w.Set)+len(w.Match)
	if count == 0 {
		return fmt.Sprintf("INSERT INTO %s SELECT FROM pg_catalog.generate_series(1, %d)", l.SQL, w.Len())
	}
	arrays, values := make([]string, count), make([]string, count)
	for n := range count {
		number := strconv.Itoa(n + 1)
		arrays[n] = "pg_catalog.unnest($" + number + "::text[]) AS c" + number
		values[n] = w.Column(n).Cast("s.c" + number)
	}
	rows := "(SELECT " + strings.Join(arrays, ", ") + ") AS s"
	if w.Kind == sqltarget.Delete {
		for n := range values {
			values[n] = "t." + w.Column(n).SQL + " = " + values[n]
		}
		return "DELETE FROM " + l.SQL + " AS t USING " + rows + " WHERE " + strings.Join(values, " AND ")
	}
	sql := w.Into() + "SELECT " + strings.Join(values, ", ") + " FROM " + rows
	if w.Kind == sqltarget.Upsert {
		sql += w.OnConflict()
	}
	return sql
}

// copy falls back on an upsert if a key turns out to be taken.
func (c *writer) copy(ctx context.Context, w *sqltarget.Write) error {
	if err := c.send(ctx); err != nil {
		return err
	}
	sql := "COPY " + w.Layout.SQL + " (" + strings.Join(w.Layout.Names(w.Set), ", ") + ") FROM STDIN"
	if w.Fresh {
		sql = "SAVEPOINT fresh; " + sql + "; RELEASE fresh"
	}
	lines := &sqltarget.Lines{Write: w}
	_, err := c.pg.CopyFrom(ctx, lines, sql)
	if err == nil {
		return lines.Err
	}
	if !w.Fresh || pgdb.Code(err) != "23505" {
		return w.Fail(0, w.Len(), detailed(err))
	}
	if err := c.pg.Exec(ctx, "ROLLBACK TO fresh; RELEASE fresh").Close(); err != nil {
		return err
	}
	return c.addBulk(ctx, w)
}
