package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"rowrelay/cluster"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/cascade"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/wal"
)

// pipeline is one run of one pipeline, with fixed settings, within one leadership.
type pipeline struct {
	options    *Options
	config     *compiled.Pipeline
	logger     *slog.Logger
	ledger     *ledger
	deliveries []*delivery
	source     *health
	room       *room
	appender   *appender
	progress   progress
	// cascades is nil unless some target gets them as events.
	cascades *cascade.Index
	// opened is the source of the latest capture.
	opened   atomic.Pointer[replicator.Source]
	sighting atomic.Pointer[sighting]
	due      atomic.Pointer[due]
	// lack is why the source can't capture some selected tables, or nil.
	lack atomic.Pointer[error]
	// capture is the latest that has got as far as to offer its slicer.
	capture atomic.Pointer[capture]
	audit   audit

	paused     atomic.Bool
	barrier    atomic.Uint64
	reached    atomic.Pointer[mark]
	copiedOnce atomic.Bool
	resyncs    atomic.Uint64
	// delivered is raised when a target gets further.
	delivered      signal
	trimmedThrough uint64
	retention      retention

	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	// inherited are the exclusions that an earlier release took.
	inherited []replicator.Exclusion
}

// mark is where the log ended when the source had reached a barrier.
type mark struct {
	barrier, seq uint64
	at           time.Time
}

// load prepares a pipeline, and brings its targets' records in line with its settings.
func load(ctx context.Context, term *cluster.Term, store *wal.Store, s spec, options *Options, limit func() int64) (*pipeline, error) {
	if s.Format > stateFormat {
		cause := fmt.Errorf("the pipeline is stored in format %d, and this release reads up to format %d", s.Format, stateFormat)
		return nil, fault.Setup(cause, "run the release that wrote it")
	}
	settings := options.compile(s.Config)
	mask := settings.Mask()
	p := &pipeline{options: options, config: settings, logger: mask.Logger(options.Logger).With("pipeline", s.Config.Name)}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	p.source, p.inherited = newHealth(p.logger, mask), s.inherited()
	p.room = &room{store: store, log: s.Log.log(), limit: limit, health: p.source, makeRoom: p.detachFailing}
	p.progress.copies = map[schema.TableID]*copyProgress{}
	p.paused.Store(s.Mode == ModePaused)
	p.barrier.Store(1)
	p.audit.turn = make(chan struct{}, 1)

	if err := p.restore(term, store, s); err != nil {
		p.stop(err)
		return nil, err
	}
	return p, nil
}

func (p *pipeline) restore(term *cluster.Term, store *wal.Store, s spec) error {
	l, err := loadLedger(p.ctx, term, store, s.Log, p.stop)
	if err != nil {
		return err
	}
	changes, err := get[changeCount](store, s.Log.changes())
	if err != nil {
		return err
	}
	if err := l.update(p.ctx, func(e *edit) { e.reconcileTargets(s, p.config.Targets) }); err != nil {
		return err
	}
	err = l.update(p.ctx, func(e *edit) {
		e.forgiveRecovery()
		if s.Format > firstFormat {
			e.beginEpoch()
		}
		if p.options.TakeOver {
			e.allowTakeOver("")
		}
	})
	if err != nil {
		return err
	}
	p.ledger, p.appender = l, newAppender(l, p.room, int64(changes))
	whole := orNow(l.sourceState().Whole)
	p.sighting.Store(&sighting{whole: whole})
	p.due.Store(&due{seq: l.visibleEnd(), whole: whole})
	for i, target := range p.config.Targets {
		d := &delivery{
			pipeline: p, id: s.identityOf(s.Config.Targets[i]).ID, config: target,
			health: newHealth(p.logger.With("target", target.Name), p.source.mask), offered: l.visibleEnd(),
		}
		record := l.target(d.id)
		d.delivered.Store(record.Recorded)
		d.within.Store(&record.Within)
		d.whole.Store(new(orNow(record.Whole)))
		p.deliveries = append(p.deliveries, d)
	}
	return p.openCascades()
}

