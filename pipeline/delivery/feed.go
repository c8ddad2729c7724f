package delivery

import (
	"context"
	"sync/atomic"

	"rowrelay/applier"
	"rowrelay/pipeline/cascade/expansion"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
	"rowrelay/schema"
)

// feed is the [applier.Feed] of one attempt. This file has the reading, and services.go all else that a target may ask of it.
type feed struct {
	services
	options     Options
	progress    *progress
	deadLetters *deadletter.Queue

	// Start sets these anew.
	reader *changelog.Reader
	// expander is nil unless the target gets cascades as rows, and filter unless it has dead letters.
	expander *expansion.Expander
	filter   *deadletter.Filter
	stages   []transform.Stage
	// start is where the feed began, and begun says that it has handed out records since.
	start atomic.Uint64
	begun atomic.Bool
}

func (d *Delivery) newFeed() *feed {
	return &feed{
		services:    services{options: d.options, progress: d.progress, host: d},
		options:     d.options,
		progress:    d.progress,
		deadLetters: d.deadLetters,
		reader:      d.log.NewReader(0, false),
	}
}

func (f *feed) Start(checkpoint *schema.Position) error {
	o := f.options
	var after uint64
	var findErr error
	err := o.State.Update(func(e *state.Edit) {
		after, findErr = resumption{options: o, progress: f.progress, edit: e}.find(checkpoint)
		if findErr != nil {
			return
		}
		e.ChangeTarget(o.ID, func(target *state.Target) { target.MayStartOver = false })
		// Trimming is planned within an update too, so it can't pass the new start.
		f.progress.delivered.Store(after)
	})
	if err != nil {
		return err
	}
	if findErr != nil {
		return findErr
	}
	target := o.State.Target(o.ID)
	f.reader = o.Log.NewReader(after, target.Can.KeepsCheckpoint)
	f.assemble(target, after)
	f.start.Store(after)
	f.begun.Store(false)
	// A database first has to say what it has staged.
	if !target.Can.KeepsCheckpoint {
		f.progress.watch()
	}
	o.Log.NoteProgress()
	return nil
}

// assemble makes the steps between the log and the target.
func (f *feed) assemble(target state.Target, after uint64) {
	o := f.options
	f.expander = nil
	// A database repeats a cascade itself, and a connector leaves it out as Debezium does.
	if target.IsConsumer() {
		var part uint64
		if within := f.progress.within.Load(); within.Seq == after {
			part = within.Part
		}
		f.expander = o.Cascades.NewExpander(o.ID, part)
	}
	f.stages = []transform.Stage{newSelector(o.State, target).apply}
	f.filter = f.deadLetters.NewFilter(f.LeavesOut)
	if f.filter != nil {
		f.stages = append(f.stages, f.filter.Apply)
	}
	if target.IsConsumer() && o.NewConcealer != nil {
		f.stages = append(f.stages, o.NewConcealer().Exclude)
	}
}

func (f *feed) Ready() bool { return f.reader.Ready() && f.expander.Ready() }

func (f *feed) Next(ctx context.Context) (batch applier.Batch, err error) {
	size := 0
	for len(batch.Records) == 0 {
		if err := f.awaitRecords(ctx); err != nil {
			return batch, err
		}
		size, _, err = f.extend(&batch)
		if err != nil {
			return batch, err
		}
	}
	// Records that have been taken are handed out, even if ctx has ended since.
	for size < changelog.BatchSize && f.Ready() && f.continues(batch) {
		added, extended, err := f.extend(&batch)
		if err != nil {
			return batch, err
		}
		if !extended {
			break
		}
		size += added
	}
	f.progress.offered = max(f.progress.offered, min(f.reader.Position(), f.options.State.End()))
	f.begun.Store(true)
	return batch, f.filter.Save()
}

func (f *feed) awaitRecords(ctx context.Context) error {
	if !f.Ready() && f.progress.delivered.Load() == f.reader.Position() {
		f.progress.clearError()
	}
	if err := f.options.State.Changed().Await(ctx, f.Ready); err != nil {
		return err
	}
	return ctx.Err()
}

// continues reports whether the next entry may join a batch: it is of the same epoch, and begins no uncommitted transaction.
func (f *feed) continues(batch applier.Batch) bool {
	return !f.reader.IsBeforeTail() && f.options.State.EpochAt(f.reader.Position()+1) == batch.Epoch
}

// extend adds to a batch what the target gets of the next entry, and returns the bytes that it has read for that.
func (f *feed) extend(batch *applier.Batch) (size int, extended bool, err error) {
	start := len(batch.Records)
	records, size, err := f.reader.Read(batch.Records)
	if err != nil {
		return 0, false, err
	}
	// Whole transactions don't wait for a large one that follows them.
	if start > 0 && records[start-1].Op == schema.Commit && records[len(records)-1].Op != schema.Commit {
		return 0, false, nil
	}
	epoch := f.options.State.EpochAt(records[start].Seq)
	kept, through, added, err := f.expander.Expand(records[start:])
	if err != nil {
		return 0, false, err
	}
	for _, stage := range f.stages {
		kept, err = stage(kept)
		if err != nil {
			return 0, false, err
		}
	}
	*batch = applier.Batch{Epoch: epoch, Records: append(records[:start], kept...)}
	f.reader.Consume(through)
	return size + added, true, nil
}

func (f *feed) Delivered(position schema.Position) {
	p := f.progress
	// A database that starts afresh still has its old checkpoint, which says nothing about this log.
	// And one that has only connected again may be refused the same change.
	if f.begun.Load() && position.Seq > f.start.Load() {
		if before := p.delivered.Swap(position.Seq); before != position.Seq {
			p.clearError()
		}
	}
	within := p.within.Load()
	if position.Part > 0 && (position.Seq != within.Seq || position.Part > within.Part) {
		p.within.Store(&position)
		p.clearError()
	}
	p.watch()
	f.options.Log.NoteProgress()
}

func (f *feed) LeavesOut(table schema.TableID) bool {
	return f.options.State.TargetTable(f.options.ID, table).LeavesOut(f.reader.Position())
}
