package sqltarget

import (
	"maps"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// maxCascadeDepth is InnoDB's. Only rows that refer to each other in a ring lead deeper.
const maxCascadeDepth = 15

// action is a foreign key's action on some rows of a table.
type action struct {
	table *table
	// condition finds the rows, by comparing these columns.
	condition string
	compared  []int
	// set holds their new values by position. If it is nil, they are deleted.
	set map[int]schema.Value
}

// cascade repeats what the source did without logging it, down through the foreign keys.
func (s *session) cascade(t *table, record *schema.Record) error {
	k, err := s.sink(t)
	if err != nil {
		return err
	}
	a := action{table: t}
	var conditions []string
	before := record.Before.Values(nil)
	for p, value := range before {
		// Outside a key, a substitute may be another row's value too.
		if !k.layout.InKey(p) && k.layout.hasNoEqual(p, value) && !s.isStale(t.ID) {
			return s.cannotCascade(t)
		}
		if value.State != schema.Absent {
			literal, err := s.operand(k.layout, p, value)
			if err != nil {
				return err
			}
			column := &k.layout.Columns[p]
			conditions, a.compared = append(conditions, column.SQL+" = "+column.Sought(literal)), append(a.compared, p)
		}
	}
	a.condition = allOf(conditions)
	if record.After != nil {
		a.set = map[int]schema.Value{}
		for p, value := range record.After.Values(nil) {
			if value.State != schema.Absent && differs(value, before[p]) {
				a.set[p] = value
			}
		}
	}
	return s.act(a, 1)
}

// act handles the descendants first, while the rows that lead to them are unchanged.
func (s *session) act(a action, depth int) error {
	t := a.table
	if a.set != nil && len(a.set) == 0 {
		return nil
	}
	if s.isStale(t.ID) {
		return s.cascadeStale(t.ID)
	}
	k, err := s.sink(t)
	if err != nil {
		return err
	}
	if depth > maxCascadeDepth || slices.ContainsFunc(a.compared, func(p int) bool { return !s.comparesAsSource(k.layout, p) }) {
		return s.cannotCascade(t)
	}
	if t.Shared && !t.Staged {
		s.note(t, "a foreign key changed rows at the source, but with existing: keep they are changed only by key; mend them by hand")
		return s.cascadeUnseen(t.ID)
	}
	s.torn = s.torn || t.Copy != running
	next := s.consequences(a, k.layout)
	if len(next) > 0 && t.Copy == running { // the rows that lead on may be still to come
		if err := s.cascadeUnseen(t.ID); err != nil {
			return err
		}
		next = nil
	}
	if len(next) > 0 {
		if found, err := s.hasRows(k.layout.SQL, a.condition); !found {
			return err
		}
	}
	for _, consequence := range next {
		if err := consequence(depth + 1); err != nil {
			return err
		}
	}
	sql, err := s.statement(a, k)
	if err != nil {
		return err
	}
	s.collect()
	s.queue = append(s.queue, &Write{SQL: sql, Layout: k.layout})
	return nil
}

func (s *session) cannotCascade(t *table) error {
	return needsCopy("the target can't repeat a foreign key's cascade exactly", append(s.descendants(t.ID), t.ID)...)
}

// operand returns a value of a cascade as SQL. One that doesn't fit fails as a write of the record would.
func (s *session) operand(l *Layout, position int, value schema.Value) (string, error) {
	if value.State != schema.Present {
		return "NULL", nil
	}
	data, outcome, err := l.convert(nil, position, value.Data, false)
	if err != nil {
		return "", s.failRecord(l, err)
	}
	return string(l.Columns[position].AppendLiteral(nil, data, outcome)), nil
}

func (s *session) statement(a action, k *sink) (string, error) {
	l := k.layout
	if a.set == nil {
		return "DELETE FROM " + l.SQL + " WHERE " + a.condition, nil
	}
	if err := s.checkCascade(a, l); err != nil {
		return "", err
	}
	set := slices.Sorted(maps.Keys(a.set))
	var literals []string
	for _, p := range set {
		literal, err := s.operand(l, p, a.set[p])
		if err != nil {
			return "", err
		}
		literals = append(literals, literal)
	}
	assignments := append(l.keepStamps(k.stamped, set), l.assign(set, literals))
	return "UPDATE " + l.insist + l.SQL + " SET " + list(assignments) + " WHERE " + a.condition, nil
}

// consequences returns what carries an action on to each table that refers to its rows.
func (s *session) consequences(a action, parent *Layout) (next []func(depth int) error) {
	for _, child := range s.tables {
		for _, key := range child.Definition.ForeignKeys {
			if key.Parent != a.table.ID || child.Dropped {
				continue
			}
			theirs, ours := positions(parent.Source, key.ParentColumns), positions(child.Definition, key.Columns)
			set, acts := passOn(a.set, key, theirs, ours)
			if !acts {
				continue
			}
			next = append(next, func(depth int) error {
				if s.isStale(child.ID) {
					return s.cascadeStale(child.ID)
				}
				k, err := s.sink(child)
				if err != nil {
					return err
				}
				if len(theirs) == 0 || len(ours) == 0 {
					return needsCopy("a foreign key's cascade goes through a column that isn't mirrored", append(s.descendants(child.ID), child.ID)...)
				}
				if !tiesAlike(a, parent, k.layout, key) {
					return needsCopy("a foreign key's cascade goes between columns of unlike types", append(s.descendants(child.ID), child.ID)...)
				}
				// The derived table lets MySQL read a table that the statement changes.
				condition := "(" + list(k.layout.Names(ours)) + ") IN (SELECT * FROM (SELECT DISTINCT " +
					list(parent.Names(theirs)) + " FROM " + parent.SQL + " WHERE " + a.condition + ") AS parents)"
				return s.act(action{child, condition, ours, set}, depth)
			})
		}
	}
	return next
}

// tiesAlike reports whether a foreign key finds and copies its parent's values as they are, whichever rows an action has changed.
func tiesAlike(a action, parent, child *Layout, key schema.ForeignKey) bool {
	ours := positions(child.Source, key.Columns)
	for i, theirs := range positions(parent.Source, key.ParentColumns) {
		referred, referring := &parent.Columns[theirs], &child.Columns[ours[i]]
		isUsers := referred.Existing != typemap.Existing{} || referring.Existing != typemap.Existing{}
		if isUsers && !referred.Joins(&referring.Column) {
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

// passOn returns what a foreign key makes of its parent's change, in the form of [action.set].
func passOn(parent map[int]schema.Value, key schema.ForeignKey, theirs, ours []int) (set map[int]schema.Value, acts bool) {
	how := key.OnDelete
	if parent != nil {
		how = key.OnUpdate
	}
	if how == "" || len(theirs) == 0 || len(ours) == 0 || parent == nil && how == schema.CascadeAction {
		return nil, how != ""
	}
	set = map[int]schema.Value{}
	for i, p := range theirs {
		if value, changed := parent[p]; changed {
			set[ours[i]] = value
		}
	}
	acts = parent == nil || len(set) > 0
	if how == schema.SetNullAction {
		for _, p := range ours {
			set[p] = schema.Value{State: schema.Null}
		}
	}
	return set, acts
}

// comparesAsSource reports whether "=" on a column finds the rows that it found at the source.
func (s *session) comparesAsSource(l *Layout, position int) bool {
	source, column := l.Source.Columns[position].Type, &l.Columns[position]
	if source.Kind != schema.Text {
		return true
	}
	if s.isMySQL() && slices.Contains(strings.Fields(strings.ReplaceAll(column.Type, "`", "")), source.Collation) {
		return true
	}
	if s.isMySQL() && column.Existing.Collation == source.Collation && !column.Translated {
		return true
	}
	bytewise := strings.HasSuffix(source.Collation, "_0900_bin") || strings.HasSuffix(source.Collation, "_nopad_bin") ||
		strings.HasSuffix(source.Collation, "_bin") && source.Base == "char"
	return bytewise && !column.LooseKey
}

// findLeftOut notes the tables that are stale where the feed starts.
func (s *session) findLeftOut() {
	s.leftOut = map[schema.TableID]bool{}
	for id := range s.tables {
		if s.feed.Stale(id) {
			s.leftOut[id] = true
		}
	}
}

// pass is called with each record in turn. Any but a drop or a cascade shows that its table is no longer left out.
func (s *session) pass(record *schema.Record) {
	if record.Op != schema.Commit && record.Op != schema.Cascade && s.leftOut[record.Table.ID] && !record.Table.Dropped {
		s.leftOut[record.Table.ID] = false
	}
}

// isStale is as of the current record, whereas the feed answers for the end of its batch.
func (s *session) isStale(id schema.TableID) bool { return s.leftOut[id] || s.feed.Stale(id) }

// cascadeStale leaves a stale table out of a cascade. If the table has only just gone stale, the session may have
// its other changes in hand, which would be half of a transaction. A replay leaves those out too.
func (s *session) cascadeStale(id schema.TableID) error {
	err := s.cascadeUnseen(id)
	if err != nil || s.leftOut[id] {
		return err
	}
	return errReplay
}

// cascadeUnseen handles a cascade through rows that the target doesn't have.
func (s *session) cascadeUnseen(id schema.TableID) error {
	if below := s.descendants(id); len(below) > 0 {
		return needsCopy("a foreign key's cascade went through a table that isn't up to date", below...)
	}
	return nil
}

// descendants returns the tables that a cascade may reach from one, but for stale ones.
func (s *session) descendants(id schema.TableID) []schema.TableID {
	var below []schema.TableID
	all := s.all()
	for parents := []schema.TableID{id}; len(parents) > 0; parents = parents[1:] {
		for _, t := range all {
			refers := slices.ContainsFunc(t.Definition.ForeignKeys, func(key schema.ForeignKey) bool { return key.Parent == parents[0] })
			if refers && !t.Dropped && !slices.Contains(below, t.ID) {
				below, parents = append(below, t.ID), append(parents, t.ID)
			}
		}
	}
	return slices.DeleteFunc(below, s.feed.Stale)
}
