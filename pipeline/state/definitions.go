package state

import (
	"slices"

	"rowrelay/schema"
)

// version names one definition of a table.
type version struct {
	table  schema.TableID
	number uint32
}

func versionOf(table *schema.Table) version { return version{table.ID, table.Version} }

// definition is a table's definition, and the record that brought it in.
type definition struct {
	Seq   uint64        `json:"seq"`
	Table *schema.Table `json:"table"`
}

// Define stores the definition that was logged at a point. Previous is the one that it replaces, if any.
func (e *Edit) Define(previous, table *schema.Table, at Point) {
	e.definitions = append(e.definitions, definition{Seq: at.Seq, Table: table})
	e.source.LastTableID = max(e.source.LastTableID, table.ID)
	if previous != nil {
		e.redefine(previous, table, at)
	}
}

// ForgetDefinitions drops those that no record after trimmed can name.
func (e *Edit) ForgetDefinitions(trimmed uint64) {
	for v, d := range e.s.definitions {
		next, superseded := e.s.definitions[version{v.table, v.number + 1}]
		if superseded && next.Seq <= trimmed || !superseded && d.Table.Dropped && d.Seq <= trimmed {
			e.removedDefinitions = append(e.removedDefinitions, v)
		}
	}
}

func (s *State) addDefinition(d definition) {
	table := d.Table
	s.definitions[versionOf(table)] = d
	for _, key := range table.ForeignKeys {
		if !slices.Contains(s.children[key.Parent], table.ID) {
			s.children[key.Parent] = append(s.children[key.Parent], table.ID)
		}
	}
	if latest := s.tables[table.ID]; latest == nil || latest.Version < table.Version {
		s.tables[table.ID] = table
	}
}

func (s *State) removeDefinition(v version) {
	if s.definitions[v].Table.Dropped {
		delete(s.tables, v.table)
	}
	delete(s.definitions, v)
}
