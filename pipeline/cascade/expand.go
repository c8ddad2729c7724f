package cascade

import (
	"errors"
	"slices"

	"rowrelay/schema"
)

// maxDepth is well past InnoDB's 15, since another order may take a longer way to the same rows.
const maxDepth = 64

// action is what a foreign key does to some rows of a table. Its values are by the table's positions.
type action struct {
	*link
	// wanted finds the rows. set has their new values, with the others absent, or is nil if they are deleted.
	wanted, set []schema.Value
	// incomparable says that the index can't tell which rows match, and uncopyable what is left in them.
	// The source logs no such Cascade, so they are only ever set further down.
	incomparable, uncopyable bool
}

// walk is the work on one Cascade record.
type walk struct {
	*Index
	cause *schema.Record
	// path has the rows whose change is being passed on, which a ring of references leads back to.
	path []step
}

type step struct {
	table schema.TableID
	key   string
}

// expand does what a Cascade record says.
func (x *Index) expand(t *table, cause *schema.Record) error {
	w := &walk{Index: x, cause: cause}
	wanted := cause.Before.Values(nil)
	set := cause.After.Values(nil)
	// InnoDB writes only the values that have changed.
	for at := range set {
		if isSame(set[at], wanted[at]) {
			set[at] = schema.Value{State: schema.Absent}
		}
	}
	links := t.linksBy(wanted)
	if len(links) == 0 {
		return w.giveUp(action{link: &link{child: t}, set: set}, "it is of a foreign key that the table no longer has")
	}
	// The record doesn't say which of them it is.
	either := *links[0]
	for _, l := range links {
		either.contested = either.contested || l.contested
	}
	if len(links) == 1 {
		w.path = either.parentRow(wanted)
	}
	return w.act(action{link: &either, wanted: wanted, set: set})
}

// linksBy returns the foreign keys whose columns are those that have values.
func (t *table) linksBy(values []schema.Value) []*link {
	return slices.DeleteFunc(slices.Clone(t.parents), func(l *link) bool {
		for at, value := range values {
			if slices.Contains(l.childColumns, at) != (value.State == schema.Present) {
				return true
			}
		}
		return false
	})
}

// parentRow returns the row that a child's values refer to, if they have its key. The log has that row's own change.
func (l *link) parentRow(child []schema.Value) []step {
	if l.parent == nil || len(l.parent.Key) == 0 {
		return nil
	}
	values := absent(len(l.parent.Columns))
	for i, at := range l.parentColumns {
		values[at] = child[l.childColumns[i]]
	}
	if slices.ContainsFunc(l.parent.Key, func(at int) bool { return values[at].State == schema.Absent }) {
		return nil
	}
	return []step{{l.parent.ID, keyOf(l.parent.Key, values)}}
}

const unlikeTypes = "the foreign key's columns are of other types than those that they refer to"

// errForgotten ends the search of a table that the index has given up meanwhile.
var errForgotten = errors.New("the table has left the index")

func (w *walk) act(a action) error {
	t := a.child
	held := w.contents[t.ID]
	switch {
	case held == nil:
		return w.giveUp(a, "its rows are not in the index of foreign keys yet")
	case a.incomparable:
		return w.giveUp(a, unlikeTypes)
	case len(w.path) > maxDepth:
		return w.giveUp(a, "it goes too deep")
	case !held.Complete:
		if err := w.reportUnread(a, held.Copy); err != nil {
			return err
		}
	}
	for _, s := range a.lookup.searches(a.wanted) {
		err := w.buffer.each(s.prefix, "", "", func(found item) error { return w.visit(a, found.key[s.skip:]) })
		if errors.Is(err, errForgotten) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit acts on a row, and on each of its duplicates, if it matches.
func (w *walk) visit(a action, key string) error {
	t := a.child
	for {
		if w.contents[t.ID] == nil {
			return errForgotten
		}
		r, err := w.find(t, key)
		if r == nil || err != nil || slices.Contains(w.path, step{t.ID, key}) {
			return err
		}
		found := a.lookup.compare(r.values, a.wanted)
		if found == unequal {
			return nil
		}
		if obstacle := a.obstacle(found); obstacle != "" {
			return w.giveUp(a, obstacle)
		}
		changed, err := w.changeRow(a, r)
		if err != nil || !changed || r.count <= 1 {
			return err
		}
	}
}

// obstacle says why the index can't tell what becomes of a row that may match.
func (a action) obstacle(found equality) string {
	clears := slices.ContainsFunc(a.set, func(value schema.Value) bool { return value.State == schema.Null })
	switch {
	case found == undecided:
		return "only the source knows which of its texts are equal"
	case a.uncopyable:
		return unlikeTypes
	case a.contested && clears:
		return "the outcome depends on the order of its foreign keys"
	}
	return ""
}

// changeRow passes a row's change on to its children, and then makes it.
func (w *walk) changeRow(a action, r *row) (changed bool, err error) {
	t := a.child
	var after []schema.Value
	if a.set != nil {
		after = overlay(r.values, a.set)
		if slices.EqualFunc(r.values, after, isSame) {
			return false, nil
		}
	}
	if err := w.passOn(t, r, after); err != nil {
		return false, err
	}
	if w.contents[t.ID] == nil {
		return false, errForgotten
	}
	w.remove(t, r)
	if after != nil {
		if err := w.add(t, after); err != nil {
			return false, err
		}
	}
	w.addPart(w.cause, t.Table, r.values, after)
	return true, w.spill()
}

func (w *walk) passOn(t *table, r *row, after []schema.Value) error {
	w.path = append(w.path, step{t.ID, r.key})
	defer func() { w.path = w.path[:len(w.path)-1] }()
	var changes []schema.Value
	if after != nil {
		changes = absent(len(after))
	}
	for at := range after {
		if !isSame(r.values[at], after[at]) {
			changes[at] = after[at]
		}
	}
	for _, l := range t.children {
		next, acts := l.follow(changes)
		if !acts || slices.ContainsFunc(l.parentColumns, func(at int) bool { return r.values[at].State == schema.Null }) {
			continue
		}
		next.wanted = absent(len(l.child.Columns))
		for i, at := range l.parentColumns {
			childAt := l.childColumns[i]
			from, to := t.Columns[at].Type, l.child.Columns[childAt].Type
			next.wanted[childAt] = r.values[at]
			next.incomparable = next.incomparable || !from.Finds(to, r.values[at].Data)
			if next.set != nil && next.set[childAt].State == schema.Present {
				next.uncopyable = next.uncopyable || !from.Copies(to, next.set[childAt].Data)
			}
		}
		if err := w.act(next); err != nil {
			return err
		}
	}
	return nil
}

// follow returns what a foreign key makes of its parent's change, which is in the form of [action.set]. It leaves out which rows.
func (l *link) follow(parent []schema.Value) (a action, acts bool) {
	deleted := parent == nil
	how := l.OnUpdate
	if deleted {
		how = l.OnDelete
	}
	changed := deleted || slices.ContainsFunc(l.parentColumns, func(at int) bool { return parent[at].State != schema.Absent })
	a = action{link: l}
	if how == "" || !changed {
		return a, false
	}
	if deleted && how == schema.CascadeAction {
		return a, true
	}
	a.set = absent(len(l.child.Columns))
	for i, at := range l.childColumns {
		a.set[at] = schema.Value{State: schema.Null}
		if how == schema.CascadeAction {
			a.set[at] = parent[l.parentColumns[i]]
		}
	}
	return a, true
}
