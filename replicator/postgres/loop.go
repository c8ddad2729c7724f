package postgres

import (
	"context"
	"fmt"
	"time"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/stream"
	"rowrelay/schema"
)

// idleCommitInterval limits the commits that only move the position.
const idleCommitInterval = time.Second

// run starts the capture, and then reads the stream until something fails.
func (c *capture) run(ctx context.Context, state replicator.State) error {
	if err := c.start(ctx, state); err != nil {
		return err
	}
	c.group.Go(func() error { return c.stream.Report(ctx) })
	c.group.Go(func() error { return c.stream.Confirm(ctx) })
	for {
		message, err := c.stream.Next()
		if err != nil {
			return c.explainStreamError(err)
		}
		if err := c.handle(ctx, message); err != nil {
			return err
		}
		if err := c.stream.Handled(ctx, message, c.at.LSN, c.inTransaction); err != nil {
			return err
		}
	}
}

// explainStreamError tells the refusals that would come again at the same position from outages.
func (c *capture) explainStreamError(err error) error {
	switch {
	case pgdb.Code(err) == pgdb.UndefinedObject && pgdb.Routine(err) == "get_publication_oid":
		return advice.LostPublication(c.meta.Publications()[0], c.options.Pipeline)
	case pgdb.IsBadText(err):
		return advice.Lost(fmt.Errorf("a change after %s has text with no form in UTF-8: %w", c.at.LSN, err),
			advice.Resync(c.options.Pipeline)+", which names the table if it still has that text")
	}
	return err
}

// wake brings the next tick forward. Any goroutine may call it.
func (c *capture) wake() {
	c.woken.Store(true)
	c.stream.Interrupt()
}

// handle takes a message of the stream, or nil if none came in time.
func (c *capture) handle(ctx context.Context, message *pgoutput.Message) error {
	if message != nil && message.Frame == pgoutput.Data {
		return c.handleData(ctx, message)
	}
	// Inside a transaction a keepalive says nothing of what has been sent.
	if c.inTransaction {
		return c.stream.SetDeadline(time.Now().Add(stream.Tick))
	}
	if message != nil && message.Frame == pgoutput.Keepalive && message.LSN > c.at.LSN {
		c.at.LSN = message.LSN
		c.poller.NoteWrite()
	}
	return c.betweenTransactions(ctx, message == nil)
}

func (c *capture) handleData(ctx context.Context, message *pgoutput.Message) error {
	if c.inTransaction == (message.Kind == pgoutput.KindBegin) {
		return pgoutput.ErrMalformed
	}
	switch message.Kind {
	case pgoutput.KindBegin:
		return c.beginTransaction(ctx, message)
	case pgoutput.KindCommit:
		return c.endTransaction(ctx, message)
	}
	// No position is committed inside a transaction. One without changes doesn't count, since not every release sends those.
	if message.Kind.ChangesRows() {
		c.at.Last = c.open
	}
	return c.rows.Write(ctx, message)
}

// beginTransaction first does all that must precede the transaction's commit, such as a copy from an earlier snapshot.
func (c *capture) beginTransaction(ctx context.Context, message *pgoutput.Message) error {
	begun := message.Begin()
	if err := message.Err(); err != nil {
		return err
	}
	if err := c.snapshots.Await(ctx, begun.Commit); err != nil {
		return err
	}
	c.at.LSN = max(c.at.LSN, begun.Commit)
	if err := c.betweenTransactions(ctx, false); err != nil {
		return err
	}
	committedAt := time.UnixMicro(begun.Micros).UTC()
	c.open = begun
	c.inTransaction = true
	c.rows.Begin(&schema.Origin{Time: committedAt, Transaction: uint64(begun.XID), PreviousCommit: uint64(c.at.Commit)})
	c.snapshots.NoteStreamed(begun.Commit)
	c.lastCommitted = committedAt
	return nil
}

