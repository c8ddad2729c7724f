package backfill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"rowrelay/pipeline/internal/retryable"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A chunk enters the log in transactions of this size, which targets can load side by side.
	transactionSize = 256 << 10
	// firstLimit is the rows of a copy's first chunk. It is small, since nothing is known yet of their size.
	firstLimit = 256
	// chunksInFlight may be read and not yet in the log.
	chunksInFlight = 2
	// turnLength is how long one table has a worker before the next.
	turnLength = 5 * time.Second
	// maxBusyTurns in a row make a table be copied in one snapshot.
	maxBusyTurns = 8
	// rereadBacklog is how many keys may wait to be read again while the cursor moves on.
	rereadBacklog = 5 * KeysAtOnce
)

const errCopyOver = retryable.Error("the copy has ended")

// turn is a run of chunks of one table, in one window. Its methods that take a place are tasks.
type turn struct {
	scheduler *Scheduler
	cursor    *cursor
	started   time.Time

	window *window
	// after is the key that the next chunk follows. A turn that has keys reads those rows instead.
	after schema.Row
	keys  []schema.Row
}

func (t *turn) run(ctx context.Context, connect func(context.Context) (replicator.Reader, error)) error {
	// While the stream is behind, a chunk would only wait, and its window fill.
	if err := t.scheduler.DoAtHead(ctx, t.open); err != nil {
		return err
	}
	defer t.window.closed.Store(true)
	reader, err := connect(ctx)
	if err != nil {
		return err
	}
	if t.keys != nil {
		return t.reread(ctx, reader)
	}
	inFlight, err := t.readOn(ctx, reader)
	for _, wait := range inFlight {
		outcome := wait()
		if err == nil {
			err = outcome
		}
	}
	return err
}

// open says where the turn starts, or ends the copy if it can't go on.
func (t *turn) open(replicator.Place) error {
	s := t.scheduler
	c := t.cursor
	table := s.log.Table(c.Table)
	switch {
	case s.cursors.byTable[c.Table] != c:
		return errCopyOver
	case !s.isBeingCopied(c.Table):
		s.dropCursor(c.Table)
		return t.commitEnd()
	case c.busyTurns >= maxBusyTurns:
		s.copyInOneSnapshot(c.Table, "it changes too much to be read in slices")
		return t.commitEnd()
	case !s.canChunk(table) || orderOf(table) != c.Order:
		s.abandon(c.Table, "its key changed during its copy")
		return t.commitEnd()
	}
	t.window = &window{}
	s.windows.open(t.window, table, s.Ancestors(table))
	if !c.Done && len(c.rereads) < rereadBacklog {
		t.after = bytes.Clone(c.After)
		return nil
	}
	for key := range c.rereads {
		t.keys = append(t.keys, schema.Row(key))
		if len(t.keys) == min(KeysAtOnce, t.limit()) {
			break
		}
	}
	return nil
}

func (t *turn) limit() int { return cmp.Or(t.cursor.limit, firstLimit) }

func (t *turn) commitEnd() error {
	if err := t.scheduler.log.Commit(nil); err != nil {
		return err
	}
	return errCopyOver
}

// readOn reads chunks from the cursor on, and returns what waits for those that have yet to enter the log.
func (t *turn) readOn(ctx context.Context, reader replicator.Reader) (inFlight []func() error, _ error) {
	s := t.scheduler
	table := t.window.table
	for more := true; more && time.Since(t.started) < turnLength && t.awaitTargets(ctx); {
		if len(inFlight) == chunksInFlight {
			if err := inFlight[0](); err != nil {
				return inFlight[1:], err
			}
			inFlight = inFlight[1:]
		}
		// The extra row tells whether any follow.
		c, err := s.readChunk(ctx, reader, table, replicator.Span{After: t.after, Limit: t.limit() + 1}, t.limit())
		if err != nil {
			return inFlight, err
		}
		more = c.more
		if more {
			if progress := s.progress.of(table.ID); progress.estimate.Load() == 0 {
				progress.estimate.Store(max(1, reader.Estimate(ctx, table)))
			}
			t.cursor.limit = c.nextLimit()
			t.after = KeyOf(table, c.rows[len(c.rows)-1])
		}
		inFlight = append(inFlight, t.submit(ctx, c))
	}
	return inFlight, nil
}

