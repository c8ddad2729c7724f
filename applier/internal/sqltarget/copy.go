package sqltarget

import (
	"slices"

	"rowrelay/schema"
)

// beginCopy prepares where a copy's rows go. Each step can be repeated, and the
// last one records that the copy has begun.
func (s *session) beginCopy(record *schema.Record) error {
	if err := s.surveyNewTables(); err != nil {
		return err
	}
	return blame(record.Table.ID, s.prepareCopy(record))
}

func (s *session) prepareCopy(record *schema.Record) error {
	definition := record.Table
	if err := s.prepareSwap(definition); err != nil {
		return err
	}
	t, found, err := s.tableFor(definition)
	if err != nil {
		return err
	}
	if t == nil {
		return s.createPacked(record, s.create)
	}
	if err := found.checkFit(t.Name); err != nil {
		return err
	}
	if err := s.governAnew(t); err != nil {
		return err
	}
	// The copy is for whichever table is there now.
	before := t.Incarnation
	if err := s.takeIncarnation(t); err != nil {
		return err
	}
	if err := s.discardCopy(t, found); err != nil {
		return err
	}
	record, err = s.packCopy(t, record)
	if err != nil {
		return err
	}
	if !t.Made {
		if err := s.alterUsers(t.entry, record.Table, true); err != nil {
			return s.explainDDL(err, "add the source's columns to", t.Name, ToAlter)
		}
	}
	visible, err := s.visibleSink(&t.entry, false)
	if err != nil {
		return err
	}
	if err := s.refuseMismatched(visible.layout, definition); err != nil {
		return err
	}
	hasRows, err := s.hasRows(visible.layout.SQL, allOf(nil))
	if err != nil {
		return s.explainDDL(err, "read", t.Name, ToWrite)
	}
	// A table that has taken another's place may look empty only because a restore has yet to commit its rows.
	if hasRows || before.differs(t.Incarnation) || visible.needsStaging(&t.entry, definition) {
		return s.createPacked(record, func(record *schema.Record) error { return s.stage(t, record, visible.layout) })
	}
	if t.Made {
		if err := s.alterOwn(t, record.Table, true); err != nil {
			return s.explainDDL(err, "alter", t.Name, ToAlter)
		}
	}
	s.keep(s.copyBegun(t.entry, record))
	return nil
}

// needsStaging reports whether a copy can't go straight into a table, even if that is empty.
func (k *sink) needsStaging(e *entry, definition *schema.Table) bool {
	return k.guarded || e.Shared || !e.Made && !k.folds && len(definition.Key) > 0
}

func (s *session) copyBegun(e entry, record *schema.Record) entry {
	e.Definition, e.Copy, e.Dropped, e.ByValue = record.Table, running, false, true
	e.Begun, e.BegunAfter = schema.Position{Epoch: s.epoch, Seq: record.Seq}, s.now.Seq
	return e
}

// tableFor returns the table that a copy is for, under its proper name, or nil if
// there is none and the name is free.
func (s *session) tableFor(definition *schema.Table) (*table, *Found, error) {
	if t := s.tables[definition.ID]; t != nil {
		found, err := s.describe(t.Name)
		placed := false
		if found != nil {
			placed, err = s.place(t, definition, true)
		}
		if err != nil || placed {
			return t, found, err
		}
		if err := s.forget(t); err != nil {
			return nil, nil, err
		}
	}
	name, other, err := s.nameFor(definition)
	if err != nil {
		return nil, nil, err
	}
	if err := s.vacate(name); err != nil {
		return nil, nil, err
	}
	found, err := s.describe(name)
	switch {
	case err != nil:
	case found == nil && other != nil:
		return nil, nil, s.forget(other)
	case found == nil:
		return nil, nil, nil
	case other == nil:
		err = s.adopt(name, definition, found)
	case other.Dropped || !other.Made:
		err = s.forget(other)
		if err == nil {
			s.inherit(other.entry, definition)
		}
	default:
		aside, move := s.park(other)
		return nil, nil, s.explainRename(s.change(aside.Name, Steps{Once: s.conn.Rename(move)}, aside), other)
	}
	return s.tables[definition.ID], found, err
}

