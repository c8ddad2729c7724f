// Package rowbatch turns a transaction's row changes into few writes, in memory. A [Sink] takes the changes of one table, and folds
// those of one key where that is safe. A [Batch] puts the writes of all sinks in order. An engine runs each [Write], and reads its
// rows through a [Reader] or [Lines].
package rowbatch

import (
	"errors"
	"slices"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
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

// These are the SQL of the writes that end a transaction.
const (
	Commit   = "COMMIT"
	Rollback = "ROLLBACK"
)

// Write is a statement, or one kind of change to a run of rows.
type Write struct {
	Kind Kind
	SQL  string
	// Layout may be nil for Raw.
	Layout *layout.Layout
	// Set holds the positions that are written, from After, and Match those that
	// find the row, from Before.
	Set, Match    []int
	After, Before []schema.Row
	// Fresh says that an Upsert's keys are most likely all new.
	Fresh bool
	// Must says that each statement has to find a row, or fail with [ErrNoRow].
	Must bool

	// IsGuard says that it fails if the triggers or columns of the tables written before it have changed.
	IsGuard bool
	// Truncates has the tables that it empties, if there are several.
	Truncates []*layout.Layout
	// Origin is nil until the write is labelled. No more rows join it after that.
	Origin *Origin

	// copied says that it upserts nothing but new rows of a copy, into a table that rowrelay made.
	copied bool
	// counted is how many rows have had their substitutes counted. An engine may read them twice.
	counted int
	// stamped is from [layout.Layout.Stamped].
	stamped []int
}

// Statements returns a write for each statement.
func Statements(statements ...string) []*Write {
	writes := make([]*Write, len(statements))
	for i, sql := range statements {
		writes[i] = &Write{SQL: sql}
	}
	return writes
}

// ErrNoRow is the failure of a statement that had to find a row.
var ErrNoRow = errors.New("the row is missing")

// WriteError is the failure of a write, at some row in [From, To).
type WriteError struct {
	Write    *Write
	From, To int
	Err      error
	// Mark tells which change a deferred check belongs to, if the transaction was traced.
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
func (w *Write) Column(n int) *layout.Column {
	if n < len(w.Set) {
		return &w.Layout.Columns[w.Set[n]]
	}
	return &w.Layout.Columns[w.Match[n-len(w.Set)]]
}

// IsCopy reports whether the write upserts nothing but new rows of a copy, into a table that rowrelay made. It is safe to repeat.
func (w *Write) IsCopy() bool { return w.copied }

// IsBulkLoad reports whether the write has only rows that are likely new, for a table with no constraint but its key.
func (w *Write) IsBulkLoad() bool { return (w.Fresh || w.Kind == Insert) && w.Layout.Own }

// Into returns the start of an insert, up to its values.
func (w *Write) Into() string { return w.Layout.InsertInto(w.Set) }

// IntoAliased is Into for an upsert with [Write.OnConflict], in which a table named "excluded" would hide the new row.
func (w *Write) IntoAliased() string { return w.Layout.InsertAs(" AS t", w.Set) }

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
	clause := " ON CONFLICT (" + sqltext.List(w.Layout.Names(w.Layout.Source.Key)) + ") DO "
	columns := w.Overwritten()
	if len(columns) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + sqltext.Assign(columns, sqltext.Qualify("excluded", columns))
}

// RowSQL returns the statement for one row, given the SQL of each of its cells.
func (w *Write) RowSQL(cells []string) string {
	l := w.Layout
	condition := w.Condition(cells[len(w.Set):])
	if w.Kind == InsertMissing {
		return w.Into() + "SELECT " + sqltext.List(l.Values(w.Set, cells)) + " FROM (SELECT 1) AS _rowrelay_one " +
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
	assignments := append([]string{l.Assign(w.Set, cells)}, l.KeepStamps(w.stamped, w.Set)...)
	return "UPDATE " + l.Updated() + " SET " + sqltext.List(assignments) + " WHERE " + condition
}

// Condition finds the row whose values at Match are the operands.
func (w *Write) Condition(operands []string) string {
	l := w.Layout
	conditions := make([]string, len(w.Match))
	for i, position := range w.Match {
		column := &l.Columns[position]
		if l.InKey(position) {
			conditions[i] = column.SQL + " = " + column.Sought(operands[i])
		} else {
			conditions[i] = "(" + column.Match(column.SQL, operands[i]) + ")"
		}
	}
	return sqltext.AllOf(conditions)
}

// deleteStored returns the write that deletes a row whose key is in the target's own form, as a scan gave it.
func deleteStored(l *layout.Layout, row schema.Row) *Write {
	values := row.Values(nil)
	operands := slices.Repeat([]string{"NULL"}, len(l.Source.Key))
	for i, position := range l.Source.Key {
		if values[position].State == schema.Present {
			operands[i] = string(l.Columns[position].AppendLiteral(nil, values[position].Data, 0))
		}
	}
	byKey := &Write{Kind: DeleteOne, Layout: l, Match: l.Source.Key}
	return &Write{SQL: byKey.RowSQL(operands), Layout: l}
}
