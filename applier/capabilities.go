package applier

// Capabilities say what a pipeline may do with a target. The zero value is a target of events, such as an endpoint or a broker.
type Capabilities struct {
	// KeepsCheckpoint says that it stores its position in the same transaction as the changes, and so can be handed
	// a transaction before its commit. For any other target the pipeline stores the position.
	KeepsCheckpoint bool
	// SkipsToCopy says that only its tables' latest state counts, so that it needs none of a table's changes once a new copy is on its way.
	// Any other target gets every change.
	SkipsToCopy bool
	// Detachable says that a full log may go on without it, and copy all its tables again later.
	Detachable bool
	// Verifiable says that its tables can be compared with the source's, and repaired.
	Verifiable bool
}

// Mirror is what a [Database] that holds the source's present rows can do.
var Mirror = Capabilities{KeepsCheckpoint: true, SkipsToCopy: true, Detachable: true, Verifiable: true}
