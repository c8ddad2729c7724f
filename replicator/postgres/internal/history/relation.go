package history

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

// Relation is the last relation message for a table or a partition, and the definition that its rows belong to.
type Relation struct {
	message pgoutput.Relation
	// bound says that the rows have been tied to a definition, and named that the message's name has been taken account of.
	bound, named bool
	// layout is nil if the table isn't mirrored.
	layout *Layout
}

// Columns returns how many values its tuples have.
func (r *Relation) Columns() int { return len(r.message.Columns) }

// Pending holds records back. They must be logged before any further definition.
type Pending interface {
	Flush(ctx context.Context) error
}

// Announce takes a relation message of the stream.
func (h *History) Announce(message pgoutput.Relation) *Relation {
	rel := &Relation{message: message}
	h.relations[message.OID] = rel
	return rel
}

// Recall takes a relation message from before the log's position. The log may know a later name than that has.
func (h *History) Recall(message pgoutput.Relation) {
	h.Announce(message).named = true
}

// Relation returns the last one with an OID, or nil.
func (h *History) Relation(oid uint32) *Relation { return h.relations[oid] }

// Layout returns the layout of a relation's rows in the open transaction, or nil if the table isn't mirrored.
// It logs a new definition if the rows need one.
func (h *History) Layout(ctx context.Context, rel *Relation, pending Pending) (*Layout, error) {
	l := rel.layout
	isRedefined := l != nil && l.def != l.table.def
	isNewlyMirrored := l == nil && h.tables[rel.message.OID] != nil
	if !rel.bound || isRedefined || isNewlyMirrored {
		if err := h.bind(ctx, rel, pending); err != nil {
			return nil, err
		}
	}
	return rel.layout, nil
}

// Inspect looks in a change for DDL that no relation message shows. The relation must have a layout, and
// Inspect returns the one that holds afterwards, or nil. announced is the relation that came just before the change, if any.
func (h *History) Inspect(ctx context.Context, rel, announced *Relation, change *pgoutput.Change, pending Pending) (*Layout, error) {
	// A partition's own message follows that of the table which it is published through.
	if announced != nil && announced != rel {
		if err := h.checkPartition(ctx, rel.layout, announced.message, pending); err != nil {
			return nil, err
		}
	}
	if rel.layout.opaque || rel.layout.enums != nil {
		if err := h.checkTypes(ctx, rel, change, pending); err != nil || rel.layout == nil {
			return nil, err
		}
	}
	if err := h.checkNulls(ctx, rel.layout, change.New, pending); err != nil {
		return nil, err
	}
	return rel.layout, nil
}

// checkPartition notes a partition that gets its first rows, so that its leaving
// or emptying is noticed even if no reconciled catalog ever has it.
func (h *History) checkPartition(ctx context.Context, l *Layout, partition pgoutput.Relation, pending Pending) error {
	t := l.table
	if _, known := t.note.Members[partition.OID]; known || !t.note.Partitioned {
		return nil
	}
	v, err := h.catalogs.Seeing(ctx, h.xid())
	if err != nil || v.Table(t.note.OID) == nil {
		return err
	}
	member := v.Classes[partition.OID]
	if !slices.Contains(v.Table(t.note.OID).Members, member) || !member.BornPartition {
		h.MarkStale(t, fmt.Sprintf("the partition %s was attached, detached or dropped", partition.Name))
		return nil
	}
	draft := t.revision()
	draft.note.Members = maps.Clone(t.note.Members)
	draft.note.Members[member.OID] = asCreated(member)
	return h.revise(ctx, l, draft, pending)
}

// checkTypes binds the relation anew, at most once in a transaction, if a type may have changed.
func (h *History) checkTypes(ctx context.Context, rel *Relation, change *pgoutput.Change, pending Pending) error {
	if rel.layout.checkLabels(change) == labelsKnown && !rel.layout.opaque {
		return nil
	}
	if rel.layout.checkedIn != h.origin {
		v, err := h.catalogs.Seeing(ctx, h.xid())
		if err != nil {
			return err
		}
		if v.Catalog != rel.layout.catalog {
			if err := h.bind(ctx, rel, pending); err != nil || rel.layout == nil {
				return err
			}
		}
		rel.layout.checkedIn = h.origin
	}
	if rel.layout.checkLabels(change) == labelMissing {
		h.MarkStale(rel.layout.table, "a row has an enum label that has been renamed since")
	}
	return nil
}

// checkNulls notices a dropped NOT NULL.
func (h *History) checkNulls(ctx context.Context, l *Layout, tuple []schema.Value, pending Pending) error {
	isNull := func(at int) bool { return tuple[l.sources[at]].State == schema.Null }
	if len(tuple) == 0 || !slices.ContainsFunc(l.required, isNull) {
		return nil
	}
	draft := l.table.revision()
	for _, at := range l.required {
		draft.def.Columns[at].Nullable = isNull(at)
		if isNull(at) && (slices.Contains(l.def.PrimaryKey, at) || slices.Contains(l.def.Key, at)) {
			draft.def.Key = nil
			draft.def.PrimaryKey = nil
			draft.note.PrimaryIndex = 0
		}
	}
	l.required = slices.DeleteFunc(l.required, isNull)
	return h.revise(ctx, l, draft, pending)
}

// revise defines a draft that has the same columns as a layout's definition, so that the layout stays in use.
func (h *History) revise(ctx context.Context, l *Layout, draft *Table, pending Pending) error {
	if err := pending.Flush(ctx); err != nil {
		return err
	}
	v, err := h.catalogs.Seeing(ctx, h.xid())
	if err != nil {
		return err
	}
	h.noteEvidence(v)
	_, _, err = h.define(draft)
	l.def = l.table.def
	return err
}

// CompleteImages makes a change's tuples say what the log's contract asks, and reports whether the old one is whole.
// If that can't be done, it marks the table stale.
func (h *History) CompleteImages(op schema.Op, l *Layout, change *pgoutput.Change) (whole bool) {
	whole = change.OldForm == pgoutput.WholeOldRow
	if l.table.note.Partitioned {
		// The form is the root's, and the contents are the partition's.
		whole = change.OldForm != pgoutput.NoOldRow && l.table.note.Full
	}
	for j := range change.Old {
		if !whole && !l.inOldKey[j] {
			change.Old[j] = schema.Value{State: schema.Absent}
		}
		if op == schema.Update && change.New[j].State == schema.Absent {
			change.New[j] = change.Old[j]
		}
	}
	if op != schema.Insert && len(l.def.Key) == 0 && !whole {
		h.MarkStale(l.table, "a change came with no way to find its row")
		if change.OldForm == pgoutput.NoOldRow {
			change.OldForm = pgoutput.OldKey
			change.Old = append(change.Old, change.New...)
		}
	}
	if op != schema.Insert {
		return whole
	}
	for j := range change.New {
		// A row filter turns an update into an insert.
		if change.New[j].State == schema.Absent {
			h.MarkStale(l.table, "a row entered the publication's filter without its large values")
			change.New[j].State = schema.Null
		}
	}
	return whole
}
