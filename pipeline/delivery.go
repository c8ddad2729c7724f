package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	compiled "rowrelay/config/spec"
	"rowrelay/schema"
)

// delivery keeps one target applying its pipeline's log.
type delivery struct {
	pipeline *pipeline
	// id is the target's key in the ledger, and config has the name that the user knows it by.
	id     string
	config compiled.Target
	health *health

	delivered atomic.Uint64
	// within is as in the target's record, and ahead of it.
	within atomic.Pointer[schema.Position]
	// whole is the time up to which the target last had all that the source had committed.
	whole atomic.Pointer[time.Time]
	// settled is set once the target has been in step, and distinct once it has been found not to be the source.
	settled, distinct atomic.Bool
	// offered is the last record that the target can have had from this log. A
	// checkpoint past it is from a future that a restored data folder has lost.
	offered uint64

	mu     sync.Mutex
	cancel context.CancelCauseFunc
	// staged is as the target last said. It is watched while a session that has read its
	// checkpoint is running, and answered is when that ended, or when it was last asked.
	staged   []schema.TableID
	watched  bool
	answered time.Time

	// applying is held while the target is being written, and resting while it must not start to be.
	applying, resting sync.Mutex
}

func (d *delivery) owner() applier.Owner {
	l := d.pipeline.ledger
	target := l.target(d.id)
	return applier.Owner{
		Log: l.keys.log(), Pipeline: d.pipeline.config.Name, Target: d.id,
		Fence: l.term.Fence() + target.FenceOffset, TakesOver: target.TakesOver,
		StrictEvents: d.config.StrictEvents,
	}
}

// interrupt makes the target start again from its checkpoint, with a new feed, unless it is paused.
func (d *delivery) interrupt() { d.interruptFor(nil) }

func (d *delivery) interruptFor(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel(cause)
	}
}

// run delivers until ctx ends, through any failure of the target.
func (d *delivery) run(ctx context.Context) {
	p := d.pipeline
	for ctx.Err() == nil {
		attempt, cancel := context.WithCancelCause(ctx)
		d.mu.Lock()
		d.cancel = cancel
		d.mu.Unlock()

		// Until the source is known, the target might be the source.
		err := p.ledger.changed.await(attempt, func() bool { return !p.paused.Load() && p.ledger.sourceState().Identity != "" })
		if err == nil {
			err = d.apply(attempt)
		}
		err = d.cure(ctx, err, context.Cause(attempt))
		if err != nil && attempt.Err() == nil && !isSetback(err) {
			_ = sleep(attempt, d.fail(err))
		}
		cancel(nil)
	}
}

// cure does what an attempt's error calls for, and returns what is left for the user. The cause is why it was interrupted, if it was.
func (d *delivery) cure(ctx context.Context, err, cause error) error {
	if needs, is := errors.AsType[*applier.NeedsCopy](err); is {
		if !d.copiesInVain(needs) {
			return d.copyAgain(ctx, needs)
		}
		err = needs.Else
	}
	if _, is := errors.AsType[*refusal](cause); is {
		err = cause
	}
	err = d.noteAhead(d.trace(err))
	if refused, is := errors.AsType[*refusal](err); is && refused.isCurable() {
		return refused.cure()
	}
	return d.pipeline.withTakeOver(err)
}

// fail shows an error, or ends a foreground command with it, and returns how long to wait before the next try.
func (d *delivery) fail(err error) time.Duration {
	if !d.settled.Load() && d.pipeline.abort("target "+d.config.Name, err) {
		return faultPause
	}
	defer d.pipeline.delivered.raise()
	return d.health.fail(err)
}

// wentOn takes the target's error back, unless that is about a copy which still lies in staging.
func (d *delivery) wentOn() {
	if !d.health.failing.Load() {
		return
	}
	_, err := d.health.current()
	refused, is := errors.AsType[*applier.TableError](err)
	if !is || !slices.Contains(d.report().staged, refused.Table) {
		d.health.recovered()
		d.pipeline.delivered.raise()
	}
}

// waitingKey is that of the warning about what a session waits for.
const waitingKey = "waiting"

// watch notes that a session knows what the target holds, and would notice if that changed.
func (d *delivery) watch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched = true
}

func (d *delivery) endSession() {
	d.health.warn(waitingKey, "")
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watched {
		d.watched, d.answered = false, time.Now()
	}
}

// awaitRest returns once the target isn't being written.
func (d *delivery) awaitRest() {
	d.applying.Lock()
	defer d.applying.Unlock()
}

// whileAtRest keeps the target waiting meanwhile. It then starts with a new feed.
func (d *delivery) whileAtRest(do func() error) error {
	d.resting.Lock()
	defer d.resting.Unlock()
	d.interrupt()
	d.awaitRest()
	defer d.pipeline.delivered.raise()
	return do()
}

func (d *delivery) apply(ctx context.Context) error {
	d.resting.Lock()
	d.applying.Lock()
	d.resting.Unlock()
	defer d.applying.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	p := d.pipeline
	if p.ledger.target(d.id).Ahead {
		return d.folderWentBack()
	}
	defer d.endSession()
	target, err := d.inspect(ctx, p.ledger.sourceState().Identity)
	if err != nil {
		return err
	}
	if err := d.enlist(target); err != nil {
		return err
	}
	return d.applyGuarded(ctx, target, &feed{delivery: d, ledger: p.ledger})
}

// enlist starts a target afresh if its URL, once resolved, is of the other class than was recorded.
func (d *delivery) enlist(target applier.Target) error {
	_, isDatabase := target.(applier.Database)
	return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
		if record := e.ledger.targets[d.id]; record.Database != isDatabase {
			record.Database, record.Detached = isDatabase, false
			record.OnGap = onGapOf(d.config, isDatabase)
			d.delivered.Store(e.join(record, "the target is of another kind now"))
		}
	})
}

// copiesInVain reports whether a copy has met with the very failure that it was to mend.
func (d *delivery) copiesInVain(needs *applier.NeedsCopy) bool {
	l, word := d.pipeline.ledger, d.report()
	l.mu.RLock()
	defer l.mu.RUnlock()
	return needs.Else != nil && slices.ContainsFunc(needs.Tables, func(id schema.TableID) bool {
		r := l.replicaOf(d.id, id, word)
		return r.Reason == needs.Reason && r.Stage != TableStreaming
	})
}

func (d *delivery) copyAgain(ctx context.Context, needs *applier.NeedsCopy) error {
	return d.pipeline.ledger.update(ctx, func(e *edit) {
		for _, id := range needs.Tables {
			if table := e.ledger.tables[id]; table != nil {
				d.health.logger.Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, needs.Reason))
				e.want(e.ledger.targets[d.id], id, needs.Reason)
			}
		}
	})
}

// stalled takes the error of a target that retries by itself.
func (d *delivery) stalled(err error) {
	err = d.trace(err)
	if refused, is := errors.AsType[*refusal](err); is && refused.isCurable() {
		d.interruptFor(refused)
		return
	}
	d.fail(err)
}

func (d *delivery) resyncCommand(table *schema.Table) string {
	return fmt.Sprintf(`"rowrelay resync %s --target %s --table %s"`, d.pipeline.config.Name, d.config.Name, shellWord(table.Name))
}
