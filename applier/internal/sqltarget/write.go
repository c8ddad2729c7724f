package sqltarget

import (
	"errors"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Kind is what a [Write] does.
type Kind uint8

// The kinds. Insert, Upsert and Delete take many rows in one statement, and the
// ones after them take a statement for each row, from [Write.RowSQL].
const (
	Raw           Kind = iota // runs SQL
	Insert                    // has Set
	Upsert                    // has Set, and no key twice
	Delete                    // has Match, which is the key
	Update                    // has Set and Match, and changes one row
	DeleteOne                 // has Match
	InsertMissing             // has Set, and Match, which is the key
)

// Commit is the SQL of the write that ends a transaction.
const Commit = "COMMIT"

// Write is a statement, or one kind of change to a run of rows.
type Write struct {
	Kind Kind
	SQL  string
	// Layout may be nil for Raw.
	Layout *Layout
	// Set holds the positions that are written, from After, and Match those that
	// find the row, from Before.
	Set, Match    []int
	After, Before []schema.Row
	// Fresh says that an Upsert's keys are most likely all new.
	Fresh bool
	// Must says that each statement has to find a row, or fail with [ErrNoRow].
	Must bool

	// copied says that it upserts nothing but new rows of a copy, into a table that rowrelay made.
	copied bool
	// counted is how many rows have had their substitutes counted. A dialect may read them twice.
	counted int
	// stamped is as for a sink.
	stamped []int
	// guards says that it is a [TriggerSQL.Guard] or a [Conn.GuardColumns].
	guards bool
	// truncates has the tables that it empties, if there are several.
	truncates []*Layout
	// A write that is labelled holds records of a span, and if it has a change, only that one.
	labelled bool
	from     span
	change   *change
}

// ErrNoRow is the failure of a statement that had to find a row.
var ErrNoRow = errors.New("the row is missing")

// ValueError is a value that rowrelay can tell the target won't take.
type ValueError struct{ error }

// RefuseValue returns a [ValueError].
func RefuseValue(err error) error { return ValueError{err} }

// WriteError is the failure of a write, at some row in [From, To).
type WriteError struct {
	Write    *Write
	From, To int
	Err      error
	// Mark is that of a [Trace], if any.
	Mark []byte
}

func (e *WriteError) Error() string { return e.Err.Error() }

func (e *WriteError) Unwrap() error { return e.Err }

// Fail returns the error of the rows in [from, to), or nil if err is.
func (w *Write) Fail(from, to int, err error) error {
	if err == nil {
		return nil
	}
	return &WriteError{Write: w, From: from, To: to, Err: err}
}

// Len returns the number of rows.
func (w *Write) Len() int { return max(len(w.After), len(w.Before)) }

// Column returns the column of a row's nth cell.
func (w *Write) Column(n int) *Column {
	if n < len(w.Set) {
		return &w.Layout.Columns[w.Set[n]]
	}
	return &w.Layout.Columns[w.Match[n-len(w.Set)]]
}

// Into returns the start of an insert, up to its values.
func (w *Write) Into() string { return w.Layout.insertInto(w.Set) }

// IntoAliased is Into for an upsert with [Write.OnConflict], in which a table named "excluded" would hide the new row.
func (w *Write) IntoAliased() string { return w.Layout.insertAs(" AS t", w.Set) }

func (l *Layout) insertInto(positions []int) string { return l.insertAs("", positions) }

func (l *Layout) insertAs(alias string, positions []int) string {
	into := "INSERT " + l.insist + "INTO " + strings.TrimPrefix(l.SQL, only) + alias + " (" + list(l.Targets(positions)) + ") "
	if slices.ContainsFunc(positions, func(p int) bool { return l.Columns[p].Fixed }) {
		into += "OVERRIDING SYSTEM VALUE "
	}
	return into
}

// Overwritten returns the quoted columns that an upsert sets in a row that exists.
// Keys that are equal may yet differ, in case or scale, unless they are integers.
func (w *Write) Overwritten() []string {
	l := w.Layout
	return l.Targets(slices.DeleteFunc(slices.Clone(w.Set), func(p int) bool {
		return l.Columns[p].Fixed || l.InKey(p) && l.Source.Columns[p].Type.Kind == schema.Int
	}))
}

// OnConflict returns the end of an upsert, as PostgreSQL and SQLite spell it.
func (w *Write) OnConflict() string {
	clause, columns := " ON CONFLICT ("+list(w.Layout.Names(w.Layout.Source.Key))+") DO ", w.Overwritten()
	if len(columns) == 0 {
		return clause + "NOTHING"
	}
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = "excluded." + column
	}
	return clause + "UPDATE SET " + Assign(columns, values)
}

