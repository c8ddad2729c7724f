package delivery

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/loop"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// Open makes the target, and refuses one whose writes would come back to the source, given that one's identity.
// A target that has been told from the source before goes on while the source is down.
func (d *Delivery) Open(ctx context.Context, sourceIdentity string) (applier.Target, error) {
	target, err := d.openDistinct(ctx, sourceIdentity)
	if errors.Is(err, loop.ErrUndecided) && d.isDistinct.Load() && d.options.Source.IsFailing() {
		return target, nil
	}
	if err == nil || fault.Of(err) != nil {
		d.isDistinct.Store(err == nil)
	}
	if err != nil {
		return nil, err
	}
	if err := d.warnOfLimits(ctx, target); err != nil {
		return nil, err
	}
	return target, d.foreseeLoop(ctx, target)
}

func (d *Delivery) openDistinct(ctx context.Context, sourceIdentity string) (applier.Target, error) {
	settings := d.options.Settings
	target, err := settings.Open(d.noteTopic)
	if err != nil {
		return nil, err
	}
	isSource, err := loop.IsSource(ctx, target, settings, d.options.Source.Source, sourceIdentity)
	if isSource {
		return nil, loop.SourceRefusal(settings)
	}
	return target, err
}

// noteTopic adds to the list of the topics that the pipeline has written to.
func (d *Delivery) noteTopic(topic string) {
	// A write that fails ends the run by itself.
	_ = d.state.Update(func(e *state.Edit) { e.Put(d.state.Keys().UsedTopics()+topic, kv.Present) })
}

// warnOfLimits shows a limit on connections that leaves the target too few. It is still written, as far as that goes.
func (d *Delivery) warnOfLimits(ctx context.Context, target applier.Target) error {
	limited, is := target.(applier.Limited)
	if !is {
		return nil
	}
	demand, err := limited.Demand(ctx)
	if err != nil {
		return err
	}
	warning := ""
	if shortage := demand.TooLow(); shortage != nil {
		warning = shortage.Error()
	}
	d.health.Warn("connections", warning)
	return nil
}

// routeTo returns nil for a target that can't be a source.
func (d *Delivery) routeTo(target applier.Target) *loop.Route {
	return loop.NewRoute(d.options.Source.Source, target, d.options.Settings, d.owner())
}

// foreseeLoop is for a pipeline that has no tables yet. Once it has, the route's guard takes over.
func (d *Delivery) foreseeLoop(ctx context.Context, target applier.Target) error {
	route := d.routeTo(target)
	if route == nil || len(d.state.LiveTables()) > 0 {
		return nil
	}
	err := route.Foresee(ctx, func() []*schema.Table {
		source, err := d.options.Source.NewSource()
		if err != nil {
			return nil
		}
		report, _ := source.Check(ctx) // the capture reports the same faults
		return report.Tables
	})
	if errors.Is(err, loop.ErrUntraced) {
		return nil
	}
	return err
}

// OpenDatabase makes a target that has to be a database.
func OpenDatabase(settings spec.Target) (applier.Database, error) {
	target, err := settings.Open(nil)
	if err != nil {
		return nil, err
	}
	database, is := target.(applier.Database)
	if !is {
		return nil, errors.New("the target is no database")
	}
	return database, nil
}

// Audit connects to a database, for as long as ctx lasts, to read its tables.
func (d *Delivery) Audit(ctx context.Context) (applier.Auditor, error) {
	database, err := OpenDatabase(d.options.Settings)
	if err != nil {
		return nil, err
	}
	auditor, err := database.Audit(ctx, d.owner())
	if err != nil {
		return nil, fmt.Errorf("the target can't be reached: %w", err)
	}
	return auditor, nil
}
