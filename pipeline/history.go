package pipeline

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// This file is about histories that have parted: a source, a data folder or a target that has gone back in time.
//
// A target that is behind the log is brought up to date or copied again, since that loses nothing. The other
// two may have lost changes, which the user must know, and both may grow past the place that shows it. So
// those findings are stored, and only a resync ends them.

// errFolderWentBack is a database's finding that it has seen a future which this data folder doesn't have.
var errFolderWentBack = errors.New("the target is ahead of the data folder, which was restored, or has a copy that runs elsewhere")

// folderWentBack returns the error that holds a target with that finding.
func (d *delivery) folderWentBack() error {
	cure := fmt.Sprintf(`make sure that only this node or cluster runs the pipeline, then copy every table again with "rowrelay resync %s"`,
		d.pipeline.config.Name)
	return fault.Setup(errFolderWentBack, cure)
}

// noteAhead stores the finding, if an error is one. Only the leader can write, so a deposed one stores nothing.
// After a resync it raises the target's fence past the lost history's instead, and returns nil.
func (d *delivery) noteAhead(err error) error {
	fenced, isFenced := errors.AsType[*applier.Fenced](err)
	if !isFenced && !errors.Is(err, errFolderWentBack) {
		return err
	}
	l := d.pipeline.ledger
	var target targetRecord
	err = l.update(d.pipeline.ctx, func(e *edit) {
		target = l.targets[d.id]
		if isFenced && target.MayStartOver {
			target.FenceOffset = fenced.Fence + 1 - l.term.Fence()
		}
		target.Ahead = !target.MayStartOver
		e.targets[d.id] = target
	})
	if err == nil && target.Ahead {
		return d.folderWentBack()
	}
	return err
}

// noteWentBack stores a source's finding, if an error is one.
func (p *pipeline) noteWentBack(err error) error {
	if !errors.Is(err, replicator.ErrWentBack) {
		return nil
	}
	return p.ledger.update(p.ctx, func(e *edit) {
		e.source.WentBack, e.source.Cure = err.Error(), ""
		if found := fault.Of(err); found != nil {
			e.source.WentBack, e.source.Cure = found.Cause.Error(), found.Cure
		}
	})
}

// wentBack is a source's stored finding.
type wentBack string

func (w wentBack) Error() string { return string(w) }

func (wentBack) Unwrap() error { return replicator.ErrPositionLost }

// finding returns the error that holds the source, if one is stored.
func (s sourceRecord) finding() error {
	if s.WentBack == "" {
		return nil
	}
	return fault.Setup(wentBack(s.WentBack), s.Cure)
}

// forgiveRecovery lets the databases start over after "cluster recover", whose user knows that changes were lost.
func (e *edit) forgiveRecovery() {
	l := e.ledger
	end := l.visibleEnd()
	if l.store.EpochAt(l.keys.log(), end) == l.store.EpochAt(l.keys.log(), end+1) {
		return
	}
	for id := range l.targets {
		e.changeTarget(id, func(target *targetRecord) { target.MayStartOver = target.Database })
	}
}

// allowTakeOver lets the source, or a target, replace what another log has left behind. An empty id means all of them.
func (e *edit) allowTakeOver(only string) {
	e.source.TakesOver = e.source.TakesOver || only == ""
	for id := range e.ledger.targets {
		if only == "" || only == id {
			e.changeTarget(id, func(target *targetRecord) { target.TakesOver = true })
		}
	}
}

func isLeftBehind(err error) bool {
	return errors.Is(err, replicator.ErrLeftBehind) || errors.Is(err, applier.ErrLeftBehind)
}

// withTakeOver gives an error about what another log has left behind its cure: one step, for the source and all targets.
func (p *pipeline) withTakeOver(err error) error {
	if !isLeftBehind(err) {
		return err
	}
	step := fmt.Sprintf(`"rowrelay resync %s --take-over"`, p.config.Name)
	if p.options.Foreground {
		step = "run the same command with --take-over"
	}
	return fault.Setup(err, "if that run is over for good, take over its slot and tables, which are then copied anew: "+step)
}