func (c *capture) endTransaction(ctx context.Context, message *pgoutput.Message) error {
	end := message.Commit()
	if err := message.Err(); err != nil {
		return err
	}
	wrote, err := c.rows.End(ctx)
	if err != nil {
		return err
	}
	c.inTransaction = false
	c.at.LSN = max(c.at.LSN, end)
	c.poller.NoteWrite()
	if !wrote {
		return nil
	}
	c.unseen.Add(c.open.XID)
	c.at.Commit = end
	return c.commit()
}

func (c *capture) commit() error {
	c.logged = c.at.LSN
	c.loggedAt = time.Now()
	c.exclusions.Save()
	return c.host.Commit(c.at.Encode())
}

// betweenTransactions does what can only be done with nothing uncommitted in the log.
func (c *capture) betweenTransactions(ctx context.Context, timedOut bool) error {
	c.lag.SetRead(c.at.LSN)
	if now := time.Now(); timedOut || c.woken.Load() || now.After(c.nextTick) {
		c.nextTick = now.Add(stream.Tick)
		if err := c.stream.SetDeadline(c.nextTick); err != nil {
			return err
		}
		c.woken.Store(false)
		if err := c.tick(ctx); err != nil {
			return err
		}
	}
	if err := c.reconcileIfDue(); err != nil {
		return err
	}
	if err := c.copyIfDue(ctx); err != nil {
		return err
	}
	if err := c.host.RunPending(); err != nil {
		return err
	}
	return c.answerBarrier()
}

// tick does what is too costly for each transaction.
func (c *capture) tick(ctx context.Context) error {
	c.evaluator.CloseIfScarce()
	c.noteBarrier()
	c.sendBarrier()
	if err := c.chooseView(ctx); err != nil {
		return err
	}
	refreshed := c.refreshChangedTables(c.poller.Counts(), paced)
	hasMoved := c.at.LSN > c.logged && time.Since(c.loggedAt) >= idleCommitInterval
	if refreshed || hasMoved {
		if err := c.commit(); err != nil {
			return err
		}
	}
	c.unseen.Forget(c.catalogs.Latest().Visibility)
	return c.startDueCopies(ctx)
}

// chooseView picks the next view to reconcile the definitions with, and sees to it that the stream can reach that.
func (c *capture) chooseView(ctx context.Context) error {
	latest := c.catalogs.Latest()
	var needed *catalog.View
	if answer := c.poller.Answer(); answer != nil {
		needed = answer.View
	}
	if !c.history.ChooseView(latest, needed) || latest.Head <= c.at.LSN {
		return nil
	}
	return c.shared.FlushWAL(ctx, latest.Head)
}

// reconcileIfDue holds back a view that may be later than a snapshot which is yet to be copied.
func (c *capture) reconcileIfDue() error {
	view := c.history.DueView(c.at.LSN)
	if view == nil || !c.snapshots.Allows(view.Head) {
		return nil
	}
	if err := publication.CheckExist(view.Catalog, c.meta, c.options.Pipeline); err != nil {
		return err
	}
	c.exclusions.Forget(view.Catalog)
	c.woken.Store(true)
	changed, err := c.history.Reach(view)
	if err != nil || !changed {
		return err
	}
	return c.commit()
}

func (c *capture) noteBarrier() {
	if number := c.host.Barrier(); number != c.barrier.Number {
		c.barrier = publication.Barrier{Number: number, Noted: time.Now()}
		c.barrierSent = false
	}
}

func (c *capture) sendBarrier() {
	if c.barrierSent {
		return
	}
	for t := range c.history.Tables() {
		// A copy that began after the barrier has all that the statistics could tell of.
		if def := t.Definition(); def.InsertsOnly && c.recopies.wasCopiedBefore(def.ID, c.barrier.Noted) {
			c.barrier.NeedsCounts = true
		}
	}
	c.barrierSent = c.poller.Ask(c.barrier)
}

func (c *capture) answerBarrier() error {
	answer := c.poller.Answer()
	if answer == nil || !c.history.HasReached(answer.View) {
		return nil
	}
	c.poller.Clear(answer)
	if answer.NeedsCounts {
		c.refreshChangedTables(answer.Counts, unpaced)
	}
	if err := c.commit(); err != nil {
		return err
	}
	return c.host.Reached(answer.Number)
}
