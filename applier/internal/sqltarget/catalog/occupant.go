package catalog

import "rowrelay/schema"

// Occupant is something other than a table, under a name that a table would share with it.
type Occupant struct {
	Kind ObjectKind
	// Table is the one that an index or a sequence belongs to, if any.
	Table schema.Name
	// Primary says that it is the index of a primary key.
	Primary bool
	// LooksGenerated says that its name ends as those do that the server makes up, and NamedForTable that it starts with Table's.
	LooksGenerated, NamedForTable bool
	// Owned says that the connection's user may run Vacate.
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
