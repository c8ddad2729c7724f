package applier

import (
	"context"
	"slices"

	"rowrelay/schema"
)

// Owner is the pipeline that a feed comes from.
type Owner struct {
	// Log is the log's identity, 32 random hex digits.
	Log string
	// Pipeline is the name that the user knows the pipeline by.
	Pipeline string
	// Target is the name that the target had when it was added. It stays the same through renames.
	Target string
	// TakesOver is the user's permission to take the tables that another log has left behind, and fill them anew.
	TakesOver bool
	// StrictEvents has an event target refuse a change with a value that its events can't hold exactly.
	StrictEvents bool
	// OlderMayLead says that an earlier release may write to the target next, so the target must store nothing that it would misread.
	OlderMayLead bool
	// Fence rises with each leadership, and fits an int64. A database refuses
	// all writes under a lower fence than it has seen for this log.
	Fence uint64
}

// Feed is one target's view of a log. It has only the records that the target is to apply.
//
// A table's records start with a CopyBegin, and stop while the table is stale, which means that it waits for a new copy.
// So a copy may break off at any record, and a CopyBegin may come at any time, with a definition that is any number
// of versions ahead. The Define that drops a table always comes, even if the table is stale or was never copied.
//
// One goroutine at a time may call Next and Ready. Any goroutine may call the other methods.
type Feed interface {
	TopicStore
	Owner() Owner
	// Start must be called before Next.
	//
	// A database passes its checkpoint, or nil if it has none. If the checkpoint lies outside the log, every table is
	// copied again. After a rollback the database may call Start again, to get the same records once more.
	//
	// An event target passes nil, and resumes after the last position that it reported to Delivered.
	Start(checkpoint *schema.Position) error
	// Next waits for more records. An event target gets only committed ones. A database may get a large transaction's
	// first inserts, updates and deletes before the log has its commit. If that commit never comes, Next fails.
	Next(ctx context.Context) (Batch, error)
	// Ready reports whether the log has records that Next hasn't returned.
	Ready() bool
	// Delivered reports that the target durably has every record up to a position. For a database that is the end of a Commit.
	// A database also calls it when it has finished the work that an earlier run left pending. It then passes the
	// checkpoint that it gave to Start, or zero if that was nil.
	Delivered(position schema.Position)
	// Staged reports all the tables whose latest copy has begun in the database, but isn't complete in the table that
	// readers see. A database calls it before Start, and after each commit that changes the set, ahead of any Delivered.
	// A table counts as copied only once it is no longer listed.
	Staged(tables []schema.TableID)
	// Source returns a new view of the source, which its caller closes.
	Source() Source
	// Capturing reports whether the source is being read, with no error.
	Capturing() bool
	// LeavesOut reports whether this target gets none of a table's records just now, since it waits for a copy of the table.
	LeavesOut(table schema.TableID) bool
	// Warn shows a warning in the status, in place of any with the same key. An empty text removes it.
	Warn(key, text string)
	// Note adds to a count that is stored, and is shown until the table's next copy. The target calls it before it
	// commits the changes that it counts. A note's first count is durable when the call returns.
	Note(note Note) error
	// Waiting shows what a target that hasn't failed is waiting for, such as a lock. An empty text removes that,
	// and so does the end of the feed.
	Waiting(text string)
	// Stalled shows why a target that retries by itself makes no progress. The next Delivered removes that.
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
	// Seq is the last record that Count covers. If an earlier note with the same text had this Seq or a higher one,
	// the note is a repeat, and is not counted.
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

// Source is what a database may ask about its pipeline's source. It connects only when it is asked for triggers.
// One goroutine at a time may use it.
type Source interface {
	// Tables returns the latest definitions of the mirrored tables, which may be ahead of the feed.
	Tables() []*schema.Table
	// Triggers reads a table's triggers as they are now.
	Triggers(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error)
	Close()
}
