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

	rollback = "ROLLBACK"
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
	reader  sqltarget.Reader
	arrays  [][]byte
}

// sent is a statement in the batch.
type sent struct {
	write    *sqltarget.Write
	from, to int
	prepares bool
	// opens says that it is one of those that follow a BEGIN.
	opens bool
}

// Write gives writes a transaction of their own, if none is open and they begin none.
func (c *writer) Write(ctx context.Context, writes []*sqltarget.Write) error {
	if len(writes) == 0 || c.pg.TxStatus() != 'I' || c.begins(writes[0]) {
		return c.write(ctx, writes)
	}
	if len(writes) == 1 && (writes[0].SQL == sqltarget.Commit || writes[0].SQL == rollback) {
		return nil
	}
	err := c.write(ctx, slices.Concat([]*sqltarget.Write{{SQL: c.session.Opening}}, writes, []*sqltarget.Write{{SQL: sqltarget.Commit}}))
	if err != nil {
		_ = c.pg.Exec(ctx, rollback).Close() // this fails only with the connection
	}
	return err
}

func (c *writer) write(ctx context.Context, writes []*sqltarget.Write) (err error) {
	c.batch, c.sent, c.unnamed = pgconn.Batch{}, nil, ""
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
	if err := c.send(ctx); err != nil {
		return err
	}
	return c.repertoire.checkNames(writes)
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
	c.addPlain(sent{write: w}, sql)
	return nil
}

func (c *writer) addPlain(s sent, sql string) {
	c.batch.ExecParams(sql, nil, nil, nil, nil)
	c.sent, c.unnamed = append(c.sent, s), ""
}

func (c *writer) send(ctx context.Context) error {
	if len(c.sent) == 0 {
		return nil
	}
	batch, statements := c.batch, c.sent
	c.batch, c.sent, c.unnamed = pgconn.Batch{}, nil, ""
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
	if len(statements) > 0 && statements[0].opens {
		return explainOpening(statements[0].write, err)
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
	sql := w.IntoAliased() + "SELECT " + strings.Join(values, ", ") + " FROM " + rows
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
