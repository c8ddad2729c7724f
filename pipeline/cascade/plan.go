package cascade

import (
	"fmt"
	"maps"
	"slices"

	"rowrelay/schema"
)

// table is one that a cascade can reach, as it is defined now. Columns are known by their positions.
type table struct {
	*schema.Table
	prefix string
	// identity is the key, or without one all columns. kept are the columns that the index has.
	identity, kept []int
	// positions has the position of each kept column.
	positions map[schema.ColumnID]int
	lookups   []*lookup
	// parents are the table's own foreign keys, and children those that refer to it.
	parents, children []*link
}

// link is a foreign key with an action.
type link struct {
	schema.ForeignKey
	child *table
	// parent is nil if it isn't mirrored.
	parent *schema.Table
	lookup *lookup
	// These are the positions of its columns on each side.
	childColumns, parentColumns []int
	// contested says that a SET NULL and another action may meet in one row, whose fate then depends on InnoDB's order.
	contested bool
}

// plan makes the tables from the definitions, and brings what the index has of them into line.
func (x *Index) plan() error {
	maps.DeleteFunc(x.definitions, func(_ schema.TableID, definition *schema.Table) bool { return definition.Dropped })
	x.tables = map[schema.TableID]*table{}
	for id, definition := range x.definitions {
		if len(definition.ForeignKeys) > 0 {
			x.tables[id] = &table{Table: definition, prefix: x.host.Keys.table(id)}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(x.tables)) {
		for _, key := range x.tables[id].ForeignKeys {
			x.link(x.tables[id], key)
		}
	}
	for _, t := range x.tables {
		t.chooseColumns()
		t.positions = make(map[schema.ColumnID]int, len(t.kept))
		for _, at := range t.kept {
			t.positions[t.Columns[at].ID] = at
		}
		for _, l := range t.parents {
			l.contested = x.isContested(l)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(x.contents)) {
		if err := x.adapt(id); err != nil {
			return err
		}
	}
	x.redefined = false
	return nil
}

func (x *Index) link(child *table, key schema.ForeignKey) {
	l := &link{ForeignKey: key, child: child, parent: x.definitions[key.Parent], childColumns: positions(child.Table, key.Columns)}
	l.lookup = child.lookupOn(l.childColumns)
	child.parents = append(child.parents, l)
	if l.parent == nil {
		return
	}
	l.parentColumns = positions(l.parent, key.ParentColumns)
	if parent := x.tables[key.Parent]; parent != nil {
		parent.children = append(parent.children, l)
	}
}

func positions(definition *schema.Table, columns []schema.ColumnID) []int {
	found := make([]int, len(columns))
	for i, id := range columns {
		found[i] = definition.Position(id)
	}
	return found
}

// lookupOn returns the one on some columns. Foreign keys on the same columns share it.
func (t *table) lookupOn(columns []int) *lookup {
	columns = slices.SortedFunc(slices.Values(columns), func(a, b int) int { return int(t.Columns[a].ID) - int(t.Columns[b].ID) })
	at := slices.IndexFunc(t.lookups, func(l *lookup) bool { return slices.Equal(l.columns, columns) })
	if at >= 0 {
		return t.lookups[at]
	}
	l := newLookup(t.Table, columns, t.lookupPrefix()+string([]byte{byte(len(t.lookups))}))
	t.lookups = append(t.lookups, l)
	return l
}

func (t *table) rowPrefix() string    { return t.prefix + "r" }
func (t *table) lookupPrefix() string { return t.prefix + "l" }

// chooseColumns keeps whole rows where an event needs them: an update's new row, and the old row of a table without a key.
func (t *table) chooseColumns() {
	all := make([]int, len(t.Columns))
	for at := range all {
		all[at] = at
	}
	if len(t.Key) == 0 {
		t.identity, t.kept = all, all
		return
	}
	t.identity = t.Key
	t.kept = slices.Concat(t.Key, t.PrimaryKey)
	for _, l := range t.parents {
		if l.OnUpdate != "" || l.OnDelete == schema.SetNullAction {
			t.kept = all
			return
		}
		t.kept = append(t.kept, l.childColumns...)
	}
	for _, l := range t.children {
		t.kept = append(t.kept, l.parentColumns...)
	}
	slices.Sort(t.kept)
	t.kept = slices.Compact(t.kept)
}

// isContested looks for another foreign key that one change may set off too, and that either goes by a column which
// this one clears, or deletes a row whose cleared column is passed on to other tables.
func (x *Index) isContested(l *link) bool {
	if l.OnDelete != schema.SetNullAction && l.OnUpdate != schema.SetNullAction {
		return false
	}
	passedOn := slices.ContainsFunc(l.child.children, func(next *link) bool { return overlap(next.parentColumns, l.childColumns) })
	return slices.ContainsFunc(l.child.parents, func(other *link) bool {
		meets := overlap(other.childColumns, l.childColumns) || passedOn && other.OnDelete == schema.CascadeAction
		return other != l && meets && overlap(x.ancestry(l.Parent), x.ancestry(other.Parent))
	})
}

// ancestry returns a table and those from which cascades lead to it. All that aren't mirrored count as table 0.
func (x *Index) ancestry(id schema.TableID) []schema.TableID {
	return schema.Reach(id, func(child schema.TableID) (parents []schema.TableID) {
		if t := x.tables[child]; t != nil {
			for _, l := range t.parents {
				parents = append(parents, l.Parent)
			}
		}
		return parents
	})
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(one T) bool { return slices.Contains(b, one) })
}

// layout returns how the table's rows are to be stored.
func (t *table) layout() layout {
	made := layout{Columns: map[schema.ColumnID]schema.Type{}}
	for _, column := range t.Columns {
		made.LastColumn = max(made.LastColumn, column.ID)
	}
	for _, at := range t.kept {
		made.Columns[t.Columns[at].ID] = t.Columns[at].Type
	}
	for _, at := range t.identity {
		made.Identity = append(made.Identity, t.Columns[at].ID)
	}
	for _, l := range t.lookups {
		name := ""
		for i, at := range l.columns {
			name += fmt.Sprintf("%d %s;", t.Columns[at].ID, l.collations[i].version())
		}
		made.Lookups = append(made.Lookups, name)
	}
	return made
}
