package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// The most that waits for computed columns before the source is asked for them.
const waitingRecords, waitingBytes = 500, 1 << 20

// formula has the source compute a generated column that the stream lacks. The
// expression is immutable, so the answer is the value that was stored.
type formula struct {
	SQL string `json:"sql"`
	// Inputs are the attributes that are its parameters.
	Inputs []int16 `json:"inputs,omitempty"`
}

// tableOID is the number of the system column that says which table holds a row.
const tableOID = -6

func (f *formula) readsSystemColumn() bool {
	return f != nil && slices.ContainsFunc(f.Inputs, func(number int16) bool { return number < 0 })
}

// formula is nil for an attribute that is sent.
func (u *unit) formula(a *attribute) *formula {
	if u.published.sends(a) {
		return nil
	}
	for _, member := range u.members {
		// The stream doesn't say which partition a row is in.
		if own := member.named(a.name); !member.partitioned && own != nil && own.expression != a.expression {
			return &formula{Inputs: []int16{tableOID}}
		}
	}
	var inputs []string
	for i, number := range a.inputs {
		input := u.live(number)
		if input == nil { // a system column
			continue
		}
		collation := ""
		if input.collation.Local != "" {
			collation = " COLLATE " + pgdb.QuoteName(input.collation)
		}
		inputs = append(inputs, fmt.Sprintf("$%d::%s%s AS %s", i+1, input.spelling, collation, pgdb.Quote(input.name)))
	}
	return &formula{
		SQL:    fmt.Sprintf("SELECT (%s)::%s FROM (SELECT %s) input", a.expression, a.spelling, strings.Join(inputs, ", ")),
		Inputs: a.inputs,
	}
}

type boundFormula struct {
	sql string
	// column is its position in the row, and sources are those of its inputs in the tuple, or -1.
	column  int
	sources []int
}

func (f *formula) bind(column int, numbers []int16) boundFormula {
	bound := boundFormula{sql: f.SQL, column: column}
	for _, number := range f.Inputs {
		bound.sources = append(bound.sources, slices.Index(numbers, number))
	}
	return bound
}

// waitingRecord owns its memory.
type waitingRecord struct {
	record        schema.Record
	table         *table
	before, after []schema.Value
	questions     []question
}

type question struct {
	sql    string
	inputs [][]byte
	answer *schema.Value
}

// queueRecord holds the row writer's record back until its computed columns, and all before it, are known.
func (c *capture) queueRecord(ctx context.Context, l *layout, wholeBefore bool) error {
	w := &c.rows
	held := waitingRecord{record: w.record, table: l.table}
	held.record.Before, held.record.After = slices.Clone(w.record.Before), slices.Clone(w.record.After)
	if l.formulas != nil {
		held.before, held.after = held.record.Before.Values(nil), held.record.After.Values(nil)
	}
	for _, f := range l.formulas {
		if wholeBefore {
			c.ask(&held, f, w.change.old, &held.before[f.column])
		}
		if held.after != nil {
			c.ask(&held, f, w.change.new, &held.after[f.column])
		}
	}
	w.waiting, w.waitingSize = append(w.waiting, held), w.waitingSize+len(w.buffer)
	if len(w.waiting) < waitingRecords && w.waitingSize < waitingBytes {
		return nil
	}
	return c.flushRows(ctx)
}

func (c *capture) ask(held *waitingRecord, f boundFormula, tuple []schema.Value, answer *schema.Value) {
	q := question{sql: f.sql, answer: answer}
	unchanged := 0
	for _, source := range f.sources {
		switch {
		case source < 0:
		case tuple[source].State == schema.Absent:
			unchanged++
		case tuple[source].State == schema.Null:
			q.inputs = append(q.inputs, nil)
		default:
			q.inputs = append(q.inputs, append([]byte{}, tuple[source].Data...))
			c.rows.waitingSize += len(tuple[source].Data)
		}
	}
	switch {
	case len(q.inputs) == len(f.sources):
		held.questions = append(held.questions, q)
	case unchanged < len(f.sources):
		lacking := "the table or partition that holds the row"
		*answer = schema.Value{State: schema.Null}
		if unchanged > 0 {
			lacking, answer.State = "an unchanged large value, which only REPLICA IDENTITY FULL sends", schema.Absent
		}
		c.stale(held.table, fmt.Sprintf("its generated column %s depends on %s", held.record.Table.Columns[f.column].Name, lacking))
	}
}

// flushRows logs the records that wait. It must come before anything else is logged.
func (c *capture) flushRows(ctx context.Context) error {
	waiting := c.rows.waiting
	if waiting == nil {
		return nil
	}
	c.rows.waiting, c.rows.waitingSize = nil, 0
	byTable := map[*table][]question{}
	for _, held := range waiting {
		byTable[held.table] = append(byTable[held.table], held.questions...)
	}
	for t, questions := range byTable {
		if err := c.answerAll(ctx, t, questions); err != nil {
			return err
		}
	}
	for _, held := range waiting {
		if held.before != nil {
			held.record.Before = joinRow(held.before)
		}
		if held.after != nil {
			held.record.After = joinRow(held.after)
		}
		if err := c.append(&held.record); err != nil {
			return err
		}
	}
	return nil
}

func joinRow(values []schema.Value) (row schema.Row) {
	for _, v := range values {
		row = row.Append(v)
	}
	return row
}

// answerAll makes the table stale if the source can no longer compute its columns.
func (c *capture) answerAll(ctx context.Context, t *table, questions []question) error {
	if len(questions) == 0 {
		return nil
	}
	refusal, err := c.withEvaluator(ctx, func(conn *pgx.Conn) error { return evaluate(ctx, conn, questions) })
	if err != nil {
		return fmt.Errorf("compute the generated columns of %s: %w", t.def.Name, err)
	}
	if refusal == nil {
		return nil
	}
	for _, q := range questions {
		*q.answer = schema.Value{State: schema.Null}
	}
	// The server's message may quote a value, of an excluded column too.
	c.stale(t, "its generated columns can no longer be computed (SQLSTATE "+pgdb.Code(refusal)+")")
	return nil
}

func evaluate(ctx context.Context, conn *pgx.Conn, questions []question) error {
	var batch pgconn.Batch
	for _, q := range questions {
		statement, err := conn.Prepare(ctx, q.sql, q.sql)
		if err != nil {
			return err
		}
		batch.ExecPrepared(statement.Name, q.inputs, nil, nil)
	}
	results, err := conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	for i, result := range results {
		if *questions[i].answer = (schema.Value{Data: result.Rows[0][0]}); result.Rows[0][0] == nil {
			questions[i].answer.State = schema.Null
		}
	}
	return nil
}
