package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A slice enters the log in transactions of pieceSize, which targets can load side by side.
	pieceSize = 256 << 10
	// firstLimit is small, since nothing is known yet of the rows' size.
	firstLimit, keysAtOnce = 256, 200
	// slicesInFlight are read and not yet in the log, and slicesAhead in the log and not yet in a target.
	// The latter bounds how long other tables' changes wait behind a copy.
	slicesInFlight, slicesAhead = 2, 3
	// turnLength is how long one table has a reader before the next.
	turnLength = 5 * time.Second
	// maxSetbacks in a row make a table be copied in one snapshot.
	maxSetbacks = 8

	errCopyOver = setback("the copy has ended")
)

// turns are the copies that wait for a reader.
type turns struct {
	mu      sync.Mutex
	waiting []*bookmark
	pushed  signal
}

func (t *turns) push(b *bookmark) {
	defer t.pushed.raise()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, b)
}

// pop waits for a copy, and calls idle first if there is none. It returns nil when ctx ends.
func (t *turns) pop(ctx context.Context, idle func()) (b *bookmark) {
	take := func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		if b == nil && len(t.waiting) > 0 {
			b, t.waiting = t.waiting[0], t.waiting[1:]
		}
		return b != nil
	}
	if !take() {
		idle()
		_ = t.pushed.await(ctx, take)
	}
	return b
}

func (c *capture) Offer(slicer replicator.Chunker) {
	c.slicer = slicer
	c.pipeline.capture.Store(c)
	for range replicator.Readers(replicator.MaxReaders) {
		c.readers.Go(func() { (&copier{capture: c}).run(c.ctx) })
	}
}

// copier reads slices through one connection, which it has only while there is work.
type copier struct {
	capture *capture
	reader  replicator.Reader
}

func (r *copier) hangUp() {
	if r.reader != nil {
		r.reader.Close()
		r.reader = nil
	}
}

func (r *copier) run(ctx context.Context) {
	defer r.hangUp()
	c := r.capture
	for ctx.Err() == nil {
		b := c.turns.pop(ctx, r.hangUp)
		if b == nil {
			return
		}
		t := turn{copier: r, bookmark: b, started: time.Now()}
		if err := t.take(ctx); ctx.Err() == nil && !errors.Is(err, errCopyOver) {
			t.conclude(ctx, err)
			c.turns.push(b)
		} else {
			c.Warn(t.warningKey(), "")
		}
	}
}

// turn is a run of slices of one table, in one window.
type turn struct {
	*copier
	// bookmark's stored fields belong to the capture's goroutine.
	bookmark *bookmark
	started  time.Time

	window *window
	// after is the key that the next slice follows. A turn that has keys reads those rows instead.
	after schema.Row
	keys  []schema.Row
}

func (t *turn) warningKey() string { return fmt.Sprint("slices ", t.bookmark.Table) }

// conclude deals with a turn's outcome. A few failures are usual, as while a table is being altered.
func (t *turn) conclude(ctx context.Context, err error) {
	c, b := t.capture, t.bookmark
	if err == nil || isSetback(err) {
		b.failures = 0
		c.Warn(t.warningKey(), "")
		return
	}
	if t.window != nil {
		err = fmt.Errorf("copy %s: %w", t.window.table.Name, err)
	}
	t.hangUp()
	if b.failures++; fault.Of(err) != nil && t.window != nil {
		_ = c.send(ctx, nil, func(replicator.Place) error { return err })() // which ends the capture
	} else if b.failures > 2 {
		c.Warn(t.warningKey(), "a copy is held up, and is tried again: "+err.Error())
	}
	_ = sleep(ctx, min(time.Duration(b.failures)*100*time.Millisecond, time.Second))
}

func (t *turn) take(ctx context.Context) (err error) {
	c, b := t.capture, t.bookmark
	// While the stream is behind, a slice would only wait, and its window fill.
	if err := c.atHead(ctx, t.open); err != nil {
		return err
	}
	defer t.window.closed.Store(true)
	if t.reader == nil {
		reader, err := c.slicer.Open(ctx)
		if err != nil {
			return err
		}
		t.reader = reader
	}
	if t.keys != nil {
		return t.reread(ctx)
	}
	var flying []func() error
	defer func() {
		for _, wait := range flying {
			err = cmp.Or(err, wait())
		}
	}()
	for more := true; more && time.Since(t.started) < turnLength && t.awaitTargets(ctx); {
		if len(flying) == slicesInFlight {
			if err, flying = flying[0](), flying[1:]; err != nil {
				return err
			}
		}
		limit := cmp.Or(b.limit, firstLimit)
		s, err := c.read(ctx, t.reader, t.window.table, replicator.Span{After: t.after, Limit: limit + 1}, limit)
		if err != nil {
			return err
		}
		if more = s.more; more {
			if progress := c.pipeline.progress.of(b.Table); progress.estimate.Load() == 0 {
				progress.estimate.Store(max(1, t.reader.Estimate(ctx, t.window.table)))
			}
			b.limit, t.after = s.nextLimit(), new(keyer).of(t.window.table, s.rows[len(s.rows)-1])
		}
		flying = append(flying, c.send(ctx, s.head, func(at replicator.Place) error { return t.place(s, at) }))
	}
	return nil
}

