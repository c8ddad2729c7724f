// Package replicator is the contract between a source database and a change
// log. Its sub-packages turn PostgreSQL and MySQL into records.
package replicator

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// MaxRowSize is the most bytes that one row image may have. A source refuses a
// larger one by table and key.
const MaxRowSize = 256 << 20

// ErrPositionLost is in the chain of a Capture's error if the source no longer
// has the log's position, and only a resync can go on: a lost slot, a purged
// binlog, another history.
var ErrPositionLost = errors.New("the source can't resume where the log ends")

// ErrWentBack is an [ErrPositionLost] that time can hide: the source has another
// history than the log's, and may grow past the position. The pipeline stores it until a resync.
var ErrWentBack = fmt.Errorf("%w", ErrPositionLost)

// ErrLeftBehind is in the chain of an error about a slot that another log made,
// and that [State.TakesOver] would replace. The pipeline adds that cure.
var ErrLeftBehind = errors.New("left behind by another run")

// Source is a database whose changes can be captured. Making one does no I/O.
type Source interface {
	// Capture connects, resumes from what the log holds, and writes to it until
	// ctx ends or something fails. It doesn't retry: its caller calls it again,
	// maybe on another node, with a log that has dropped what wasn't durable.
	// It takes over whatever an earlier call still holds in the source.
	Capture(ctx context.Context, log Log) error
	// Check changes nothing. Its error joins all that would stop a new pipeline, and the report has what it learned nonetheless.
	Check(ctx context.Context) (Report, error)
	// Is reports whether a URL of the source's engine leads to the source itself and not to a clone of it. On PostgreSQL its database
	// must have the source's identity. A replica and its primary count as one. It needs both to be up, and changes neither.
	Is(ctx context.Context, url string) (bool, error)
	// Lineage says which pipelines write to the source. Any goroutine may call it, also during Capture.
	Lineage(ctx context.Context) (lineage.View, error)
	// Untraced returns the tables that some pipeline has made, and whose lineage the user may not read, each with the grant that would show it.
	Untraced(ctx context.Context) (map[schema.Name]string, error)
	// Footprint says what the things that a memo names mean for the source, in a sentence for the user. It is empty if there are none.
	Footprint(memo []byte) string
	// Triggers returns a reader, which connects when it has to.
	Triggers() TriggerReader
	// Leftovers names what stays in the source while nothing captures, and what
	// that costs, in a sentence for the user. It is empty if nothing does.
	Leftovers(memo []byte) string
	// Remove drops what Capture made in the source, and nothing else.
	Remove(ctx context.Context, memo []byte) error
	// Locate says where a position of this source's is, in the engine's own terms.
	Locate(position []byte) (Place, error)
}

// Report is what a check has learned of a source.
type Report struct {
	// Identity is as for [Log.Identify].
	Identity string
	Tables   []*schema.Table
	// Warnings say what would hurt, each with its cure.
	Warnings []string
	// Demand is what the source needs of limits that a target may share.
	Demand connlimit.Demand
	// OpenSampler connects, for as long as ctx lasts, to read those tables. It is nil if there are none.
	OpenSampler func(ctx context.Context) (Sampler, error)
}

// Place is a boundary between transactions in a source's own log.
type Place struct {
	// LSN is PostgreSQL's, and the others are MySQL's.
	LSN    uint64 `json:"lsn,omitempty"`
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
	GTIDs  string `json:"gtids,omitempty"`
}

// String is an LSN as PostgreSQL prints it, or FILE:OFFSET. It is empty for the zero place.
func (p Place) String() string {
	switch {
	case p.File != "":
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	case p.LSN != 0:
		return fmt.Sprintf("%X/%X", p.LSN>>32, uint32(p.LSN))
	}
	return ""
}

// Sighting is one look at the source's own log.
type Sighting struct {
	Head Place
	// Read is how far the stream has brought all that the source has committed. It reaches
	// Head on a quiet source, and stays where it is while the server holds the stream back.
	Read Place
	// Behind is how many of its bytes lie past the durable position, and Held how many PostgreSQL keeps for the slot.
	Behind, Held int64
}

// Handover is how to start in the place of another reader, such as Debezium. The
// tables are taken to be what they were where that one stopped.
type Handover struct {
	// From is where it stopped, if that is known.
	From Place
	// TakesSlot says to go on from PostgreSQL's slot if that exists.
	TakesSlot bool
	// The first copy is made only if these say so: at the source's head, and after the other reader.
	CopiesIfNew, CopiesIfResumed bool
}

