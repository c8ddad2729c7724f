package fkaction

import (
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// child is a table to which a foreign key passes an action on.
type child struct {
	table *bookkeeping.Table
	key   schema.ForeignKey
	// referred and referring are the positions of the key's columns in the parent and the child. They are nil if one isn't mirrored.
	referred, referring []int
	// set is as for an action.
	set map[int]schema.Value
}

func (r *Repeater) childrenOf(a action, parent *layout.Layout) (children []child) {
	for t := range r.tables.Unordered() {
		for _, key := range t.Definition.ForeignKeys {
			if key.Parent != a.table.ID || t.Dropped {
				continue
			}
			c := child{
				table: t, key: key,
				referred: layout.Positions(parent.Source, key.ParentColumns), referring: layout.Positions(t.Definition, key.Columns),
			}
			var acts bool
			c.set, acts = c.passOn(a.set)
			if acts {
				children = append(children, c)
			}
		}
	}
	return children
}

func (c child) isMirrored() bool { return len(c.referred) > 0 && len(c.referring) > 0 }

// passOn returns what the foreign key makes of its parent's change. Both are in the form of [action.set].
func (c child) passOn(parent map[int]schema.Value) (set map[int]schema.Value, acts bool) {
	how := c.key.OnDelete
	if parent != nil {
		how = c.key.OnUpdate
	}
	if how == "" || !c.isMirrored() || parent == nil && how == schema.CascadeAction {
		return nil, how != ""
	}
	set = map[int]schema.Value{}
	for i, p := range c.referred {
		if value, changed := parent[p]; changed {
			set[c.referring[i]] = value
		}
	}
	acts = parent == nil || len(set) > 0
	if how == schema.SetNullAction {
		for _, p := range c.referring {
			set[p] = schema.Value{State: schema.Null}
		}
	}
	return set, acts
}

// actOn carries a parent's action on to a child.
func (r *Repeater) actOn(c child, a action, parent *layout.Layout, depth int) error {
	if r.isStale(c.table.ID) {
		return r.Skip(c.table.ID)
	}
	sink, err := r.binder.Sink(c.table)
	if err != nil {
		return err
	}
	if !c.isMirrored() {
		return r.copyFrom(c.table, "a foreign key's cascade goes through a column that isn't mirrored")
	}
	if !tiesAlike(a, parent, sink.Layout, c.key) {
		return r.copyFrom(c.table, "a foreign key's cascade goes between columns of unlike types")
	}
	parents := "SELECT DISTINCT " + sqltext.List(parent.Names(c.referred)) + " FROM " + parent.SQL + " WHERE " + a.condition
	// The derived table lets MySQL read a table that the statement changes.
	condition := "(" + sqltext.List(sink.Layout.Names(c.referring)) + ") IN (SELECT * FROM (" + parents + ") AS parents)"
	return r.act(action{table: c.table, condition: condition, compared: c.referring, set: c.set}, depth)
}

// tiesAlike reports whether a foreign key finds and copies its parent's values as they are, whichever rows an action has changed.
func tiesAlike(a action, parent, child *layout.Layout, key schema.ForeignKey) bool {
	ours := layout.Positions(child.Source, key.Columns)
	for i, theirs := range layout.Positions(parent.Source, key.ParentColumns) {
		referred, referring := &parent.Columns[theirs], &child.Columns[ours[i]]
		if (referred.IsUsers() || referring.IsUsers()) && !referred.Joins(&referring.Column) {
			return false
		}
		from, to := parent.Source.Columns[theirs].Type, child.Source.Columns[ours[i]].Type
		copied := key.OnUpdate == schema.CascadeAction && a.set[theirs].Data != nil
		if !from.Finds(to, nil) || copied && !from.Copies(to, a.set[theirs].Data) {
			return false
		}
	}
	return true
}
