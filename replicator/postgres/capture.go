package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/schema"
)

const (
	// tick is how often a quiet capture looks at what else there is to do.
	tick = 200 * time.Millisecond
	// idleCommitInterval limits the commits that only move the position.
	idleCommitInterval = time.Second
)

// capture is one call of Capture. Its fields belong to the goroutine that reads the stream, unless they are atomic.
type capture struct {
	options replicator.Options
	config  *pgx.ConnConfig
	memo    memo
	log     replicator.Host
	group   *errgroup.Group
	watcher *watcher
	keeper  *keeper
	lookout *lookout
	loan    *loan
	readers *readers.Pool
	wire    atomic.Pointer[wire]
	woken   atomic.Bool
	// heard rises with each sign of life from the source.
	heard atomic.Int64

	// at is how far the stream has been read, and logged the part of that which was committed to the log.
	at       position
	logged   lsn
	loggedAt time.Time
	nextTick time.Time
	// retracing comes before the rest of the stream.
	retracing  *retracing
	confirming confirming

	tables     map[uint32]*table
	relations  map[uint32]*relation
	exclusions *exclusions
	// announced is the relation of the last message, if that was a relation message.
	announced *relation
	// origin is the open transaction's, and nil between transactions.
	origin *schema.Origin
	// begun is the last transaction that the stream opened.
	begun witness
	rows  rowWriter
	// evaluator computes generated columns.
	evaluator extra

	schemas settling
	copies  copying
	slicer  *slicer
	// barrier is the latest one. sent says that the keeper has it.
	barrier barrier
	sent    bool
}

func (s *source) newCapture(log replicator.Host) *capture {
	m := memo{Version: formatVersion, Log: log.Resume().Log, Slot: s.options.Slot, Publication: s.options.Publication}
	c := &capture{options: s.options, config: s.configFor(m), memo: m, log: log, tables: map[uint32]*table{}, relations: map[uint32]*relation{}}
	c.slicer = &slicer{source: s, capture: c, writers: map[publishedTable][]uint32{}}
	c.watcher, c.readers, c.loan = &watcher{memo: m}, readers.New(log), &s.loan
	c.evaluator = extra{config: evaluatorConfig(c.config), readers: c.readers}
	c.lookout = &lookout{log: log, watcher: c.watcher, readers: c.readers, retention: retention{heard: &c.heard}}
	c.keeper = &keeper{options: s.options, memo: m, config: c.config, monitor: log, watcher: c.watcher,
		own: extra{config: c.config, readers: c.readers}, stirred: make(chan struct{}, 1), asked: make(chan barrier, 1)}
	return c
}

func (c *capture) connect(ctx context.Context, state replicator.State) (err error) {
	if err := c.watcher.open(ctx, c.config); err != nil {
		return err
	}
	c.keeper.conn = c.watcher.conn
	if err := c.openExclusions(ctx, state); err != nil {
		return err
	}
	err = c.choosePublication(ctx, state)
	c.watcher.memo, c.keeper.memo = c.memo, c.memo
	return err
}

func (s *source) Capture(ctx context.Context, log replicator.Host) error {
	c, state := s.newCapture(log), log.Resume()
	defer c.close()
	if err := c.restore(state.Tables); err != nil {
		return err
	}
	if err := c.connectInPlaceOfEarlier(ctx, state); err != nil {
		return err
	}
	demand, err := c.watcher.demand(ctx)
	if err != nil {
		return err
	}
	if err := c.readers.Admit(demand, state); err != nil {
		return err
	}
	if err := c.slicer.unseen.inherit(ctx, c.watcher.conn); err != nil {
		return fmt.Errorf("list the source's open transactions: %w", err)
	}
	log.Offer(c.slicer)
	group, running := errgroup.WithContext(ctx)
	c.group = group
	defer c.loan.end()
	group.Go(func() error { return c.watch(running) })
	group.Go(func() error { return c.run(running, state) })
	err = s.explainSetting(ctx, group.Wait())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if fault.Of(err) != nil && state.Position != nil {
		c.lookout.warnOfStoppedSlot(ctx)
	}
	return err
}

