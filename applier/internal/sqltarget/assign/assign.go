// Package assign decides which table of the target holds the rows of each of the source's, and under which name. It adopts tables
// that exist, follows the source's renames and swaps, and frees a name of whatever else has it.
package assign

import (
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Feed is what an assigner needs of [applier.Feed].
type Feed interface {
	LeavesOut(table schema.TableID) bool
}

// Config is what an [Assigner] works with. A check has neither Feed nor Source.
type Config struct {
	Tx       *txn.Tx
	Store    *bookkeeping.Store
	Owners   *ownership.Registry
	Binder   *binding.Binder
	Editor   *ddl.Editor
	Existing applier.Existing
	Feed     Feed
	Source   applier.Source
}

// Assigner decides for one owner.
type Assigner struct {
	tx       *txn.Tx
	store    *bookkeeping.Store
	tables   *bookkeeping.Tables
	names    *naming.Names
	owners   *ownership.Registry
	binder   *binding.Binder
	editor   *ddl.Editor
	existing applier.Existing
	feed     Feed
	source   applier.Source
}

// New returns an assigner of the store's tables.
func New(c Config) *Assigner {
	return &Assigner{
		tx: c.Tx, store: c.Store, tables: c.Store.Tables(), names: c.Store.Names(), owners: c.Owners,
		binder: c.Binder, editor: c.Editor, existing: c.Existing, feed: c.Feed, source: c.Source,
	}
}

// TableFor returns the table that a copy is for, under its proper name, or nil if there is none and the name is free.
func (a *Assigner) TableFor(definition *schema.Table) (*bookkeeping.Table, *catalog.Table, error) {
	if err := a.prepareSwap(definition); err != nil {
		return nil, nil, err
	}
	if t := a.tables.Get(definition.ID); t != nil {
		found, err := a.tx.Describe(t.Name)
		followed := false
		if found != nil {
			followed, err = a.tryRename(t, definition)
		}
		if err != nil || followed {
			return t, found, err
		}
		if err := a.editor.Forget(t); err != nil {
			return nil, nil, err
		}
	}
	found, err := a.takeName(definition)
	if err != nil || found == nil {
		return nil, nil, err
	}
	return a.tables.Get(definition.ID), found, nil
}

// takeName gives a definition without an entry the table that has its name. It returns nil if the name is free, or has been freed.
func (a *Assigner) takeName(definition *schema.Table) (*catalog.Table, error) {
	name, other, err := a.tables.NameFor(definition)
	if err != nil {
		return nil, err
	}
	if err := a.vacate(name); err != nil {
		return nil, err
	}
	found, err := a.tx.Describe(name)
	switch {
	case err != nil || found == nil && other == nil:
		return nil, err
	case found == nil:
		return nil, a.editor.Forget(other)
	case other == nil:
		return found, a.adopt(name, definition, found)
	case other.Made && !other.Dropped:
		return nil, a.editor.Move(other, a.displaced(other))
	}
	if err := a.editor.Forget(other); err != nil {
		return nil, err
	}
	a.inherit(other.Entry, definition)
	return found, nil
}

// Reserve gives a table, in a check, the name that it would get after those before it.
func (a *Assigner) Reserve(definition *schema.Table) (schema.Name, error) {
	name, _, err := a.tables.NameFor(definition)
	if err == nil {
		a.store.Keep(bookkeeping.Entry{ID: definition.ID, Definition: definition, Name: name, Wanted: a.tables.Wanted(definition)})
	}
	return name, err
}

// AssertClaims looks at the tables that no unique index has yet secured for the owner:
// those of DDL that an earlier session left under way, and those that lack a pointer row.
func (a *Assigner) AssertClaims() error {
	for _, t := range a.tables.All() {
		if !a.tables.IsUnsaved(t.ID) {
			continue
		}
		if err := a.assertClaim(t); err != nil {
			return err
		}
	}
	lacking, err := a.store.LackingPointers()
	if err != nil {
		return err
	}
	for _, t := range lacking {
		if err := a.assertClaim(t); err != nil {
			return err
		}
	}
	return nil
}

// assertClaim stores a table's rows again. If another owner was first, it gives the table
// up instead, once a copy is on its way that will be refused with the cure.
func (a *Assigner) assertClaim(t *bookkeeping.Table) error {
	claims, err := a.owners.ClaimsOn(t.Name)
	if err != nil {
		return err
	}
	refusal := a.owners.Refuse(t.Name, claims, t.Shared)
	if refusal == nil {
		a.store.Keep(t.Entry)
		return a.owners.DeleteLapsed(claims)
	}
	if t.Dropped || a.feed.LeavesOut(t.ID) {
		return failure.Blame(t.ID, a.editor.Forget(t))
	}
	return failure.NeedsCopy(fmt.Sprintf("%s, and both have written it, so resync it there too", fault.Of(refusal).Cause), t.ID)
}
