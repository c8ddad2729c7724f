// Package applier is the contract between a change log and a target. Its sub-packages turn records into writes.
//
// A target's package exports a [Driver], which opens a [Target]. The pipeline calls Apply with a [Feed], from which the
// target takes records, and to which it reports its progress. The errors in errors.go tell the pipeline how to go on.
package applier

import (
	"context"

	"rowrelay/internal/connlimit"
	"rowrelay/schema"
)

// Target is anything that gets a log's records. Making one does no I/O.
type Target interface {
	// Apply connects, and delivers the feed until ctx ends or something fails.
	// Its caller then calls it again with a new feed, maybe on another node.
	Apply(ctx context.Context, feed Feed) error
	// Check connects, and changes nothing. Its error joins everything that would keep the tables from being delivered.
	// Each warning names a lesser problem, and its cure.
	Check(ctx context.Context, pipeline string, tables []*schema.Table) (warnings []string, err error)
	// CheckRows connects if it has to, for a check of those tables' rows. The context bounds only the connecting.
	CheckRows(ctx context.Context, owner Owner, tables []*schema.Table) (RowCheck, error)
}

// Database is a target that keeps tables, and its own checkpoint with them.
// Any other target is an event target.
type Database interface {
	Target
	// Inspect connects, changes nothing, and returns the database's identity, which equals the one that a source reports
	// for the same database. It fails as Apply would if it can't log in, or if the user may not create what it needs.
	Inspect(ctx context.Context) (identity string, err error)
	// CheckTriggers connects, changes nothing, and fails as Apply would for the triggers of the source's tables.
	CheckTriggers(ctx context.Context, pipeline string, source Source) error
	// Lacks connects, changes nothing, and returns the database's names for those of the tables that a pipeline would have to make.
	Lacks(ctx context.Context, pipeline string, tables []*schema.Table) ([]schema.Name, error)
	// Standing reads the owner's committed checkpoint and the state of its tables, on a new connection.
	// It changes nothing, and doesn't wait for Apply.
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
	// Missing are the owner's tables that are gone, were replaced, or have lost a column.
	Missing []schema.TableID
	// Staged are the tables whose copy isn't complete yet, as for [Feed.Staged].
	Staged []schema.TableID
}

// Limited is a target whose server may limit connections.
type Limited interface {
	// Demand connects, changes nothing, and says how many connections the target needs, and which limits it is under.
	Demand(ctx context.Context) (connlimit.Demand, error)
}
