package history

import (
	"cmp"
	"reflect"
	"slices"

	"rowrelay/schema"
)

// acting returns the foreign keys of a table, which may be nil, that change its rows without events.
func (s *server) acting(table *shape) (keys []foreignKey) {
	if table == nil || s.logsCascades {
		return nil
	}
	for _, fk := range table.ForeignKeys {
		if fk.OnDelete != "" || fk.OnUpdate != "" {
			keys = append(keys, fk)
		}
	}
	slices.SortFunc(keys, func(a, b foreignKey) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}

// ancestors adds the unmirrored tables whose changes cascade to s through no mirrored one.
func (h *History) ancestors(s *shape, found []*shape) []*shape {
	for _, fk := range h.acting(s) {
		if parent := h.shapes[h.key(fk.Parent)]; parent != nil && parent.id == 0 && !slices.Contains(found, parent) {
			found = h.ancestors(parent, append(found, parent))
		}
	}
	return found
}

// edge is a foreign key with an action, between two shapes.
type edge struct {
	foreignKey
	child, parent *shape // the parent is nil if it isn't known
	// parentPositions is nil unless all the parent's columns are known.
	parentPositions []int
	// blind says that no target can repeat the action.
	blind bool
	// computes says that the child has a virtual column, which may change with the key, unlogged.
	computes bool
}

func (h *History) edge(child *shape, fk foreignKey) edge {
	e := edge{foreignKey: fk, child: child, parent: h.shapes[h.key(fk.Parent)], blind: child.id == 0}
	e.computes = slices.ContainsFunc(child.Columns, func(c column) bool { return c.Virtual && h.mirrors(child, &c) })
	for i, name := range fk.ParentColumns {
		if e.parent == nil || e.parent.named(name) == nil {
			e.parentPositions = nil
			e.blind = true
			break
		}
		e.parentPositions = append(e.parentPositions, e.parent.position(name))
		e.blind = e.blind || h.Excludes(e.parent.Name, e.parent.named(name).Name) ||
			h.Excludes(child.Name, child.column(fk.Columns[i]).Name)
	}
	return e
}

func (e edge) definition() schema.ForeignKey {
	fk := schema.ForeignKey{Columns: e.Columns, Parent: e.parent.id, OnDelete: e.OnDelete, OnUpdate: e.OnUpdate}
	for _, at := range e.parentPositions {
		if fk.Parent != 0 {
			fk.ParentColumns = append(fk.ParentColumns, e.parent.Columns[at].ID)
		}
	}
	return fk
}

// linked is a table that Lookup returns, with the shape that it was made from.
type linked struct {
	*Table
	shape *shape
}

// link makes the tables that Lookup returns, and keeps those that are as they were.
func (h *History) link(mirrored []*shape) {
	names, anyBlind := h.findEdges(mirrored)
	tables := make(map[key]linked, len(names))
	for k, name := range names {
		t := Table{Name: name}
		s := h.shapes[k]
		for _, e := range h.edges[k] {
			t.References = append(t.References, h.reference(e, anyBlind))
		}
		if s != nil {
			t.Definition = h.published[s.id].definition
		}
		old, had := h.tables[k]
		if had && old.shape == s && old.Definition == t.Definition && reflect.DeepEqual(old.References, t.References) {
			tables[k] = old
			continue
		}
		if s != nil {
			t.Layout = h.layout(s, t.Definition)
			t.Transactional = h.transactional[s.Engine]
			t.Guessed = s.GuessedAt != 0
		}
		tables[k] = linked{Table: new(t), shape: s}
	}
	h.tables = tables
}

// findEdges makes the edges anew. It returns the names of the mirrored tables and of all
// whose changes cascade to them, and whether any action on the way can't be repeated by a target.
func (h *History) findEdges(mirrored []*shape) (names map[key]schema.Name, anyBlind bool) {
	slices.SortFunc(mirrored, func(a, b *shape) int { return cmp.Compare(a.id, b.id) })
	h.edges = map[key][]edge{}
	names = make(map[key]schema.Name, len(mirrored))
	for _, s := range mirrored {
		names[h.key(s.Name)] = s.Name
	}
	for queue := mirrored; len(queue) > 0; queue = queue[1:] {
		for _, fk := range h.acting(queue[0]) {
			e := h.edge(queue[0], fk)
			k := h.key(fk.Parent)
			if _, seen := names[k]; !seen {
				names[k] = fk.Parent
				if e.parent != nil {
					queue = append(queue, e.parent)
				}
			}
			h.edges[k] = append(h.edges[k], e)
			anyBlind = anyBlind || e.blind || e.computes
		}
	}
	return names, anyBlind
}

func (h *History) reference(e edge, anyBlind bool) Reference {
	r := Reference{ParentFields: e.parentPositions, OnDelete: e.OnDelete, OnUpdate: e.OnUpdate}
	if !e.blind {
		r.Child = h.published[e.child.id].definition
		for _, id := range e.Columns {
			r.ChildColumns = append(r.ChildColumns, r.Child.Position(id))
		}
	}
	if anyBlind {
		r.StaleOnDelete, r.StaleOnUpdate = h.reach(e, true, false), h.reach(e, false, false)
	}
	return r
}

// reach returns the mirrored tables that a parent's deletion, or else its update,
// may change by way of an edge, and that lie behind a blind one or an update that computes.
func (h *History) reach(first edge, deletes, blind bool) (ids []schema.TableID) {
	type visit struct {
		child          *shape
		name           string
		deletes, blind bool
	}
	seen := map[visit]bool{}
	var follow func(e edge, deletes, blind bool)
	follow = func(e edge, deletes, blind bool) {
		action := e.OnUpdate
		if deletes {
			action = e.OnDelete
		}
		blind = blind || e.blind || e.computes && (!deletes || action == schema.SetNullAction)
		if action == "" || seen[visit{e.child, e.Name, deletes, blind}] {
			return
		}
		seen[visit{e.child, e.Name, deletes, blind}] = true
		if blind && e.child.id != 0 {
			ids = append(ids, e.child.id)
		}
		deletes = deletes && action == schema.CascadeAction
		changed := func(at int) bool { return slices.Contains(e.Columns, e.child.Columns[at].ID) }
		for _, next := range h.edges[h.key(e.child.Name)] {
			if deletes || next.parentPositions == nil || slices.ContainsFunc(next.parentPositions, changed) {
				follow(next, deletes, blind)
			}
		}
	}
	follow(first, deletes, blind)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// descendants returns the mirrored tables that any change of a table's rows may cascade to.
func (h *History) descendants(k key) (ids []schema.TableID) {
	for _, e := range h.edges[k] {
		ids = slices.Concat(ids, h.reach(e, true, true), h.reach(e, false, true))
	}
	return ids
}

// follow points the foreign keys that refer to a table at its new name, and at its columns' new names.
func (h *History) follow(old, next *shape) {
	for _, child := range h.shapes {
		var moved *shape
		for i, fk := range child.ForeignKeys {
			if h.key(fk.Parent) != h.key(old.Name) {
				continue
			}
			fk.Parent = next.Name
			fk.ParentColumns = slices.Clone(fk.ParentColumns)
			for j, name := range fk.ParentColumns {
				if was := old.named(name); was != nil && next.column(was.ID) != nil {
					fk.ParentColumns[j] = next.column(was.ID).Name
				}
			}
			if reflect.DeepEqual(fk, child.ForeignKeys[i]) {
				continue
			}
			if moved == nil {
				moved = child.clone()
				moved.followed = child != next
			}
			moved.ForeignKeys[i] = fk
		}
		if moved != nil {
			h.put(moved)
		}
	}
}
