package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"rowrelay/cluster"
	"rowrelay/internal/config"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/wal"
)

// pipeline is one run of one pipeline, with fixed settings, within one leadership.
type pipeline struct {
	options    *Options
	config     config.Pipeline
	logger     *slog.Logger
	ledger     *ledger
	deliveries []*delivery
	source     *health
	room       *room
	appender   *appender
	progress   progress
	// opened is the source of the latest capture.
	opened   atomic.Pointer[replicator.Source]
	sighting atomic.Pointer[sighting]
	// capture is the latest that has got as far as to offer its slicer.
	capture atomic.Pointer[capture]
	audit   audit

	paused     atomic.Bool
	barrier    atomic.Uint64
	reached    atomic.Pointer[mark]
	copiedOnce atomic.Bool
	// delivered is raised when a target gets further.
	delivered      signal
	trimmedThrough uint64
	retention      retention

	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
}

// mark is where the log ended when the source had reached a barrier.
type mark struct{ barrier, seq uint64 }

// load prepares a pipeline, and brings its targets' records in line with its settings.
func load(ctx context.Context, term *cluster.Term, store *wal.Store, s spec, options *Options, limit func() int64) (*pipeline, error) {
	if s.Format != stateFormat {
		return nil, fault.Setup(fmt.Errorf("the pipeline is stored in format %d, and this release reads format %d", s.Format, stateFormat), "run the release that wrote it")
	}
	p := &pipeline{options: options, config: s.Config, logger: options.Logger.With("pipeline", s.Config.Name)}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	p.source = newHealth(p.logger)
	p.room = &room{store: store, log: s.Log.log(), limit: limit, health: p.source, makeRoom: p.detachFailing}
	p.progress.copies = map[schema.TableID]*copyProgress{}
	p.paused.Store(s.Mode == ModePaused)
	p.barrier.Store(1)
	p.audit.turn = make(chan struct{}, 1)
	p.sighting.Store(&sighting{whole: time.Now()})

	var err error
	if p.ledger, err = loadLedger(ctx, term, store, s.Log, p.stop); err == nil {
		err = p.ledger.update(ctx, p.reconcileTargets)
	}
	if err != nil {
		p.stop(err)
		return nil, err
	}
	p.appender = newAppender(p.ledger, p.room)
	for _, target := range s.Config.Targets {
		d := &delivery{pipeline: p, config: target, health: newHealth(p.logger.With("target", target.Name)), offered: p.ledger.visibleEnd()}
		d.delivered.Store(p.ledger.target(target.Name).Recorded)
		p.deliveries = append(p.deliveries, d)
	}
	return p, nil
}

func (p *pipeline) reconcileTargets(e *edit) {
	for name := range e.ledger.targets {
		if !slices.ContainsFunc(p.config.Targets, func(t config.Target) bool { return t.Name == name }) {
			e.removedTargets = append(e.removedTargets, name)
			for _, l := range e.ledger.lettersOf(name) {
				e.removedLetters = append(e.removedLetters, l.key())
			}
		}
	}
	for _, target := range p.config.Targets {
		// A URL that doesn't resolve is its delivery's error, and is classed once it does.
		resolved, _ := target.Resolve()
		names, _ := json.Marshal([]map[string]string{{"": target.TargetSchema}, target.RenameSchemas, target.RenameTables})
		record, known := e.ledger.targets[target.Name]
		if !known {
			record = targetRecord{Name: target.Name, Database: !config.KindOf(resolved.URL).TakesEvents()}
		}
		// As for Debezium, a connector with another prefix is a new one.
		if p.config.Connector != nil {
			names = []byte(p.config.Connector.Properties["topic.prefix"])
		}
		if !known || (record.Database || p.config.Connector != nil) && record.Shape != string(names) {
			record.Shape = string(names)
			e.join(record, "the target's names have changed")
		}
	}
}

func (p *pipeline) start() {
	p.room.measure()
	p.workers.Go(func() { p.appender.run(p.ctx) })
	p.workers.Go(func() { p.runSource(p.ctx, p.appender) })
	p.workers.Go(func() { p.runTrimming(p.ctx) })
	p.workers.Go(func() { p.watchStart(p.ctx) })
	if p.config.Verify.Every > 0 {
		p.workers.Go(func() { p.runSchedule(p.ctx) })
	}
	if c := p.connector(); c != nil {
		p.workers.Go(func() { p.runConnector(p.ctx, c) })
	}
	for _, d := range p.deliveries {
		p.workers.Go(func() { d.run(p.ctx) })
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
		if target := p.ledger.target(d.config.Name); !target.Database && d.delivered.Load() > target.Recorded {
			target.Recorded = d.delivered.Load()
			put(&write, p.ledger.keys.targets()+target.Name, target)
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
			if p.awaitExact(ctx, d, p.reached.Load().seq) == nil {
				d.settled.Store(true)
				d.health.logger.Info("caught up, and following the source")
			}
		})
	}
}

func (p *pipeline) awaitExact(ctx context.Context, d *delivery, seq uint64) error {
	return p.awaitDelivery(ctx, func() bool { return d.exact(seq) })
}

// awaitDelivery returns once a condition on the ledger and the targets' positions holds.
func (p *pipeline) awaitDelivery(ctx context.Context, holds func() bool) error {
	for {
		delivered, changed := p.delivered.raised(), p.ledger.changed.raised()
		if holds() {
			return nil
		}
		select {
		case <-delivered:
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// abort hands a fault of the pipeline's start to a foreground command, and reports whether that ends it.
func (p *pipeline) abort(part string, err error) bool {
	found := fault.Of(err)
	if found == nil || !p.options.Foreground || (!found.InSetup && !p.options.Once) {
		return false
	}
	p.options.Abort(fmt.Errorf("%s: %w", part, err))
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

// wait returns once every target has all that the source has committed by now.
func (p *pipeline) wait(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.ctx, func() { cancel(ErrRestarting) })()
	seq, err := p.awaitHead(ctx)
	if err != nil {
		return err
	}
	for _, d := range p.deliveries {
		if err := p.awaitExact(ctx, d, seq); err != nil {
			return err
		}
	}
	return nil
}

// awaitHead returns where the log ends once it has all that the source has committed by now.
func (p *pipeline) awaitHead(ctx context.Context) (uint64, error) {
	barrier := p.barrier.Add(1)
	err := p.ledger.changed.await(ctx, func() bool {
		reached := p.reached.Load()
		return reached != nil && reached.barrier >= barrier
	})
	if err != nil {
		return 0, err
	}
	return p.reached.Load().seq, nil
}

func (p *pipeline) setPaused(paused bool) {
	if p.paused.Swap(paused) == paused {
		return
	}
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
