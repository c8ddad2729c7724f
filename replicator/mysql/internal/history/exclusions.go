package history

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// exclusions knows what is kept out at the history's position, by the names that things have there.
// It stands apart from the shapes, since it must also hold for tables whose shapes aren't known.
type exclusions struct {
	*exclusion.Store
	// mu is for the readers of other goroutines. The history's own needs it only to write.
	mu sync.RWMutex
	// tables are those that have anything kept out. Each is replaced rather than modified.
	tables  map[key]*exclusion.Table
	changed bool
	// superseded has the shapes that are left out rather than refused.
	superseded map[key]*shape
}

// excluded returns what is kept out of a table, or nil.
func (h *History) excluded(name schema.Name) *exclusion.Table {
	h.exclusions.mu.RLock()
	defer h.exclusions.mu.RUnlock()
	return h.exclusions.tables[h.key(name)]
}

// Excludes reports whether a column is kept out. Any goroutine may call it.
func (h *History) Excludes(table schema.Name, column string) bool {
	return h.exclusions.OriginOf(h.excluded(table), table, column) != nil
}

// track takes a table in place of any of its name.
func (h *History) track(t *exclusion.Table) {
	x := h.exclusions
	x.Match(t)
	if !t.Excludes() {
		h.untrack(t.Name)
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.tables[h.key(t.Name)] = t
	x.changed = true
}

func (h *History) untrack(name schema.Name) {
	x := h.exclusions
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changed = x.changed || x.tables[h.key(name)] != nil
	delete(x.tables, h.key(name))
}

// tracked returns the tables that have anything kept out, in order.
func (h *History) tracked() []*exclusion.Table {
	return slices.SortedFunc(maps.Values(h.exclusions.tables), func(a, b *exclusion.Table) int { return compareNames(a.Name, b.Name) })
}

// outline returns a copy of all that is known of a table's columns and their origins, which may be nothing.
func (h *History) outline(name schema.Name) *exclusion.Table {
	t := &exclusion.Table{Name: name}
	if known := h.excluded(name); known != nil {
		t = known.Clone()
	} else if s := h.shapes[h.key(name)]; s != nil {
		t = s.outline()
	}
	h.exclusions.Match(t)
	return t
}

func (s *shape) outline() *exclusion.Table {
	t := &exclusion.Table{Name: s.Name}
	for _, c := range s.Columns {
		t.Columns = append(t.Columns, exclusion.Column{Name: c.Name, Kind: c.Type.Kind, Inputs: c.inputs})
	}
	return t
}

// observe takes a table as the catalog has it, with no statement to say how it came to be so.
func (h *History) observe(t *exclusion.Table) {
	if known := h.excluded(t.Name); known != nil {
		t.Origin = cmp.Or(known.Origin, t.Origin)
		h.exclusions.Succeed(t, known)
	} else {
		h.serve(t)
	}
	h.track(t)
}

// serve passes to a tool's table what is kept out of the table that it is for, and reports whether there is any.
func (h *History) serve(t *exclusion.Table) (serves bool) {
	if !strings.HasPrefix(t.Name.Local, "_") {
		return false
	}
	for _, rebuilt := range h.tracked() {
		serves = h.exclusions.Serve(t, rebuilt) || serves
	}
	return serves
}

// recognize passes to a new table what is kept out of those that it looks like.
func (h *History) recognize(t *exclusion.Table, models []*exclusion.Table) {
	for k, s := range h.shapes {
		if h.exclusions.tables[k] == nil && k != h.key(t.Name) && strings.Contains(t.Name.Local, s.Name.Local) {
			models = append(slices.Clip(models), s.outline())
		}
	}
	h.exclusions.Recognize(t, models)
}

// saveExclusions puts any change into the step's transaction.
func (h *History) saveExclusions() {
	x := h.exclusions
	if !x.changed {
		return
	}
	x.changed = false
	x.Save(exclusion.Record{Tables: h.tracked()})
	x.ClearIdle(h.tracked())
	x.Tell(h.noticed())
}

// restoreExclusions starts from the log's record and the shapes, and adds what the catalog shows of other tables.
func (h *History) restoreExclusions(ctx context.Context, conn Conn, state replicator.State, unread []schema.Name) error {
	store, record, err := exclusion.Open(h.log, h.filter, state)
	if err != nil {
		return err
	}
	h.exclusions = &exclusions{Store: store, tables: map[key]*exclusion.Table{}, superseded: map[key]*shape{}, changed: true}
	if !h.filter.HasExclusions() {
		return nil
	}
	for _, t := range record.Tables {
		h.track(t)
	}
	for _, s := range h.shapes {
		h.track(h.outline(s.Name))
	}
	present, err := h.survey(ctx, conn)
	if err != nil {
		return err
	}
	if state.Position == nil {
		h.skipTo(present)
	} else {
		h.complete(present)
	}
	// A tool may have been at work before an exclusion was given.
	for _, t := range present {
		if strings.HasPrefix(t.Name.Local, "_") && (state.Position == nil || store.HasNew()) {
			working := t.Clone()
			if h.excluded(t.Name) != nil || h.shapes[h.key(t.Name)] != nil {
				working = h.outline(t.Name)
			}
			h.serve(working)
			h.track(working)
		}
	}
	// The catalog hides these, yet they exist, and so can be excluded.
	for _, name := range unread {
		present = append(present, &exclusion.Table{Name: name})
	}
	err = store.Check(slices.Concat(present, h.tracked()), nil)
	// Otherwise the binlog may yet show a rename, so the warnings wait for [History.Discover].
	if state.Position == nil {
		store.WarnIdle()
	}
	return err
}

// skipTo is for a start at the binlog's head: the statements that led from what is known to the present are lost.
func (h *History) skipTo(present []*exclusion.Table) {
	gone := maps.Clone(h.exclusions.tables)
	models := h.tracked()
	for _, t := range present {
		delete(gone, h.key(t.Name))
	}
	for _, t := range gone {
		h.untrack(t.Name)
		t.Gone = true
		for i := range t.Columns {
			t.Columns[i].Altered = true // so that a table is known again whose columns were renamed too
		}
	}
	for _, t := range present {
		if h.excluded(t.Name) == nil && h.shapes[h.key(t.Name)] == nil {
			h.recognize(t, models)
		}
		h.observe(t)
	}
}

// complete adds to what is known at the position, from a catalog that may be ahead of it.
func (h *History) complete(present []*exclusion.Table) {
	for _, t := range present {
		if h.excluded(t.Name) == nil && h.shapes[h.key(t.Name)] == nil {
			h.track(t)
			continue
		}
		known := h.outline(t.Name)
		for i, c := range known.Columns {
			if now := h.exclusions.Named(t, c.Name); now != nil {
				known.Columns[i].Inputs = now.Inputs
			}
		}
		h.track(known)
	}
}

// survey reads the tables of the databases that are mirrored from, or that an exclusion names.
func (h *History) survey(ctx context.Context, conn Conn) ([]*exclusion.Table, error) {
	var name schema.Name
	tables := map[schema.Name]*exclusion.Table{}
	databases := map[string]bool{}
	query := `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE ` + baseTables
	err := each(ctx, conn, query, nil, []any{&name.Namespace, &name.Local}, func() {
		tables[name] = &exclusion.Table{Name: name}
		databases[name.Namespace] = databases[name.Namespace] || h.includes(name) || h.isNamedInFull(name)
	})
	if err != nil {
		return nil, err
	}
	var present []*exclusion.Table
	var column, base, role string
	var expression sql.NullString
	query = `SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_KEY, GENERATION_EXPRESSION FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = ? ORDER BY TABLE_NAME, ORDINAL_POSITION`
	dialect := h.plainSession().dialect()
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		if !databases[database] {
			continue
		}
		err := each(ctx, conn, query, []any{database}, []any{&name.Namespace, &name.Local, &column, &base, &role, &expression}, func() {
			t := tables[name]
			if t == nil || name.Namespace != database {
				return
			}
			if t.Columns == nil {
				present = append(present, t)
				t.Queried = true // as a table that is made from a query, unless it has a primary key
			}
			t.Queried = t.Queried && role != "PRI"
			t.Columns = append(t.Columns, exclusion.Column{Name: column, Kind: kindOf(base), Inputs: ddl.Names(expression.String, dialect)})
		})
		if err != nil {
			return nil, err
		}
	}
	return present, nil
}

// isNamedInFull reports whether an exclusion matches a table together with its database.
func (h *History) isNamedInFull(name schema.Name) bool {
	return slices.ContainsFunc(h.filter.Exclusions(), func(e replicator.Exclusion) bool {
		if e.OfColumn {
			e.Pattern = e.Pattern[:strings.LastIndexByte(e.Pattern, '.')]
		}
		return h.filter.MatchesTable(e.Pattern, name, h.scope) && !slices.Contains(systemDatabases, name.Namespace)
	})
}
