package rowbatch

import (
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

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
	r.cells = r.cells[:0]
	r.data = r.data[:0]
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

func (r *Reader) add(l *layout.Layout, row schema.Row, positions []int, stored bool) (err error) {
	r.values = row.Values(r.values[:0])
	for _, position := range positions {
		value := r.values[position]
		cell := Cell{Data: value.Data, Null: value.State != schema.Present}
		if cell.Null && stored && l.Columns[position].FillsNull {
			return l.RefuseAt(position, layout.ErrFilledNull)
		}
		if !cell.Null && !l.Columns[position].Identity {
			start := len(r.data)
			r.data, cell.Outcome, err = l.Convert(r.data, position, value.Data, stored)
			if err != nil {
				return err
			}
			cell.Data = r.data[start:]
		}
		r.cells = append(r.cells, cell)
	}
	return nil
}
