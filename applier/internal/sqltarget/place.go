package sqltarget

import (
	"cmp"
	"fmt"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func (s *session) shares() bool { return s.options.Existing == applier.Keep }

func (s *session) foldName(name schema.Name) schema.Name {
	return schema.Name{Namespace: s.traits.Types.FoldName(name.Namespace), Local: s.traits.Types.FoldName(name.Local)}
}

// holder returns the owner's table that has a name, or nil.
func (s *session) holder(name schema.Name) *table { return s.held[s.foldName(name)] }

// nameFor returns the name that a table should have, and any other table of the
// owner's that has to make way for it.
func (s *session) nameFor(definition *schema.Table) (schema.Name, *table, error) {
	wanted, types := s.options.Names.Of(definition), s.traits.Types
	name, full := schema.Name{}, wanted.Local
	if s.traits.Namespace != "" {
		name.Namespace = types.NamespaceName(cmp.Or(wanted.Namespace, s.traits.Namespace), s.traits.Namespace)
	} else if wanted.Namespace != "" {
		full = wanted.Namespace + "_" + full
	}
	name.Local = types.Name(full)
	other := s.holder(name)
	// Two names that only the target can't tell apart.
	if other != nil && other.ID != definition.ID && other.Wanted != wanted && s.options.Names.Of(other.Definition) == other.Wanted ||
		strings.HasPrefix(strings.ToLower(full), prefix) {
		name.Local = types.DistinctName(strings.TrimPrefix(wanted.String(), "_"))
		other = s.holder(name)
	}
	if other == nil || other.ID == definition.ID {
		return name, nil, nil
	}
	if !other.Dropped && other.Definition.Name != definition.Name && s.options.Names.Of(other.Definition) == wanted {
		return name, nil, fault.Setup(fmt.Errorf("tables %s and %s would both be %s in the target", other.Definition.Name, definition.Name, name),
			"give one of them another name there, or exclude it")
	}
	return name, other, nil
}

// park returns the entry of a table that steps aside until its own record says where to.
func (s *session) park(t *table) (entry, Move) {
	e := t.entry
	e.Name.Local, e.Parked = s.spareName("parked", e.ID).Local, true
	return e, Move{t.Name, e.Name}
}

// place renames a table to what a definition calls it. If the name belongs to a
// table that the user made, the rows have to be copied there: before a copy it
// then reports false.
func (s *session) place(t *table, definition *schema.Table, beforeCopy bool) (bool, error) {
	e := t.entry
	wanted := s.options.Names.Of(definition)
	if wanted == e.Wanted && !e.Parked {
		return true, nil
	}
	name, other, err := s.nameFor(definition)
	if err != nil {
		return false, err
	}
	e.Name, e.Wanted, e.Parked = name, wanted, false
	if s.foldName(name) == s.foldName(t.Name) {
		e.Name = t.Name
		s.keep(e)
		return true, nil
	}
	inTheWay := e.Shared || other != nil && (other.Shared || other.Dropped && !other.Made)
	if other == nil && !inTheWay {
		if err := s.vacateFor(t, name); err != nil {
			return false, err
		}
		e.Indexes = t.Indexes
		found, err := s.describe(name)
		if err != nil {
			return false, err
		}
		inTheWay = found != nil
	}
	if inTheWay && beforeCopy {
		return false, nil
	} else if inTheWay {
		return false, needsCopy("it was renamed, and the target's table can't follow", e.ID)
	}
	if other == nil {
		if err := s.freeName(name); err != nil {
			return false, err
		}
		return true, s.explainRename(s.change(name, Steps{Once: s.conn.Rename(Move{t.Name, name})}, e), t)
	}
	aside, move := s.park(other)
	steps := Steps{Once: s.conn.Rename(move, Move{t.Name, name})}
	if aside.Gone = other.Dropped; aside.Gone {
		steps.Then = []string{"DROP TABLE IF EXISTS " + s.traits.Quote(aside.Name)}
	}
	return true, s.explainRename(s.change(aside.Name, steps, e, aside), t)
}

// vacateFor frees the name that a table is to get. The table's own indexes go with it, so they make way for the tables there.
func (s *session) vacateFor(t *table, name schema.Name) error {
	if err := s.vacate(name); err != nil || name.Namespace == t.Name.Namespace {
		return err
	}
	return s.dropIndexes(t, func(index string) bool { return index == name.Local || s.indexName(name.Namespace, index) != index })
}

func (s *session) explainRename(err error, t *table) error {
	if s.cause(err) == Missing {
		return needsCopy("the table is gone from the target", t.ID)
	}
	return s.explainDDL(err, "rename", t.Name, ToAlter)
}

// followNames renames the tables that the options now call otherwise.
func (s *session) followNames() error {
	for _, t := range s.all() {
		if !t.Gone && !t.Dropped && t.Wanted != s.options.Names.Of(t.Definition) && !s.feed.Stale(t.ID) {
			if _, err := s.place(t, t.Definition, false); err != nil {
				return blame(t.ID, err)
			}
		}
	}
	return nil
}

// tidyParked is a chore. It drops a parked table that the source has dropped, since
// its name has passed to another, and brings back one whose name is free again.
func (s *session) tidyParked(t *table) error {
	e := t.entry
	var err error
	if !e.Parked || e.Gone || s.feed.Stale(e.ID) && !e.Dropped {
		return nil
	} else if e.Dropped && e.Made {
		e.Gone = true
		err = s.explainDDL(s.change(e.Name, Steps{Once: []string{"DROP TABLE IF EXISTS " + s.traits.Quote(e.Name)}}, e), "drop", e.Name, ToAlter)
	} else if _, other, _ := s.nameFor(e.Definition); !e.Dropped && (other == nil || other.Dropped) {
		_, err = s.place(t, e.Definition, false)
	} else {
		return nil
	}
	if err != nil {
		return err
	}
	return s.commit()
}
