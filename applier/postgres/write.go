package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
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
	session *pgdb.Target
	pg      *pgconn.PgConn
	fencing
	// repertoire is nil if the database takes any text.
	repertoire *repertoire
	// tag is the key of the advisory lock by which a probe finds the session's transaction.
	tag int64
	// unanswered is since when a batch or a copy has been under way.
	unanswered atomic.Pointer[time.Time]
	// roundTrip is the least time that a query has taken.
	roundTrip time.Duration
	prepared  map[string]string // names by SQL
	named     int
	// unnamed is the SQL of the batch's last statement, if that can be run again without being parsed.
	unnamed string
	batch   pgconn.Batch
	sent    []sent
	reader  rowbatch.Reader
	arrays  [][]byte
}

// sent is a statement in the batch.
type sent struct {
	write    *rowbatch.Write
	from, to int
	prepares bool
	// opens says that it is one of those that follow a BEGIN.
	opens bool
}

// Write gives writes a transaction of their own, if none is open and they begin none.
func (c *writer) Write(ctx context.Context, writes []*rowbatch.Write) error {
	if len(writes) == 0 || c.pg.TxStatus() != 'I' || c.begins(writes[0]) {
		return c.write(ctx, writes)
	}
	if len(writes) == 1 && (writes[0].SQL == rowbatch.Commit || writes[0].SQL == rowbatch.Rollback) {
		return nil
	}
	err := c.write(ctx, slices.Concat(rowbatch.Statements(c.session.Opening), writes, rowbatch.Statements(rowbatch.Commit)))
	if err != nil {
		_ = c.pg.Exec(ctx, rowbatch.Rollback).Close() // this fails only with the connection
	}
	return err
}

// reset starts a new batch.
func (c *writer) reset() {
	c.batch = pgconn.Batch{}
	c.sent = nil
	c.unnamed = ""
}

func (c *writer) write(ctx context.Context, writes []*rowbatch.Write) (err error) {
	c.reset()
	c.unanswered.Store(new(time.Now()))
	defer func() {
		c.unanswered.Store(nil)
		if err != nil {
			clear(c.prepared) // some may not have been reached
		}
	}()
	for _, w := range writes {
		if err := c.checkCharacters(ctx, w); err != nil {
			return err
		}
		switch {
		case c.begins(w):
			c.addBegin(w)
		case w.Kind == rowbatch.Raw:
			err = c.addRaw(ctx, w)
		case w.IsBulkLoad() && w.Len() >= minCopy+int(2*c.roundTrip/copySaving) && len(w.Set) > 0:
			err = c.copy(ctx, w)
		case w.Kind <= rowbatch.Delete:
			err = c.addBulk(w)
		default:
			err = c.addEach(w)
		}
		if err != nil {
			return err
		}
	}
	if err := c.send(ctx); err != nil {
		return err
	}
	return c.repertoire.checkNames(writes)
}

// addRaw has the server itself fail a statement that must find a row, so that a commit can follow unseen.
func (c *writer) addRaw(ctx context.Context, w *rowbatch.Write) error {
	unseen := func(s sent) bool { return s.write.Must && s.write.Kind != rowbatch.Raw }
	if w.SQL == rowbatch.Commit && slices.ContainsFunc(c.sent, unseen) {
		if err := c.send(ctx); err != nil {
			return err
		}
	}
	sql := w.SQL
	if w.Must {
		sql = "WITH found AS (" + sql + " RETURNING 1) SELECT 1 / count(*) FROM found"
	}
	c.addPlain(sent{write: w}, sql)
	return nil
}

func (c *writer) addPlain(s sent, sql string) {
	c.batch.ExecParams(sql, nil, nil, nil, nil)
	c.sent = append(c.sent, s)
	c.unnamed = ""
}

