// Package applier is the contract between a change log and a target. Its
// sub-packages turn records into writes.
package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/schema"
)

// Target is a place that gets a log's records. Making one does no I/O.
type Target interface {
	// Apply connects, and delivers the feed until ctx ends or something fails.
	// Its caller then calls it again with a new feed, maybe on another node.
	Apply(ctx context.Context, feed Feed) error
	// Check connects, and changes nothing. Its error joins all that would keep a pipeline's
	// tables from arriving, and each warning says what would hurt, with its cure.
	Check(ctx context.Context, pipeline string, tables []*schema.Table) (warnings []string, err error)
	// CheckRows connects if it has to, for a check of those tables' rows. The context bounds only the connecting.
	CheckRows(ctx context.Context, owner Owner, tables []*schema.Table) (RowCheck, error)
}

// Database is a target that keeps tables, and its own checkpoint with them.
// Any other target is an event target.
type Database interface {
	Target
	// Inspect connects, changes nothing, and returns the database's identity: what
	// the engine's source computes for the same database. It fails as Apply
	// would if it can't log in, or if the user may not create what it needs.
	Inspect(ctx context.Context) (identity string, err error)
	// CheckTriggers connects, changes nothing, and fails as Apply would for the triggers of the source's tables.
	CheckTriggers(ctx context.Context, pipeline string, source Source) error
	// Lacks connects, changes nothing, and returns the database's names for those of the tables that a pipeline would have to make.
	Lacks(ctx context.Context, pipeline string, tables []*schema.Table) ([]schema.Name, error)
	// Standing reads what is committed, on a new connection. It changes nothing, and doesn't wait for Apply.
	Standing(ctx context.Context, owner Owner) (Standing, error)
	// Audit connects, for as long as ctx lasts, to read the owner's tables.
	Audit(ctx context.Context, owner Owner) (Auditor, error)
	// Release deletes the owner's checkpoint and gives up its tables, which stay.
	Release(ctx context.Context, owner Owner) error
}

// Standing is what a database holds for an owner at one moment.
type Standing struct {
	// Checkpoint is nil if there is none. It is zero from the first connection until the first commit.
	Checkpoint *schema.Position
	// Missing are the owner's tables that are gone, were replaced, or have lost a column. Staged are as for [Feed.Staged].
	Missing, Staged []schema.TableID
}

// Owner is the pipeline that a feed comes from.
type Owner struct {
	// Log is the log's identity, 32 random hex digits.
	Log string
	// Pipeline is the name that the user knows it by. Target is the name that the
	// target had when it was added, which stays through renames.
	Pipeline, Target string
	// TakesOver is the user's leave to take the tables that another log has left behind, and fill them anew.
	TakesOver bool
	// StrictEvents has an event target refuse a change with a value that its events can't hold exactly.
	StrictEvents bool
	// OlderMayLead says that an earlier release may write the target next, so that nothing may be made there which it would misread.
	OlderMayLead bool
	// Fence rises with each leadership, and fits an int64. A database refuses
	// all writes under a lower fence than it has seen for this log.
	Fence uint64
}