// RowSQL returns the statement for one row, given the SQL of each of its cells.
func (w *Write) RowSQL(cells []string) string {
	l := w.Layout
	condition := w.Condition(cells[len(w.Set):])
	if w.Kind == InsertMissing {
		return w.Into() + "SELECT " + list(l.Values(w.Set, cells)) + " FROM (SELECT 1) AS _rowrelay_one " +
			"WHERE NOT EXISTS (SELECT 1 FROM " + l.SQL + " WHERE " + condition + ")"
	}
	if len(l.Source.Key) == 0 && l.RowID == "" {
		condition += " LIMIT 1"
	} else if len(l.Source.Key) == 0 {
		condition = "(" + l.RowID + ") = (SELECT " + l.RowID + " FROM " + l.SQL + " WHERE " + condition + " LIMIT 1)"
	}
	if w.Kind != Update {
		return "DELETE FROM " + l.SQL + " WHERE " + condition
	}
	assignments := append([]string{l.assign(w.Set, cells)}, l.keepStamps(w.stamped, w.Set)...)
	return "UPDATE " + l.insist + l.SQL + " SET " + list(assignments) + " WHERE " + condition
}

// stamped returns the positions of a layout's columns that are [FoundColumn.Stamped].
func (f *Found) stamped(l *Layout) []int {
	bound := f.bind(l)
	return l.where(func(p int) bool { return bound[p] != nil && bound[p].Stamped })
}

// keepStamps returns the assignments that keep the source's value in the stamped columns which an update doesn't set.
func (l *Layout) keepStamps(stamped, set []int) (assignments []string) {
	for _, p := range stamped {
		if !slices.Contains(set, p) {
			assignments = append(assignments, l.Columns[p].SQL+" = "+l.Columns[p].SQL)
		}
	}
	return assignments
}

// Assign returns the list after SET.
func Assign(columns, values []string) string {
	assignments := make([]string, len(columns))
	for i, column := range columns {
		assignments[i] = column + " = " + values[i]
	}
	return list(assignments)
}

// Condition finds the row whose values at Match are the operands.
func (w *Write) Condition(operands []string) string {
	l := w.Layout
	conditions := make([]string, len(w.Match))
	for i, position := range w.Match {
		if column := &l.Columns[position]; l.InKey(position) {
			conditions[i] = column.SQL + " = " + column.Sought(operands[i])
		} else {
			conditions[i] = "(" + column.Match(column.SQL, operands[i]) + ")"
		}
	}
	return allOf(conditions)
}

// Cell is a value in the target's form.
type Cell struct {
	Data    []byte
	Null    bool
	Outcome typemap.Outcome
}

// Reader converts rows. Its zero value is ready for use.
type Reader struct {
	values []schema.Value
	cells  []Cell
	data   []byte
}

// Cells returns a row's cells: those of Set, then those of Match. They are valid
// until the next call.
func (r *Reader) Cells(w *Write, row int) ([]Cell, error) {
	r.cells, r.data = r.cells[:0], r.data[:0]
	var err error
	if len(w.Set) > 0 {
		err = r.add(w.Layout, w.After[row], w.Set, row >= w.counted)
		w.counted = max(w.counted, row+1)
	}
	if len(w.Match) > 0 && err == nil {
		err = r.add(w.Layout, w.Before[row], w.Match, false)
	}
	return r.cells, w.Fail(row, row+1, err)
}

func (r *Reader) add(l *Layout, row schema.Row, positions []int, stored bool) (err error) {
	r.values = row.Values(r.values[:0])
	for _, position := range positions {
		value := r.values[position]
		cell := Cell{Data: value.Data, Null: value.State != schema.Present}
		if cell.Null && stored && l.Columns[position].FillsNull {
			return l.valueError(position, errFilledNull)
		}
		if !cell.Null && !l.Columns[position].Identity {
			start := len(r.data)
			if r.data, cell.Outcome, err = l.convert(r.data, position, value.Data, stored); err != nil {
				return err
			}
			cell.Data = r.data[start:]
		}
		r.cells = append(r.cells, cell)
	}
	return nil
}

// queue is writes in order. Neighbours that differ only in their rows are joined.
type queue []*Write

func (q *queue) add(shape Write, before, after schema.Row) {
	var last *Write
	if len(*q) > 0 {
		last = (*q)[len(*q)-1]
	}
	if last == nil || !last.takes(&shape) {
		last = new(shape)
		*q = append(*q, last)
	}
	if before != nil {
		last.Before = append(last.Before, before)
	}
	if after != nil {
		last.After = append(last.After, after)
	}
}

func (w *Write) takes(shape *Write) bool {
	return !w.labelled && w.Kind == shape.Kind && w.Layout == shape.Layout &&
		w.Must == shape.Must && w.Fresh == shape.Fresh && w.copied == shape.copied &&
		slices.Equal(w.Set, shape.Set) && slices.Equal(w.Match, shape.Match)
}
