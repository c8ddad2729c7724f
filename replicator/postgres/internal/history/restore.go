package history

import (
	"maps"
	"slices"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

// Saved are the tables that a log has when a capture starts. Its zero value has none.
type Saved struct {
	tables map[uint32]*Table
}

// Restore reads the notes of a log's definitions.
func Restore(defs []*schema.Table) (Saved, error) {
	saved := Saved{tables: map[uint32]*Table{}}
	for _, def := range defs {
		t, err := Parse(def)
		if err != nil {
			return Saved{}, err
		}
		saved.tables[t.note.OID] = t
	}
	return saved, nil
}

// Exclusions makes a record from the notes, for a log of a release that kept none. The identity is that of the log's source.
func (s Saved) Exclusions(identity string) exclusion.Record {
	var excluding []*exclusion.Table
	for _, t := range s.tables {
		if outline := t.outline(); outline.Excludes() {
			excluding = append(excluding, outline)
		}
	}
	if excluding == nil {
		return exclusion.Record{}
	}
	return exclusion.Record{Tables: excluding, Identity: identity, Seen: slices.Collect(maps.Keys(s.tables))}
}

func (t *Table) outline() *exclusion.Table {
	outline := &exclusion.Table{OID: t.note.OID, Name: t.def.Name}
	for number := int16(1); number <= t.note.Attributes; number++ {
		c := exclusion.Column{Dropped: true}
		if noted := t.note.column(number); noted != nil {
			c = exclusion.Column{Name: noted.Name, Origin: noted.Excluded}
		}
		if column := t.column(number); column != nil {
			c.Kind = column.Type.Kind
		}
		outline.Columns = append(outline.Columns, c)
	}
	return outline
}

// SharesTableWith reports whether a catalog has some table under the same OID and name as the history.
func (h *History) SharesTableWith(cat *catalog.Catalog) bool {
	return slices.ContainsFunc(cat.Tables, func(current *catalog.Table) bool {
		t := h.tables[current.OID]
		return t != nil && t.def.Name == current.Name
	})
}

// Rematch is for a start without a position. It carries the tables' ids over to a database in which their OIDs may mean other things.
func (h *History) Rematch(cat *catalog.Catalog, sameSource bool) {
	matched := map[uint32]*Table{}
	var doubtful []*Table
	for oid, t := range h.tables {
		// A table that still has its entry in the publication is the same one, whatever its name is now.
		current := cat.Table(oid)
		if sameSource && current != nil && current.IsPublished() && catalog.IsSameEntry(current.Published.ID, t.note.Published) {
			matched[oid] = t
		} else {
			doubtful = append(doubtful, t)
		}
	}
	byName := cat.TablesByName()
	for i, t := range doubtful {
		namesake := byName[t.def.Name]
		if namesake == nil || matched[namesake.OID] != nil {
			// No table has so low an OID, so this one will be dropped.
			t.note.OID = uint32(i + 1)
		} else {
			t.note.OID = namesake.OID
			t.renumber(namesake.Class)
		}
		matched[t.note.OID] = t
	}
	h.tables = matched
}

// renumber gives the columns the numbers that their names have in a class, since a restored dump closes
// the gaps that dropped columns have left. What is known of a column, such as that it is excluded, goes with it.
func (t *Table) renumber(now *catalog.Class) {
	numbers := map[int16]int16{}
	taken := map[int16]bool{}
	for _, column := range t.note.Columns {
		if a := now.Named(column.Name); a != nil {
			numbers[column.Number] = a.Number
			taken[a.Number] = true
		}
	}
	// A column whose name is gone may have been renamed. If another has its number it gets 0, which none has.
	renumbered := func(number int16) int16 {
		if numbers[number] == 0 && !taken[number] {
			return number
		}
		return numbers[number]
	}
	t.note.Columns = slices.Clone(t.note.Columns)
	for i := range t.note.Columns {
		t.note.Columns[i].Number = renumbered(t.note.Columns[i].Number)
	}
	t.def = t.def.Clone()
	for i := range t.def.Columns {
		t.def.Columns[i].ID = schema.ColumnID(renumbered(int16(t.def.Columns[i].ID)))
	}
}
