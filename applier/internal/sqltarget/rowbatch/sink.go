package rowbatch

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// Destination is a table of the target, with what decides how its rows may be written.
type Destination struct {
	Layout *layout.Layout
	Found  *catalog.Table
	// Folds says that only the net effect on each key matters.
	Folds bool
	// Ordered says that the user's constraints or triggers see the changes, which
	// then keep the source's order across tables.
	Ordered bool
	// Extra says that the table has columns of the user's, which must follow a key change.
	Extra bool
	// Lenient says that a row may be missing, or there already, with nothing wrong.
	Lenient bool
	// Repeats says that an insert may find its key taken.
	Repeats bool
	// Stamped is from [layout.Layout.Stamped].
	Stamped []int
}

// Sink takes the changes of one table, and holds them until its batch collects them.
type Sink struct {
	Destination
	writable []int
	copying  bool
	fold     fold
	queue    *queue // the batch's own if Ordered
	pending  bool
}

// NewSink returns a sink for [Batch.Apply]. While a table is being copied, its changes may come before its rows.
func (b *Batch) NewSink(to Destination, copying bool) *Sink {
	k := &Sink{Destination: to, writable: to.Layout.Writable(), copying: copying, queue: new(queue)}
	k.Lenient = k.Lenient || copying
	if k.Ordered {
		k.queue = &b.queue
	}
	return k
}

// IsPending reports whether the sink has taken a change since its batch last collected. The sink may be nil.
func (k *Sink) IsPending() bool { return k != nil && k.pending }

// Apply takes a Read, a Repair, an Insert, an Update or a Delete.
func (b *Batch) Apply(k *Sink, record *schema.Record) error {
	if !k.pending {
		k.pending = true
		b.pending = append(b.pending, k)
	}
	if record.Op == schema.Repair && record.After == nil {
		b.Add(deleteStored(k.Layout, record.Before))
		return nil
	}
	repairs := record.Op == schema.Repair || record.Edge&schema.Reread != 0
	if record.Op == schema.Read && k.Folds && !repairs { // no two have the same key
		k.drain()
		k.queue.add(Write{Kind: Upsert, Layout: k.Layout, Set: k.writable, Fresh: true, copied: k.Layout.Own}, nil, record.After)
		return nil
	}
	before, after := record.Before, record.After
	if record.Op == schema.Update && before == nil {
		before = after
	}
	b.before = before.Values(b.before[:0])
	b.after = after.Values(b.after[:0])
	key := k.Layout.Source.Key
	switch {
	case record.Op == schema.Update:
		return k.change(before, after, b.before, b.after)
	case record.Op == schema.Delete && k.Folds:
		k.fold.add(key, deleted, before, b.before)
	case record.Op == schema.Delete && len(key) > 0:
		k.queue.add(Write{Kind: Delete, Layout: k.Layout, Match: key}, before, nil)
	case record.Op == schema.Delete:
		k.queue.add(Write{Kind: DeleteOne, Layout: k.Layout, Match: k.match(b.before), Must: !k.Lenient}, before, nil)
	case k.Folds && repairs:
		k.fold.add(key, replaced, after, b.after)
	case k.Folds:
		k.fold.add(key, inserted, after, b.after)
	case repairs:
		k.insertMissing(after)
		k.update(k.queue, after, after, b.after, b.after)
	case len(key) > 0 && (k.Repeats || k.copying):
		k.update(k.queue, after, after, b.after, b.after)
		k.insertMissing(after)
	default:
		k.queue.add(Write{Kind: Insert, Layout: k.Layout, Set: k.writable}, nil, after)
	}
	return nil
}

// change takes an update, with the values that the row had and has.
func (k *Sink) change(before, after schema.Row, was, is []schema.Value) error {
	l := k.Layout
	key := l.Source.Key
	whole := !slices.ContainsFunc(is, func(v schema.Value) bool { return v.State == schema.Absent })
	moved := slices.ContainsFunc(key, func(p int) bool { return layout.Differ(was[p], is[p]) })
	movedFixed := moved && slices.ContainsFunc(key, func(p int) bool { return l.Columns[p].Fixed && layout.Differ(was[p], is[p]) })
	switch {
	case k.Folds && !moved && whole:
		k.fold.add(key, replaced, after, is)
	case k.Folds && !moved:
		k.fold.add(key, patched, after, is)
	case k.Folds && whole && (!k.Extra || k.copying || movedFixed):
		k.fold.add(key, deleted, before, was)
		k.fold.add(key, replaced, after, is)
	case movedFixed && whole && len(k.Found.Children) == 0:
		k.queue.add(Write{Kind: Delete, Layout: l, Match: key}, before, nil)
		k.insertMissing(after)
	case movedFixed:
		return failure.NeedsCopy("the target's identity column can't be updated", l.Source.ID)
	default:
		k.drain()
		k.update(k.queue, before, after, was, is)
		if whole && k.Lenient && len(key) > 0 {
			k.insertMissing(after)
		}
	}
	return nil
}

// update queues an UPDATE of one row.
func (k *Sink) update(q *queue, before, after schema.Row, was, is []schema.Value) {
	l := k.Layout
	match := k.match(was)
	var set []int
	for _, p := range k.writable {
		if is[p].State == schema.Absent {
			continue
		}
		fixed, inKey := l.Columns[p].Fixed, l.InKey(p)
		if fixed && len(l.Source.Key) > 0 && !inKey {
			// It can't be set, so the row is missing unless it has that value already.
			match = append(slices.Clone(match), p)
			before = withValue(before, p, is[p])
		} else if !fixed && (!inKey || layout.Differ(was[p], is[p])) {
			set = append(set, p)
		}
	}
	if len(set) > 0 {
		q.add(Write{Kind: Update, Layout: l, Set: set, Match: match, Must: !k.Lenient, stamped: k.Stamped}, before, after)
	}
}

func (k *Sink) insertMissing(row schema.Row) {
	k.queue.add(Write{Kind: InsertMissing, Layout: k.Layout, Set: k.writable, Match: k.Layout.Source.Key}, row, row)
}

// match returns the positions that find a row.
func (k *Sink) match(values []schema.Value) []int {
	if key := k.Layout.Source.Key; len(key) > 0 {
		return key
	}
	return slices.DeleteFunc(slices.Clone(k.writable), func(p int) bool { return values[p].State == schema.Absent })
}

func withValue(row schema.Row, position int, value schema.Value) (changed schema.Row) {
	for i, old := range row.Values(nil) {
		if i == position {
			old = value
		}
		changed = changed.Append(old)
	}
	return changed
}
