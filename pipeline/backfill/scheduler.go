// Package backfill schedules every copy of a table's rows into the log: the first one, that for a new table or target, and a resync.
//
// A table with a key is read in chunks, beside the stream, with no lock and no long snapshot:
//
//  1. A window starts to keep the table's changes (window.go).
//  2. A worker reads the rows after the cursor's last key (worker.go), and takes a watermark of the source's log.
//  3. Once the stream has passed the watermark, the window's changes are applied to the chunk, which is then true at
//     the log's end. It is logged together with the cursor, so a copy goes on from there after a crash (cursor.go).
//
// Any other table is read by its source, in one snapshot at a position that the stream stops at.
// Package timetable says when a copy of either kind may begin.
//
// Only the capture's goroutine writes to the log. Others hand it tasks, which it runs between transactions (task.go).
package backfill

import (
	"context"
	"slices"
	"sync"
	"time"

	"rowrelay/pipeline/backfill/timetable"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// snapshotTimeout is how long a first copy waits for one snapshot of its tables before it goes by chunks.
const snapshotTimeout = 15 * time.Second

// Log is the capture's open transaction. It passes each record that it takes to [Scheduler.Observe].
type Log interface {
	// Table returns a table's latest definition, which may be from the open transaction, or nil.
	Table(id schema.TableID) *schema.Table
	Append(record *schema.Record) error
	Commit(position []byte) error
	// Committed returns the last record of the last transaction. Any goroutine may call it.
	Committed() uint64
}

// Options are what a scheduler works with.
type Options struct {
	State *state.State
	Log   Log
	// Delivered returns the last record that a target has, and Await returns once a condition on that and on the state holds.
	Delivered func(target string) uint64
	Await     func(ctx context.Context, holds func() bool) error
	Progress  *Progress
	// Warn shows a warning in place of any with the same key. An empty text clears it.
	Warn func(key, text string)
	// InOneSnapshot asks for all wanted tables to be read in one snapshot, so that an event target gets no change before its row.
	InOneSnapshot bool
}

// Scheduler implements [replicator.Scheduler] for one call of a source's Capture.
// Its methods are for the capture's goroutine, unless they say otherwise.
type Scheduler struct {
	*timetable.Timetable
	// ctx is the capture's.
	ctx       context.Context
	state     *state.State
	log       Log
	delivered func(target string) uint64
	await     func(ctx context.Context, holds func() bool) error
	progress  *Progress
	warn      func(key, text string)

	chunker replicator.Chunker
	workers sync.WaitGroup
	queue   queue
	tasks   chan *task
	// nextTask waits for its watermark.
	nextTask *task

	cursors *cursors
	windows windows
	// unchunked are the tables whose next copy takes one snapshot.
	unchunked map[schema.TableID]bool
	// abandoned has why copies were given up in the open transaction.
	abandoned map[schema.TableID]string

	inOneSnapshot  bool
	streamingSince time.Time
	// midSnapshot says that rows have been read since no copy was last under way.
	midSnapshot bool
	// lastRead is the table whose row was logged last.
	lastRead *tableProgress
}

// Load takes up the copies that can go on, and asks for the other unfinished ones again. The scheduler lasts as long as ctx.
func Load(ctx context.Context, options Options) (*Scheduler, error) {
	loaded, err := loadCursors(options.State)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{
		ctx:           ctx,
		state:         options.State,
		log:           options.Log,
		delivered:     options.Delivered,
		await:         options.Await,
		progress:      options.Progress,
		warn:          options.Warn,
		tasks:         make(chan *task, 4*replicator.MaxReaders),
		cursors:       loaded,
		unchunked:     map[schema.TableID]bool{},
		abandoned:     map[schema.TableID]string{},
		inOneSnapshot: options.InOneSnapshot,
		midSnapshot:   len(loaded.byTable) > 0,
	}
	s.Timetable = timetable.New(s)
	resumable := map[schema.TableID]uint64{}
	for id, c := range loaded.byTable {
		resumable[id] = c.Begin
		// The log may already hold as many chunks as a target should be behind.
		s.progress.start(id, c.Rows).due.Store(s.log.Committed())
		s.queue.push(c)
	}
	return s, s.state.Update(func(e *state.Edit) { e.RestartInterruptedCopies(resumable) })
}

// Offer starts the workers that read chunks.
func (s *Scheduler) Offer(chunker replicator.Chunker) {
	s.chunker = chunker
	for range replicator.Readers(replicator.MaxReaders) {
		w := &worker{scheduler: s}
		s.workers.Go(func() { w.run(s.ctx) })
	}
}

// Wait returns once the workers have ended, which they do with the scheduler's context.
func (s *Scheduler) Wait() { s.workers.Wait() }

// Wanted returns the tables that need a copy, but for those whose turn hasn't come.
func (s *Scheduler) Wanted() []schema.TableID {
	var wanted []schema.TableID
	s.state.View(func(v state.View) { wanted = v.Wanted() })
	return slices.DeleteFunc(wanted, func(id schema.TableID) bool {
		// A new copy would start again for the targets that are getting one.
		if s.cursors.byTable[id] != nil && s.isBeingCopied(id) {
			return true
		}
		return !s.inOneSnapshot && s.waitsForAncestor(id)
	})
}

// waitsForAncestor reports whether cascades reach a table through another that has yet to be copied in chunks.
// A target can't pass a cascade on through a table of which it has only a part.
func (s *Scheduler) waitsForAncestor(id schema.TableID) bool {
	return slices.ContainsFunc(s.Ancestors(s.log.Table(id)), func(id schema.TableID) bool {
		ancestor := s.log.Table(id)
		isAwaited := s.state.Holds(func(v state.View) bool { return v.AwaitsRows(id) })
		return isAwaited && ancestor.ForeignKeys != nil && s.canChunk(ancestor)
	})
}

// Chunked reports whether a wanted table is read in chunks.
func (s *Scheduler) Chunked(id schema.TableID) bool {
	return !s.inOneSnapshot && s.canChunk(s.log.Table(id))
}

func (s *Scheduler) canChunk(table *schema.Table) bool {
	if table == nil || table.Dropped || s.chunker == nil || s.unchunked[table.ID] {
		return false
	}
	return s.chunker.Sorts(table) && !slices.Contains(s.Ancestors(table), table.ID)
}

// Ancestors returns the tables from which cascades lead to one. It is among them if they form a ring.
func (s *Scheduler) Ancestors(table *schema.Table) (ancestors []schema.TableID) {
	for next := []*schema.Table{table}; len(next) > 0; next = next[1:] {
		for _, key := range next[0].ForeignKeys {
			parent := s.log.Table(key.Parent)
			if parent != nil && !slices.Contains(ancestors, parent.ID) {
				ancestors = append(ancestors, parent.ID)
				next = append(next, parent)
			}
		}
	}
	return ancestors
}

// endSnapshotWait lets tables go by chunks once the one snapshot is over, or seems not to come.
func (s *Scheduler) endSnapshotWait() {
	if !s.inOneSnapshot {
		return
	}
	if s.streamingSince.IsZero() {
		s.streamingSince = time.Now()
	}
	s.inOneSnapshot = len(s.Wanted()) > 0 && time.Since(s.streamingSince) < snapshotTimeout
}

func (s *Scheduler) isBeingCopied(id schema.TableID) bool {
	return s.state.Holds(func(v state.View) bool { return v.IsBeingCopied(id) })
}
