package sqltarget

import (
	"bytes"
	"slices"

	"rowrelay/schema"
)

// sink is where a table's rows go for now, the table or its staging, with the
// changes that are on their way there.
type sink struct {
	layout   *Layout
	writable []int
	// folds says that only the net effect on each key matters.
	folds bool
	// guarded says that the user's constraints or triggers see the changes, which
	// then keep the source's order across tables.
	guarded bool
	// extra says that the table has columns of the user's, which must follow a key change.
	extra bool
	// lenient says that a row may be missing, or there already, with nothing wrong.
	lenient bool
	// repeats says that an insert may find its key taken.
	repeats bool
	copying bool
	found   *Found
	// stamped holds the positions of the columns that take the time of an update which doesn't set them.
	stamped []int

	fold    fold
	queue   *queue // the session's if guarded
	pending bool
}

// sink returns a table's sink. It reads the catalog the first time, since the user
// may have added to any table.
func (s *session) sink(t *table) (*sink, error) {
	if t.sink != nil {
		return t.sink, nil
	}
	found, err := s.describeVisible(&t.entry)
	if err == nil && !t.Staged {
		err = s.govern(t, found)
	}
	if err != nil {
		return nil, err
	}
	k, err := s.sinkAsFound(&t.entry, found, !t.Staged)
	if err == nil && t.Staged {
		k, err = s.stagingSink(&t.entry, k.layout)
	}
	if err != nil {
		return nil, err
	}
	k.copying = t.Copy != settled
	k.lenient = k.lenient || k.copying
	if k.queue = new(queue); k.guarded {
		k.queue = &s.queue
	}
	t.sink = k
	return k, nil
}

func (s *session) stagingSink(e *entry, visible *Layout) (*sink, error) {
	l, err := s.stagingLayout(e, visible)
	if err != nil {
		return nil, err
	}
	found, err := s.describe(l.Name)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, needsCopy("its staging table is gone from the target", e.ID)
	}
	l.RowID = found.RowID
	return &sink{layout: l, writable: l.writable(), folds: len(l.Source.Key) > 0, found: found}, nil
}

func (s *session) stagingLayout(e *entry, visible *Layout) (*Layout, error) {
	if err := e.checkDemands(visible); err != nil {
		return nil, err
	}
	if e.Made {
		return s.ownStaging(e, visible)
	}
	return s.stagingFor(visible, e.Definition)
}

// visibleSink is the sink of the table that readers see. If whole is set, the
// table must have every column.
func (s *session) visibleSink(e *entry, whole bool) (*sink, error) {
	found, err := s.describeVisible(e)
	if err != nil {
		return nil, err
	}
	return s.sinkAsFound(e, found, whole)
}

func (s *session) describeVisible(e *entry) (*Found, error) {
	found, err := s.describe(e.Name)
	if err == nil && found == nil {
		return nil, needsCopy("the table is gone from the target", e.ID)
	}
	return found, err
}

func (s *session) sinkAsFound(e *entry, found *Found, whole bool) (*sink, error) {
	l, err := s.layout(e, e.shape(), found)
	if err != nil {
		return nil, err
	}
	if whole && slices.Contains(found.bind(l), nil) {
		return nil, needsCopy("a column is gone from the target", e.ID)
	}
	found = found.withoutInvisible(l)
	l.SQL, l.RowID, l.typed = s.rowsOf(e.Name, e.Only), found.RowID, found.Typed
	if found.Lenient {
		l.insist = "OR ABORT "
	}
	l.ActOnChildren = slices.ContainsFunc(found.Children, func(child schema.Name) bool { return s.holder(child) == nil })
	k := &sink{layout: l, writable: l.writable(), found: found, stamped: found.stamped(l)}
	if ours := len(l.Columns); l.KeyHash != nil {
		k.extra = len(found.Columns) > ours+1
	} else {
		k.extra = len(found.Columns) > ours
	}
	onKey := slices.ContainsFunc(found.Unique, l.isKey)
	k.guarded = found.Triggers || found.HiddenTriggers && !e.Made || len(found.Parents)+len(found.Children) > 0 ||
		slices.ContainsFunc(found.Unique, func(columns []string) bool { return !l.isKey(columns) })
	k.folds = onKey && !k.guarded && (e.Made && !l.hasLooseKey() || l.plainKey())
	k.repeats = e.Shared || l.Source.InsertsOnly
	k.lenient = k.repeats || s.traits.ForeignKeysAct && len(found.Parents) > 0
	return k, nil
}

func (s *session) layout(e *entry, definition *schema.Table, found *Found) (*Layout, error) {
	if e.Made {
		return s.alteredLayout(e.Name, definition, found)
	}
	return s.userLayout(e.Name, definition, found)
}

func (l *Layout) isKey(columns []string) bool {
	if l.KeyHash != nil {
		return slices.Equal(columns, []string{l.KeyHash.Name})
	}
	return len(columns) > 0 && len(columns) == len(l.Source.Key) &&
		!slices.ContainsFunc(l.Source.Key, func(p int) bool { return !slices.Contains(columns, l.Columns[p].Name) })
}

// plainKey reports whether upserts are safe in a user's table: no type could take
// two of its keys for one, and no other column refuses an update.
func (l *Layout) plainKey() bool {
	return len(l.where(func(p int) bool {
		column, kind := &l.Columns[p], l.Source.Columns[p].Type.Kind
		if l.InKey(p) {
			return column.Computed || column.LooseKey || kind != schema.Int && kind != schema.UUID
		}
		return column.Fixed
	})) == 0
}

