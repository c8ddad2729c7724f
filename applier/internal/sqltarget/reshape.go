package sqltarget

import (
	"fmt"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// reshaped is what is left of a merge once the visible table has its new definition.
type reshaped struct {
	// done says that the table has the copy's rows already.
	done bool
	// emptied says that its rows are deleted, and aside has the user's values from them.
	emptied bool
	aside   *aside
}

// reshape gives the visible table the definition of its staging, though the old rows may not
// fit that. Readers never find it empty, and what the user has added to it stays.
//
// The old rows are converted in place if they can be, so that the merge writes only what
// differs. Otherwise the table is filled anew: within the transaction, or, where DDL
// commits, as a twin that takes its place, or else step by step.
func (s *session) reshape(m merger) (reshaped, error) {
	if m.Shape == nil {
		return reshaped{}, nil
	}
	d, err := s.compare(m.Name, m.Shape, m.Definition)
	if err != nil {
		return reshaped{}, err
	}
	if !d.Rekey && len(d.Retype)+len(d.moved) == 0 {
		return reshaped{}, s.alterOwn(m.table, m.Definition, false)
	}
	if err := s.unindex(m.table, d); err != nil {
		return reshaped{}, err
	}
	if m.Pairings == nil {
		e := m.entry
		e.Pairings = d.pairings()
		s.keep(e)
	}
	// Readers see a twin all at once.
	twinFirst := s.committing != nil && m.visible.found.isCopyable() && !m.visible.extra
	if !twinFirst && !d.addsToKey() {
		err := s.convert(m.table, m.Definition, false)
		if s.refusesRows(err) && s.committing == nil {
			err = s.convert(m.table, m.Definition, true)
		}
		if !s.refusesRows(err) {
			return reshaped{}, err
		}
	}
	if s.committing == nil {
		return s.empty(m)
	}
	return reshaped{done: true}, s.rebuild(m, d)
}

func (s *session) refusesRows(err error) bool {
	cause := s.cause(err)
	return cause == Rejected || cause == Duplicate
}

// isCopyable reports whether MySQL's CREATE TABLE LIKE is sure to leave nothing out.
func (f *Found) isCopyable() bool {
	return !f.Triggers && !f.HiddenTriggers && len(f.Parents)+len(f.Children) == 0
}

func (d *difference) retypes(id schema.ColumnID) bool {
	return slices.Contains(d.retyped, id) || slices.Contains(d.moved, id)
}

// touchesKey reports whether the key changes, or the type of one of its columns.
func (d *difference) touchesKey() bool {
	return d.Rekey || slices.ContainsFunc(columnIDs(d.To.Source, d.To.Source.Key), d.retypes)
}

// addsToKey reports whether the key gets a column for which the old rows have no values.
func (d *difference) addsToKey() bool {
	return slices.ContainsFunc(slices.Concat(d.fill, positions(d.To.Source, d.moved)), d.To.InKey)
}

// keyPairings is how many of a table's pairings are keys: the old one, and the new one.
const keyPairings = 2

// pairings returns the sets of columns that may tell which new row an old one has become,
// the surest first. It returns nil if the key still does.
func (d *difference) pairings() [][]schema.ColumnID {
	old, definition := d.From.Source, d.To.Source
	oldKey := columnIDs(old, old.Key)
	if len(oldKey) > 0 && !d.touchesKey() {
		return nil
	}
	common := commonColumns(old, definition)
	return [][]schema.ColumnID{oldKey, columnIDs(definition, definition.Key), slices.DeleteFunc(slices.Clone(common), d.retypes), common}
}

// convert alters the visible table with its old rows. Their values need only be of the new
// types, since a merge follows. With blank, those outside the key become NULL.
func (s *session) convert(t *table, definition *schema.Table, blank bool) error {
	d, err := s.compare(t.Name, t.Shape, definition)
	if err != nil {
		return err
	}
	for i, retype := range d.Retype {
		if blank && !d.To.InKey(definition.Position(d.retyped[i])) {
			d.Retype[i].Using = "NULL"
		} else if retype.Using == "" && s.traits.Types.Engine == typemap.Postgres {
			d.Retype[i].Using = retype.Column.Cast("CAST(" + retype.Column.SQL + " AS text)")
		}
	}
	e := t.entry
	e.Shape = definition
	return s.tentatively(func() error {
		steps, err := s.steps(d)
		if err != nil {
			return err
		}
		return s.change(e.Name, steps, e)
	})
}

// empty deletes the rows and alters the table, in the transaction that fills it again.
func (s *session) empty(m merger) (reshaped, error) {
	if children := m.visible.found.Children; s.traits.ForeignKeysAct && len(children) > 0 {
		cause := fmt.Errorf("the target refuses to refill table %s with its new key, since table %s refers to it", m.Name, children[0])
		return reshaped{}, fault.Refused(cause, "drop its foreign key, and create it again once the change has passed")
	}
	aside, err := s.setAside(m.table)
	if err != nil {
		return reshaped{}, err
	}
	if err := s.exec(s.inRegime(m.Name, "DELETE FROM "+s.traits.Quote(m.Name))...); err != nil {
		return reshaped{}, err
	}
	return reshaped{emptied: true, aside: aside}, s.alterOwn(m.table, m.Definition, true)
}

// rebuild is a whole merge, where DDL commits. It first alters an empty twin. That also
// shows that only rows stand in the way, before any of them is changed.
func (s *session) rebuild(m merger, d *difference) error {
	twin, err := s.makeTwin(m)
	if err != nil {
		return err
	}
	found, err := s.describe(m.Name)
	if err != nil {
		return err
	}
	// What is written meanwhile to the user's columns wouldn't reach a twin.
	if found != nil && found.isCopyable() && len(m.visible.ownColumns()) == 0 {
		return s.swap(m.table, twin)
	}
	return s.refillInPlace(m.table, d)
}

func (s *session) makeTwin(m merger) (*Layout, error) {
	d, err := s.compare(s.spareName("twin", m.ID), m.Shape, m.Definition)
	if err != nil {
		return nil, err
	}
	// The plan depends on the twin's invisible key, which the server may make up only now.
	if err := s.execApart(s.dropSpare("twin", m.ID), "CREATE TABLE "+d.To.SQL+" LIKE "+s.traits.Quote(m.Name)); err != nil {
		return nil, err
	}
	steps, err := s.plan(d, true)
	if err != nil {
		return nil, err
	}
	return d.To, s.execApart(slices.Concat(steps.Once, steps.Then)...)
}

// swap fills the twin, and puts it in the table's place.
func (s *session) swap(t *table, twin *Layout) error {
	staging, err := s.stagingLayout(&t.entry, twin)
	if err != nil {
		return err
	}
	if err := s.exec(s.inserts(twin, staging, nil, allOf(nil))...); err != nil {
		return err
	}
	old := s.spareName("replaced", t.ID)
	steps := Steps{
		Once: s.conn.Rename(Move{t.Name, old}, Move{twin.Name, t.Name}),
		Then: append(s.dropSpares(t.ID), s.dropSpare("replaced", t.ID)),
	}
	if err := s.change(old, steps, merged(t.entry)); err != nil {
		return err
	}
	return s.commit()
}

// refillInPlace is for a table with triggers, foreign keys or columns of the user's. It
// does without its key, if that is in the way, until one transaction has replaced its rows.
func (s *session) refillInPlace(t *table, d *difference) error {
	loose := t.Definition
	if d.touchesKey() {
		loose = withoutKey(loose)
		if err := s.convert(t, withoutKey(t.Shape), false); err != nil {
			return err
		}
	}
	if err := s.blankUnfit(t); err != nil {
		return err
	}
	if err := s.convert(t, loose, false); err != nil {
		return err
	}
	// No commit may come between this and the merge.
	aside, err := s.setAside(t)
	if err != nil {
		return err
	}
	visible, err := s.visibleSink(&t.entry, true)
	if err != nil {
		return err
	}
	staging, err := s.stagingLayout(&t.entry, visible.layout)
	if err != nil {
		return err
	}
	if err := s.exec(s.mergeStatements(t, visible.layout, staging, aside, false)...); err != nil {
		return err
	}
	if err := s.convert(t, t.Definition, false); err != nil {
		return err
	}
	if err := s.endMerge(t); err != nil {
		return err
	}
	return s.commit()
}

func withoutKey(definition *schema.Table) *schema.Table {
	keyless := definition.Clone()
	keyless.Key, keyless.KeyPrefixes = nil, nil
	return keyless
}

// blankUnfit makes NULL those values of retyped columns that the copy doesn't have. The others fit the new types.
func (s *session) blankUnfit(t *table) error {
	d, err := s.compare(t.Name, t.Shape, t.Definition)
	if err != nil {
		return err
	}
	staging := s.traits.Quote(s.spareName("staging", t.ID))
	for i, id := range d.retyped {
		old := d.From.Columns[t.Shape.Position(id)].SQL
		fit := "SELECT " + s.conn.Digest([]string{"s." + d.Retype[i].Column.SQL}) + " FROM " + staging + " AS s"
		unfit := s.conn.Digest([]string{"t." + old}) + " NOT IN (" + fit + ")"
		// The second table lets older servers, too, read the subquery only once.
		if err := s.exec(s.conn.UpdateFrom(d.From.SQL, "(SELECT 1)", []string{old}, []string{"NULL"}, unfit)); err != nil {
			return err
		}
	}
	return nil
}
