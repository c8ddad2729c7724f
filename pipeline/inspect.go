package pipeline

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

var errUndecided = errors.New("can't tell the target from the source, of which it may be a clone")

// inspect opens the target, and refuses one that is the source. One that has been told from it before goes on while the source is down.
func (d *delivery) inspect(ctx context.Context, sourceIdentity string) (applier.Target, error) {
	p := d.pipeline
	target, err := inspectAgainst(ctx, d.config, p.topicUsed, p.latestSource, sourceIdentity)
	if errors.Is(err, errUndecided) && d.distinct.Load() && p.source.failing.Load() {
		return target, nil
	}
	if err == nil || fault.Of(err) != nil {
		d.distinct.Store(err == nil)
	}
	if err == nil {
		err = d.warnOfLimits(ctx, target)
	}
	if err != nil {
		return target, err
	}
	return target, d.foresee(ctx, target)
}

// foresee refuses a pipeline that has no tables yet, and whose writes would come back to its source. A [guard] sees to the rest.
func (d *delivery) foresee(ctx context.Context, target applier.Target) error {
	p, route := d.pipeline, d.routeTo(target)
	if route == nil || len(p.liveTables()) > 0 {
		return nil
	}
	err := route.foresee(ctx, func() []*schema.Table {
		source, err := p.config.Source.Open()
		if err != nil {
			return nil
		}
		report, _ := source.Check(ctx) // the capture reports the same faults
		return report.Tables
	})
	if errors.Is(err, errUntraced) {
		return nil
	}
	return err
}

// checkRoute is [delivery.foresee] for a check.
func checkRoute(ctx context.Context, target applier.Target, settings compiled.Target, of *compiled.Pipeline, tables []*schema.Table) error {
	route := newRoute(of.Source.Open, target, settings, applier.Owner{Pipeline: of.Name})
	if route == nil || len(tables) == 0 {
		return nil
	}
	return route.foresee(ctx, func() []*schema.Table { return tables })
}

// opener returns a pipeline's source. While a capture runs that should be its own, which lends its connection.
type opener = func() (replicator.Source, error)

func inspectAgainst(ctx context.Context, settings compiled.Target, topicUsed func(string), source opener, sourceIdentity string) (applier.Target, error) {
	target, err := settings.Open(topicUsed)
	database, isDatabase := target.(applier.Database)
	if err != nil || !isDatabase {
		return target, err
	}
	identity, err := database.Inspect(ctx)
	if err != nil || identity != sourceIdentity {
		return target, err
	}
	// A clone of the source has its identity too.
	same, err := isSource(ctx, settings, source)
	switch {
	case err != nil:
		return target, fmt.Errorf("%w: %w", errUndecided, err)
	case same:
		cause := fmt.Errorf("%s is the source's own database", settings.URL)
		return nil, fault.Setup(cause, "name another database as the target")
	}
	return target, nil
}

func isSource(ctx context.Context, target compiled.Target, open opener) (bool, error) {
	source, err := open()
	if err != nil {
		return false, err
	}
	resolved, err := target.ResolveURL()
	if err != nil {
		return false, err
	}
	return source.Is(ctx, resolved)
}

// tellFootprint is for the first start.
func (p *pipeline) tellFootprint(memo []byte) {
	if text := (*p.opened.Load()).Footprint(memo); text != "" {
		p.logger.Info(text)
	}
}
