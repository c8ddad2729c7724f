package history

import (
	"slices"

	"rowrelay/schema"
)

// Adopt takes a catalog as the truth at the position that the stream has reached,
// which it is if it was read under a lock at that position. Tables and columns
// keep their ids by name. Those that were asked for and not found are dropped.
func (h *History) Adopt(catalog *Catalog) error {
	step := h.newStep(nil)
	for k := range h.shapes {
		if _, read := catalog.shapes[k]; !read && catalog.whole {
			h.remove(k)
		}
	}
	for k, found := range catalog.shapes {
		if found == nil {
			h.remove(k)
			continue
		}
		old := h.shapes[k]
		next := found.succeeding(old)
		step.observeShape(next)
		if old != nil && old.GuessedAt == 0 && !h.explains(old, next) {
			step.stale[k] = "it was altered in a way that the binlog doesn't show"
		}
		h.put(next)
		h.databases[k.Namespace] = database{Collation: catalog.databases[k.Namespace]}
	}
	return step.publish()
}

// explains reports whether a target that holds the rows of one shape holds those of the other.
func (h *History) explains(old, next *shape) bool {
	return !slices.ContainsFunc(next.Columns, func(c column) bool {
		was := old.column(c.ID)
		return h.mirrors(next, &c) && (was == nil || !keepsValues(was, &c, false))
	})
}

// succeeding returns a shape from the catalog with the ids of the one before it,
// which may be nil, and with what that one knows better.
func (s *shape) succeeding(old *shape) *shape {
	next := s.clone()
	if old == nil {
		return next
	}
	next.id = old.id
	next.LastColumn = old.LastColumn
	ids := map[schema.ColumnID]schema.ColumnID{}
	for i := range next.Columns {
		c := &next.Columns[i]
		if was := old.named(c.Name); was != nil {
			c.inherit(was)
			ids[c.ID] = was.ID
		} else {
			ids[c.ID] = next.newColumnID()
		}
		c.ID = ids[c.ID]
	}
	for i := range next.Indexes {
		x := &next.Indexes[i]
		x.Parts = slices.Clone(x.Parts)
		for j := range x.Parts {
			x.Parts[j].Column = ids[x.Parts[j].Column]
		}
		if was := old.index(x.Name); was >= 0 && !x.Unique {
			x.Implicit = old.Indexes[was].Implicit
		}
	}
	// The catalog gives the order of unique indexes alone, and no other order matters.
	slices.SortStableFunc(next.Indexes, func(a, b index) int {
		if a.Unique || b.Unique {
			return 0
		}
		return old.index(a.Name) - old.index(b.Name)
	})
	for i := range next.ForeignKeys {
		fk := &next.ForeignKeys[i]
		fk.Columns = slices.Clone(fk.Columns)
		for j := range fk.Columns {
			fk.Columns[j] = ids[fk.Columns[j]]
		}
	}
	slices.SortStableFunc(next.ForeignKeys, func(a, b foreignKey) int { return old.foreignKey(a.Name) - old.foreignKey(b.Name) })
	return next
}

// inherit takes from a column's earlier shape what the catalog doesn't show.
func (c *column) inherit(was *column) {
	mayBeSame := func(a, b string) bool { return mayBe(a, b) || mayBe(b, a) }
	if c.Doubtful && !was.Redacted && slices.EqualFunc(c.Type.Labels, was.Type.Labels, mayBeSame) {
		labels := slices.Clone(was.Type.Labels)
		var seen []int
		for i, label := range c.Type.Labels {
			if !c.isDoubtful(i) || !was.isDoubtful(i) {
				seen = append(seen, i)
			}
			if mayBe(labels[i], label) {
				labels[i] = label
			}
		}
		c.setLabels(labels, seen)
		c.Default, c.ComputedDefault = was.Default, was.ComputedDefault
	}
	c.Boolean = was.Boolean && was.Type.Native == c.Type.Native
	c.Backfill = carried(was.Backfill, was.Type, c.Type)
}

// mayBe reports whether a label from the catalog may stand for another.
func mayBe(shown, label string) bool {
	return slices.EqualFunc([]rune(shown), []rune(label), func(a, b rune) bool { return a == b || a == '?' && b > 0xFFFF })
}
