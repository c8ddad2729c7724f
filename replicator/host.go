package replicator

import (
	"time"

	"rowrelay/schema"
)

// Host is what the pipeline gives a source for one call of [Source.Capture]. Each part of a source takes only the interface that it needs.
//
// One goroutine at a time may call its methods, but any may call those of [Monitor] and [Log.Durable].
// A method may block for as long as the log is full, and fails once the capture's context has ended.
type Host struct {
	Registry
	Log
	Prepared
	Scheduler
	Barriers
	Monitor
}

// State is what a log holds of its source when a capture starts.
type State struct {
	// Log is the log's identity, 32 random hex digits.
	Log string
	// Metadata is the latest one given to [Registry.Remember], or nil.
	Metadata []byte
	// Position is the source position of the last durable commit. It is nil at first, and
	// after the user has given up a position that the source no longer has. The
	// source then starts at its head, replacing its own slot if need be, and
	// keeps the ids of the Tables that it still finds. All of them are wanted.
	Position []byte
	// TakesOver says that the user allows the source to replace a slot that another log has left behind.
	TakesOver bool
	// Handover, if set, says how to start without a Position.
	Handover *Handover
	// Tables are the definitions in force at Position, without dropped ones.
	Tables []*schema.Table
	// Exclusions is the last record that was committed after [Log.SetExclusions], or nil.
	Exclusions []byte
	// Accepted are exclusions that aren't refused even if they match nothing, since an earlier release took them.
	Accepted []Exclusion
}

// Registry is what a source reads and stores before it streams.
type Registry interface {
	// Resume returns the state to start from.
	Resume() State
	// Identify says which database this is, before anything is changed in it.
	// The identity is what the engine's target computes for the same database. A clone has it too: see [Source.Is].
	// Identify fails if a target is this database, or refuses a new pipeline.
	Identify(identity string) error
	// Remember stores the source's metadata at once, outside any transaction, and
	// returns when it is durable. It is for what must be known before the
	// source is changed, such as its identity and the name of its slot.
	Remember(metadata []byte) error
}

// Log takes a source's transactions. Nothing that is given to it counts, or can be read, until the next Commit.
type Log interface {
	// NewTableID returns an id that no table has had.
	NewTableID() schema.TableID
	// Define logs a definition, and sets its Version. A new table is wanted
	// until it is copied; one that is known to be empty is copied by [Empty].
	// All the renames of one statement or transaction are defined in a row.
	Define(table *schema.Table) error
	// Append logs any record but a Define or a Commit. Its Table is the one last
	// defined. Nothing is kept of the record, so its rows can be reused.
	Append(record *schema.Record) error
	// Stale says that the table's rows have changed in a way that the records
	// don't carry. Database targets get none of its records, even earlier ones,
	// until it has been copied again. Event targets are warned of a gap.
	Stale(table schema.TableID, reason string)
	// MarkIncomplete is Stale for a table whose records still apply, though they may
	// not be all. Database targets go on getting them until the copy begins.
	MarkIncomplete(table schema.TableID, reason string)
	// SetExclusions has the next Commit store the source's record of what it keeps out, in place of any other.
	SetExclusions(record []byte)
	// Commit ends a transaction, after which capture would resume at position.
	// It doesn't wait for the disk. A nil position leaves the last one standing.
	// A commit of no records is cheap, and invisible to targets.
	Commit(position []byte) error
	// Rollback drops all since the last Commit.
	Rollback() error
	// Durable returns the latest position that a quorum has on disk. The source
	// may be told to forget up to there, and no further.
	Durable() []byte
}

// Prepared keeps the changes of prepared (XA) transactions outside the log's order until their outcome is known.
type Prepared interface {
	// Hold sets the row changes that follow aside under an id, up to the next Commit, which makes them durable.
	Hold(id string) error
	// Release appends the changes held under an id, if it is known, and forgets it.
	Release(id string) (known bool, err error)
	// Discard forgets the changes held under an id, if any.
	Discard(id string)
}

// Scheduler decides which tables are copied, when and how.
// The source begins each copy, since only it knows where in its stream that can be.
type Scheduler interface {
	// Offer gives the scheduler the means to read tables by itself. It is called once, before the rest.
	Offer(chunker Chunker)
	// Wanted returns all tables that need a copy, by id. A snapshot that is open may take any of them that isn't Chunked.
	Wanted() []schema.TableID
	// Chunked reports whether the scheduler will read a wanted table through the [Chunker].
	Chunked(table schema.TableID) bool
	// Due returns the copies to begin now, in the order to try them. The source asks between transactions, at least four times a second.
	// While it says that its stream is behind, snapshots are held back for a while.
	Due(streamIsBehind bool) []DueCopy
	// NoteAttempt says how an attempt at due copies went.
	NoteAttempt(attempt Attempt)
	// RunPending lets the scheduler add and commit records of its own. The source calls it between transactions,
	// with nothing uncommitted: soon after [Chunker.Wake], and as the stream moves. It is cheap if nothing is due.
	RunPending() error
}

// DueCopy is a copy that the source is to begin.
type DueCopy struct {
	Table schema.TableID
	// Chunked says to make sure of the table's definition, and commit a CopyBegin. The scheduler then reads the rows.
	// For any other table the source opens a snapshot, streams up to the snapshot's own position, and calls [Copy].
	Chunked bool
	// Attempts counts the tries that have found the table busy, and TriedFor is the time since the first of them.
	Attempts int
	TriedFor time.Duration
}

// Attempt is the outcome of one try to begin the copies that were due. A table whose copy hasn't begun stays wanted.
type Attempt struct {
	// Busy are the tables that couldn't be copied just now, and are worth another try soon.
	Busy []schema.TableID
	// Failed says that another snapshot would fail as well just now.
	Failed bool
	// HeldStream, if set, is how long the stream stood still for the copy. The next snapshot waits as long again.
	HeldStream time.Duration
}

// Barriers is how somebody who waits for the source's head learns that the log has reached it.
type Barriers interface {
	// Barrier returns a number that rises when somebody waits, and starts above 0. The source asks
	// at least four times a second. On a new number it notes where its head is, and looks for changes
	// that its log doesn't carry, without the usual limits on their rate. Once it has
	// committed all up to there, it calls Reached with that number.
	Barrier() uint64
	// Reached answers a Barrier.
	Reached(barrier uint64) error
}

// Monitor takes what a source has to say to the user.
type Monitor interface {
	// Warn shows a warning in the status, in place of any with the same key,
	// until the next capture starts. An empty text takes it back.
	Warn(key, text string)
	// Lacks says which selected tables can't be captured until somebody acts, as a fault with its cure, or nil for none.
	// The other tables go on, but no target is in step.
	// It holds until the next call, and comes before the [Barriers.Reached] that it bears on.
	Lacks(err error)
	// Estimate says about how many rows the coming copy of a table has.
	Estimate(table schema.TableID, rows int64)
	// ReportLag is called about once a second, also while the log is full.
	ReportLag(LagSample)
}