// applyRow sends a Read, a Mend, an Insert, an Update or a Delete on its way.
func (s *session) applyRow(t *table, record *schema.Record) error {
	k, err := s.sink(t)
	if err != nil {
		return err
	}
	if !k.pending {
		k.pending, s.pending = true, append(s.pending, k)
	}
	if record.Op == schema.Repair && record.After == nil {
		s.collect()
		s.queue = append(s.queue, &Write{SQL: k.layout.deleteStored(record.Before), Layout: k.layout})
		return nil
	}
	mends := record.Op == schema.Repair || record.Edge&schema.Reread != 0
	if record.Op == schema.Read && k.folds && !mends { // no two have the same key
		k.drain()
		k.queue.add(Write{Kind: Upsert, Layout: k.layout, Set: k.writable, Fresh: true, copied: k.layout.Own}, nil, record.After)
		return nil
	}
	before, after := record.Before, record.After
	if record.Op == schema.Update && before == nil {
		before = after
	}
	s.before, s.after = before.Values(s.before[:0]), after.Values(s.after[:0])
	switch key := k.layout.Source.Key; {
	case record.Op == schema.Update:
		return k.change(before, after, s.before, s.after)
	case record.Op == schema.Delete && k.folds:
		k.fold.add(key, deleted, before, s.before)
	case record.Op == schema.Delete && len(key) > 0:
		k.queue.add(Write{Kind: Delete, Layout: k.layout, Match: key}, before, nil)
	case record.Op == schema.Delete:
		k.queue.add(Write{Kind: DeleteOne, Layout: k.layout, Match: k.match(s.before), Must: !k.lenient}, before, nil)
	case k.folds && mends:
		k.fold.add(key, replaced, after, s.after)
	case k.folds:
		k.fold.add(key, inserted, after, s.after)
	case mends:
		k.insertMissing(after)
		k.update(k.queue, after, after, s.after, s.after)
	case len(key) > 0 && (k.repeats || k.copying):
		k.update(k.queue, after, after, s.after, s.after)
		k.insertMissing(after)
	default:
		k.queue.add(Write{Kind: Insert, Layout: k.layout, Set: k.writable}, nil, after)
	}
	return nil
}

// change handles an update.
func (k *sink) change(before, after schema.Row, was, is []schema.Value) error {
	l, key := k.layout, k.layout.Source.Key
	whole := !slices.ContainsFunc(is, func(v schema.Value) bool { return v.State == schema.Absent })
	moved := slices.ContainsFunc(key, func(p int) bool { return differs(was[p], is[p]) })
	pinned := moved && slices.ContainsFunc(key, func(p int) bool { return l.Columns[p].Fixed && differs(was[p], is[p]) })
	switch {
	case k.folds && !moved && whole:
		k.fold.add(key, replaced, after, is)
	case k.folds && !moved:
		k.fold.add(key, patched, after, is)
	case k.folds && whole && (!k.extra || k.copying || pinned):
		k.fold.add(key, deleted, before, was)
		k.fold.add(key, replaced, after, is)
	case pinned && whole && len(k.found.Children) == 0:
		k.queue.add(Write{Kind: Delete, Layout: l, Match: key}, before, nil)
		k.insertMissing(after)
	case pinned:
		return needsCopy("the target's identity column can't be updated", l.Source.ID)
	default:
		k.drain()
		k.update(k.queue, before, after, was, is)
		if whole && k.lenient && len(key) > 0 {
			k.insertMissing(after)
		}
	}
	return nil
}

// update queues an UPDATE of one row.
func (k *sink) update(q *queue, before, after schema.Row, was, is []schema.Value) {
	l, match := k.layout, k.match(was)
	var set []int
	for _, p := range k.writable {
		switch {
		case is[p].State == schema.Absent:
		case l.Columns[p].Fixed && len(l.Source.Key) > 0 && !l.InKey(p):
			// It can't be set, so the row is missing unless it has that value already.
			match = append(slices.Clone(match), p)
			before = withValue(before, p, is[p])
		case l.Columns[p].Fixed, l.InKey(p) && !differs(was[p], is[p]):
		default:
			set = append(set, p)
		}
	}
	if len(set) > 0 {
		q.add(Write{Kind: Update, Layout: l, Set: set, Match: match, Must: !k.lenient, stamped: k.stamped}, before, after)
	}
}

func (k *sink) insertMissing(row schema.Row) {
	k.queue.add(Write{Kind: InsertMissing, Layout: k.layout, Set: k.writable, Match: k.layout.Source.Key}, row, row)
}

// match returns the positions that find a row.
func (k *sink) match(values []schema.Value) []int {
	if key := k.layout.Source.Key; len(key) > 0 {
		return key
	}
	return slices.DeleteFunc(slices.Clone(k.writable), func(p int) bool { return values[p].State == schema.Absent })
}

func differs(a, b schema.Value) bool { return a.State != b.State || !bytes.Equal(a.Data, b.Data) }

func withValue(row schema.Row, position int, value schema.Value) (changed schema.Row) {
	for i, old := range row.Values(nil) {
		if i == position {
			old = value
		}
		changed = changed.Append(old)
	}
	return changed
}

func columnIDs(definition *schema.Table, positions []int) []schema.ColumnID {
	ids := make([]schema.ColumnID, len(positions))
	for i, position := range positions {
		ids[i] = definition.Columns[position].ID
	}
	return ids
}

// positions is the reverse of columnIDs. It returns nil if a column is missing.
func positions(definition *schema.Table, ids []schema.ColumnID) []int {
	found := make([]int, len(ids))
	for i, id := range ids {
		if found[i] = definition.Position(id); found[i] < 0 {
			return nil
		}
	}
	return found
}