// forget drops a table's entry and its staging. The table stays.
func (s *session) forget(t *table) error {
	if t.Staged {
		if err := s.drop(t); err != nil {
			return err
		}
	}
	e := t.entry
	e.Gone = true
	s.keep(e)
	return nil
}

func (s *session) create(record *schema.Record) error {
	definition := record.Table
	name, _, err := s.nameFor(definition)
	if err != nil {
		return err
	}
	l, err := s.ownLayout(name, definition)
	if err != nil {
		return err
	}
	if err := s.oustFrom(name); err != nil {
		return err
	}
	if err := s.freeName(name); err != nil {
		return err
	}
	e := s.copyBegun(entry{ID: definition.ID, Name: name, Wanted: s.options.Names.Of(definition), Made: true, Marked: true}, record)
	return s.explainDDL(s.change(name, Steps{Once: s.conn.Create(l)}, e), "create", name, ToCreate)
}

// oustFrom ends the earlier run that had a table of this name, if the user has given leave.
func (s *session) oustFrom(name schema.Name) error {
	if !s.owner.TakesOver {
		return nil
	}
	claims, err := s.claimsOn(name)
	if err != nil {
		return err
	}
	_, err = s.oustAll(claims, false)
	return err
}

// dropStaging gives up a table's copy, if it is staged, and takes the entry.
func (s *session) dropStaging(e entry) error {
	var steps Steps
	if e.Staged {
		steps.Then = s.dropSpares(e.ID)
	}
	e.Definition, e.Shape, e.Staged, e.Copy = e.shape(), nil, false, settled
	return s.explainDDL(s.change(e.Name, steps, e), "drop the staging of", e.Name, ToAlter)
}

// discardCopy undoes a copy that didn't reach the visible table whole, and brings
// the entry into line with the columns that the table really has.
func (s *session) discardCopy(t *table, found *Found) error {
	e := t.entry
	if s.unshares(t) {
		if err := s.checkSole(e.Name); err != nil {
			return err
		}
		e.Shared = false
	}
	if !e.Staged && e.Copy == running && !t.Shared {
		s.enqueue(s.inRegime(e.Name, "DELETE FROM "+s.rowsOf(e.Name, e.Only))...)
	}
	if e.Made {
		l, err := s.ownLayout(e.Name, e.shape())
		if err != nil {
			return err
		}
		e.Definition, e.Shape = asFound(l, found), nil
	}
	return s.dropStaging(e)
}

// asFound returns a layout's definition without the columns, or the key, that the table has lost.
func asFound(l *Layout, found *Found) *schema.Table {
	definition, key := l.Source.Clone(), columnIDs(l.Source, l.Source.Key)
	definition.Columns, definition.PrimaryKey = nil, nil
	for p, existing := range found.bind(l) {
		if existing != nil {
			definition.Columns = append(definition.Columns, l.Source.Columns[p])
		}
	}
	if definition.Key = positions(definition, key); !slices.ContainsFunc(found.Unique, l.isKey) {
		definition.Key = nil
	}
	return definition
}

// stage creates a table's staging.
func (s *session) stage(t *table, record *schema.Record, visible *Layout) error {
	e := s.copyBegun(t.entry, record)
	e.Staged, e.Checked = true, visible.demands()
	if e.Made {
		e.Shape = t.Definition
	}
	l, err := s.stagingLayout(&e, visible)
	if err != nil {
		return err
	}
	s.markLapsing(e.Checked, visible, l)
	// One may be left from an entry that was deleted by hand.
	if err := s.change(l.Name, Steps{Then: []string{s.dropSpare("staging", e.ID)}}, t.entry); err != nil {
		return s.explainDDL(err, "drop", l.Name, ToAlter)
	}
	return s.explainDDL(s.change(l.Name, Steps{Once: s.conn.Create(l)}, e), "create", l.Name, ToCreate)
}

// endCopy leaves the merge to the chores, when no source transaction is open.
func (s *session) endCopy(t *table) error {
	e := t.entry
	if e.Staged {
		e.Copy, s.mergeDue = ended, true
	} else {
		e.Copy, e.Filled = settled, true
	}
	s.keep(e)
	return nil
}
