package rows

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/schema"
)

// The most that is held back before the source is asked for the computed columns.
const (
	maxHeldRecords = 500
	maxHeldBytes   = 1 << 20
)

// heldRecord owns its memory.
type heldRecord struct {
	record schema.Record
	table  *history.Table
	// before and after are the record's rows as values, if it has computed columns. The queries' results point into them.
	before, after []schema.Value
	queries       []Query
}

// hold keeps w.record back until its computed columns, and those of all records before it, are known.
func (w *Writer) hold(ctx context.Context, layout *history.Layout, wholeBefore bool) error {
	held := heldRecord{record: w.record, table: layout.Table()}
	held.record.Before = slices.Clone(w.record.Before)
	held.record.After = slices.Clone(w.record.After)
	if layout.Computed() != nil {
		held.before = held.record.Before.Values(nil)
		held.after = held.record.After.Values(nil)
	}
	for _, computed := range layout.Computed() {
		if wholeBefore {
			w.addQuery(&held, computed, w.change.Old, &held.before[computed.Column])
		}
		if held.after != nil {
			w.addQuery(&held, computed, w.change.New, &held.after[computed.Column])
		}
	}
	w.held = append(w.held, held)
	w.heldSize += len(w.buffer)
	if len(w.held) < maxHeldRecords && w.heldSize < maxHeldBytes {
		return nil
	}
	return w.Flush(ctx)
}

// addQuery asks for a computed column, if the tuple has all its inputs. If they are all unchanged, so is the column.
// Otherwise its value can't be known, and the table is stale.
func (w *Writer) addQuery(held *heldRecord, computed history.Computed, tuple []schema.Value, result *schema.Value) {
	query := Query{SQL: computed.SQL, Result: result}
	unchanged := 0
	for _, at := range computed.Inputs {
		if at < 0 {
			continue
		}
		switch input := tuple[at]; input.State {
		case schema.Absent:
			unchanged++
		case schema.Null:
			query.Params = append(query.Params, nil)
		default:
			query.Params = append(query.Params, append([]byte{}, input.Data...))
			w.heldSize += len(input.Data)
		}
	}
	if len(query.Params) == len(computed.Inputs) {
		held.queries = append(held.queries, query)
		return
	}
	if unchanged == len(computed.Inputs) {
		return
	}
	lacking := "the table or partition that holds the row"
	*result = schema.Value{State: schema.Null}
	if unchanged > 0 {
		lacking = "an unchanged large value, which only REPLICA IDENTITY FULL sends"
		result.State = schema.Absent
	}
	name := held.record.Table.Columns[computed.Column].Name
	w.history.MarkStale(held.table, fmt.Sprintf("its generated column %s depends on %s", name, lacking))
}

// Flush logs the records that are held back. It must come before anything else is logged.
func (w *Writer) Flush(ctx context.Context) error {
	records := w.held
	if records == nil {
		return nil
	}
	w.held = nil
	w.heldSize = 0
	byTable := map[*history.Table][]Query{}
	for _, held := range records {
		byTable[held.table] = append(byTable[held.table], held.queries...)
	}
	for t, queries := range byTable {
		if err := w.compute(ctx, t, queries); err != nil {
			return err
		}
	}
	for _, held := range records {
		if held.before != nil {
			held.record.Before = joinRow(held.before)
		}
		if held.after != nil {
			held.record.After = joinRow(held.after)
		}
		if err := w.append(&held.record); err != nil {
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

// compute makes the table stale if the source can no longer compute its columns.
func (w *Writer) compute(ctx context.Context, t *history.Table, queries []Query) error {
	if len(queries) == 0 {
		return nil
	}
	refusal, err := w.evaluator.Evaluate(ctx, queries)
	if err != nil {
		return fmt.Errorf("compute the generated columns of %s: %w", t.Definition().Name, err)
	}
	if refusal == nil {
		return nil
	}
	for _, query := range queries {
		*query.Result = schema.Value{State: schema.Null}
	}
	// The server's message may quote a value, of an excluded column too.
	w.history.MarkStale(t, "its generated columns can no longer be computed (SQLSTATE "+pgdb.Code(refusal)+")")
	return nil
}
