package bookkeeping

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Table is one of the owner's tables, with its entry as the next commit will store it.
type Table struct {
	Entry
	// Sink is nil until the table gets rows, and again whenever its entry is replaced.
	Sink *rowbatch.Sink
}

// Tables are the owner's tables, in memory. [Store.Keep] changes them.
type Tables struct {
	traits  *dialect.Traits
	options applier.Names
	byID    map[schema.TableID]*Table
	byName  map[schema.Name]*Table // folded
	// unsaved tables have entries that the next commit stores. Those in changed may have work due after it.
	unsaved, changed map[schema.TableID]bool
}

func (ts *Tables) reset() {
	ts.byID = map[schema.TableID]*Table{}
	ts.byName = map[schema.Name]*Table{}
	ts.unsaved = map[schema.TableID]bool{}
	ts.changed = map[schema.TableID]bool{}
}

func (ts *Tables) put(e Entry) {
	t := ts.byID[e.ID]
	if t == nil {
		t = &Table{}
	}
	if ts.Holder(t.Name) == t {
		delete(ts.byName, ts.traits.Fold(t.Name))
	}
	e.FormerTypes = ts.formerTypes(&t.Entry, &e)
	*t = Table{Entry: e}
	ts.unsaved[e.ID] = true
	ts.changed[e.ID] = true
	if e.Gone {
		delete(ts.byID, e.ID)
		return
	}
	ts.byID[e.ID] = t
	ts.byName[ts.traits.Fold(e.Name)] = t
}

// formerTypes returns the [Entry.FormerTypes] of an entry that takes the place of another.
func (ts *Tables) formerTypes(old, next *Entry) []schema.Name {
	if old.Definition == nil || old.Definition == next.Definition {
		return next.FormerTypes
	}
	needed := ts.traits.Types.TypeNames(next.Definition)
	return slices.DeleteFunc(old.TypesEver(ts.traits.Types), func(name schema.Name) bool { return slices.Contains(needed, name) })
}

// Get returns the table with an id, or nil.
func (ts *Tables) Get(id schema.TableID) *Table { return ts.byID[id] }

// Holder returns the table that has a name in the target, or nil.
func (ts *Tables) Holder(name schema.Name) *Table { return ts.byName[ts.traits.Fold(name)] }

// Len returns the number of tables.
func (ts *Tables) Len() int { return len(ts.byID) }

// All returns the tables in the order of their ids.
func (ts *Tables) All() []*Table {
	return slices.SortedFunc(ts.Unordered(), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

// Unordered is quicker than [Tables.All].
func (ts *Tables) Unordered() iter.Seq[*Table] { return maps.Values(ts.byID) }

// Find returns the first table that meets a condition, or nil.
func (ts *Tables) Find(meets func(*Table) bool) *Table {
	for _, t := range ts.All() {
		if meets(t) {
			return t
		}
	}
	return nil
}

// AnyCopying reports whether some table's copy isn't complete.
func (ts *Tables) AnyCopying() bool {
	for _, t := range ts.byID {
		if t.Copy != Complete {
			return true
		}
	}
	return false
}

// MarkUnsaved has the next commit store an entry that was changed in place. Only facts that no sink depends on may be.
func (ts *Tables) MarkUnsaved(id schema.TableID) { ts.unsaved[id] = true }

// IsUnsaved reports whether the next commit stores a table's entry.
func (ts *Tables) IsUnsaved(id schema.TableID) bool { return ts.unsaved[id] }

// AnyUnsaved reports whether the next commit stores any entry.
func (ts *Tables) AnyUnsaved() bool { return len(ts.unsaved) > 0 }

// Changed returns, in order, the ids whose entries were loaded or replaced since [Tables.ForgetChanged].
func (ts *Tables) Changed() []schema.TableID { return slices.Sorted(maps.Keys(ts.changed)) }

// AnyChanged reports whether [Tables.Changed] has any.
func (ts *Tables) AnyChanged() bool { return len(ts.changed) > 0 }

// ForgetChanged is called once the work that follows from the changes is done.
func (ts *Tables) ForgetChanged() { clear(ts.changed) }

// Wanted returns what the options call a table.
func (ts *Tables) Wanted(definition *schema.Table) schema.Name { return ts.options.Of(definition) }

// NameFor returns the name that a table should have, and any other table of the owner's that has to make way for it.
func (ts *Tables) NameFor(definition *schema.Table) (schema.Name, *Table, error) {
	types := ts.traits.Types
	wanted := ts.Wanted(definition)
	var name schema.Name
	full := wanted.Local
	if home := ts.traits.Namespace; home != "" {
		name.Namespace = types.NamespaceName(cmp.Or(wanted.Namespace, home), home)
	} else if wanted.Namespace != "" {
		full = wanted.Namespace + "_" + full
	}
	name.Local = types.Name(full)
	other := ts.Holder(name)
	// The names of the two may differ only in a way that the target can't tell.
	collides := other != nil && other.ID != definition.ID && other.Wanted != wanted && ts.Wanted(other.Definition) == other.Wanted
	if collides || strings.HasPrefix(strings.ToLower(full), layout.Prefix) {
		name.Local = types.DistinctName(strings.TrimPrefix(wanted.String(), "_"))
		other = ts.Holder(name)
	}
	if other == nil || other.ID == definition.ID {
		return name, nil, nil
	}
	if !other.Dropped && other.Definition.Name != definition.Name && ts.Wanted(other.Definition) == wanted {
		cause := fmt.Errorf("tables %s and %s would both be %s in the target", other.Definition.Name, definition.Name, name)
		return name, nil, fault.Setup(cause, "give one of them another name there, or exclude it")
	}
	return name, other, nil
}
