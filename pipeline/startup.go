package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
)

// This file is about a run's start, during which a fault ends a command in the foreground. Later it is only shown.

// watchStart notes when the source, and then each target, has got through its start.
func (r *run) watchStart(ctx context.Context) {
	if err := r.state.Await(ctx, func(v state.View) bool { return !v.IsCopying() && r.capture.HasReachedHead() }); err != nil {
		return
	}
	r.hasStarted.Store(true)
	var targets sync.WaitGroup
	defer targets.Wait()
	for i, d := range r.deliveries {
		targets.Go(func() {
			if err := r.tracker.AwaitTarget(ctx, i); err == nil {
				d.NoteInStep()
				d.Health().Logger().Info("caught up, and following the source")
			}
		})
	}
}

// abort hands a fault to a foreground command, and reports whether that ends it.
func (r *run) abort(part string, err error) bool {
	found := fault.Of(err)
	if found == nil || !r.options.Foreground || !found.InSetup && !r.options.Once {
		return false
	}
	r.options.Abort(fmt.Errorf("%s: %w", part, r.capture.Health().Mask().Error(err)))
	return true
}

// inspectTargets finds the targets' refusals for a foreground command, before the source is changed. A target that is down is no refusal.
func (r *run) inspectTargets(ctx context.Context, sourceIdentity string) error {
	if !r.options.Foreground {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, firstStartTimeout)
	defer cancel()
	var inspections errgroup.Group
	for _, d := range r.deliveries {
		inspections.Go(func() error {
			_, err := d.Open(ctx, sourceIdentity)
			if fault.Of(err) == nil {
				return nil
			}
			r.abort("target "+d.Name(), err)
			return err
		})
	}
	return inspections.Wait()
}

// offerTakeOver gives an error about what another log has left behind its cure: one step, for the source and all targets.
func (r *run) offerTakeOver(err error) error {
	if !errors.Is(err, replicator.ErrLeftBehind) && !errors.Is(err, applier.ErrLeftBehind) {
		return err
	}
	step := fmt.Sprintf(`"rowrelay resync %s --take-over"`, r.settings.Name)
	if r.options.Foreground {
		step = "run the same command with --take-over"
	}
	return fault.Setup(err, "if that run is over for good, take over its slot and tables, which are then copied anew: "+step)
}