// awaitTargets reports whether, within the turn, some target of the copy is near enough to be sent more.
func (t *turn) awaitTargets(ctx context.Context) bool {
	s := t.scheduler
	id := t.cursor.Table
	progress := s.progress.of(id)
	isNear := func(v state.View) bool {
		for target := range v.Targets() {
			if v.TargetTable(target.ID, id).IsCopying() && s.delivered(target.ID) >= progress.due.Load() {
				return true
			}
		}
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, t.started.Add(turnLength))
	defer cancel()
	return s.await(ctx, func() bool { return s.state.Holds(isNear) }) == nil
}

func (t *turn) reread(ctx context.Context, reader replicator.Reader) error {
	c, err := t.scheduler.readChunk(ctx, reader, t.window.table, replicator.Span{Keys: t.keys}, len(t.keys))
	if err != nil {
		return err
	}
	if c.more { // they are too large to be held, so the next turn asks for fewer
		t.cursor.limit = len(c.rows)
		return nil
	}
	return t.submit(ctx, c)()
}

func (t *turn) submit(ctx context.Context, c *chunk) (wait func() error) {
	return t.scheduler.submit(ctx, c.head, func(at replicator.Place) error { return t.write(c, at) })
}

// write puts a chunk into the log, and ends the copy after its last.
func (t *turn) write(read *chunk, at replicator.Place) error {
	s := t.scheduler
	c := t.cursor
	if err := t.update(read); err != nil {
		return err
	}
	// A key that has been doubted again since the read stays a reread.
	reread := slices.DeleteFunc(slices.Clone(t.keys), func(key schema.Row) bool { return c.rereads[string(key)] > read.from })
	isLast := !read.more && len(reread) == len(c.rereads)
	if err := t.writeRows(read, at, isLast); err != nil {
		return err
	}
	for _, key := range reread {
		s.cursors.dropReread(c, string(key))
	}
	if !read.more && t.keys == nil {
		c.Done = true
	}
	s.cursors.moved[c] = true
	if isLast && c.Done {
		if err := s.log.Append(&schema.Record{Op: schema.CopyEnd, Table: t.window.table}); err != nil {
			return err
		}
		return t.commitEnd()
	}
	err := s.log.Commit(nil)
	s.progress.of(c.Table).logged(s.log.Committed())
	return err
}

// update brings a chunk up to the log's end, and notes the rows that have to be read again.
func (t *turn) update(read *chunk) error {
	s := t.scheduler
	c := t.cursor
	if t.window.err == nil && !s.isBeingCopied(c.Table) {
		t.window.fail(ErrRedefined)
	}
	uncertain, err := t.window.update(read)
	if err != nil {
		// Each chunk in flight fails alike, and the turn counts once.
		if errors.Is(err, errTooBusy) && !t.window.closed.Swap(true) {
			c.busyTurns++
		}
		return err
	}
	c.busyTurns = 0
	for _, key := range uncertain {
		s.cursors.addReread(c, key, s.log.Committed())
	}
	return nil
}

// writeRows leaves the last transaction open.
func (t *turn) writeRows(read *chunk, at replicator.Place, isLastChunk bool) error {
	log := t.scheduler.log
	rows := read.remainingRows()
	record := schema.Record{
		Op:     schema.Read,
		Table:  t.window.table,
		Origin: &schema.Origin{Time: read.taken, File: at.File},
		Offset: at.LSN + at.Offset,
	}
	size := 0
	for i, row := range rows {
		isLastRow := i == len(rows)-1
		record.After = row
		record.Edge = t.nextEdge(isLastChunk && isLastRow)
		if err := log.Append(&record); err != nil {
			return err
		}
		size += len(row)
		if size >= transactionSize && !isLastRow {
			if err := log.Commit(nil); err != nil {
				return err
			}
			size = 0
		}
	}
	return nil
}

// nextEdge returns the marks of the next row. The copies that overlap in time make up one snapshot.
func (t *turn) nextEdge(isLast bool) (edge schema.Edge) {
	s := t.scheduler
	if t.keys != nil {
		edge = schema.Reread
		isLast = isLast && t.cursor.Done
	}
	if t.cursor.Rows == 0 {
		edge |= schema.FirstOfTable
	}
	if !s.midSnapshot {
		edge |= schema.FirstOfSnapshot
		s.midSnapshot = true
	}
	if isLast {
		edge |= schema.LastOfTable
	}
	if isLast && len(s.cursors.byTable) == 1 && len(s.Wanted()) == 0 {
		edge |= schema.LastOfSnapshot
	}
	return edge
}
