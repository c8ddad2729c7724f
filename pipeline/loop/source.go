// Package loop keeps a target's writes from coming back to the source: because the target is the source,
// or because other pipelines lead from the one to the other. Package lineage has what pipelines tell each other for that.
package loop

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// ErrUndecided is in the chain of the error about a target that has the source's identity, while the source can't be asked.
var ErrUndecided = errors.New("can't tell the target from the source, of which it may be a clone")

// Opener returns a pipeline's source. While a capture runs that should be its own, which lends its connection.
type Opener = func() (replicator.Source, error)

// IsSource reports whether a target is the source's own database, given the source's identity.
func IsSource(ctx context.Context, target applier.Target, settings spec.Target, open Opener, sourceIdentity string) (bool, error) {
	database, isDatabase := target.(applier.Database)
	if !isDatabase {
		return false, nil
	}
	identity, err := database.Inspect(ctx)
	if err != nil || identity != sourceIdentity {
		return false, err
	}
	// A clone of the source has its identity too.
	source, err := open()
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	same, err := leadsTo(ctx, settings, source)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	return same, nil
}

// SourceRefusal is the error about a target for which [IsSource] holds.
func SourceRefusal(settings spec.Target) error {
	return fault.Setup(fmt.Errorf("%s is the source's own database", settings.URL), "name another database as the target")
}

func leadsTo(ctx context.Context, settings spec.Target, source replicator.Source) (bool, error) {
	url, err := settings.ResolveURL()
	if err != nil {
		return false, err
	}
	return source.Is(ctx, url)
}
