package applier

// Capabilities say what a pipeline may do with a target. The zero value is a target of events, such as an endpoint or a broker.
// They are stored with the target, for when its URL doesn't resolve.
type Capabilities struct {
	// KeepsCheckpoint says that it stores its position in the same transaction as the changes, and so can be handed
	// a transaction before its commit. For any other target the pipeline stores the position.
	KeepsCheckpoint bool `json:"keeps_checkpoint,omitempty"`
	// SkipsToCopy says that only its tables' latest state counts, so that it needs none of a table's changes once a new copy is on its way.
	// Any other target gets every change.
	SkipsToCopy bool `json:"skips_to_copy,omitempty"`
	// Detachable says that a full log may go on without it, and copy all its tables again later.
	Detachable bool `json:"detachable,omitempty"`
	// Verifiable says that its tables can be compared with the source's, and repaired.
	Verifiable bool `json:"verifiable,omitempty"`
}

// Mirror is what a [Database] that holds the source's present rows can do.
var Mirror = Capabilities{KeepsCheckpoint: true, SkipsToCopy: true, Detachable: true, Verifiable: true}
