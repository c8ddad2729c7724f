package delivery

import (
	"fmt"
	"time"

	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// This file has what users ask of one target.

// Skip gives up the change that holds the target, and returns it. Unless position is 0, it must be that change's.
func (d *Delivery) Skip(position uint64) (display.RowChange, error) {
	refusal := d.Refusal()
	if refusal != nil && refusal.Record == nil {
		const whole = `target %s refuses table %s as a whole, so there is no change to skip; "rowrelay status" has the ways out`
		return display.RowChange{}, fmt.Errorf(whole, d.Name(), refusal.Table.Name)
	}
	if refusal == nil || position != 0 && position != refusal.Record.Seq {
		return display.RowChange{}, fmt.Errorf(`target %s isn't held by that one change; see "rowrelay status"`, d.Name())
	}
	skipped := display.Change(refusal.Record)
	d.health.Logger().Warn(fmt.Sprintf("skipping, as asked, the change to %s %s", skipped.Table, skipped.Key))
	return skipped, d.WhileIdle(func() error {
		if d.progress.delivered.Load() >= refusal.Record.Seq {
			return fmt.Errorf("target %s has taken the change just now", d.Name())
		}
		defer d.health.Recover()
		return d.deadLetters.Skip(refusal.Record)
	})
}

// Rewind has an event target get all changes from a time on again.
func (d *Delivery) Rewind(to time.Time) error {
	if d.state.Target(d.id).Can.KeepsCheckpoint {
		return fmt.Errorf(`target %s is a database, which only shows the present; "rowrelay resync" copies it again`, d.Name())
	}
	if !d.log.Retains() {
		return fmt.Errorf(`pipeline %s keeps no delivered changes; set "retain" (--retain) for the future, `+
			`and "rowrelay resync" sends every row again`, d.options.Pipeline)
	}
	return d.WhileIdle(func() error {
		var rewindErr error
		// Trimming is planned within an update too, so it can't pass the new position.
		err := d.state.Update(func(e *state.Edit) {
			var position uint64
			position, rewindErr = d.log.Rewind(e, d.id, d.progress.delivered.Load(), to)
			if rewindErr == nil {
				d.progress.within.Store(&schema.Position{})
				d.progress.delivered.Store(position)
			}
		})
		if err != nil {
			return err
		}
		return rewindErr
	})
}

// Undelivered says what events the target lacks up to a record. It is empty if there are none.
func (d *Delivery) Undelivered(end uint64) string {
	if parked := len(d.deadLetters.Parked()); parked > 0 {
		return fmt.Sprintf("undelivered events among its dead letters (%d)", parked)
	}
	next := d.log.NextChange(d.progress.delivered.Load())
	for next != nil && next.Seq <= end {
		records, err := d.log.RecordsAfter(next.Seq - 1)
		if err != nil {
			return "" // it was trimmed just now, and so delivered
		}
		for _, record := range records {
			if record.Origin != nil && d.state.TargetTable(d.id, record.Table.ID).Gets(&record) {
				return "undelivered events since " + record.Origin.Time.UTC().Format(time.RFC3339)
			}
		}
		next = d.log.NextChange(records[len(records)-1].Seq)
	}
	return ""
}
