package pipeline

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/config"
	"rowrelay/internal/fault"
)

var errUndecided = errors.New("can't tell the target from the source, of which it may be a clone")

// inspect opens the target, and refuses one that is the source. One that has been told from it before goes on while the source is down.
func (d *delivery) inspect(ctx context.Context, sourceIdentity string) (applier.Target, error) {
	p := d.pipeline
	if p.config.Connector != nil {
		return p.openConnectorTarget()
	}
	target, err := inspectTarget(ctx, d.config, p.config, p.options, sourceIdentity)
	if errors.Is(err, errUndecided) && d.distinct.Load() && p.source.failing.Load() {
		return target, nil
	}
	if err == nil || fault.Of(err) != nil {
		d.distinct.Store(err == nil)
	}
	return target, err
}

func inspectTarget(ctx context.Context, settings config.Target, of config.Pipeline, node *Options, source string) (applier.Target, error) {
	target, err := openTarget(settings, node.Clustered)
	database, isDatabase := target.(applier.Database)
	if err != nil || !isDatabase {
		return target, err
	}
	identity, err := database.Inspect(ctx)
	if err != nil || identity != source {
		return target, err
	}
	// A clone of the source has its identity too.
	same, err := isSource(ctx, settings, of, node)
	switch {
	case err != nil:
		return target, fmt.Errorf("%w: %w", errUndecided, err)
	case same:
		cause := fmt.Errorf("%s is the source's own database", config.Redacted(settings.URL))
		return nil, fault.Setup(cause, "name another database as the target")
	}
	return target, nil
}

func isSource(ctx context.Context, target config.Target, of config.Pipeline, node *Options) (bool, error) {
	source, err := openSource(of, node)
	if err != nil {
		return false, err
	}
	resolved, err := target.Resolve()
	if err != nil {
		return false, err
	}
	return source.Is(ctx, resolved.URL)
}