// Copies reports whether the first copy is made.
func (h *Handover) Copies(resumed bool) bool {
	return resumed && h.CopiesIfResumed || !resumed && h.CopiesIfNew
}

// Options are a source's settings.
type Options struct {
	URL string
	// Pipeline is the pipeline's name: up to 40 of a-z, A-Z, 0-9, "_" and "-".
	Pipeline string
	Filter   Filter
	// Slot names PostgreSQL's replication slot. By default it is made from Pipeline.
	Slot string
	// Publication names a publication that a DBA keeps. By default rowrelay keeps its own.
	Publication string
	// CreatesPublication has rowrelay keep its own after all if that one doesn't
	// exist, and ExtendsPublication lets it add tables to one that does.
	CreatesPublication, ExtendsPublication bool
	// FullReplicaIdentity allows altering PostgreSQL tables that have no replica identity.
	FullReplicaIdentity bool
	// Scratch is a folder for files that have no name, on the log's disk.
	Scratch string
}

// State is what a log holds of its source when a capture starts.
type State struct {
	// Log is the log's identity, 32 random hex digits.
	Log string
	// Memo is the latest one given to [Log.Remember], or nil.
	Memo []byte
	// Position is that of the last durable commit. It is nil at first, and
	// after the user has given up a position that the source no longer has. The
	// source then starts at its head, replacing its own slot if need be, and
	// keeps the ids of the Tables that it still finds. All of them are wanted.
	Position []byte
	// TakesOver is the user's leave to replace a slot that another log has left behind.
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

// Log takes a source's records. One goroutine at a time may call its methods,
// but any may call those of [Monitor] and Durable. A method may block for as
// long as the log is full, and fails once the capture's context has ended.
//
// Nothing that is given to a log counts, or can be read, until the next Commit.
type Log interface {
	Monitor

	// Resume returns the state to start from.
	Resume() State
	// Identify says which database this is, before anything is changed in it.
	// The identity is what the engine's target computes for the same database. A clone has it too: see [Source.Is].
	// Identify fails if a target is this database, or refuses a new pipeline.
	Identify(identity string) error
	// Remember stores the source's memo at once, outside any transaction, and
	// returns when it is durable. It is for what must be known before the
	// source is changed, such as its identity and the name of its slot.
	Remember(memo []byte) error
	// SetExclusions has the next Commit store the source's record of what it keeps out, in place of any other.
	SetExclusions(record []byte)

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
	// Refresh is Stale for a table whose records still apply, though they may
	// not be all. Database targets go on getting them until the copy begins.
	Refresh(table schema.TableID, reason string)
	// Commit ends a transaction, after which capture would resume at position.
	// It doesn't wait for the disk. A nil position leaves the last one standing.
	// A commit of no records is cheap, and invisible to targets.
	Commit(position []byte) error
	// Rollback drops all since the last Commit.
	Rollback() error
	// Durable returns the latest position that a quorum has on disk. The source
	// may be told to forget up to there, and no further.
	Durable() []byte

	// Hold sets the row changes that follow aside under an id, up to the next
	// Commit, which makes them durable. It is for a prepared transaction.
	Hold(id string) error
	// Release appends the changes held under an id, if it is known, and forgets it.
	Release(id string) (known bool, err error)
	// Discard forgets the changes held under an id, if any.
	Discard(id string)

	// Wanted returns the tables that need a copy. The source asks between
	// transactions, at least four times a second. For those that aren't Sliced it
	// opens a snapshot, streams up to the snapshot's own position, and calls [Copy].
	Wanted() []schema.TableID
	// Offer gives the log the means to read tables by itself. It is called once, before Wanted.
	Offer(slicer Slicer)
	// Sliced reports whether the log will read a wanted table through the [Slicer],
	// once the source has made sure of its definition and committed a CopyBegin.
	Sliced(table schema.TableID) bool
	// Attend lets the log add and commit records of its own. The source calls it between transactions,
	// with nothing uncommitted: soon after Wake, and as the stream moves. It is cheap if nothing is due.
	Attend() error
	// Barrier returns a number that rises when somebody waits for the source's
	// head, and starts above 0. The source asks as often as for Wanted. On a new
	// number it notes where its head is, and looks for changes that its log
	// doesn't carry, without the usual limits on their rate. Once it has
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
	// The other tables go on, but no target is in step. It holds until the next call, and comes before the [Log.Reached] that it bears on.
	Lacks(refusal error)
	// Estimate says about how many rows the coming copy of a table has.
	Estimate(table schema.TableID, rows int64)
	// Sighted is called about once a second, also while the log is full.
	Sighted(Sighting)
}
