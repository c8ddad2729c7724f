package rows

import (
	"bytes"
	"slices"

	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

// actionOf returns what a foreign key does about its parent's deletion or update, and the tables which that makes stale.
func actionOf(reference *history.Reference, deleted bool) (schema.Action, []schema.TableID) {
	if deleted {
		return reference.OnDelete, reference.StaleOnDelete
	}
	return reference.OnUpdate, reference.StaleOnUpdate
}

// cascade logs what the foreign keys of the picked children do about the parent's change.
func (w *Writer) cascade(c *change, picks func(child *schema.Table) bool) error {
	deleted := c.op == schema.Delete
	for i := range c.table.References {
		reference := &c.table.References[i]
		action, stale := actionOf(reference, deleted)
		if action == "" || !picks(reference.Child) {
			continue
		}
		acts, known := c.triggers(reference, &w.images.keys, deleted)
		if !acts {
			continue
		}
		copiesKey := !deleted && action == schema.CascadeAction
		if !known || reference.Child == nil || !c.carries(reference, &w.images.keys, copiesKey) {
			w.staleReference(c.table, reference, deleted)
			continue
		}
		w.staleByCascade(c.table, stale)
		if err := w.logCascade(c, reference, action); err != nil {
			return err
		}
	}
	return nil
}

// triggers reports whether a parent's change may concern children, and whether the images say which.
func (p *plan) triggers(reference *history.Reference, keys *pair, deleted bool) (acts, known bool) {
	known = len(reference.ParentFields) > 0
	acts = deleted || !known
	for _, field := range reference.ParentFields {
		old := keys.old[p.slots[field]]
		if old.State == schema.Null { // which nothing refers to
			return false, true
		}
		known = known && !isAbsent(old)
		if !deleted {
			now := keys.new[p.slots[field]]
			acts = acts || !isAbsent(now) && (now.State != old.State || !bytes.Equal(now.Data, old.Data))
		}
	}
	return acts, known
}

// carries reports whether a parent's old values mean the same in the child's columns, and its new ones too if they are copied there.
func (p *plan) carries(reference *history.Reference, keys *pair, copied bool) bool {
	for i, field := range reference.ParentFields {
		slot := p.slots[field]
		parent := p.table.Layout[field].Type
		child := reference.Child.Columns[reference.ChildColumns[i]].Type
		if !parent.Finds(child, keys.old[slot].Data) {
			return false
		}
		if copied && keys.new[slot].State == schema.Present && !parent.Copies(child, keys.new[slot].Data) {
			return false
		}
	}
	return true
}

// logCascade logs images of the child that have only the foreign key's columns.
func (w *Writer) logCascade(c *change, reference *history.Reference, action schema.Action) error {
	child := reference.Child
	if !c.prepared && w.log.AwaitsFirstCopy(child.ID) {
		w.cascaded[child.ID] = true
		return nil
	}
	keys := &w.images.keys
	before, after := w.images.before[:0], w.images.after[:0]
	for column := range child.Columns {
		i := slices.Index(reference.ChildColumns, column)
		if i < 0 {
			before, after = before.AppendAbsent(), after.AppendAbsent()
			continue
		}
		slot := c.slots[reference.ParentFields[i]]
		before = before.Append(keys.old[slot])
		switch {
		case c.op == schema.Delete || action == schema.SetNullAction:
			after = after.AppendNull()
		case isAbsent(keys.new[slot]):
			after = after.Append(keys.old[slot])
		default:
			after = after.Append(keys.new[slot])
		}
	}
	w.images.before, w.images.after = before, after
	if c.op == schema.Delete && action == schema.CascadeAction {
		after = nil
	}
	return w.append(schema.Cascade, c.index, child, before, after)
}

// staleReference marks all that a foreign key's action may have changed.
func (w *Writer) staleReference(parent *history.Table, reference *history.Reference, deleted bool) {
	action, stale := actionOf(reference, deleted)
	w.staleByCascade(parent, stale)
	if action != "" && reference.Child != nil {
		w.staleByCascade(parent, append(w.descendants(reference.Child.ID), reference.Child.ID))
	}
}

func (w *Writer) staleByCascade(parent *history.Table, tables []schema.TableID) {
	for _, id := range tables {
		w.log.Stale(id, "a cascade from "+parent.Name.String()+" changed it in a way that the binlog doesn't show")
	}
}

// descendants returns the other mirrored tables that a change of one can cascade to.
func (w *Writer) descendants(id schema.TableID) []schema.TableID {
	return schema.Reach(id, w.children)[1:]
}

func (w *Writer) children(id schema.TableID) (children []schema.TableID) {
	table := w.history.ByID(id)
	if table == nil {
		return nil
	}
	for _, reference := range table.References {
		children = slices.Concat(children, reference.StaleOnDelete, reference.StaleOnUpdate)
		if reference.Child != nil {
			children = append(children, reference.Child.ID)
		}
	}
	return children
}

// StaleDescendants comes before a copy, and widens the wanted tables. The log lacks the cascades
// that reach a table before its first copy, and with them what they set off further down.
func (w *Writer) StaleDescendants(wanted []schema.TableID) {
	isWanted := func(id schema.TableID) bool { return slices.Contains(wanted, id) }
	for id := range w.cascaded {
		for _, reached := range append(w.descendants(id), id) {
			if table := w.history.ByID(reached); table != nil && isWanted(reached) {
				delete(w.cascaded, id)
				w.staleByCascade(table, slices.DeleteFunc(w.descendants(reached), isWanted))
			}
		}
	}
}
