package postgres

import (
	"slices"
	"strings"

	"rowrelay/schema"
)

// matchTables carries the tables' ids over to a history in which their OIDs may mean other things.
func (c *capture) matchTables(cat *catalog, sameSource bool) {
	named := map[schema.Name]*unit{}
	for _, u := range cat.units {
		named[u.name] = u
	}
	matched := map[uint32]*table{}
	var doubtful []*table
	for oid, t := range c.tables {
		// A table that still has its entry in the publication is the same one, whatever its name is now.
		u := cat.unit[oid]
		if sameSource && u != nil && u.published.ID != "" && entryOf(u.published.ID) == entryOf(t.note.Published) {
			matched[oid] = t
		} else {
			doubtful = append(doubtful, t)
		}
	}
	for i, t := range doubtful {
		u := named[t.def.Name]
		if u == nil || matched[u.oid] != nil {
			// No table has so low an OID, so this one will be dropped.
			t.note.OID = uint32(i + 1)
		} else {
			t.note.OID = u.oid
			t.renumber(u.class)
		}
		matched[t.note.OID] = t
	}
	c.tables = matched
}

// entryOf takes the OID of a table's entry in a publication from its [publishing.ID].
func entryOf(published string) string {
	entry, _, _ := strings.Cut(published, "/")
	return entry
}

// renumber gives the columns the numbers that their names have in a class, since a restored dump closes
// the gaps that dropped columns have left. What is known of a column, such as that it is excluded, goes with it.
func (t *table) renumber(now *class) {
	numbers := map[int16]int16{}
	taken := map[int16]bool{}
	for _, column := range t.note.Columns {
		a := now.named(column.Name)
		if a != nil {
			numbers[column.Number], taken[a.number] = a.number, true
		}
	}
	// A column whose name is gone may have been renamed. If another has its number it gets 0, which none has.
	renumbered := func(number int16) int16 {
		if numbers[number] == 0 && !taken[number] {
			return number
		}
		return numbers[number]
	}
	t.def, t.note.Columns = t.def.Clone(), slices.Clone(t.note.Columns)
	for i := range t.note.Columns {
		t.note.Columns[i].Number = renumbered(t.note.Columns[i].Number)
	}
	for i := range t.def.Columns {
		t.def.Columns[i].ID = schema.ColumnID(renumbered(int16(t.def.Columns[i].ID)))
	}
}

// isUpgraded reports whether a database with another identity shows that it was made from the log's, with its
// slots. pg_upgrade keeps the publications' comments and the tables' OIDs.
func (c *capture) isUpgraded(cat *catalog, s slot) bool {
	if s.mark == c.memo.mark() {
		return true
	}
	return slices.ContainsFunc(cat.units, func(u *unit) bool {
		t := c.tables[u.oid]
		return t != nil && t.def.Name == u.name
	})
}
