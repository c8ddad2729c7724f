package staging

import (
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// reshaped is what is left of a merge once the visible table has its new definition.
type reshaped struct {
	// done says that the table has the copy's rows already.
	done bool
	// emptied says that its rows are deleted, and saved has the user's values from them.
	emptied bool
	saved   *savedValues
}

// reshape gives the visible table the definition of its staging, though the old rows may not
// fit that. Readers never find it empty, and what the user has added to it stays.
//
// The old rows are converted in place if they can be, so that the merge writes only what
// differs. Otherwise the table is filled anew: within the transaction, or, where DDL
// commits, as a shadow table that takes its place, or else step by step.
func (m *Merger) reshape(t ended) (reshaped, error) {
	if t.OldDefinition == nil {
		return reshaped{}, nil
	}
	d, err := m.editor.Compare(t.Name, t.OldDefinition, t.Definition)
	if err != nil {
		return reshaped{}, err
	}
	if d.KeepsRows() {
		return reshaped{}, m.editor.AlterOwn(t.Table, t.Definition)
	}
	if err := m.editor.Unindex(t.Table, d); err != nil {
		return reshaped{}, err
	}
	if t.Pairings == nil {
		e := t.Entry
		e.Pairings = pairingsFor(d)
		m.store.Keep(e)
	}
	// Readers see a shadow table all at once.
	shadowFirst := m.tx.DDLCommits() && isCopyable(t.visible.Found) && !t.visible.Extra
	if !shadowFirst && !d.AddsToKey() {
		err := m.convert(t.Table, t.Definition, castValues)
		if m.editor.RefusesRows(err) && !m.tx.DDLCommits() {
			err = m.convert(t.Table, t.Definition, blankValues)
		}
		if !m.editor.RefusesRows(err) {
			return reshaped{}, err
		}
	}
	if !m.tx.DDLCommits() {
		return m.empty(t)
	}
	return reshaped{done: true}, m.rebuild(t, d)
}

// isCopyable reports whether CREATE TABLE LIKE is sure to leave nothing of a table out.
func isCopyable(found *catalog.Table) bool {
	return !found.Triggers && !found.HiddenTriggers && len(found.Neighbours()) == 0
}

// conversion is what becomes of the old values of a retyped column outside the key.
type conversion uint8

const (
	castValues conversion = iota
	blankValues
)

// convert alters the visible table with its old rows. Their values need only be of the new types, since a merge follows.
func (m *Merger) convert(t *bookkeeping.Table, definition *schema.Table, how conversion) error {
	d, err := m.editor.Compare(t.Name, t.OldDefinition, definition)
	if err != nil {
		return err
	}
	for i, id := range d.Retyped() {
		d.Retype[i].AnyCast = true
		if how == blankValues && !d.To.InKey(definition.Position(id)) {
			d.Retype[i].Using = "NULL"
		}
	}
	e := t.Entry
	e.OldDefinition = definition
	return m.tx.Tentatively(func() error {
		steps, err := m.editor.Steps(d)
		if err != nil {
			return err
		}
		return m.editor.Change(e.Name, steps, e)
	})
}

// empty deletes the rows and alters the table, in the transaction that fills it again.
func (m *Merger) empty(t ended) (reshaped, error) {
	if children := t.visible.Found.Children; m.tx.Traits().ForeignKeysAct && len(children) > 0 {
		cause := fmt.Errorf("the target refuses to refill table %s with its new key, since table %s refers to it", t.Name, children[0])
		return reshaped{}, fault.Refused(cause, "drop its foreign key, and create it again once the change has passed")
	}
	saved, err := m.saveOwnValues(t.Table)
	if err != nil {
		return reshaped{}, err
	}
	if err := m.tx.Exec(m.tx.Guards().InMode(t.Name, "DELETE FROM "+m.tx.Traits().Quote(t.Name))...); err != nil {
		return reshaped{}, err
	}
	return reshaped{emptied: true, saved: saved}, m.editor.AlterEmpty(t.Table, t.Definition)
}

// rebuild is a whole merge, where DDL commits. It first alters an empty shadow table. That also
// shows that only rows stand in the way, before any of them is changed.
func (m *Merger) rebuild(t ended, d *ddl.Difference) error {
	shadow, err := m.makeShadow(t.Table)
	if err != nil {
		return err
	}
	found, err := m.tx.Describe(t.Name)
	if err != nil {
		return err
	}
	// What is written meanwhile to the user's columns wouldn't reach a shadow table.
	if found != nil && isCopyable(found) && len(t.visible.Layout.ExtraColumns(t.visible.Found)) == 0 {
		return m.swap(t.Table, shadow)
	}
	return m.refillInPlace(t.Table, d)
}

func (m *Merger) makeShadow(t *bookkeeping.Table) (*layout.Layout, error) {
	d, err := m.editor.Compare(m.names.Spare(naming.Shadow, t.ID), t.OldDefinition, t.Definition)
	if err != nil {
		return nil, err
	}
	// The plan depends on the shadow's invisible key, which the server may make up only now.
	create := "CREATE TABLE " + d.To.SQL + " LIKE " + m.tx.Traits().Quote(t.Name)
	if err := m.store.ExecRepeatable(m.names.DropSpare(naming.Shadow, t.ID), create); err != nil {
		return nil, err
	}
	steps, err := m.editor.PlanEmpty(d)
	if err != nil {
		return nil, err
	}
	return d.To, m.store.ExecRepeatable(slices.Concat(steps.Once, steps.Then)...)
}

// swap fills the shadow table, and puts it in the table's place.
func (m *Merger) swap(t *bookkeeping.Table, shadow *layout.Layout) error {
	staged, err := m.binder.Staging(&t.Entry, shadow)
	if err != nil {
		return err
	}
	engine := m.tx.Engine()
	if err := m.tx.Exec(pair{engine: engine, visible: shadow, staged: staged}.insertAll()...); err != nil {
		return err
	}
	old := m.names.Spare(naming.Replaced, t.ID)
	steps := dialect.Steps{
		Once: engine.Rename(dialect.Move{From: t.Name, To: old}, dialect.Move{From: shadow.Name, To: t.Name}),
		Then: append(m.names.DropSpares(t.ID), m.names.Drop(old)),
	}
	if err := m.editor.Change(old, steps, merged(t.Entry)); err != nil {
		return err
	}
	return m.store.Commit()
}

// refillInPlace is for a table with triggers, foreign keys or columns of the user's. It
// does without its key, if that is in the way, until one transaction has replaced its rows.
func (m *Merger) refillInPlace(t *bookkeeping.Table, d *ddl.Difference) error {
	loose := t.Definition
	if d.TouchesKey() {
		loose = withoutKey(loose)
		if err := m.convert(t, withoutKey(t.OldDefinition), castValues); err != nil {
			return err
		}
	}
	if err := m.blankUnfit(t); err != nil {
		return err
	}
	if err := m.convert(t, loose, castValues); err != nil {
		return err
	}
	// No commit may come between this and the merge.
	saved, err := m.saveOwnValues(t)
	if err != nil {
		return err
	}
	visible, err := m.binder.Whole(&t.Entry)
	if err != nil {
		return err
	}
	staged, err := m.binder.Staging(&t.Entry, visible.Layout)
	if err != nil {
		return err
	}
	p := pair{engine: m.tx.Engine(), visible: visible.Layout, staged: staged, saved: saved}
	if err := m.tx.Exec(m.statements(t, p, byUpdate)...); err != nil {
		return err
	}
	if err := m.convert(t, t.Definition, castValues); err != nil {
		return err
	}
	if err := m.endMerge(t); err != nil {
		return err
	}
	return m.store.Commit()
}

func withoutKey(definition *schema.Table) *schema.Table {
	keyless := definition.Clone()
	keyless.Key = nil
	keyless.KeyPrefixes = nil
	return keyless
}

// blankUnfit makes NULL those values of retyped columns that the copy doesn't have. The others fit the new types.
func (m *Merger) blankUnfit(t *bookkeeping.Table) error {
	d, err := m.editor.Compare(t.Name, t.OldDefinition, t.Definition)
	if err != nil {
		return err
	}
	engine := m.tx.Engine()
	staged := m.tx.Traits().Quote(m.names.Spare(naming.Staging, t.ID))
	for i, id := range d.Retyped() {
		old := d.From.Columns[t.OldDefinition.Position(id)].SQL
		fit := "SELECT " + engine.Digest([]string{"s." + d.Retype[i].Column.SQL}) + " FROM " + staged + " AS s"
		unfit := engine.Digest([]string{"t." + old}) + " NOT IN (" + fit + ")"
		// The second table lets older servers, too, read the subquery only once.
		if err := m.tx.Exec(engine.UpdateFrom(d.From.SQL, "(SELECT 1)", []string{old}, []string{"NULL"}, unfit)); err != nil {
			return err
		}
	}
	return nil
}
