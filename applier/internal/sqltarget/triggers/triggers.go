// Package triggers keeps a trigger that has run at the source from running again in the target. It asks the source which of
// a table's triggers it has too, chooses the [guard.Mode] in which the table is written, and refuses a table for which none is safe.
package triggers

import (
	"reflect"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// Decider decides for one session.
type Decider struct {
	tx     *txn.Tx
	tables *bookkeeping.Tables
	owners *ownership.Registry
	source sourceAnswers
	// bases has, for each table with a mode, the source's answers about its triggers on which that mode was chosen.
	// If one of them changes, the mode is chosen again.
	bases map[schema.Name][]*basis
	// written are the tables that have had changes since their answers were last looked at.
	written map[schema.TableID]bool
	// byName has the source's tables by their folded names in the target. It is nil until a batch needs it.
	byName map[schema.Name]*schema.Table
	// surveyed says that the triggers of the tables that are still to be copied have been looked at.
	surveyed bool
}

// New returns a decider. Without a source, it answers only [Decider.MirrorsInheritors].
func New(tx *txn.Tx, tables *bookkeeping.Tables, owners *ownership.Registry, source applier.Source) *Decider {
	return &Decider{
		tx: tx, tables: tables, owners: owners,
		source:  sourceAnswers{source: source, answers: map[schema.TableID]*answer{}},
		bases:   map[schema.Name][]*basis{},
		written: map[schema.TableID]bool{},
	}
}

func (r *Decider) sourceTables() []*schema.Table { return r.source.source.Tables() }

// Decide sets the mode of a table before it is written. It refuses a table that can't get the source's values,
// and asks for a copy of one whose rows may have met a trigger that the source has too.
func (r *Decider) Decide(t *bookkeeping.Table, found *catalog.Table) error {
	return r.decide(t, found, t.Triggers)
}

// DecideForCopy is [Decider.Decide] for a table whose rows a copy is to replace, so that it doesn't matter how they were written.
func (r *Decider) DecideForCopy(t *bookkeeping.Table) error {
	found, err := r.tx.Describe(t.Name)
	if err != nil || found == nil {
		return err
	}
	return r.decide(t, found, bookkeeping.TriggerSplit{})
}

// decide chooses a table's mode from its split: which of its triggers the source has too, and which are the target's own.
// The earlier split is the one under which the rows that stay were written.
func (r *Decider) decide(t *bookkeeping.Table, found *catalog.Table, earlier bookkeeping.TriggerSplit) error {
	v := r.newReview()
	v.found[t.Name] = found
	mode, bases, err := v.choose(t.Name)
	if err != nil {
		return err
	}
	split := v.sorted[t.Name].split
	if overturns(split, earlier) {
		return failure.NeedsCopy("it may have been written through a trigger that the source has too", t.ID)
	}
	if len(v.objections) > 0 {
		// One message then has the cure for all tables.
		return v.survey(r.sourceTables())
	}
	only := r.MirrorsInheritors(found)
	if only != t.Only || !reflect.DeepEqual(split, t.Triggers) {
		t.Triggers = split
		t.Only = only
		r.tables.MarkUnsaved(t.ID)
	}
	r.tx.Guards().SetMode(t.Name, mode)
	r.bases[t.Name] = bases
	return nil
}

// CheckAll refuses all those of the source's tables that [Decider.Decide] would, and changes nothing.
func (r *Decider) CheckAll() error { return r.newReview().survey(r.sourceTables()) }

// CheckNewTables comes before a copy, so that a refusal finds no table half filled. Only a session's first call looks.
func (r *Decider) CheckNewTables() error {
	if r.surveyed {
		return nil
	}
	r.surveyed = true
	isHeld := func(definition *schema.Table) bool { return r.tables.Get(definition.ID) != nil }
	return r.newReview().survey(slices.DeleteFunc(slices.Clone(r.sourceTables()), isHeld))
}

// Follow is called before a batch is applied, and now and then without one. Of the tables that have had changes, or are about to,
// it calls reopen with each for which the source's triggers are no longer as it said.
func (r *Decider) Follow(records []schema.Record, reopen func(*bookkeeping.Table) error) error {
	r.source.batch++
	r.byName = nil
	for i := range records {
		if table := records[i].Table; table != nil && (i == 0 || table != records[i-1].Table) {
			r.written[table.ID] = true
		}
	}
	for id := range r.written {
		t := r.tables.Get(id)
		if t == nil || t.Sink == nil || t.Staged {
			if t == nil || records == nil {
				delete(r.written, id)
			}
			continue
		}
		fresh, changed := r.source.renew(r.tx.Context(), r.bases[t.Name])
		if fresh {
			delete(r.written, id)
		}
		if !changed {
			continue
		}
		if err := reopen(t); err != nil {
			return err
		}
	}
	return nil
}

// MirrorsInheritors reports whether the tables that inherit from one hold the rows of other tables of the source. If none is
// mirrored, they are where the user's own trigger or rule puts this table's rows. A check has no source, and counts them too.
func (r *Decider) MirrorsInheritors(found *catalog.Table) bool {
	return r.source.source != nil && slices.ContainsFunc(found.Inheritors, func(name schema.Name) bool { return r.mirrored(name) != nil })
}

// mirrored returns the latest definition of the source's table that has, or will get, a name in the target. It is nil if there is none.
func (r *Decider) mirrored(name schema.Name) *schema.Table {
	fold := r.tx.Traits().Fold
	if r.byName == nil {
		r.byName = map[schema.Name]*schema.Table{}
		for _, definition := range r.sourceTables() {
			if expected, ok := r.expectedName(definition); ok {
				r.byName[fold(expected)] = definition
			}
		}
	}
	t := r.tables.Holder(name)
	latest := r.byName[fold(name)]
	if t != nil && !t.Dropped && (latest == nil || latest.ID != t.ID) {
		return t.Definition
	}
	return latest
}

// expectedName reports false for a table that will be refused for its name.
func (r *Decider) expectedName(definition *schema.Table) (schema.Name, bool) {
	if t := r.tables.Get(definition.ID); t != nil {
		return t.Name, true
	}
	name, _, err := r.tables.NameFor(definition)
	return name, err == nil
}
