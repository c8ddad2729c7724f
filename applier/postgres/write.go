package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/pgdb"
)

const (
	// COPY takes two more round trips than an insert, and saves about copySaving for each row.
	minCopy, copySaving = 200, 2 * time.Microsecond
	// maxPrepared bounds the server's memory. Further statements are parsed each time.
	maxPrepared = 3000
	// maxKept is the largest buffer that is kept for the next write.
	maxKept = 4 << 20

	divisionByZero = "22012"
)

// The binary form of text is the text, and an array's needs no escaping.
var binaryFormat = []int16{pgtype.BinaryFormatCode}

// writer gathers statements, to send them in one round trip.
type writer struct {
	pg *pgconn.PgConn
	// roundTrip is the least time that a query has taken.
	roundTrip time.Duration
	prepared  map[string]string // names by SQL
	named     int
	batch     pgconn.Batch
	sent      []sent
	reader    sqltarget.Reader
	arrays    [][]byte
}

// sent is a statement in the batch.
type sent struct {
	write    *sqltarget.Write
	from, to int
	prepares bool
}

func (c *writer) Write(ctx context.Context, writes []*sqltarget.Write) (err error) {
	c.batch, c.sent = pgconn.Batch{}, nil
	defer func() {
		if err != nil {
			clear(c.prepared) // some may not have been reached
		}
	}()
	for _, w := range writes {
		switch {
		case w.Kind == sqltarget.Raw:
			err = c.addRaw(ctx, w)
		case (w.Fresh || w.Kind == sqltarget.Insert) && w.Layout.Own && w.Len() >= minCopy+int(2*c.roundTrip/copySaving) && len(w.Set) > 0:
			err = c.copy(ctx, w)
		case w.Kind <= sqltarget.Delete:
			err = c.addBulk(w)
		default:
			err = c.addEach(w)
		}
		if err != nil {
			return err
		}
	}
	return c.send(ctx)
}

// addRaw has the server itself fail a statement that must find a row, so that a commit can follow unseen.
func (c *writer) addRaw(ctx context.Context, w *sqltarget.Write) error {
	unseen := func(s sent) bool { return s.write.Must && s.write.Kind != sqltarget.Raw }
	if w.SQL == sqltarget.Commit && slices.ContainsFunc(c.sent, unseen) {
		if err := c.send(ctx); err != nil {
			return err
		}
	}
	sql := w.SQL
	if w.Must {
		sql = "WITH found AS (" + sql + " RETURNING 1) SELECT 1 / count(*) FROM found"
	}
	c.batch.ExecParams(sql, nil, nil, nil, nil)
	c.sent = append(c.sent, sent{write: w})
	return nil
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
		if s := statements[0]; s.write.Must && !s.prepares && tag.RowsAffected() == 0 && missing == nil {
			missing = s.write.Fail(s.from, s.to, sqltarget.ErrNoRow)
		}
		statements = statements[1:]
	}
	err := detailed(results.Close())
	if missing != nil {
		return missing
	}
	if len(statements) > 0 {
		if w := statements[0].write; w.Must && w.Kind == sqltarget.Raw && pgdb.Code(err) == divisionByZero {
			err = sqltarget.ErrNoRow
		}
		return statements[0].write.Fail(statements[0].from, statements[0].to, err)
	}
	return err
}

// add puts a statement in the batch. Its SQL gives the parameters' types.
func (c *writer) add(s sent, sql string, parameters [][]byte) {
	name, known := c.prepared[sql]
	if !known && c.named < maxPrepared {
		c.named++
		name = "write" + strconv.Itoa(c.named)
		c.prepared[sql] = name
		c.batch.ExecParams("PREPARE "+name+" AS "+sql, nil, nil, nil, nil)
		c.sent = append(c.sent, sent{write: s.write, from: s.from, to: s.to, prepares: true})
	}
	formats := binaryFormat[:min(1, len(parameters))]
	if name == "" {
		c.batch.ExecParams(sql, parameters, nil, formats, nil)
	} else {
		c.batch.ExecPrepared(name, parameters, formats, nil)
	}
	c.sent = append(c.sent, s)
}

func (c *writer) addEach(w *sqltarget.Write) error {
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
		c.add(sent{write: w, from: row, to: row + 1}, sql, parameters)
	}
	return nil
}

// addBulk sends a text array for each column.
func (c *writer) addBulk(w *sqltarget.Write) error {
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
	c.add(sent{write: w, to: w.Len()}, bulkSQL(w), arrays)
	for n := range arrays {
		if cap(arrays[n]) > maxKept {
			arrays[n], c.reader = nil, sqltarget.Reader{}
		}
	}
	return nil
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
	return c.addBulk(w)
}
