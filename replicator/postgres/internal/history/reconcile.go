package history

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/postgres/internal/catalog"
)

// views is how far the definitions have followed the catalog's views, which they must for changes that no row follows.
type views struct {
	// pending waits for the stream to pass its head. reached is the last that the definitions were reconciled with.
	pending, reached *catalog.View
	// clean says that the definitions are still those of reached's catalog.
	clean bool
	// oldest is the serial of the oldest view that can't turn a definition back.
	oldest int
}

// ChooseView makes the latest view the next to reconcile with, and reports whether it has. It doesn't if that would bring nothing
// new, unless somebody needs a view to be reached. A view that already waits is kept, or a stream that lags would never reach any.
func (h *History) ChooseView(latest, needed *catalog.View) bool {
	v := &h.views
	if v.pending != nil && v.pending.Serial >= v.oldest {
		return false
	}
	v.pending = nil
	if v.clean && v.reached.Catalog == latest.Catalog && (needed == nil || h.HasReached(needed)) {
		return false
	}
	v.pending = latest
	return true
}

// DueView returns the chosen view once the stream has been read past it, or else nil.
func (h *History) DueView(read pglogrepl.LSN) *catalog.View {
	pending := h.views.pending
	if pending == nil || pending.Head > read || pending.Serial < h.views.oldest {
		return nil
	}
	return pending
}

// Reach reconciles the definitions with the view that is due, and reports whether that gave the log anything to commit.
func (h *History) Reach(due *catalog.View) (changed bool, err error) {
	h.views.pending = nil
	h.views.reached = due
	h.views.clean = true
	h.changed = false
	err = h.Reconcile(due.Catalog)
	return h.changed, err
}

// HasReached reports whether Reach has been called with a view, or with a later one.
func (h *History) HasReached(v *catalog.View) bool {
	return h.views.reached != nil && h.views.reached.Serial >= v.Serial
}

// Reflects reports whether the log has all of a view's DDL.
func (h *History) Reflects(v *catalog.View) bool {
	return h.HasReached(v) || h.views.clean && h.views.reached.Catalog == v.Catalog
}

// SkipViewsBefore says that the definitions may be as new as a view, so that an older one could turn them back.
func (h *History) SkipViewsBefore(v *catalog.View) {
	h.views.clean = false
	h.views.oldest = v.Serial
}

// noteEvidence is SkipViewsBefore for a view that a binding has drawn on. It spares a pending view with the same catalog.
func (h *History) noteEvidence(v *catalog.View) {
	h.views.clean = false
	if pending := h.views.pending; pending == nil || pending.Catalog != v.Catalog {
		h.SkipViewsBefore(v)
	}
}

type firstSnapshot struct{ catalog, earlier *catalog.Catalog }

// NoteFirstSnapshot is given the catalog of the slot's own snapshot, and one from before the slot was asked for.
// Making a slot waits for all open writes, so a table that the earlier catalog had published is complete.
func (h *History) NoteFirstSnapshot(cat, earlier *catalog.Catalog) {
	h.first = &firstSnapshot{catalog: cat, earlier: earlier}
}

// Reconcile defines the tables as a catalog has them. The stream must have passed all of its DDL.
func (h *History) Reconcile(cat *catalog.Catalog) error {
	// Names are freed before they are taken: first by drops, then by renames.
	for _, oid := range slices.Sorted(maps.Keys(h.tables)) {
		if current := cat.Table(oid); current != nil && current.IsPublished() {
			continue
		}
		if err := h.drop(h.tables[oid]); err != nil {
			return err
		}
	}
	var known, fresh []*catalog.Table
	for _, current := range cat.Tables {
		t := h.tables[current.OID]
		if t != nil && t.reconciledWith != cat {
			known = append(known, current)
		} else if t == nil && current.IsPublished() {
			fresh = append(fresh, current)
		}
	}
	for _, current := range slices.Concat(known, fresh) {
		if err := h.reconcileTable(cat, current); err != nil {
			return err
		}
	}
	return nil
}

func (h *History) reconcileTable(cat *catalog.Catalog, current *catalog.Table) error {
	old := h.tables[current.OID]
	draft, err := h.describe(cat, current, old)
	if err != nil {
		return err
	}
	if old != nil {
		reason := cmp.Or(old.storageChange(current), old.unexplainedFile(current), old.columnChange(draft, current.Class))
		if reason != "" {
			h.MarkStale(old, reason)
		}
	}
	t, _, err := h.define(draft)
	if err != nil {
		return err
	}
	t.reconciledWith = cat
	return nil
}

// Rehearse is for a check. It gives the log a definition for each published table, keeps none, and returns the faults of all.
func (h *History) Rehearse(cat *catalog.Catalog) (faults error) {
	for _, current := range cat.Tables {
		if !current.IsPublished() {
			continue
		}
		draft, err := h.describe(cat, current, nil)
		if err == nil {
			draft.def.ID = h.log.NewTableID()
			err = h.log.Define(draft.def)
		}
		faults = errors.Join(faults, err)
	}
	return faults
}
