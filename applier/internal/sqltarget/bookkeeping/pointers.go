package bookkeeping

import (
	"fmt"
	"maps"
	"slices"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// An owner's entries lie in its home, which is its default namespace. For a table in another
// namespace it also has a pointer row in that namespace's bookkeeping, which names the owner and its home. So all who
// want a table meet in one unique index, which the grants for that table's namespace let them use.

// remote is what a store knows of the bookkeeping in other namespaces.
type remote struct {
	// readable and writable have the folded namespaces where that has been tried, and passed.
	readable, writable map[string]bool
	// pointers has the namespace in which a table's pointer row may lie.
	pointers map[schema.TableID]string
}

// CheckReadable fails if a namespace has no entries that the user may read.
func (s *Store) CheckReadable(namespace string) error {
	folded := s.names.FoldNamespace(namespace)
	if s.remote.readable[folded] {
		return nil
	}
	_, err := s.tx.TryQuery("SELECT 1 FROM " + s.names.EntriesIn(namespace) + " WHERE 1 = 0")
	s.remote.readable[folded] = err == nil
	return err
}

// CheckWritable fails if the owner can't have pointer rows in a namespace.
func (s *Store) CheckWritable(namespace string) error {
	if s.names.IsHome(namespace) || s.HasPointersIn(namespace) {
		return nil
	}
	entries := s.names.EntriesIn(namespace)
	err := s.tx.TryExec("INSERT INTO "+entries+" SELECT * FROM "+entries+" WHERE 1 = 0", "DELETE FROM "+entries+" WHERE 1 = 0")
	s.remote.writable[s.names.FoldNamespace(namespace)] = err == nil
	return err
}

// HasPointersIn reports whether a namespace other than the home has passed [Store.CheckWritable].
func (s *Store) HasPointersIn(namespace string) bool {
	return s.remote.writable[s.names.FoldNamespace(namespace)]
}

// ForgetReadable makes [Store.CheckReadable] try again, since a rollback may have undone the making of a table of entries.
func (s *Store) ForgetReadable() { clear(s.remote.readable) }

// ForgetWritable makes [Store.CheckWritable] try again, for the same reason.
func (s *Store) ForgetWritable() { clear(s.remote.writable) }

// PreparePointer makes a table's namespace ready for its pointer row.
func (s *Store) PreparePointer(table schema.Name) error {
	entries := naming.EntriesOf(table.Namespace)
	explain := func(err error, right dialect.Right) error {
		return UnsureOf(table, s.explainShared(err, "use", entries, right))
	}
	err := s.CheckWritable(table.Namespace)
	if s.tx.Cause(err) != dialect.Missing {
		return explain(err, dialect.ToWrite)
	}
	if err := s.ExecRepeatable(s.createSQL(entries, s.entryColumns())); err != nil {
		return explain(err, dialect.ToCreate)
	}
	return explain(s.CheckWritable(table.Namespace), dialect.ToWrite)
}

// TryPreparePointer does without the row if it is refused. It is for a table that is the owner's already, or that it is about to make.
// Those who would take such a table find its entry in the owner's home, or are refused since they may not look there.
func (s *Store) TryPreparePointer(table schema.Name) error {
	if err := s.PreparePointer(table); fault.Of(err) == nil {
		return err
	}
	return nil
}

// UnsureOf says which table a fault in the bookkeeping keeps the owner from taking.
func UnsureOf(table schema.Name, err error) error {
	if fault.Of(err) == nil {
		return err
	}
	return fmt.Errorf("rowrelay can't tell whether another pipeline has table %s: %w", table, err)
}

// pointerTarget stands for an owner in its pointer rows, which no session may take for its entries.
func pointerTarget(n *naming.Names) string { return n.Digest(n.FoldNamespace(n.Home)) }

// DeletePointers returns the statement that deletes an owner's pointer rows in a namespace.
func DeletePointers(owner *naming.Names, namespace string) string {
	return "DELETE FROM " + owner.EntriesIn(namespace) + " WHERE " + owner.OwnedBy(PointerLog, pointerTarget(owner))
}

// movePointer returns the statements that bring a table's pointer row into line with its entry.
func (s *Store) movePointer(id schema.TableID) (deletes, inserts []string) {
	byID := fmt.Sprintf(" AND table_id = %d", id)
	if namespace, has := s.remote.pointers[id]; has && s.HasPointersIn(namespace) {
		deletes = append(deletes, DeletePointers(s.names, namespace)+byID)
	}
	delete(s.remote.pointers, id)
	t := s.tables.Get(id)
	if t == nil || !s.HasPointersIn(t.Name.Namespace) {
		return deletes, nil
	}
	namespace := t.Name.Namespace
	s.remote.pointers[id] = namespace
	row := s.rowOf(t, PointerLog, pointerTarget(s.names))
	// An earlier release, leading in between, may have left rows for where tables were.
	mine := DeletePointers(s.names, namespace)
	deletes = append(deletes, mine+byID, mine+" AND place = "+s.names.Literal(row.NameKey))
	return deletes, []string{s.Insert(namespace, row, Encode(s.Info()))}
}

// OutsideHome returns the tables in other namespaces, by folded namespace.
func (s *Store) OutsideHome() map[string][]*Table {
	tables := map[string][]*Table{}
	for _, t := range s.tables.All() {
		if namespace := s.names.FoldNamespace(t.Name.Namespace); !s.names.IsHome(namespace) {
			tables[namespace] = append(tables[namespace], t)
		}
	}
	return tables
}

// LackingPointers returns the tables that should have a pointer row and lack it.
func (s *Store) LackingPointers() (lacking []*Table, err error) {
	n := s.names
	tables := s.OutsideHome()
	for _, namespace := range slices.Sorted(maps.Keys(tables)) {
		if err := s.TryPreparePointer(tables[namespace][0].Name); err != nil {
			return nil, err
		}
		if !s.HasPointersIn(namespace) {
			continue
		}
		mine := n.OwnedBy(PointerLog, pointerTarget(n))
		rows, err := s.tx.Query("SELECT table_id, place, sole FROM " + n.EntriesIn(namespace) + " WHERE " + mine)
		if err != nil {
			return nil, err
		}
		present := map[Row]bool{}
		for _, row := range rows {
			present[Row{ID: schema.TableID(sqltext.Number(row[0])), NameKey: row[1], Shared: row[2] == ""}] = true
		}
		for _, t := range tables[namespace] {
			if !present[Row{ID: t.ID, NameKey: n.NameKey(t.Name), Shared: t.Shared}] {
				lacking = append(lacking, t)
			}
		}
	}
	return lacking, nil
}