// open says where the turn starts.
func (t *turn) open(replicator.Place) error {
	c, b := t.capture, t.bookmark
	table := c.latest(b.Table)
	switch {
	case c.bookmarks[b.Table] != b:
		return errCopyOver
	case !c.ledger.isUnderWay(b.Table):
		c.dropBookmark(b.Table)
	case b.setbacks >= maxSetbacks:
		c.copyWhole(b, "it changes too much to be read in slices")
	case !c.canSlice(table) || orderOf(table) != b.Order:
		c.abandon(b, "its key changed during its copy")
	default:
		t.window = &window{}
		if c.watch(t.window, table); !b.Through && len(b.rereads) < 5*keysAtOnce {
			t.after = bytes.Clone(b.After)
			return nil
		}
		for key := range b.rereads {
			if t.keys = append(t.keys, schema.Row(key)); len(t.keys) == min(keysAtOnce, cmp.Or(b.limit, firstLimit)) {
				break
			}
		}
		return nil
	}
	return cmp.Or(c.Commit(nil), error(errCopyOver))
}

// awaitTargets reports whether some target of the copy is near enough to be sent more, within the turn.
func (t *turn) awaitTargets(ctx context.Context) bool {
	p, progress := t.capture.pipeline, t.capture.pipeline.progress.of(t.bookmark.Table)
	ctx, cancel := context.WithDeadline(ctx, t.started.Add(turnLength))
	defer cancel()
	return p.delivered.await(ctx, func() (near bool) {
		p.ledger.read(func() {
			near = slices.ContainsFunc(p.deliveries, func(d *delivery) bool {
				return p.ledger.replicas[replicaKey{d.id, t.bookmark.Table}].underWay() && d.delivered.Load() >= progress.due.Load()
			})
		})
		return near
	}) == nil
}

func (t *turn) reread(ctx context.Context) error {
	c, b := t.capture, t.bookmark
	s, err := c.read(ctx, t.reader, t.window.table, replicator.Span{Keys: t.keys}, len(t.keys))
	if err != nil {
		return err
	}
	if s.more { // too large to be held
		b.limit = len(s.rows)
		return nil
	}
	return c.send(ctx, s.head, func(at replicator.Place) error { return t.place(s, at) })()
}

// place puts a slice into the log, and ends the copy after its last.
func (t *turn) place(s *slice, at replicator.Place) error {
	c, b, table := t.capture, t.bookmark, t.window.table
	if t.window.spoilt == "" && !c.ledger.isUnderWay(b.Table) {
		t.window.spoil(errRedefined)
	}
	doubted, err := t.window.update(s)
	if err != nil {
		if errors.Is(err, errTooBusy) && !t.window.closed.Swap(true) {
			b.setbacks++
		}
		return err
	}
	b.setbacks = 0
	for _, key := range doubted {
		c.addReread(b, key, c.committed.Load())
	}
	settled := slices.DeleteFunc(slices.Clone(t.keys), func(key schema.Row) bool { return b.rereads[string(key)] > s.from })
	ends := !s.more && len(settled) == len(b.rereads)
	rows := slices.DeleteFunc(s.rows, func(row schema.Row) bool { return row == nil })
	record := schema.Record{Op: schema.Read, Table: table, Origin: &schema.Origin{Time: s.taken, File: at.File}, Offset: at.LSN + at.Offset}
	for i, size := 0, 0; i < len(rows); i++ {
		record.After, record.Edge = rows[i], t.edge(ends && i == len(rows)-1)
		if err := c.Append(&record); err != nil {
			return err
		}
		if size += len(rows[i]); size >= pieceSize && i < len(rows)-1 {
			if size, err = 0, c.Commit(nil); err != nil {
				return err
			}
		}
	}
	for _, key := range settled {
		c.dropReread(b, string(key))
	}
	b.Through, c.moved[b] = b.Through || !s.more && t.keys == nil, true
	if ends && b.Through {
		if err := c.Append(&schema.Record{Op: schema.CopyEnd, Table: table}); err != nil {
			return err
		}
		return cmp.Or(c.Commit(nil), error(errCopyOver))
	}
	err = c.Commit(nil)
	c.pipeline.progress.of(b.Table).placed(c.committed.Load())
	return err
}

// edge returns the marks of the next row. The copies that overlap in time make up one snapshot.
func (t *turn) edge(last bool) (edge schema.Edge) {
	c, b := t.capture, t.bookmark
	if t.keys != nil {
		edge, last = schema.Reread, last && b.Through
	}
	if b.Rows == 0 {
		edge |= schema.FirstOfTable
	}
	if !c.midSnapshot {
		edge |= schema.FirstOfSnapshot
	}
	if c.midSnapshot = true; last {
		edge |= schema.LastOfTable
	}
	if last && len(c.bookmarks) == 1 && len(c.Wanted()) == 0 {
		edge |= schema.LastOfSnapshot
	}
	return edge
}
