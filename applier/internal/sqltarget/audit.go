package sqltarget

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// auditor is a session that only looks.
type auditor struct {
	*session
	// busy is held while the connection scans, or has the server spell a value that only it can.
	busy sync.Mutex
}

func (t *target) peek(ctx context.Context) (Conn, error) {
	if peeker, is := t.dialect.(Peeker); is {
		return peeker.Peek(ctx)
	}
	return t.dialect.Open(ctx)
}

func (t *target) Audit(ctx context.Context, owner applier.Owner) (applier.Auditor, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, err
	}
	a := &auditor{session: newSession(ctx, t, conn, owner)}
	a.forgetEntries()
	return a, nil
}

func (a *auditor) Close() { a.conn.Close() }

func (a *auditor) Table(definition *schema.Table) (applier.TargetTable, error) {
	rows, err := a.conn.Query(a.ctx, fmt.Sprintf("SELECT state FROM %s WHERE %s AND table_id = %d", a.entries(), a.mine(), definition.ID))
	if err != nil {
		return nil, err
	}
	var e entry
	if len(rows) == 0 || json.Unmarshal([]byte(rows[0][0]), &e) != nil {
		return nil, needsCopy("the target has no record of it", definition.ID)
	}
	e.Definition, e.Shape = withSlots(definition, e.shape()), nil
	k, err := a.visibleSink(&e, false)
	if err := errors.Join(err, a.write(raw("ROLLBACK"))); err != nil { // MySQL has begun a transaction
		return nil, err
	}
	var missing applier.MissingColumns
	for position, bound := range k.found.bind(k.layout) {
		if bound == nil {
			missing = append(missing, definition.Columns[position].Name)
		}
	}
	if missing != nil {
		return nil, missing
	}
	h := &holding{auditor: a, sink: k, shared: e.Shared}
	for i := range k.layout.Columns {
		column := &k.layout.Columns[i]
		h.columns = append(h.columns, column.Comparison(column.SQL))
	}
	return h, nil
}

type holding struct {
	*auditor
	sink    *sink
	shared  bool
	columns []typemap.Comparison
}

func (h *holding) Computes(position int) bool {
	return h.sink.layout.Columns[position].Computed && !h.sink.layout.InKey(position)
}

func (h *holding) Shared() bool { return h.shared }

func (h *holding) Repairable() bool { return !h.sink.guarded && len(h.sink.layout.Source.Key) > 0 }

func (h *holding) Stored(dst []byte, position int, data []byte) []byte {
	if canonical := h.columns[position].Canonical; canonical != nil {
		return canonical(dst, data)
	}
	return append(dst, data...)
}

// unfitting marks a value that the target would refuse, so that it equals nothing there.
const unfitting = "\xff\x00unfitting "

func (h *holding) Expected(dst []byte, position int, raw []byte) (out []byte, substitute bool, err error) {
	how, start := &h.columns[position], len(dst)
	if h.sink.layout.Columns[position].Identity && how.Reprint == nil {
		return h.Stored(dst, position, raw), false, nil
	}
	converted, outcome, refusal := how.Convert(dst, raw)
	if refusal == nil && how.Reprint != nil {
		converted, refusal = h.reprint(dst, how.Reprint(converted[start:], outcome))
		if refusal != nil && h.conn.Classify(refusal) != Rejected {
			return dst, false, refusal
		}
	}
	substitute = outcome&typemap.Substituted != 0
	switch {
	case refusal != nil:
		return append(append(dst, unfitting...), raw...), false, nil //nolint:nilerr // it shows as a difference
	case how.Canonical == nil:
		return converted, substitute, nil
	}
	end := len(converted)
	converted = how.Canonical(converted, converted[start:end])
	return append(converted[:start], converted[end:]...), substitute, nil
}

func (a *auditor) reprint(dst []byte, expression string) ([]byte, error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	rows, err := a.conn.Query(a.ctx, "SELECT "+expression)
	if err != nil {
		return dst, err
	}
	return append(dst, rows[0][0]...), nil
}

func (h *holding) Scan(ctx context.Context, emit func([]schema.Value) error) (at schema.Position, err error) {
	h.busy.Lock()
	defer h.busy.Unlock()
	if err := h.conn.Write(ctx, raw(h.traits.Snapshot...)); err != nil {
		return at, err
	}
	defer func() { err = errors.Join(err, h.conn.Write(ctx, raw("ROLLBACK"))) }()
	rows, err := h.conn.Query(ctx, "SELECT epoch, seq FROM "+h.checkpoints()+" WHERE "+h.mine())
	if err != nil {
		return at, err
	} else if len(rows) == 0 {
		return at, errors.New("the target has no checkpoint of this pipeline")
	}
	selected := make([]string, len(h.columns))
	for i, how := range h.columns {
		selected[i] = how.Select
	}
	at = schema.Position{Epoch: number(rows[0][0]), Seq: number(rows[0][1])}
	return at, h.conn.Scan(ctx, "SELECT "+list(selected)+" FROM "+h.sink.layout.SQL, emit)
}

// deleteStored returns the statement that deletes a row whose key is as a scan gave it.
func (l *Layout) deleteStored(row schema.Row) string {
	values, operands := row.Values(nil), slices.Repeat([]string{"NULL"}, len(l.Source.Key))
	for i, position := range l.Source.Key {
		if values[position].State == schema.Present {
			operands[i] = string(l.Columns[position].AppendLiteral(nil, values[position].Data, 0))
		}
	}
	return (&Write{Kind: DeleteOne, Layout: l, Match: l.Source.Key}).RowSQL(operands)
}