func orNow(t time.Time) time.Time {
	if t.IsZero() {
		return time.Now()
	}
	return t
}

// deliveryTo returns nil for a name that no target has.
func (p *pipeline) deliveryTo(name string) *delivery {
	at := slices.IndexFunc(p.deliveries, func(d *delivery) bool { return d.config.Name == name })
	if at < 0 {
		return nil
	}
	return p.deliveries[at]
}

func (p *pipeline) start() {
	if p.paused.Load() {
		p.logger.Info(fmt.Sprintf(`delivery is paused until "rowrelay resume %s"`, p.config.Name))
	}
	p.room.measure()
	p.workers.Go(func() { p.appender.run(p.ctx) })
	p.workers.Go(func() { p.runSource(cleartext.Watch(p.ctx, p.source.warn), p.appender) })
	p.workers.Go(func() { p.runTrimming(p.ctx) })
	p.workers.Go(func() { p.runCascades(p.ctx) })
	p.workers.Go(func() { p.runResending(p.ctx) })
	p.workers.Go(func() { p.runMarking(p.ctx) })
	p.workers.Go(func() { p.watchStart(p.ctx) })
	if p.config.Verify.Every > 0 {
		p.workers.Go(func() { p.runSchedule(p.ctx) })
	}
	policy := p.config.Source.Policy()
	p.workers.Go(func() { p.runPolicy(p.ctx, policy) })
	for _, d := range p.deliveries {
		p.workers.Go(func() { d.run(cleartext.Watch(p.ctx, d.health.warn)) })
	}
}

// halt stops the pipeline, and records where its targets are, if this node can still write.
func (p *pipeline) halt() {
	p.stop(ErrRestarting)
	p.workers.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), time.Second)
	defer cancel()
	var write wal.Write
	for _, d := range p.deliveries {
		// The ledger may have missed a write that was cut short, so only what it can't contradict is recorded.
		if target := p.ledger.target(d.id); !target.Database && d.delivered.Load() > target.Recorded {
			target.Recorded = d.delivered.Load()
			put(&write, p.ledger.keys.targets()+target.ID, target)
		}
	}
	if write.Puts != nil {
		_ = p.ledger.term.Write(ctx, write) // at worst, events are repeated
	}
}

// watchStart notes when the source, and then each target, has got through its start.
func (p *pipeline) watchStart(ctx context.Context) {
	err := p.ledger.changed.await(ctx, func() bool { return !p.ledger.isCopying() && p.reached.Load() != nil })
	if err != nil {
		return
	}
	p.copiedOnce.Store(true)
	var targets sync.WaitGroup
	defer targets.Wait()
	for _, d := range p.deliveries {
		targets.Go(func() {
			if p.awaitInStep(ctx, d) == nil {
				d.settled.Store(true)
				d.health.logger.Info("caught up, and following the source")
			}
		})
	}
}

// abort hands a fault of the pipeline's start to a foreground command, and reports whether that ends it.
func (p *pipeline) abort(part string, err error) bool {
	found := fault.Of(err)
	if found == nil || !p.options.Foreground || (!found.InSetup && !p.options.Once) {
		return false
	}
	p.options.Abort(fmt.Errorf("%s: %w", part, p.source.mask.Error(err)))
	return true
}

// inspectTargets finds the targets' refusals before the source is changed. One that is down is no refusal.
func (p *pipeline) inspectTargets(ctx context.Context, sourceIdentity string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var inspections errgroup.Group
	for _, d := range p.deliveries {
		inspections.Go(func() error {
			if _, err := d.inspect(ctx, sourceIdentity); fault.Of(err) != nil {
				p.abort("target "+d.config.Name, err)
				return err
			}
			return nil
		})
	}
	return inspections.Wait()
}

func (p *pipeline) setPaused(paused bool) {
	if p.paused.Swap(paused) == paused {
		return
	}
	defer p.delivered.raise()
	p.interruptDeliveries()
	for _, d := range p.deliveries {
		if paused {
			d.awaitRest()
		}
	}
}

func (p *pipeline) interruptDeliveries() {
	for _, d := range p.deliveries {
		d.interrupt()
	}
}
