// Package delivery runs one target from its pipeline's log, through any failure of the target.
//
// Each attempt connects anew, and gets a feed of its own. The feed reads the log, and passes the records through these steps:
//
//	expand cascades (consumers) ─▶ keep this target's records ─▶ take out dead letters ─▶ apply exclusions (consumers)
package delivery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/spec"
	"rowrelay/pipeline/cascade/expansion"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/internal/retryable"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
)

// Source is what a delivery needs of its pipeline's capture.
type Source interface {
	// Source may lend the capture's connections, and NewSource doesn't.
	Source() (replicator.Source, error)
	NewSource() (replicator.Source, error)
	IsFailing() bool
	HasStreamed() bool
	HasReachedHead() bool
}

// Leadership keeps a deposed leader away from the target.
type Leadership interface {
	Fence() uint64
	Lease(ctx context.Context) (time.Time, error)
}

// Options are what a delivery works with.
type Options struct {
	// ID is the target's in the state.
	ID       string
	Pipeline string
	Settings spec.Target

	State      *state.State
	Log        *changelog.Log
	Cascades   *expansion.Indexer
	Health     *health.Health
	Source     Source
	Leadership Leadership

	// OlderMayLead is as in [applier.Owner].
	OlderMayLead func() bool
	// NewConcealer is nil if the pipeline has no exclusions.
	NewConcealer func() *transform.Concealer
	// Explain may add a cure to an attempt's error.
	Explain func(error) error
	// Abort is offered each error until the target has once been in step, and reports whether that has ended the pipeline.
	Abort func(error) bool
}

// Delivery is safe for concurrent use.
type Delivery struct {
	options     Options
	id          string
	state       *state.State
	log         *changelog.Log
	health      *health.Health
	deadLetters *deadletter.Queue
	progress    *progress
	gate        gate

	paused atomic.Bool
	// wasInStep is set once the target has been in step, and isDistinct once it has been found not to be the source.
	wasInStep, isDistinct atomic.Bool
}

// New returns a delivery that hasn't started. The state must have the target.
func New(options Options) *Delivery {
	return &Delivery{
		options:  options,
		id:       options.ID,
		state:    options.State,
		log:      options.Log,
		health:   options.Health,
		progress: newProgress(options.State.Target(options.ID), options.State.End(), options.Log, options.Health),
		deadLetters: deadletter.New(deadletter.Options{
			State:  options.State,
			Log:    options.Log,
			Logger: options.Health.Logger(),
			ID:     options.ID,
			Name:   display.TargetName{Pipeline: options.Pipeline, Target: options.Settings.Name},
			Parks:  options.Settings.OnRefusal == config.Park,
			Part:   options.Cascades.Part,
		}),
	}
}

// StateSettings returns what the state has to know of a target.
func StateSettings(id string, settings spec.Target) state.TargetSettings {
	return state.TargetSettings{
		ID:             id,
		Can:            settings.Capabilities(),
		Shape:          settings.Shape,
		RejoinsOnShape: settings.RestartsOnNewShape,
		OnGap:          state.GapPolicy(settings.OnGap),
	}
}

// ID returns the target's key in the state.
func (d *Delivery) ID() string { return d.id }

// Name returns what the user calls the target.
func (d *Delivery) Name() string { return d.options.Settings.Name }

// IsStrict reports whether a substitute for a value counts as a difference.
func (d *Delivery) IsStrict() bool { return d.options.Settings.Strict }

// Health returns the target's error and warnings.
func (d *Delivery) Health() *health.Health { return d.health }

// DeadLetters returns the target's. They are changed through [Delivery.WhileIdle].
func (d *Delivery) DeadLetters() *deadletter.Queue { return d.deadLetters }

// Report returns what the target has last said that it holds.
func (d *Delivery) Report() state.Report { return d.progress.report() }

// IsPaused reports whether the user has paused it.
func (d *Delivery) IsPaused() bool { return d.paused.Load() }

// NoteInStep says that the target has got through its start, so that no later error ends a foreground command.
func (d *Delivery) NoteInStep() { d.wasInStep.Store(true) }

// Interrupt makes the target start again from its checkpoint, with a new feed.
func (d *Delivery) Interrupt() { d.gate.interrupt(nil) }

// WhileIdle keeps the target waiting during a change. It then starts with a new feed.
func (d *Delivery) WhileIdle(change func() error) error {
	defer d.log.NoteProgress()
	return d.gate.whileIdle(change)
}

// Run delivers until ctx ends.
func (d *Delivery) Run(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, cancel := d.gate.begin(ctx)
		err := d.attempt(attempt)
		err = d.handle(err, context.Cause(attempt))
		if err != nil && attempt.Err() == nil && !retryable.Is(err) {
			_ = notify.Sleep(attempt, d.fail(err))
		}
		cancel()
	}
}

func (d *Delivery) attempt(ctx context.Context) error {
	// Until the source is known, the target might be the source.
	mayStart := func(v state.View) bool { return !d.IsPaused() && v.Source().Identity != "" }
	if err := d.state.Await(ctx, mayStart); err != nil {
		return err
	}
	leave := d.gate.enter()
	defer leave()
	if err := ctx.Err(); err != nil {
		return err
	}
	if d.state.Target(d.id).Ahead {
		return d.aheadError()
	}
	defer d.progress.disconnect()
	target, err := d.Open(ctx, d.state.Source().Identity)
	if err != nil {
		return err
	}
	if err := d.reclassify(target); err != nil {
		return err
	}
	if route := d.routeTo(target); route != nil {
		return route.Guard(ctx, target, d.newFeed(), d.options.Source.IsFailing)
	}
	return target.Apply(ctx, d.newFeed())
}

// reclassify is for a URL that starts with a reference, whose kind may be known only now.
func (d *Delivery) reclassify(target applier.Target) error {
	settings := StateSettings(d.id, d.options.Settings)
	if _, isDatabase := target.(applier.Database); isDatabase != settings.Can.KeepsCheckpoint {
		return errors.New("the target's URL changed while it was being opened")
	}
	return d.state.Update(func(e *state.Edit) {
		if joined, changed := e.Reclassify(settings); changed {
			d.progress.delivered.Store(joined)
		}
	})
}

func (d *Delivery) owner() applier.Owner {
	target := d.state.Target(d.id)
	return applier.Owner{
		Log:          d.state.Keys().Log(),
		Pipeline:     d.options.Pipeline,
		Target:       d.id,
		Fence:        d.options.Leadership.Fence() + target.FenceOffset,
		TakesOver:    target.TakesOver,
		StrictEvents: d.options.Settings.StrictEvents,
	}
}
