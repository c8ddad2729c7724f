package history

import (
	"context"
	"slices"
)

// DistrustAll reads every known table from the catalog, and marks it stale.
func (h *History) DistrustAll(ctx context.Context, conn Conn, reason string) error {
	clear(h.databases)
	step := h.newStep(conn)
	for _, known := range h.shapes {
		step.guess(known.Name, reason)
	}
	return step.finish(ctx)
}

// DistrustAltered does the same for the mirrored tables that have other columns in the catalog.
// It is best called near the binlog's head, since DDL that is yet to be read costs a copy too.
func (h *History) DistrustAltered(ctx context.Context, conn Conn) error {
	byDatabase := map[string]map[string]*draft{}
	for _, p := range h.published {
		name := p.definition.Name
		if byDatabase[name.Namespace] == nil {
			byDatabase[name.Namespace] = map[string]*draft{}
		}
		byDatabase[name.Namespace][h.fold(name.Local)] = &draft{shape: shape{Name: name}}
	}
	isSame := func(a, b column) bool { return a.Name == b.Name && a.Type.Base == b.Type.Base }
	step := h.newStep(conn)
	for database, drafts := range byDatabase {
		r := reading{session: h.plainSession(), conn: conn, database: database, drafts: drafts}
		if err := r.tables(ctx); err != nil {
			return err
		}
		if err := r.columns(ctx); err != nil {
			return err
		}
		for _, actual := range drafts {
			known := h.shapes[h.key(actual.Name)]
			if known != nil && !slices.EqualFunc(known.Columns, actual.Columns, isSame) {
				step.guess(known.Name, "it was altered in a way that the binlog doesn't show")
			}
		}
	}
	return step.finish(ctx)
}
