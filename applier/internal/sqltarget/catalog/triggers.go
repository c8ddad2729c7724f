package catalog

import "rowrelay/schema"

// Firing says for which writers a trigger fires. The values are those of PostgreSQL's catalog.
type Firing string

// The firings.
const (
	ForOrigin  Firing = "O"
	ForReplica Firing = "R"
	Always     Firing = "A"
	Never      Firing = "D"
)

// Trigger is a trigger or a rule in the target.
type Trigger struct {
	schema.Trigger
	// Table may be a partition of the one that was described.
	Table  schema.Name
	IsRule bool
	Fires  Firing
}

func (t Trigger) String() string { return t.Name + " on " + t.Table.String() }

// KeyTrigger is the trigger by which PostgreSQL enforces a foreign key on the table that it refers to.
type KeyTrigger struct {
	Trigger
	Constraint string
	Child      schema.Name
	// Columns are those that are referred to.
	Columns []string
	// Acts says that it changes the child's rows, rather than only looks for them.
	Acts bool
	// ChildIsEmpty says that the child has no room for a row, whoever may read it.
	ChildIsEmpty bool
}

// TriggerSum is a checksum of some tables' triggers, by which a guard notices that they have changed.
type TriggerSum struct {
	// Tables are named in the engine's own way, and may repeat.
	Tables []string
	// Sum adds up a hash of each trigger of each of Tables.
	Sum int64
	// Empty are tables that must still be empty.
	Empty []schema.Name
}

// Add makes the checksum cover another's tables too.
func (s *TriggerSum) Add(other TriggerSum) {
	s.Tables = append(s.Tables, other.Tables...)
	s.Sum += other.Sum
	s.Empty = append(s.Empty, other.Empty...)
}

// Attached is what a change of a table's rows sets off.
type Attached struct {
	// Triggers and Keys leave out those that never fire.
	Triggers []Trigger
	Keys     []KeyTrigger
	Sum      TriggerSum
}