func (c *capture) close() {
	if w := c.wire.Load(); w != nil {
		_ = w.conn.Close()
	}
	if o := c.copies.opening; o != nil && o.snapshot != nil {
		hangUp(o.snapshot.conn)
	}
	c.readers.Release()
	hangUp(c.evaluator.conn)
	hangUp(c.keeper.own.conn)
	hangUp(c.watcher.conn)
}

func (c *capture) run(ctx context.Context, state replicator.State) error {
	sender, err := c.start(ctx, state)
	if err != nil {
		return err
	}
	if err := c.stream(ctx, sender, c.retracing.from, 0); err != nil {
		return err
	}
	c.group.Go(func() error { return c.report(ctx) })
	c.group.Go(func() error { return c.confirm(ctx) })
	for {
		message, err := c.wire.Load().next()
		if err != nil {
			return c.explainStreamError(err)
		}
		if !c.retracing.done.Load() {
			if err := c.retrace(message); err != nil {
				return err
			}
		}
		if c.retracing.done.Load() {
			if err := c.handle(ctx, message); err != nil {
				return err
			}
		}
		if err := c.restartIfDue(ctx, message); err != nil {
			return err
		}
	}
}

// explainStreamError tells the refusals that would come again at the same place from outages.
func (c *capture) explainStreamError(err error) error {
	switch {
	case pgdb.Code(err) == pgdb.UndefinedObject && pgdb.Routine(err) == "get_publication_oid":
		return c.lostPublication(c.memo.publications()[0])
	case pgdb.IsBadText(err):
		return lost(fmt.Errorf("a change after %s has text with no form in UTF-8: %w", c.at.lsn, err),
			c.resyncCure()+", which names the table if it still has that text")
	}
	return err
}

// startKeeper ends the time in which the stream's goroutine has the watcher's connection to itself.
func (c *capture) startKeeper(ctx context.Context) {
	c.loan.begin(ctx, c)
	c.lookout.read.Store(uint64(c.at.lsn))
	c.group.Go(func() error { return c.lookout.run(ctx) })
	c.group.Go(func() error { return c.keeper.run(ctx, c.wake) })
}

// wake brings the next tick forward. Any goroutine may call it.
func (c *capture) wake() {
	c.woken.Store(true)
	if w := c.wire.Load(); w != nil {
		_ = w.conn.SetReadDeadline(time.Now()) // a closed connection fails its reader anyway
	}
}

// handle takes a message of the stream, or nil if none came in time.
func (c *capture) handle(ctx context.Context, message []byte) error {
	r := reader{rest: message}
	switch r.byte() {
	case 'w':
		offset := r.uint64()
		r.uint64() // the end of the server's WAL
		r.uint64() // its clock
		return c.decode(ctx, &r, offset)
	case 'k':
		// Inside a transaction this says nothing of what has been sent.
		if sent := lsn(r.uint64()); c.origin == nil && sent > c.at.lsn {
			c.at.lsn = sent
			c.keeper.stir()
		}
	}
	if c.origin != nil {
		return c.wire.Load().conn.SetReadDeadline(time.Now().Add(tick))
	}
	return c.between(ctx, message == nil)
}

func (c *capture) decode(ctx context.Context, r *reader, offset uint64) error {
	announced := c.announced
	c.announced = nil
	kind := r.byte()
	if (c.origin == nil) != (kind == 'B') {
		return errMalformed
	}
	// No position is committed inside a transaction. One without changes is no witness, since not every release sends those.
	if kind == 'I' || kind == 'U' || kind == 'D' || kind == 'T' {
		c.at.last = c.begun
	}
	switch kind {
	case 'B':
		begun := r.begin()
		if err := r.err(); err != nil {
			return err
		}
		if err := c.before(ctx, begun.commit); err != nil {
			return err
		}
		c.origin = &schema.Origin{
			Time: time.UnixMicro(begun.micros).UTC(), Transaction: uint64(begun.xid), PreviousCommit: uint64(c.at.commit),
		}
		c.begun, c.rows.wrote = begun, false
		c.copies.lastCommit, c.copies.streamed = begun.commit, c.origin.Time
	case 'C':
		r.byte()   // flags
		r.uint64() // the start of the commit record
		if end := lsn(r.uint64()); r.err() == nil {
			return c.finish(ctx, end)
		}
	case 'R':
		c.announced = r.relation()
		c.relations[c.announced.oid] = c.announced
	case 'I':
		return c.logChange(ctx, schema.Insert, r, offset, announced)
	case 'U':
		return c.logChange(ctx, schema.Update, r, offset, announced)
	case 'D':
		return c.logChange(ctx, schema.Delete, r, offset, announced)
	case 'T':
		return c.logTruncate(ctx, r, offset)
	case 'Y', 'O': // a type's name, and a replication origin
	default:
		return fmt.Errorf("the source sent a replication message of the unknown kind %q", kind)
	}
	return r.err()
}

