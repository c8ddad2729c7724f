package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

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
	inTail bool
	drops  uint64
	sieve  *sieve
}

// errTailDropped ends a feed that has handed out part of a transaction which the source will send again, or never.
var errTailDropped = errors.New("the source broke off a large transaction")

func (f *feed) Owner() applier.Owner { return f.delivery.owner() }

func (f *feed) Start(checkpoint *schema.Position) error {
	d := f.delivery
	err := f.ledger.update(d.pipeline.ctx, func(e *edit) {
		target := f.ledger.targets[d.config.Name]
		switch f.eager = target.Database; {
		case !target.Database:
			f.after = d.delivered.Load()
		case !target.Detached && checkpoint != nil && f.holds(target, *checkpoint):
			f.after = checkpoint.Seq
		default:
			f.after = f.startAfresh(e, target, checkpoint)
		}
		// Trimming is planned under the same lock, so it can't pass the new start.
		d.delivered.Store(f.after)
	})
	f.sieve = newSieve(f)
	d.started.Store(true)
	d.pipeline.delivered.raise()
	return err
}

// holds reports whether the log can go on from a checkpoint.
func (f *feed) holds(target targetRecord, checkpoint schema.Position) bool {
	store, log := f.ledger.store, f.ledger.keys.log()
	return checkpoint != target.Void && checkpoint.Seq > target.Joined && checkpoint.Seq >= store.Bounds(log).Trimmed &&
		checkpoint.Seq <= f.delivery.offered && checkpoint.Epoch == store.EpochAt(log, checkpoint.Seq)
}

// startAfresh returns where to start a database whose checkpoint is of no use.
func (f *feed) startAfresh(e *edit, target targetRecord, checkpoint *schema.Position) uint64 {
	reason := "the target has no checkpoint, so it is another database or was emptied"
	if checkpoint != nil && checkpoint.Seq > 0 {
		reason, target.Void = "the target's checkpoint is outside the log, as after a restore", *checkpoint
	}
	switch {
	case target.Detached:
		reason, target.Detached = detachedReason, false
	case target.Recorded == target.Joined:
		// The log still has all since the target joined, and that starts with a copy of each table.
		e.targets[target.Name] = target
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
	return ready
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
			f.delivery.health.recovered()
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
		if start > 0 && f.ledger.store.EpochAt(f.ledger.keys.log(), f.after+1) != batch.Epoch {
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
		kept, err := f.sieve.sift(f.filter(records[start:]))
		if err != nil {
			return batch, err
		}
		batch = applier.Batch{Epoch: entry.Epoch, Records: records[:start+len(kept)]}
		f.after, size = entry.Last, size+len(entry.Data)
	}
	f.delivery.offered = max(f.delivery.offered, min(f.after, f.ledger.visibleEnd()))
	return batch, f.sieve.store()
}

// filter leaves out the records that aren't for this target.
func (f *feed) filter(records []schema.Record) []schema.Record {
	f.ledger.mu.RLock()
	defer f.ledger.mu.RUnlock()
	key, state := copyKey{target: f.delivery.config.Name}, copyRecord{}
	return slices.DeleteFunc(records, func(r schema.Record) bool {
		if r.Op == schema.Commit {
			return false
		}
		if r.Table.ID != key.table {
			key.table = r.Table.ID
			state = f.ledger.copies[key]
		}
		return !state.passes(&r)
	})
}

func (f *feed) Delivered(position schema.Position) {
	// A target that has only connected again may be refused the same change.
	if f.delivery.delivered.Swap(position.Seq) != position.Seq {
		f.delivery.health.recovered()
	}
	f.delivery.pipeline.delivered.raise()
}

func (f *feed) Stale(table schema.TableID) (stale bool) {
	f.ledger.read(func() {
		from := f.ledger.copies[copyKey{f.delivery.config.Name, table}].From
		stale = from == 0 || from > f.after
	})
	return stale
}

func (f *feed) Warn(key, text string) { f.delivery.health.warn(key, text) }

func (f *feed) Staged([]schema.TableID) {}

func (f *feed) Note(note applier.Note) error {
	f.delivery.health.warn(note.Text, note.Text)
	return nil
}

func (f *feed) Waiting(text string) { f.delivery.health.warn("waiting", text) }

func (f *feed) Stalled(err error) { f.delivery.stalled(err) }

func (f *feed) Capturing() bool {
	p := f.delivery.pipeline
	return !p.source.failing.Load() && (p.reached.Load() != nil || p.progress.changes.Load() > 0)
}
