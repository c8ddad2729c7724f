// Package replicator is the contract between a source database and a change
// log. Its sub-packages turn PostgreSQL and MySQL into records.
package replicator

import (
	"cmp"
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
// Users aren't expected to know of logs, so the text calls that one a run.
var ErrLeftBehind = errors.New("left behind by another run")

// Source is a database whose changes can be captured. Making one does no I/O.
type Source interface {
	// Capture connects, resumes from what the log holds, and writes to it until
	// ctx ends or something fails. It doesn't retry: its caller calls it again,
	// maybe on another node, with a log that has dropped what wasn't durable.
	// It takes over whatever an earlier call still holds in the source.
	Capture(ctx context.Context, host Host) error
	// Check changes nothing. Its error joins all that would stop a new pipeline, and the report has what it learned nonetheless.
	Check(ctx context.Context) (Report, error)
	// Is reports whether a URL of the source's engine leads to the source itself and not to a clone of it. On PostgreSQL its database
	// must have the source's identity. A replica and its primary count as one. It needs both to be up, and changes neither.
	Is(ctx context.Context, url string) (bool, error)
	// Lineage says which pipelines write to the source. Any goroutine may call it, also during Capture.
	Lineage(ctx context.Context) (lineage.View, error)
	// Untraced returns the tables that some pipeline has made, and whose lineage the user may not read,
	// each with the grant that would show it.
	Untraced(ctx context.Context) (map[schema.Name]string, error)
	// Footprint tells the user in a sentence what Capture has made in the source, such as a slot, and what that means for
	// the source. The metadata is from [Registry.Remember]. The text is empty if nothing was made.
	Footprint(metadata []byte) string
	// Triggers returns a reader, which connects when it has to.
	Triggers() TriggerReader
	// Leftovers names what stays in the source while nothing captures, and what
	// that costs, in a sentence for the user. It is empty if nothing does.
	Leftovers(metadata []byte) string
	// Remove drops what Capture made in the source, and nothing else.
	Remove(ctx context.Context, metadata []byte) error
	// Locate says where a position of this source's is, in the engine's own terms.
	Locate(position []byte) (Place, error)
}

// Report is what a check has learned of a source.
type Report struct {
	// Identity is as for [Registry.Identify].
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

// LagSample is one look at the source's own log.
type LagSample struct {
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

// Compare orders two places of one server's log.
func (p Place) Compare(other Place) int {
	// A binlog file's number may grow by a digit.
	files := cmp.Or(cmp.Compare(len(p.File), len(other.File)), cmp.Compare(p.File, other.File))
	return cmp.Or(cmp.Compare(p.LSN, other.LSN), files, cmp.Compare(p.Offset, other.Offset))
}
