package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"rowrelay/applier"
	"rowrelay/internal/config"
	"rowrelay/internal/fault"
)

// delivery keeps one target applying its pipeline's log.
type delivery struct {
	pipeline *pipeline
	config   config.Target
	health   *health

	delivered atomic.Uint64
	// started is set once the target has taken a feed, and settled once it has had every table whole.
	started, settled atomic.Bool
	// offered is the last record that the target can have had from this log. A
	// checkpoint past it is from a future that a restored data folder has lost.
	offered uint64

	mu     sync.Mutex
	cancel context.CancelCauseFunc
	// applying is held while the target is being written, and resting while it must not start to be.
	applying, resting sync.Mutex
}

func (d *delivery) owner() applier.Owner {
	l := d.pipeline.ledger
	return applier.Owner{Log: l.keys.log(), Pipeline: d.pipeline.config.Name, Target: d.config.Name, Fence: l.term.Fence()}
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
		if needs, ok := errors.AsType[*applier.NeedsCopy](err); ok {
			err = d.copyAgain(ctx, needs)
		}
		err = d.trace(err)
		if refused := cmp.Or(parkable(context.Cause(attempt)), parkable(err)); refused != nil {
			err = refused.park()
		}
		if err != nil && attempt.Err() == nil && !errors.Is(err, errTailDropped) {
			if !d.settled.Load() && p.abort("target "+d.config.Name, err) {
				<-ctx.Done()
			} else {
				_ = sleep(attempt, d.health.fail(err))
			}
		}
		cancel(nil)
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
	target, err := d.inspect(ctx, p.ledger.sourceState().Identity)
	if err != nil {
		return err
	}
	if err := d.enlist(target); err != nil {
		return err
	}
	return target.Apply(ctx, &feed{delivery: d, ledger: p.ledger})
}

// inspect opens the target, and refuses one that is the source.
func (d *delivery) inspect(ctx context.Context, sourceIdentity string) (applier.Target, error) {
	if d.pipeline.config.Connector != nil {
		return d.pipeline.openConnectorTarget()
	}
	return inspectTarget(ctx, d.config, d.pipeline.options.Clustered, sourceIdentity)
}

func inspectTarget(ctx context.Context, settings config.Target, clustered bool, sourceIdentity string) (applier.Target, error) {
	target, err := openTarget(settings, clustered)
	database, isDatabase := target.(applier.Database)
	if err != nil || !isDatabase {
		return target, err
	}
	identity, err := database.Inspect(ctx)
	if err == nil && identity == sourceIdentity {
		err = fault.Setup(fmt.Errorf("%s is the source's own database", config.Redacted(settings.URL)), "name another database as the target")
	}
	return target, err
}

// enlist starts a target afresh if its URL, once resolved, is of the other class than was recorded.
func (d *delivery) enlist(target applier.Target) error {
	_, isDatabase := target.(applier.Database)
	return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
		if record := e.ledger.targets[d.config.Name]; record.Database != isDatabase {
			record.Database, record.Detached = isDatabase, false
			d.delivered.Store(e.join(record, "the target is of another kind now"))
		}
	})
}

func (d *delivery) copyAgain(ctx context.Context, needs *applier.NeedsCopy) error {
	return d.pipeline.ledger.update(ctx, func(e *edit) {
		for _, id := range needs.Tables {
			if table := e.ledger.tables[id]; table != nil {
				d.health.logger.Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, needs.Reason))
				e.want(e.ledger.targets[d.config.Name], id, needs.Reason)
			}
		}
	})
}

// stalled takes the error of a target that retries by itself.
func (d *delivery) stalled(err error) {
	if err = d.trace(err); parkable(err) != nil {
		d.interruptFor(err)
	} else if d.settled.Load() || !d.pipeline.abort("target "+d.config.Name, err) {
		d.health.fail(err)
	}
}

// exact reports whether the target has all up to seq, and every table whole.
func (d *delivery) exact(seq uint64) bool {
	l, delivered := d.pipeline.ledger, d.delivered.Load()
	l.mu.RLock()
	defer l.mu.RUnlock()
	if delivered < seq || l.targets[d.config.Name].Detached {
		return false
	}
	for id, table := range l.tables {
		if !table.Dropped && !l.copies[copyKey{d.config.Name, id}].exactAt(delivered) {
			return false
		}
	}
	return true
}
