package delivery

import (
	"context"
	"errors"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// confirmTimeout bounds one question to a database.
const confirmTimeout = 30 * time.Second

var errOutOfStep = errors.New("the target doesn't hold what it was sent")

// Confirm asks a database afresh, and fails unless it holds what it has reported. One that doesn't starts again from what it has.
// An event target can't be asked: its acknowledgements are all that it ever says.
func (d *Delivery) Confirm(ctx context.Context) error {
	record := d.state.Target(d.id)
	expected := d.progress.delivered.Load()
	if !record.Can.KeepsCheckpoint {
		d.progress.noteAnswer()
		return nil
	}
	standing, err := d.readStanding(ctx)
	if err != nil {
		if ctx.Err() == nil {
			d.health.Warn("confirm", "it can't be asked whether it is in step: "+err.Error())
		}
		return err
	}
	d.health.Warn("confirm", "")

	checkpoint := standing.Checkpoint
	hasCheckpoint := checkpoint != nil && checkpoint.Seq >= expected && d.state.HasPosition(*checkpoint)
	// A target that has been sent nothing since it joined needs no checkpoint.
	if !hasCheckpoint && expected != record.Joined {
		// A connection that is still starting is about to read the checkpoint anyway.
		if wasWatched := d.progress.forget(); wasWatched {
			d.Interrupt()
		}
		return errOutOfStep
	}
	if missing := d.loadedAmong(standing.Missing); len(missing) > 0 {
		return errors.Join(errOutOfStep, d.CopyAgain(missing, "in the target it is gone, was replaced or has lost a column"))
	}
	if len(d.loadedAmong(standing.Staged)) > 0 {
		return errOutOfStep
	}
	d.progress.noteAnswer()
	return nil
}

func (d *Delivery) readStanding(ctx context.Context) (applier.Standing, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	database, err := OpenDatabase(d.options.Settings)
	if err != nil {
		return applier.Standing{}, err
	}
	return database.Standing(ctx, d.owner())
}

// loadedAmong returns those of some tables that are supposed to be whole in the target.
func (d *Delivery) loadedAmong(tables []schema.TableID) (loaded []schema.TableID) {
	report := d.Report().Assumed()
	d.state.View(func(v state.View) {
		for _, id := range tables {
			if v.IsLive(id) && v.ReportedTable(d.id, id, report).IsLoaded() {
				loaded = append(loaded, id)
			}
		}
	})
	return loaded
}