func (c *writer) send(ctx context.Context) error {
	if len(c.sent) == 0 {
		return nil
	}
	batch, statements := c.batch, c.sent
	c.reset()
	results := c.pg.ExecBatch(ctx, &batch)
	var missing error
	for len(statements) > 0 && results.NextResult() {
		tag, err := results.ResultReader().Close()
		if err != nil {
			break
		}
		if s := statements[0]; s.write.Must && !s.prepares && tag.RowsAffected() == 0 && missing == nil {
			missing = s.write.Fail(s.from, s.to, rowbatch.ErrNoRow)
		}
		statements = statements[1:]
	}
	err := detailed(results.Close())
	if missing != nil {
		return missing
	}
	if len(statements) == 0 {
		return err
	}
	failed := statements[0]
	if failed.opens {
		return explainOpening(failed.write, err)
	}
	if failed.write.Must && failed.write.Kind == rowbatch.Raw && pgdb.Code(err) == divisionByZero {
		err = rowbatch.ErrNoRow
	}
	return failed.write.Fail(failed.from, failed.to, err)
}

// add puts a statement in the batch. Its SQL gives the parameters' types.
func (c *writer) add(s sent, sql string, parameters [][]byte) {
	name, known := c.prepared[sql]
	if !known && !c.session.Pooled && c.named < maxPrepared {
		name = c.nextName()
		c.prepared[sql] = name
		preparing := s
		preparing.prepares = true
		c.addPlain(preparing, "PREPARE "+name+" AS "+sql)
	}
	formats := binaryFormat[:min(1, len(parameters))]
	if name == "" && sql != c.unnamed {
		c.batch.ExecParams(sql, parameters, nil, formats, nil)
		c.unnamed = sql
	} else {
		c.batch.ExecPrepared(name, parameters, formats, nil)
	}
	c.sent = append(c.sent, s)
}

func (c *writer) nextName() string {
	c.named++
	return "write" + strconv.Itoa(c.named)
}

func (c *writer) addEach(w *rowbatch.Write) error {
	operands := make([]string, len(w.Set)+len(w.Match))
	for n := range operands {
		operands[n] = w.Column(n).Cast("$" + strconv.Itoa(n+1) + "::text")
	}
	sql := w.RowSQL(operands)
	parameters := make([][]byte, len(operands))
	for row := range w.Len() {
		cells, err := c.reader.Cells(w, row)
		if err != nil {
			return err
		}
		for n, cell := range cells {
			parameters[n] = cell.Data
			if cell.Null {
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
func (c *writer) addBulk(w *rowbatch.Write) error {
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
			arrays[n] = nil
			c.reader = rowbatch.Reader{}
		}
	}
	return nil
}

func bulkSQL(w *rowbatch.Write) string {
	l := w.Layout
	count := len(w.Set) + len(w.Match)
	if count == 0 {
		return fmt.Sprintf("INSERT INTO %s SELECT FROM pg_catalog.generate_series(1, %d)", l.SQL, w.Len())
	}
	arrays := make([]string, count)
	values := make([]string, count)
	for n := range count {
		number := strconv.Itoa(n + 1)
		arrays[n] = "pg_catalog.unnest($" + number + "::text[]) AS c" + number
		values[n] = w.Column(n).Cast("s.c" + number)
	}
	rows := "(SELECT " + sqltext.List(arrays) + ") AS s"
	if w.Kind == rowbatch.Delete {
		for n := range values {
			values[n] = "t." + w.Column(n).SQL + " = " + values[n]
		}
		return "DELETE FROM " + l.SQL + " AS t USING " + rows + " WHERE " + strings.Join(values, " AND ")
	}
	sql := w.IntoAliased() + "SELECT " + sqltext.List(values) + " FROM " + rows
	if w.Kind == rowbatch.Upsert {
		sql += w.OnConflict()
	}
	return sql
}

// copy falls back on an upsert if a key turns out to be taken.
func (c *writer) copy(ctx context.Context, w *rowbatch.Write) error {
	if err := c.send(ctx); err != nil {
		return err
	}
	sql := "COPY " + w.Layout.SQL + " (" + sqltext.List(w.Layout.Names(w.Set)) + ") FROM STDIN"
	if w.Fresh {
		sql = "SAVEPOINT fresh; " + sql + "; RELEASE fresh"
	}
	lines := &rowbatch.Lines{Write: w}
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