// Feed is one target's view of a log. It holds only what the target is to
// apply: nothing of a table until a CopyBegin, and nothing while it is stale.
// So a copy may break off at any record, and a CopyBegin may come at any time,
// with a definition that is any number of versions ahead. A table's last
// Define, which drops it, comes even if it is stale or was never copied.
//
// One goroutine at a time may call Next and Ready. Any may call the rest.
type Feed interface {
	TopicKeeper
	Owner() Owner
	// Start is called before Next. A database passes its checkpoint, or nil if it
	// has none. If that lies outside the log, every table is copied again. After
	// a rollback it may call Start again, to get the same records once more.
	// An event target passes nil, and goes on from its last Delivered.
	Start(checkpoint *schema.Position) error
	// Next waits for more records. An event target gets only committed ones. A
	// database may get a large transaction's first inserts, updates and deletes
	// before the log has its commit; if that doesn't come, Next fails.
	Next(ctx context.Context) (Batch, error)
	// Ready reports whether the log has records that Next hasn't returned.
	Ready() bool
	// Delivered says that the target has all up to a position, for good. For a
	// database that is the end of a Commit. Once it has done its left-over work, a database
	// calls it with the checkpoint that it passed to Start, or with zero if that was nil.
	Delivered(position schema.Position)
	// Staged names all the tables whose latest copy has begun in the database, but isn't whole
	// where readers look. A database calls it before Start, and after each commit that changes
	// the set, ahead of any Delivered. So a table counts as whole only once it isn't named.
	Staged(tables []schema.TableID)
	// Source returns a new view of the source, which its caller closes.
	Source() Source
	// Capturing reports whether the source is being read, with no error.
	Capturing() bool
	// Stale reports whether a table's records are being left out.
	Stale(table schema.TableID) bool
	// Warn shows a warning in the status, in place of any with the same key.
	// An empty text takes it back.
	Warn(key, text string)
	// Note adds to a count that outlives the process, and is shown until the table's next copy.
	// It is called before the target commits what is counted, and a note's first count is durable when it returns.
	Note(note Note) error
	// Waiting shows what a target that hasn't failed has been waiting for, such
	// as a lock. An empty text takes it back, and so does the feed's end.
	Waiting(text string)
	// Stalled shows why a target that retries by itself is getting nowhere. The
	// next Delivered takes it back.
	Stalled(err error)
}

// Batch is a run of records, about half a megabyte of them, or one large row.
// It ends with a Commit, or else in the middle of a large transaction. It is
// never empty, and its memory is never reused.
type Batch struct {
	Epoch   uint64
	Records []schema.Record
}

// Note says how a table's rows or events differ from the source's.
type Note struct {
	Table schema.TableID
	// Text is a sentence for the user, with its cure. Notes with the same table and text share a count.
	Text  string
	Count uint64
	// Seq is the last record that Count covers. A note that doesn't pass the Seq
	// of the last one with its text is a repeat, and is not counted.
	Seq uint64
	// Records, if not nil, has the record of each thing counted, in order. It is for a note that may be a repeat in part.
	Records []uint64
}

// CountAfter returns how much of the count is new, given the Seq of the last note with its text.
func (n Note) CountAfter(seq uint64) uint64 {
	if n.Seq <= seq {
		return 0
	}
	repeated, _ := slices.BinarySearch(n.Records, seq+1)
	return n.Count - uint64(repeated)
}

// ErrLeftBehind is in the chain of an error about tables that another log owns
// or has owned, and that [Owner.TakesOver] would get. The pipeline adds that cure.
var ErrLeftBehind = errors.New("left behind by another run")

// Fenced is the error of a database that has seen a higher fence for this log.
type Fenced struct {
	Fence uint64
}

func (e *Fenced) Error() string { return "a newer leader has taken over the target" }

// TableError is a refusal of a table as a whole: of its definition, its copy, or
// the merge of that copy. No single change can be skipped to get past it.
type TableError struct {
	Table schema.TableID
	Err   error
}

func (e *TableError) Error() string { return e.Err.Error() }

func (e *TableError) Unwrap() error { return e.Err }

// NeedsCopy is the error of a database that can't bring tables up to date from
// the records. They are marked stale, and Apply is called again at once.
type NeedsCopy struct {
	Tables []schema.TableID
	// Reason is shown beside the tables' names.
	Reason string
	// Else, if set, is the error that stands in place of a further copy, if the one under way was made for the same reason.
	Else error
}

func (e *NeedsCopy) Error() string {
	return fmt.Sprintf("%d tables need a new copy: %s", len(e.Tables), e.Reason)
}

// Refusal is the error of a target that won't take one change, but would take others.
type Refusal struct {
	Err error
	// Seq is the change's record, which may be in a large transaction that has no commit yet. A database has
	// committed the transactions before it, and wraps the refusal of a copy's row in a [TableError].
	Seq uint64
	// Part is the record's own.
	Part uint64
}

func (e *Refusal) Error() string { return e.Err.Error() }

func (e *Refusal) Unwrap() error { return e.Err }