// before does what must precede the transaction that commits at a position.
func (c *capture) before(ctx context.Context, commit lsn) error {
	if err := c.awaitSnapshot(ctx, commit); err != nil {
		return err
	}
	c.at.lsn = max(c.at.lsn, commit)
	return c.between(ctx, false)
}

func (c *capture) finish(ctx context.Context, end lsn) error {
	if err := c.flushRows(ctx); err != nil {
		return err
	}
	xid := uint32(c.origin.Transaction)
	c.origin, c.at.lsn = nil, max(c.at.lsn, end)
	c.keeper.stir()
	if c.rows.wrote {
		c.slicer.unseen.add(xid)
		c.at.commit = end
		return c.commit()
	}
	return nil
}

func (c *capture) commit() error {
	c.logged, c.loggedAt = c.at.lsn, time.Now()
	c.exclusions.save()
	return c.log.Commit(c.at.encode())
}

// between does what can only be done outside a transaction.
func (c *capture) between(ctx context.Context, due bool) error {
	c.lookout.read.Store(uint64(c.at.lsn))
	if now := time.Now(); due || c.woken.Load() || now.After(c.nextTick) {
		c.nextTick = now.Add(tick)
		if err := c.wire.Load().conn.SetReadDeadline(c.nextTick); err != nil {
			return err
		}
		c.woken.Store(false)
		if err := c.onTick(ctx); err != nil {
			return err
		}
	}
	if err := c.settleIfPassed(); err != nil {
		return err
	}
	if err := c.copyIfPassed(ctx); err != nil {
		return err
	}
	if err := c.log.RunPending(); err != nil {
		return err
	}
	return c.answerBarrier()
}

func (c *capture) onTick(ctx context.Context) error {
	c.evaluator.shed()
	c.noteBarrier()
	c.sendBarrier()
	if err := c.chooseView(ctx); err != nil {
		return err
	}
	if c.markUnpublishedChanges(c.keeper.counted.Load(), paced) || c.at.lsn > c.logged && time.Since(c.loggedAt) >= idleCommitInterval {
		if err := c.commit(); err != nil {
			return err
		}
	}
	c.slicer.unseen.forget(c.watcher.latest.Load().snapshot)
	c.openSnapshotIfWanted(ctx)
	return c.beginSlices(ctx)
}

func (c *capture) noteBarrier() {
	if number := c.log.Barrier(); number != c.barrier.number {
		c.barrier, c.sent = barrier{number: number, noted: time.Now()}, false
	}
}

func (c *capture) sendBarrier() {
	if c.sent {
		return
	}
	for _, t := range c.tables {
		// A copy that began after the barrier has all that the statistics could tell of.
		c.barrier.patient = c.barrier.patient || t.def.InsertsOnly && t.counted.Before(c.barrier.noted)
	}
	select {
	case c.keeper.asked <- c.barrier:
		c.sent = true
	default:
	}
}

func (c *capture) answerBarrier() error {
	b := c.keeper.answered.Load()
	if b == nil || c.schemas.settled == nil || c.schemas.settled.serial < b.view.serial {
		return nil
	}
	c.keeper.answered.CompareAndSwap(b, nil)
	if b.patient {
		c.markUnpublishedChanges(b.counts, unpaced)
	}
	if err := c.commit(); err != nil {
		return err
	}
	c.copies.notBefore = time.Time{}
	return c.log.Reached(b.number)
}
