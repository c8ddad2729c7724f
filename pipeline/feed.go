package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"rowrelay/applier"
	"rowrelay/schema"
	"rowrelay/wal"
)

// feed is the applier.Feed of one call of a target's Apply.
type feed struct {
	delivery *delivery
	ledger   *ledger
	// after is the last record that was handed out or left out.
	after uint64
	// eager is for a database, which is also handed the ledger's tail.
	eager bool
	// inTail says that the last record handed out was from a tail, and drops which one that was.
	inTail  bool
	drops   uint64
	exclude func([]schema.Record) []schema.Record
	sieve   *sieve
	// expander is nil unless the target gets cascades as rows.
	expander *expander
	// open are the tables of which the transaction under way has been handed changes.
	open map[schema.TableID]bool

	// start is where the feed began, and begun says that it has handed out records since.
	start atomic.Uint64
	begun atomic.Bool
}

// These end a feed that has handed out part of a transaction whose rest won't follow. The target rolls it back, and starts again.
const (
	errTailDropped = setback("the source broke off a large transaction")
	errWentStale   = setback("a table went stale in the middle of a large transaction")
)

func (f *feed) Owner() applier.Owner {
	owner := f.delivery.owner()
	owner.OlderMayLead = f.delivery.pipeline.isInFirstFormat()
	return owner
}

func (f *feed) Start(checkpoint *schema.Position) error {
	d := f.delivery
	var refusal error
	err := f.ledger.update(d.pipeline.ctx, func(e *edit) {
		target := f.ledger.targets[d.id]
		switch {
		case !target.Database:
			f.after = d.delivered.Load()
		case checkpoint != nil && f.isAhead(target, *checkpoint) && !target.MayStartOver:
			refusal = errFolderWentBack
			return
		case checkpoint != nil && f.holds(target, *checkpoint):
			f.after = checkpoint.Seq
		default:
			f.after = f.startAfresh(e, target, checkpoint)
		}
		f.eager = target.Database
		e.changeTarget(d.id, func(target *targetRecord) { target.MayStartOver = false })
		// Trimming is planned under the same lock, so it can't pass the new start.
		d.delivered.Store(f.after)
	})
	if err != nil {
		return err
	}
	if refusal != nil {
		return refusal
	}
	f.sieve, f.inTail, f.open = newSieve(f), false, map[schema.TableID]bool{}
	f.expander = newExpander(d, f.after)
	f.exclude = d.excluder()
	f.start.Store(f.after)
	f.begun.Store(false)
	// A database first has to say what it has staged.
	if !f.eager {
		d.watch()
	}
	d.pipeline.delivered.raise()
	return nil
}

// isAhead reports whether a checkpoint is of a history that this data folder doesn't have, and hasn't given up.
func (f *feed) isAhead(target targetRecord, checkpoint schema.Position) bool {
	trimmed := f.ledger.store.Bounds(f.ledger.keys.log()).Trimmed
	if checkpoint == target.Void || checkpoint.Seq < trimmed {
		return false
	}
	return checkpoint.Seq > f.delivery.offered || !f.ledger.has(checkpoint)
}

// holds reports whether the log can go on from a checkpoint.
func (f *feed) holds(target targetRecord, checkpoint schema.Position) bool {
	trimmed := f.ledger.store.Bounds(f.ledger.keys.log()).Trimmed
	return !target.Detached && checkpoint != target.Void && checkpoint.Seq > target.Joined && checkpoint.Seq >= trimmed &&
		!f.isAhead(target, checkpoint)
}

// startAfresh returns where to start a database whose checkpoint is of no use.
func (f *feed) startAfresh(e *edit, target targetRecord, checkpoint *schema.Position) uint64 {
	reason := "the target has no checkpoint, so it is another database or was emptied"
	if checkpoint != nil && checkpoint.Seq > 0 {
		reason = "the target has gone back to before the log's start, as after a restore"
		if f.isAhead(target, *checkpoint) {
			reason = "the target was ahead of the data folder"
		}
		target.Void = *checkpoint
	}
	switch {
	case target.Detached:
		reason, target.Detached = detachedReason, false
	case target.Recorded == target.Joined:
		// The log still has all since the target joined, and that starts with a copy of each table.
		e.targets[target.ID] = target
		return target.Joined
	}
	f.delivery.health.logger.Warn("copying every table again: " + reason)
	return e.join(target, reason)
}

func (f *feed) Ready() (ready bool) {
	l := f.ledger
	l.read(func() {
		ready = f.after < l.visible || f.eager && f.after < l.tail.end || f.inTail && f.drops != l.tail.drops
	})
	return ready && f.expander.isReady()
}

// read appends the records of the next entry.
func (f *feed) read(dst []schema.Record) (records []schema.Record, entry wal.Entry, err error) {
	l, withdrawn := f.ledger, false
	l.read(func() {
		if !f.inTail && f.after >= l.visible {
			f.inTail, f.drops, withdrawn = true, l.tail.drops, f.after >= l.tail.end
		}
	})
	records, entry, err = l.records(dst, l.keys.log(), f.after)
	l.read(func() { withdrawn = withdrawn || f.inTail && f.drops != l.tail.drops })
	if withdrawn {
		return nil, entry, errTailDropped
	}
	if err == nil && records[len(records)-1].Op == schema.Commit {
		f.inTail = false
	}
	return records, entry, err
}

