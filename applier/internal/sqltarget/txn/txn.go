// Package txn is a session's open transaction in the target. It holds row changes back to send them in bulk, and keeps them in order
// with the statements that are run meanwhile: each statement first sends all that is held. It knows nothing of the bookkeeping.
package txn

import (
	"errors"
	"slices"

	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/guard"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/loaders"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/search"
	"rowrelay/schema"
)

// ErrReplay makes the session roll back, and start the feed again at the checkpoint.
var ErrReplay = errors.New("the records since the checkpoint are applied again")

// Tx begins a transaction whenever one is needed. One goroutine at a time may use it.
type Tx struct {
	*connection.Conn
	guards  *guard.Guards
	search  *search.Search
	loaders *loaders.Pool

	begun bool
	batch rowbatch.Batch
	// truncations is a run of them that is held until it ends.
	truncations []truncation
	// seq is the last record taken. Those past sentAfter may have writes that are yet to be
	// sent, and those past committedAfter may be uncommitted.
	seq, sentAfter, committedAfter uint64
	// alone is the current record, if it is written by itself.
	alone *rowbatch.Change
	size  Size
	// touched are the tables that the transaction has changed.
	touched map[schema.TableID]bool
}

// Size is how much a transaction has taken.
type Size struct {
	// Unsent and Uncommitted are in bytes.
	Unsent, Uncommitted int
	Tables              int
}

// New returns an owner's transaction on a connection. The target is for further connections that load copies.
func New(conn *connection.Conn, names *naming.Names, target dialect.Dialect) *Tx {
	return &Tx{
		Conn:    conn,
		guards:  guard.New(conn.Engine()),
		search:  search.New(conn.Engine(), names.Spare(naming.Trace, 0)),
		loaders: loaders.NewPool(target, conn, checkpoint.NewFence(names)),
		touched: map[schema.TableID]bool{},
	}
}

// For returns another owner's transaction on the same connection. It can't load copies. Only one of the two may be open at a time.
func (tx *Tx) For(names *naming.Names) *Tx {
	return New(connection.New(tx.Context(), tx.Engine(), tx.Traits()), names, nil)
}

// Guards returns the modes in which tables are written.
func (tx *Tx) Guards() *guard.Guards { return tx.guards }

// Search returns the search for a refused change.
func (tx *Tx) Search() *search.Search { return tx.search }

// Loaders returns the further connections.
func (tx *Tx) Loaders() *loaders.Pool { return tx.loaders }

// IsOpen reports whether a transaction has begun.
func (tx *Tx) IsOpen() bool { return tx.begun }

// take returns all that is to be written, within a transaction.
func (tx *Tx) take() []*rowbatch.Write {
	tx.label(tx.alone)
	if len(tx.truncations) == 0 {
		tx.sentAfter = max(tx.seq, 1) - 1 // the last record may be only half applied
	}
	writes := tx.guards.Wrap(tx.batch.Take(), tx.seq)
	if !tx.begun {
		writes = slices.Concat(rowbatch.Statements(tx.Traits().Begin...), writes)
	}
	tx.begun = true
	tx.size.Unsent = 0
	return writes
}

// Flush sends all that is held in the background, while the session goes on folding.
func (tx *Tx) Flush() error {
	writes := tx.take()
	return tx.Launch(func() error { return tx.Write(writes...) })
}

// Sync sends all that is held, and leaves the connection free, in a transaction.
func (tx *Tx) Sync() error {
	writes := tx.take()
	if err := tx.Await(); err != nil {
		return err
	}
	return tx.Write(writes...)
}

// Ending is what a commit adds to the writes that are held.
type Ending struct {
	// Statements come after those writes.
	Statements []string
	// Checkpoint is the last write before the commit.
	Checkpoint *rowbatch.Write
	// HasNotes reports whether Report has something to do even before the rows are converted.
	HasNotes func() bool
	// Report is called once the target has taken the rows, before the commit. It may be left out if there is nothing to note.
	Report func() error
	// Done is called after the commit.
	Done func()
}

// LaunchCommit commits all that is held, in the background. It asks for the ending once nothing else can fail before that.
func (tx *Tx) LaunchCommit(ending func() Ending) error {
	if err := tx.EndTruncation(); err != nil {
		return err
	}
	tx.CheckTraced()
	tx.Enqueue(tx.search.EndTrace()...)
	loads := tx.takeLoads()
	end := ending()
	tx.Enqueue(end.Statements...)
	writes := tx.take()
	last := []*rowbatch.Write{end.Checkpoint, tx.check(rowbatch.Commit)}
	tx.begun = false
	tx.size.Uncommitted = 0
	tx.committedAfter = tx.seq
	clear(tx.touched)
	return tx.Launch(func() error {
		// The rows go ahead of the commit if there may be something to note between them.
		if len(loads) > 0 || end.HasNotes() || maySubstitute(writes) {
			if err := tx.loaders.Write(writes, loads); err != nil {
				return err
			}
			if err := end.Report(); err != nil {
				return err
			}
			writes = nil
		}
		if err := tx.Write(append(writes, last...)...); err != nil {
			return err
		}
		end.Done()
		return nil
	})
}

// takeLoads takes the writes for loaders out of the batch.
func (tx *Tx) takeLoads() (loads [][]*rowbatch.Write) {
	tx.label(nil)
	if tx.begun || tx.Traits().OneWriter {
		return nil
	}
	own, theirs := loaders.Split(tx.batch.Take())
	tx.batch.Add(own...)
	for _, w := range theirs {
		loads = append(loads, tx.guards.Wrap([]*rowbatch.Write{w}, tx.seq))
	}
	return loads
}

// maySubstitute reports whether substitutes may be counted while these writes are sent.
func maySubstitute(writes []*rowbatch.Write) bool {
	var seen *layout.Layout
	for _, w := range writes {
		if w.Layout == nil || w.Layout == seen {
			continue
		}
		seen = w.Layout
		if seen.MaySubstitute() {
			return true
		}
	}
	return false
}

// CommitPlain commits a transaction that doesn't move the checkpoint.
func (tx *Tx) CommitPlain() error {
	err := tx.Exec(rowbatch.Commit)
	tx.begun = false
	return err
}

// Rollback drops all since the last commit. The connection must be free.
func (tx *Tx) Rollback() error {
	tx.batch.Take()
	tx.truncations = nil
	tx.begun = false
	tx.search.EndTrace()
	return tx.Send(rowbatch.Rollback)
}

// Rewind forgets which records were taken, after a rollback, so that the feed can start again.
func (tx *Tx) Rewind() {
	tx.loaders.Close()
	clear(tx.touched)
	tx.size = Size{}
	tx.seq = 0
	tx.sentAfter = 0
	tx.committedAfter = 0
}
