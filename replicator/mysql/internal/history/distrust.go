package history

import (
	"context"
	"slices"

	"rowrelay/schema"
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
	var names []schema.Name
	for _, p := range h.published {
		names = append(names, p.definition.Name)
	}
	isSame := func(a, b column) bool { return a.Name == b.Name && a.Type.Base == b.Type.Base }
	step := h.newStep(conn)
	for _, r := range h.newReadings(conn, names...) {
		if err := r.tables(ctx); err != nil {
			return err
		}
		if err := r.columns(ctx); err != nil {
			return err
		}
		for _, actual := range r.drafts {
			known := h.shapes[h.key(actual.Name)]
			if known != nil && !slices.EqualFunc(known.Columns, actual.Columns, isSame) {
				step.guess(known.Name, "it was altered in a way that the binlog doesn't show")
			}
		}
	}
	return step.finish(ctx)
}
