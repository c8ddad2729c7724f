package sqltarget

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// This file is about things other than tables that have the name which a table is to get. Those that
// rowrelay or the server named for a mirrored table make way. Any other is the user's, and is refused.

// Occupant is something other than a table, under a name that a table would share with it.
type Occupant struct {
	Kind ObjectKind
	// Table is the one that an index or a sequence belongs to, if any.
	Table schema.Name
	// Primary says that it is the index of a primary key.
	Primary bool
	// Owned says that the session's user may run Vacate.
	Owned bool
	// Vacate frees the name. It renames the occupant, unless Drops says that the engine can't.
	Vacate string
	Drops  bool
}

// ObjectKind is what an [Occupant] is, in words for a message.
type ObjectKind string

// The kinds that may make way.
const (
	IndexObject    ObjectKind = "index"
	SequenceObject ObjectKind = "sequence"
	TypeObject     ObjectKind = "type"
)

// vacate frees a name of anything but a table.
func (s *session) vacate(name schema.Name) error {
	o, err := s.movableOccupant(name, s.asked.source.Tables)
	if err != nil || o == nil {
		return err
	}
	if t := s.indexHolder(o, name); t != nil {
		return s.dropIndexes(t, func(index string) bool { return s.sameLocal(index, name.Local) })
	}
	return s.explainDDL(s.exec(o.Vacate), "free the name of", name, ToAlter)
}

// movableOccupant returns nil if a name has no occupant, and refuses one that is the user's. selected lists the source's tables.
func (s *session) movableOccupant(name schema.Name, selected func() []*schema.Table) (*Occupant, error) {
	if err := s.await(); err != nil {
		return nil, err
	}
	o, err := s.conn.Occupant(s.ctx, name)
	s.calls.Add(1)
	if err != nil || o == nil {
		return nil, err
	}
	makesWay, err := s.makesWay(o, name, selected)
	if err != nil || makesWay && o.Owned {
		return o, err
	}
	cure := "give the table another name there, exclude it, or run: "
	if o.Drops {
		cure = fmt.Sprintf("give the table another name there, exclude it, or make that %s again under another name, and run: ", o.Kind)
	}
	return nil, fault.Setup(fmt.Errorf("the target's %s %s has the name that a table needs", o.Kind, name), cure+o.Vacate)
}

// serversSuffix ends the names that PostgreSQL makes up, which start with the table's.
var serversSuffix = regexp.MustCompile(`_(pkey|key|idx|excl|seq)\d*$`)

func (s *session) makesWay(o *Occupant, name schema.Name, selected func() []*schema.Table) (bool, error) {
	switch {
	case o.Kind == TypeObject:
		return s.find(func(t *table) bool { return slices.Contains(s.typesEverOf(&t.entry), name) }) != nil, nil
	case o.Table.Local == "":
		return false, nil
	case s.indexHolder(o, name) != nil:
		return true, nil
	}
	// The server cuts a long table's name to about half of the 63 bytes.
	const surelyKept = 28
	isServers := serversSuffix.MatchString(name.Local) && strings.HasPrefix(name.Local, o.Table.Local[:min(len(o.Table.Local), surelyKept)])
	if o.Drops || !isServers && !o.Primary {
		return false, nil
	}
	if t := s.holder(o.Table); t != nil {
		return isServers || t.Made, nil
	}
	becomesIt := func(definition *schema.Table) bool {
		other, _, err := s.nameFor(definition)
		return err == nil && other == o.Table
	}
	found, err := s.describe(o.Table)
	if err != nil || found == nil {
		return false, err
	}
	if found.Marked || isServers && slices.ContainsFunc(selected(), becomesIt) {
		return true, nil
	}
	claims, err := s.claimsOn(o.Table)
	return len(claims) > 0 && serversSuffix.MatchString(name.Local), err
}

// indexHolder returns the table for which rowrelay made an occupant as a plain index, or nil.
func (s *session) indexHolder(o *Occupant, name schema.Name) *table {
	t := s.holder(o.Table)
	isIt := func(index schema.Index) bool { return s.sameLocal(index.Name, name.Local) }
	if o.Kind != IndexObject || t == nil || !slices.ContainsFunc(t.Indexes, isIt) {
		return nil
	}
	return t
}

func (s *session) sameLocal(a, b string) bool {
	return s.traits.Types.FoldName(a) == s.traits.Types.FoldName(b)
}

// dropIndexes drops some of rowrelay's own. The chores make them again, under a name from [session.indexName].
func (s *session) dropIndexes(t *table, drops func(name string) bool) error {
	kept := slices.DeleteFunc(slices.Clone(t.Indexes), func(index schema.Index) bool { return drops(index.Name) })
	return s.explainDDL(s.reindex(t, nil, kept), "drop an index of", t.Name, ToAlter)
}

// indexName returns a name for an index that no mirrored table of its namespace has.
func (s *session) indexName(namespace, wanted string) string {
	name := s.traits.Types.Name(wanted)
	for s.holder(schema.Name{Namespace: namespace, Local: name}) != nil {
		name = s.traits.Types.DistinctName(name)
	}
	return name
}

// typesEverOf returns the user-defined types that a table needs or has needed. The target keeps them when the source drops them.
func (s *session) typesEverOf(e *entry) []schema.Name {
	return slices.Concat(e.FormerTypes, s.traits.Types.TypeNames(e.Definition))
}

// formerTypes returns the [entry.FormerTypes] of an entry that takes the place of another.
func (s *session) formerTypes(old, next *entry) []schema.Name {
	if old.Definition == nil || old.Definition == next.Definition {
		return next.FormerTypes
	}
	needed := s.traits.Types.TypeNames(next.Definition)
	return slices.DeleteFunc(s.typesEverOf(old), func(name schema.Name) bool { return slices.Contains(needed, name) })
}

// vacateTypeNames gives a suffix to each table of rowrelay's whose name has passed to a type in the source. The source
// has dropped or renamed that table, though its record may be yet to come.
func (s *session) vacateTypeNames(definition *schema.Table) error {
	for i, name := range s.traits.Types.TypeNames(definition) {
		t := s.holder(name)
		if t == nil || !t.Made || t.Definition.Name != definition.Types[i].Name {
			continue
		}
		e := t.entry
		e.Name.Local = s.traits.Types.Name(fmt.Sprint(name.Local, "_", s.digest(fmt.Sprint(e.ID))[:8]))
		err := s.change(e.Name, Steps{Once: s.conn.Rename(Move{name, e.Name})}, e)
		if err != nil {
			return blame(t.ID, s.explainRename(err, t))
		}
	}
	return nil
}
