package rows

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/schema"
)

// maxPlans bounds the memory: a table gets a new number each time the server opens it.
const maxPlans = 8192

// plan is a table map, matched with the history.
type plan struct {
	description []byte
	generation  int

	// table is nil if the rows don't matter. They can be read only if it fits.
	table *history.Table
	fits  bool
	// columns keeps the mirrored columns, if there are any.
	columns *rowimage.Decoder
	// keys keeps the fields that foreign keys refer to, and the end of a versioned
	// row's period, if there are any. slots says where each field is in what it reads.
	keys   *rowimage.Decoder
	slots  map[int]int
	rowEnd int // a field, or -1
	// doubtful says that a mirrored column has labels that may be wrong.
	doubtful bool
	// sideEffects are the tables that each rows event makes stale.
	sideEffects      []schema.TableID
	sideEffectReason string
}

// SetHistory sets the history of definitions, in place of any earlier one.
func (w *Writer) SetHistory(h History) {
	w.history = h
	w.Invalidate()
}

// Invalidate is called whenever the history may change, so that each table map is matched with it again.
func (w *Writer) Invalidate() {
	w.generation++
	clear(w.distrusted)
}

// Begin is called before each transaction, which repeats the table maps that it needs.
func (w *Writer) Begin() {
	if len(w.plans) > maxPlans {
		w.plans = map[uint64]*plan{}
	}
}

// AddTableMap records the description of a table's number.
func (w *Writer) AddTableMap(tableMap binlog.TableMap) {
	known := w.plans[tableMap.Number]
	if known == nil || !bytes.Equal(known.description, tableMap.Description) {
		w.plans[tableMap.Number] = &plan{description: bytes.Clone(tableMap.Description), generation: -1}
	}
}

// Knows reports whether a table's number has had a table map.
func (w *Writer) Knows(number uint64) bool { return w.plans[number] != nil }

// distrust reports whether the catalog is yet to be read for a plan, and notes that it will be.
func (w *Writer) distrust(p *plan) bool {
	if w.distrusted[string(p.description)] {
		return false
	}
	w.distrusted[string(p.description)] = true
	w.generation++
	return true
}

// resolve brings a plan up to date. If the history is wrong, it has the catalog read.
func (w *Writer) resolve(ctx context.Context, p *plan) (err error) {
	name := rowimage.ParseName(p.description)
	p.match(w.history.Lookup(name.Namespace, name.Local))
	wrong := p.table != nil && p.table.Layout != nil && !p.fits
	missing := p.table == nil && w.history.Selects(name.Namespace, name.Local)
	if (wrong || missing) && w.distrust(p) {
		if err := w.history.Distrust(ctx, w.catalog, name.Namespace, name.Local, reasonUnfit); err != nil {
			return err
		}
		if err := w.afterCatalog(); err != nil {
			return err
		}
		p.match(w.history.Lookup(name.Namespace, name.Local))
	}
	p.generation = w.generation
	p.sideEffects, p.sideEffectReason, err = w.history.SideEffects(ctx, w.catalog, name)
	return err
}

func (p *plan) match(table *history.Table) {
	*p = plan{description: p.description, table: table, rowEnd: -1}
	if table == nil {
		return
	}
	logged, err := rowimage.ParseTable(p.description)
	p.fits = err == nil && slices.EqualFunc(logged.Columns, table.Layout, fieldFits)
	if !p.fits {
		return
	}
	columns := make([]*schema.Type, len(table.Layout))
	keys := make([]*schema.Type, len(table.Layout))
	p.slots = map[int]int{}
	for i := range table.Layout {
		field := &table.Layout[i]
		if field.Position >= 0 {
			columns[i] = &field.Type
		}
		if field.RowEnd {
			p.rowEnd = i
		}
		refersToIt := func(r history.Reference) bool { return slices.Contains(r.ParentFields, i) }
		if field.RowEnd || slices.ContainsFunc(table.References, refersToIt) {
			keys[i] = &field.Type
			slot := len(p.slots)
			p.slots[i] = slot
		}
	}
	if table.Definition != nil {
		p.columns = rowimage.NewDecoder(logged, columns)
		p.doubtful = slices.ContainsFunc(table.Layout, isDoubtful)
	}
	if len(p.slots) > 0 {
		p.keys = rowimage.NewDecoder(logged, keys)
	}
}

func fieldFits(column rowimage.Column, field history.Field) bool {
	return field.Hidden || column.Holds(field.Type) && (column.Name == "" || strings.EqualFold(column.Name, field.Name))
}
