package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/cluster"
	"rowrelay/config/spec"
	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/cascade/expansion"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/delivery"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/transform"
	"rowrelay/pipeline/verify"
	"rowrelay/replicator"
	"rowrelay/wal"
)

const (
	// firstStartTimeout is how long a new pipeline in the foreground waits for its targets' refusals.
	firstStartTimeout = 5 * time.Second
	// haltTimeout is how long a run that stops waits to record its targets' positions.
	haltTimeout = time.Second
)

// run is one pipeline with fixed settings, within one leadership.
type run struct {
	options  *Options
	settings *spec.Pipeline
	logger   *slog.Logger
	// ctx ends with the run, and its cause says why.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	state      *state.State
	log        *changelog.Log
	cascades   *expansion.Indexer
	capture    *capture.Capture
	deliveries delivery.Group
	verifier   *verify.Verifier
	tracker    *status.Tracker

	// hasStarted says that the source has reached its head, with nothing left to copy for the first time.
	hasStarted atomic.Bool
}

// environment is what a run takes from its supervisor.
type environment struct {
	options *Options
	term    *cluster.Term
	store   *wal.Store
	// sizeLimit returns the pipeline's share of the limit on all logs.
	sizeLimit func() int64
	// olderMayLead reports whether the pipeline is still stored in the first format, from which it may move on while it runs.
	olderMayLead func() bool
}

// load prepares a run, and starts none of its work.
func load(ctx context.Context, env environment, entry registry.Entry) (*run, error) {
	if entry.Format > registry.LatestFormat {
		const cause = "the pipeline is stored in format %d, and this release reads up to format %d"
		return nil, fault.Setup(fmt.Errorf(cause, entry.Format, registry.LatestFormat), "run the release that wrote it")
	}
	r := &run{options: env.options, settings: env.options.compile(entry.Config)}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	if err := r.assemble(env, entry); err != nil {
		r.stop(err)
		return nil, err
	}
	return r, nil
}

func (r *run) assemble(env environment, entry registry.Entry) (err error) {
	mask := r.settings.Mask()
	r.logger = mask.Logger(r.options.Logger).With("pipeline", r.settings.Name)
	sourceHealth := health.New(r.logger, mask)
	if err := r.loadState(env, entry); err != nil {
		return err
	}
	r.log, err = changelog.Open(r.state, env.term, changelog.Options{
		SizeLimit: env.sizeLimit,
		Retain:    r.settings.Retain,
		Warn:      sourceHealth.Warn,
		OnFull:    func() error { return r.deliveries.DetachFailing(r.state) },
	})
	if err != nil {
		return err
	}
	r.cascades, err = expansion.Open(r.ctx, r.state, r.log, env.term, env.olderMayLead)
	if err != nil {
		return err
	}
	r.capture = r.newCapture(sourceHealth, entry)

	var verifiable []verify.Target
	var tracked []status.Delivery
	for _, target := range r.settings.Targets {
		d := r.newDelivery(env, entry.TargetID(target.Name), target, health.New(r.logger.With("target", target.Name), mask))
		r.deliveries = append(r.deliveries, d)
		verifiable = append(verifiable, d)
		tracked = append(tracked, d)
	}
	r.deliveries.SetPaused(entry.Mode == registry.Paused)
	r.verifier = verify.New(verify.Options{
		State:   r.state,
		Log:     r.log,
		Capture: r.capture,
		Targets: verifiable,
		Scratch: r.options.Scratch,
	})
	r.tracker = status.NewTracker(status.Options{
		Names:      statusNames(entry, r.settings),
		State:      r.state,
		Log:        r.log,
		Source:     r.capture,
		Deliveries: tracked,
		Verifying:  r.verifier.Progress,
		Unattended: r.options.Once,
	})
	return nil
}

// loadState brings the targets' records in line with the settings, and begins the run's epoch.
func (r *run) loadState(env environment, entry registry.Entry) (err error) {
	r.state, err = state.Load(r.ctx, env.term, env.store, entry.Keys, r.stop)
	if err != nil {
		return err
	}
	var targets []state.TargetSettings
	for _, target := range r.settings.Targets {
		targets = append(targets, delivery.StateSettings(entry.TargetID(target.Name), target))
	}
	if err := r.state.Update(func(e *state.Edit) { e.ReconcileTargets(targets) }); err != nil {
		return err
	}
	return r.state.Update(func(e *state.Edit) {
		e.ForgiveRecovery()
		if entry.Format > registry.FirstFormat {
			e.BeginEpoch()
		}
		if r.options.TakeOver {
			e.AllowTakeOver("")
		}
	})
}

