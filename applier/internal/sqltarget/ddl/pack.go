package ddl

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// packs reports whether a table has a pack, or is due one. Package layout says what that is.
func packs(t *bookkeeping.Table) bool { return t.TooWide || typemap.IsPacked(t.Definition) }

// followPack returns a table's next definition with its slots.
func (ed *Editor) followPack(t *bookkeeping.Table, definition *schema.Table) (*schema.Table, error) {
	if !packs(t) {
		return definition, nil
	}
	return ed.mapper.Pack(definition, t.Definition, t.Visible())
}

// PackForCopy returns the definition of a table's new copy with its slots.
func (ed *Editor) PackForCopy(t *bookkeeping.Table, definition *schema.Table) (*schema.Table, error) {
	if !packs(t) {
		return definition, nil
	}
	return ed.mapper.Pack(definition, t.Definition)
}

// CreatePacked runs what creates a table for a copy, and runs it again with a pack if the table is too wide without one.
func (ed *Editor) CreatePacked(definition *schema.Table, create func(*schema.Table) error) error {
	if err := ed.mapper.CheckWidth(definition); err != nil {
		return err
	}
	err := create(definition)
	// The error may also be that of another table's rows, which were still on their way.
	if !connection.IsOfStatement(err) || !ed.tx.IsTooWide(err) || typemap.IsPacked(definition) {
		return err
	}
	if ed.names.Owner.OlderMayLead {
		return packMustWait(definition)
	}
	packed, err := ed.mapper.Pack(definition)
	if err != nil {
		return err
	}
	return create(packed)
}

// packMustWait is the refusal of a first pack during a rolling upgrade.
func packMustWait(definition *schema.Table) error {
	const format = "table %s is too wide for ordinary columns of the target, and an earlier release can't write packed ones"
	const cure = "it goes on once every node of the cluster is up and runs this release"
	return failure.Blame(definition.ID, fault.Refused(fmt.Errorf(format, definition.Name), cure))
}

// Outgrown returns the table that an error says is too wide, if a pack would help it.
func (ed *Editor) Outgrown(err error) *bookkeeping.Table {
	if !ed.tx.IsTooWide(err) {
		return nil
	}
	var t *bookkeeping.Table
	if failed, is := errors.AsType[*rowbatch.WriteError](err); is && failed.Write.Layout != nil {
		t = ed.tables.Get(failed.Write.Layout.Source.ID)
	} else if blamed, is := errors.AsType[*applier.TableError](err); is {
		t = ed.tables.Get(blamed.Table)
	}
	if t == nil || !t.Made && !t.Staged {
		return nil
	}
	// TooWide alone doesn't show that it has its pack, since the copy that was asked for may have been lost in a crash.
	packed, _ := ed.followPack(t, t.Definition)
	if t.TooWide && (packed == nil || sameShape(packed, t.Definition)) {
		return nil
	}
	return t
}

// AskForPack notes that a table is too wide, and asks for the copy that gives it a pack.
func (ed *Editor) AskForPack(outgrown *bookkeeping.Table, refusal error) error {
	if ed.names.Owner.OlderMayLead {
		return packMustWait(outgrown.Definition)
	}
	_ = ed.tx.Await() // its error is the refusal, or follows from it
	if err := ed.store.Abandon(); err != nil {
		return err
	}
	t := ed.tables.Get(outgrown.ID)
	if t == nil {
		return refusal
	}
	e := t.Entry
	e.TooWide = true
	ed.store.Keep(e)
	if err := ed.store.Commit(); err != nil {
		return err
	}
	return failure.NeedsCopy("its rows are too wide for ordinary columns of the target, so some columns will be packed into one", e.ID)
}
