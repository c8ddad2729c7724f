// Package audit reads a SQL target's tables for a comparison with the source, and changes nothing.
package audit

import (
	"context"
	"errors"
	"sync"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Auditor is an [applier.Auditor].
type Auditor struct {
	conn   *connection.Conn
	store  *bookkeeping.Store
	binder *binding.Binder
	// busy is held while the connection scans, or has the server spell a value that only it can.
	busy sync.Mutex
}

// New returns an auditor, which closes the connection.
func New(conn *connection.Conn, store *bookkeeping.Store, binder *binding.Binder) *Auditor {
	return &Auditor{conn: conn, store: store, binder: binder}
}

// Close implements [applier.Auditor].
func (a *Auditor) Close() { a.conn.Engine().Close() }

// Table implements [applier.Auditor].
func (a *Auditor) Table(definition *schema.Table) (applier.TargetTable, error) {
	e, err := a.store.ReadEntry(definition.ID)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, failure.NeedsCopy(failure.NoEntry, definition.ID)
	}
	e.Definition = layout.WithSlots(definition, e.Visible())
	e.OldDefinition = nil
	visible, err := a.binder.Visible(e)
	err = errors.Join(err, a.conn.Send(rowbatch.Rollback)) // MySQL has begun a transaction
	if err != nil {
		return nil, err
	}
	l := visible.Layout
	var missing applier.MissingColumns
	for position, bound := range l.Bind(visible.Found) {
		if bound == nil {
			missing = append(missing, definition.Columns[position].Name)
		}
	}
	if missing != nil {
		return nil, missing
	}
	t := &table{auditor: a, layout: l, shared: e.Shared, ordered: visible.Ordered}
	for i := range l.Columns {
		t.columns = append(t.columns, l.Columns[i].Comparison(l.Columns[i].SQL))
	}
	return t, nil
}

func (a *Auditor) reprint(dst []byte, expression string) ([]byte, error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	rows, err := a.conn.Read("SELECT " + expression)
	if err != nil {
		return dst, err
	}
	return append(dst, rows[0][0]...), nil
}

// scan runs a query in a snapshot, and returns the checkpoint in that.
func (a *Auditor) scan(ctx context.Context, query string, emit func([]schema.Value) error) (at schema.Position, err error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	engine := a.conn.Engine()
	if err := engine.Write(ctx, rowbatch.Statements(a.conn.Traits().Snapshot...)); err != nil {
		return at, err
	}
	defer func() { err = errors.Join(err, engine.Write(ctx, rowbatch.Statements(rowbatch.Rollback))) }()
	stored, err := checkpoint.NewRow(a.store.Names()).Read(func(sql string) ([][]string, error) { return engine.Query(ctx, sql) })
	if err != nil {
		return at, err
	}
	if stored == nil {
		return at, errors.New("the target has no checkpoint of this pipeline")
	}
	return stored.Position, engine.Scan(ctx, query, emit)
}

// table is an [applier.TargetTable].
type table struct {
	auditor *Auditor
	layout  *layout.Layout
	columns []typemap.Comparison
	// ordered is as for a [rowbatch.Destination].
	shared, ordered bool
}

func (t *table) Computes(position int) bool {
	return t.layout.Columns[position].Computed && !t.layout.InKey(position)
}

func (t *table) Shared() bool { return t.shared }

func (t *table) Repairable() bool { return !t.ordered && len(t.layout.Source.Key) > 0 }

func (t *table) Stored(dst []byte, position int, data []byte) []byte {
	if canonical := t.columns[position].Canonical; canonical != nil {
		return canonical(dst, data)
	}
	return append(dst, data...)
}

// unfitting marks a value that the target would refuse, so that it equals nothing there.
const unfitting = "\xff\x00unfitting "

func (t *table) Expected(dst []byte, position int, raw []byte) (out []byte, substitute bool, err error) {
	how := &t.columns[position]
	if t.layout.Columns[position].Identity && how.Reprint == nil {
		return t.Stored(dst, position, raw), false, nil
	}
	start := len(dst)
	converted, outcome, refusal := how.Convert(dst, raw)
	if refusal == nil && how.Reprint != nil {
		converted, refusal = t.auditor.reprint(dst, how.Reprint(converted[start:], outcome))
		if refusal != nil && t.auditor.conn.Classify(refusal) != dialect.Rejected {
			return dst, false, refusal
		}
	}
	if refusal != nil {
		return append(append(dst, unfitting...), raw...), false, nil //nolint:nilerr // it shows as a difference
	}
	substitute = outcome&typemap.Substituted != 0
	if how.Canonical == nil {
		return converted, substitute, nil
	}
	end := len(converted)
	converted = how.Canonical(converted, converted[start:end])
	return append(converted[:start], converted[end:]...), substitute, nil
}

func (t *table) Scan(ctx context.Context, emit func([]schema.Value) error) (schema.Position, error) {
	selected := make([]string, len(t.columns))
	for i, how := range t.columns {
		selected[i] = how.Select
	}
	return t.auditor.scan(ctx, "SELECT "+sqltext.List(selected)+" FROM "+t.layout.SQL, emit)
}