func (r *run) newCapture(sourceHealth *health.Health, entry registry.Entry) *capture.Capture {
	source := r.settings.Source
	return capture.New(capture.Options{
		State:            r.state,
		Log:              r.log,
		Health:           sourceHealth,
		Delivered:        func(target string) uint64 { return r.deliveries.Delivered(target) },
		Open:             source.Open,
		Handover:         func() *replicator.Handover { return source.Policy().Handover },
		StartsOver:       func() bool { return source.Policy().StartsOverIfLost },
		Accepted:         entry.InheritedExclusions(),
		BeforeFirstStart: r.inspectTargets,
		OnConnected:      r.options.connected,
		OnUnlogged:       r.cascades.NoteUnlogged,
		Explain:          r.offerTakeOver,
		Abort:            func(err error) bool { return !r.hasStarted.Load() && r.abort("source", err) },
	})
}

func (r *run) newDelivery(env environment, id string, settings spec.Target, targetHealth *health.Health) *delivery.Delivery {
	options := delivery.Options{
		ID:           id,
		Pipeline:     r.settings.Name,
		Settings:     settings,
		State:        r.state,
		Log:          r.log,
		Cascades:     r.cascades,
		Health:       targetHealth,
		Source:       r.capture,
		Leadership:   env.term,
		OlderMayLead: env.olderMayLead,
		Explain:      r.offerTakeOver,
		Abort:        func(err error) bool { return r.abort("target "+settings.Name, err) },
	}
	if r.settings.Source.Filter.HasExclusions() {
		options.NewConcealer = r.newConcealer
	}
	return delivery.New(options)
}

func (r *run) newConcealer() *transform.Concealer {
	filter := r.settings.Source.Filter
	filter.Conceal = r.settings.Source.Policy().Conceal
	return transform.NewConcealer(filter)
}

func statusNames(entry registry.Entry, settings *spec.Pipeline) status.Names {
	names := status.Names{Pipeline: settings.Name, SourceURL: settings.Source.URL}
	for _, target := range settings.Targets {
		names.Targets = append(names.Targets, status.TargetNames{ID: entry.TargetID(target.Name), Name: target.Name, URL: target.URL})
	}
	return names
}

// start begins all work, which goes on until the run's context ends.
func (r *run) start() {
	ctx := r.ctx
	if r.deliveries.IsPaused() {
		r.logger.Info(fmt.Sprintf(`delivery is paused until "rowrelay resume %s"`, r.settings.Name))
	}
	r.log.MeasureSpace()
	r.workers.Go(func() { r.log.Appender().Run(ctx) })
	r.workers.Go(func() { r.log.RunTrimming(ctx, r.recordProgress) })
	r.workers.Go(func() { r.capture.Run(cleartext.Watch(ctx, r.capture.Health().Warn)) })
	r.workers.Go(func() { r.cascades.Run(ctx) })
	r.workers.Go(func() { backfill.RunResends(ctx, r.state, r.capture.LastHead) })
	r.workers.Go(func() { r.tracker.Run(ctx) })
	r.workers.Go(func() { r.watchStart(ctx) })
	r.workers.Go(func() { r.runPolicy(ctx) })
	if schedule := r.settings.Verify; schedule.Every > 0 {
		request := verify.Request{Repair: schedule.Repair, Rate: schedule.Rate}
		r.workers.Go(func() { r.verifier.RunSchedule(ctx, schedule.Every, request) })
	}
	for _, d := range r.deliveries {
		r.workers.Go(func() { d.Run(cleartext.Watch(ctx, d.Health().Warn)) })
	}
}

// halt ends the run, and records where its targets are, if this node can still write.
func (r *run) halt() {
	r.stop(ErrRestarting)
	r.workers.Wait()
	delivered := map[string]uint64{}
	for _, d := range r.deliveries {
		delivered[d.ID()] = d.Report().Delivered
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), haltTimeout)
	defer cancel()
	_ = r.state.RecordFinalPositions(ctx, delivered) // at worst, events are repeated
}

// recordProgress stores how far the log's readers have come, and returns the last record that none of them needs.
func (r *run) recordProgress(e *state.Edit) uint64 {
	slowest := r.cascades.Trimmable(e.View)
	for _, d := range r.deliveries {
		if target := d.Record(e); !target.Detached {
			slowest = min(slowest, target.Recorded)
		}
	}
	r.tracker.Record(e)
	return slowest
}

// runPolicy does what the source's policy asks for beside capture and delivery.
func (r *run) runPolicy(ctx context.Context) {
	policy := r.settings.Source.Policy()
	if policy.CopiesAtEachStart && r.state.Source().LastTableID > 0 {
		_, _ = r.resync(Resync{}) // it fails only with the run
	}
	for policy.Heartbeat != nil && notify.Sleep(ctx, policy.Heartbeat.Every) == nil {
		warning := ""
		if err := policy.Heartbeat.Run(ctx); err != nil && ctx.Err() == nil {
			warning = err.Error()
		}
		r.capture.Health().Warn("heartbeat", warning)
	}
}

// bound returns a request's context, which also ends with the run.
func (r *run) bound(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.ctx, func() { cancel(ErrRestarting) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
