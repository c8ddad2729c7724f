package schema

import "time"

// Op is what a [Record] says. The numbers are stored.
type Op uint8

// The operations.
const (
	// Define gives a new version of a table. A target that keeps tables moves
	// from the version that it has to this one. The values that it holds stay
	// right, cast to the new types: otherwise the table is copied again instead.
	Define Op = iota + 1
	// Insert has After, with no absent value.
	Insert
	// Update has After, whose absent values are unchanged. Before is nil only if
	// the table has a key and it is unchanged. After always has the key's values.
	Update
	// Delete has Before.
	Delete
	// Truncate empties the table.
	Truncate
	// Cascade is a foreign key's action, which the source took without logging
	// rows. It concerns the rows of Table that equal Before in the values that
	// it has. They are deleted if After is nil, and otherwise get the values
	// that After has. That may set off the ForeignKeys of other tables in turn,
	// for which no records follow.
	Cascade
	// CopyBegin starts a copy of the table, which replaces all that a target
	// has of it, and any copy that didn't end. Its Seq is the copy's id, and
	// its Table the definition to start from.
	CopyBegin
	// Read is a copied row, in After, with no absent value. A copy spans commits, and
	// the table's changes go on between them, also of rows that it has yet to bring.
	Read
	// CopyEnd says that the table's rows are complete.
	CopyEnd
	// Commit ends a transaction. It has no Table.
	Commit
	// Repair repairs a row of one database. It has a whole row in After, or else in
	// Before the key of a row that the source lacks, in the form that the target gave.
	Repair
)

// Record is one step of a change log.
type Record struct {
	Op Op
	// Edge marks a Read that is first or last of its table or its snapshot.
	Edge Edge
	// Index counts the rows of one source event from 0.
	Index uint32
	// Offset is the source event's position: an LSN, or an offset in Origin.File.
	Offset uint64
	// Seq numbers the records of a log from 1. The log assigns it.
	Seq uint64
	// Part numbers from 1 the Updates and Deletes that an event target gets in place of a Cascade, whose Seq they have. It isn't stored.
	Part  uint64
	Table *Table
	// Before has at least the values of Table.Key, or all of them if there is
	// no key. The others may be absent.
	Before Row
	After  Row
	// Origin is set on Insert, Update, Delete, Truncate, Cascade, Read and Repair.
	Origin *Origin
}

// Edge is a set of marks on a record of a copy.
type Edge uint8

// The marks.
const (
	FirstOfTable Edge = 1 << iota
	LastOfTable
	FirstOfSnapshot
	LastOfSnapshot
	// Reread marks a row that is read out of turn, so that its copy may have it twice.
	Reread
	// Unsorted marks a CopyBegin whose rows won't come in the order of their key. It isn't stored.
	Unsorted
)

// Origin is the source transaction, or the snapshot, that rows came from.
type Origin struct {
	// Time is when it was committed, or taken, by the source's clock, to the microsecond.
	Time time.Time `json:"time"`
	// Transaction is PostgreSQL's transaction id, or where MySQL's BEGIN is in File.
	Transaction uint64 `json:"transaction,omitempty"`
	// PreviousCommit is the LSN of PostgreSQL's commit before this one, or 0.
	PreviousCommit uint64 `json:"previous_commit,omitempty"`
	// GTID, File, Server and Thread are MySQL's. Each is zero if unknown.
	GTID   string `json:"gtid,omitempty"`
	File   string `json:"file,omitempty"`
	Server uint32 `json:"server,omitempty"`
	Thread uint32 `json:"thread,omitempty"`
}

// Position is a point in a log: just after the record Seq. Each run of a
// pipeline starts a later epoch, so that no position ever means two things.
type Position struct {
	Epoch uint64 `json:"epoch"`
	Seq   uint64 `json:"seq"`
	// Part, if set, moves the point on to just after that [Record.Part] of the next record.
	Part uint64 `json:"part,omitempty"`
}
