package capture

import (
	"errors"

	"rowrelay/internal/fault"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
)

// This file is about a source that no longer has the log's position: it was purged, or restored to an earlier state.

// wentBack is the stored finding that the source has another history than the log.
type wentBack string

func (w wentBack) Error() string { return string(w) }

func (wentBack) Unwrap() error { return replicator.ErrPositionLost }

// wentBackError returns the error that holds the source, if that finding is stored.
func wentBackError(source state.Source) error {
	if source.WentBack == "" {
		return nil
	}
	return fault.Setup(wentBack(source.WentBack), source.Cure)
}

// storeWentBack stores the finding, if a failure is one.
func (c *Capture) storeWentBack(failure error) error {
	if !errors.Is(failure, replicator.ErrWentBack) {
		return nil
	}
	finding := fault.Of(failure)
	if finding == nil {
		finding = &fault.Error{Cause: failure}
	}
	return c.state.Update(func(e *state.Edit) {
		e.ChangeSource(func(source *state.Source) {
			source.WentBack = finding.Cause.Error()
			source.Cure = finding.Cure
		})
	})
}

func (c *Capture) startOver() error {
	const reason = "the source no longer had the changes that came next"
	c.health.Logger().Warn("starting over at the source's head, as the resync or the snapshot mode allows: " + reason)
	prepared, err := state.PreparedLogs(c.state.Store(), c.state.Keys())
	if err != nil {
		return err
	}
	return c.state.Update(func(e *state.Edit) { e.StartOver(prepared, reason) })
}