func (f *feed) Next(ctx context.Context) (batch applier.Batch, err error) {
	for size := 0; len(batch.Records) == 0 || (size < batchSize && f.Ready()); {
		if !f.Ready() && f.delivery.delivered.Load() == f.after {
			f.delivery.wentOn()
		}
		// Records that have been taken are handed out, even if ctx has ended since.
		start := len(batch.Records)
		if start == 0 {
			if err := cmp.Or(f.ledger.changed.await(ctx, f.Ready), ctx.Err()); err != nil {
				return batch, err
			}
		}
		if start > 0 && !f.inTail && f.after >= f.ledger.visibleEnd() {
			break
		}
		if start > 0 && f.ledger.epochAt(f.after+1) != batch.Epoch {
			break
		}
		records, entry, err := f.read(batch.Records)
		if err != nil {
			return batch, err
		}
		// Whole transactions don't wait for a large one that follows them.
		if start > 0 && records[start-1].Op == schema.Commit && records[len(records)-1].Op != schema.Commit {
			break
		}
		kept, through, added, err := f.expander.expand(records[start:])
		if err == nil {
			kept, err = f.filter(kept)
		}
		if err == nil {
			kept, err = f.sieve.sift(kept)
		}
		if err != nil {
			return batch, err
		}
		if f.exclude != nil {
			kept = f.exclude(kept)
		}
		batch = applier.Batch{Epoch: f.ledger.epochAt(entry.First), Records: append(records[:start], kept...)}
		f.after, size = through, size+len(entry.Data)+added
	}
	f.delivery.offered = max(f.delivery.offered, min(f.after, f.ledger.visibleEnd()))
	f.begun.Store(true)
	return batch, f.sieve.store()
}

// filter leaves out the records that aren't for this target.
func (f *feed) filter(records []schema.Record) ([]schema.Record, error) {
	f.ledger.mu.RLock()
	defer f.ledger.mu.RUnlock()
	var (
		table  schema.TableID
		state  replica
		isOpen bool
	)
	kept := records[:0]
	for i := range records {
		r := &records[i]
		if r.Op == schema.Commit {
			clear(f.open)
			kept, isOpen = append(kept, *r), false
			continue
		}
		if r.Table.ID != table {
			table = r.Table.ID
			state, isOpen = f.ledger.replicas[replicaKey{f.delivery.id, table}], f.open[table]
		}
		isChange := r.Op >= schema.Insert && r.Op <= schema.Cascade
		switch {
		case state.passes(r):
			if isChange && !isOpen {
				f.open[table], isOpen = true, true
			}
			state.opening(r)
			kept = append(kept, *r)
		case isChange && isOpen:
			return nil, errWentStale
		case r.Op == schema.Cascade && f.eager:
			if err := f.checkCascade(r); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// checkCascade is for one that a database doesn't get, since its table is stale. It may have gone on
// to tables that aren't, for which the log has no record. The caller holds mu.
func (f *feed) checkCascade(r *schema.Record) error {
	missed := slices.DeleteFunc(f.ledger.reachedFrom(r.Table.ID), func(id schema.TableID) bool {
		return f.ledger.replicas[replicaKey{f.delivery.id, id}].leavesOut(r.Seq)
	})
	if len(missed) == 0 {
		return nil
	}
	return &applier.NeedsCopy{Tables: missed, Reason: "a foreign key's cascade went through a table that isn't up to date"}
}

func (f *feed) Delivered(position schema.Position) {
	d := f.delivery
	// A database that starts afresh still has its old checkpoint, which says nothing about this log.
	// And one that has only connected again may be refused the same change.
	if f.begun.Load() && position.Seq > f.start.Load() && d.delivered.Swap(position.Seq) != position.Seq {
		d.wentOn()
	}
	if within := d.within.Load(); position.Part > 0 && (position.Seq != within.Seq || position.Part > within.Part) {
		d.within.Store(&position)
		d.wentOn()
	}
	d.watch()
	d.pipeline.delivered.raise()
}

func (f *feed) Staged(tables []schema.TableID) {
	d := f.delivery
	d.mu.Lock()
	d.staged = slices.Clone(tables)
	d.mu.Unlock()
	d.pipeline.delivered.raise()
}

func (f *feed) Stale(table schema.TableID) bool {
	return f.ledger.replica(f.delivery.id, table).leavesOut(f.after)
}

func (f *feed) Warn(key, text string) { f.delivery.health.warn(key, text) }

func (f *feed) Waiting(text string) { f.delivery.health.warn(waitingKey, text) }

func (f *feed) Stalled(err error) { f.delivery.stalled(err) }

func (f *feed) Capturing() bool {
	p := f.delivery.pipeline
	return !p.source.failing.Load() && p.hasStreamed()
}
