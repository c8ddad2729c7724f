package delivery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// errAhead is a database's finding that it has seen a future which this data folder doesn't have.
var errAhead = errors.New("the target is ahead of the data folder, which was restored, or has a copy that runs elsewhere")

// handle does what an attempt's error calls for, and returns what is left for the user.
// The cause is why the attempt was interrupted, if it was.
func (d *Delivery) handle(err, cause error) error {
	if needs, is := errors.AsType[*applier.NeedsCopy](err); is {
		if !d.hasCopiedInVain(needs) {
			return d.copyAgain(needs.Tables, needs.Reason)
		}
		err = needs.Else
	}
	if deadletter.RefusalIn(cause) != nil {
		err = cause
	}
	err = d.noteAhead(d.deadLetters.Trace(err))
	if refusal := deadletter.RefusalIn(err); refusal != nil && d.deadLetters.CanBypass(refusal) {
		return d.deadLetters.Bypass(refusal)
	}
	return d.options.Explain(err)
}

// stalled handles the error of a target that retries by itself.
func (d *Delivery) stalled(err error) {
	err = d.deadLetters.Trace(err)
	if refusal := deadletter.RefusalIn(err); refusal != nil && d.deadLetters.CanBypass(refusal) {
		d.gate.interrupt(refusal)
		return
	}
	d.fail(err)
}

// fail shows an error, or ends a foreground command with it, and returns how long to wait before the next try.
func (d *Delivery) fail(err error) time.Duration {
	if !d.wasInStep.Load() && d.options.Abort(err) {
		return health.FaultPause
	}
	defer d.log.NoteProgress()
	return d.health.Fail(err)
}

// Refusal returns the one that holds the target, or nil.
func (d *Delivery) Refusal() *deadletter.Refusal { return deadletter.RefusalIn(d.health.Err()) }

// hasCopiedInVain reports whether a copy has met with the very failure that it was made for.
func (d *Delivery) hasCopiedInVain(needs *applier.NeedsCopy) bool {
	if needs.Else == nil {
		return false
	}
	report := d.Report()
	return d.state.Holds(func(v state.View) bool {
		return slices.ContainsFunc(needs.Tables, func(id schema.TableID) bool {
			table := v.ReportedTable(d.id, id, report)
			return table.Reason == needs.Reason && !table.IsLoaded()
		})
	})
}

// CopyAgain asks for new copies of some tables, and makes the target start with a new feed.
func (d *Delivery) CopyAgain(tables []schema.TableID, reason string) error {
	defer d.Interrupt()
	return d.copyAgain(tables, reason)
}

func (d *Delivery) copyAgain(tables []schema.TableID, reason string) error {
	return d.state.Update(func(e *state.Edit) {
		for _, id := range tables {
			if table := e.Table(id); table != nil {
				d.health.Logger().Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, reason))
				e.CopyAgain(d.id, id, reason)
			}
		}
	})
}

// noteAhead passes on any error but one which shows that the target is ahead of the data folder. That finding is stored, and holds
// the target until a resync. Only the leader can write, so a deposed one stores nothing.
// If a resync has already allowed the target to start over, noteAhead returns nil, and the next attempt does so.
func (d *Delivery) noteAhead(failure error) error {
	fenced, isFenced := errors.AsType[*applier.Fenced](failure)
	if !isFenced && !errors.Is(failure, errAhead) {
		return failure
	}
	var stored state.Target
	err := d.state.Update(func(e *state.Edit) {
		stored = e.ChangeTarget(d.id, func(target *state.Target) {
			target.Ahead = !target.MayStartOver
			if target.MayStartOver && isFenced {
				// The next attempt's fence is then one above the fence that the lost history has left in the target.
				target.FenceOffset = fenced.Fence + 1 - d.options.Leadership.Fence()
			}
		})
	})
	if err != nil {
		return err
	}
	if stored.Ahead {
		return d.aheadError()
	}
	return nil
}

func (d *Delivery) aheadError() error {
	const cure = `make sure that only this node or cluster runs the pipeline, then copy every table again with "rowrelay resync %s"`
	return fault.Setup(errAhead, fmt.Sprintf(cure, d.options.Pipeline))
}
