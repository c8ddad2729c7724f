package verify

import (
	"context"
	"slices"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// follower hands a table's changes from the log to a comparison, and keeps the log from being trimmed past them.
type follower struct {
	state *state.State
	log   *changelog.Log
	pin   *changelog.Pin
	diff  *rowdiff.Round
	table *schema.Table
	// sorted says that the source can read the table in chunks.
	sorted    bool
	ancestors []schema.TableID
	// fitting is the last definition that was found to have the same shape.
	fitting *schema.Table

	take func(*schema.Record) error
	stop context.CancelFunc
	done chan struct{}
}

// follow starts at the log's end. It calls fail if the table is altered.
func (j *job) follow(ctx context.Context, fail context.CancelCauseFunc, table *schema.Table, diff *rowdiff.Round) (*follower, error) {
	session := j.session
	f := &follower{state: j.options.State, log: j.options.Log, table: table, diff: diff}
	err := session.Scheduler().DoAtHead(ctx, func(replicator.Place) error {
		if !backfill.SameShape(table, session.Table(table.ID)) {
			return backfill.ErrRedefined
		}
		f.sorted = session.Sorts(table)
		f.ancestors = session.Scheduler().Ancestors(table)
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.pin, err = f.log.Pin()
	if err != nil {
		return nil, err
	}
	f.start(ctx, fail, f.takeChange)
	return f, nil
}

func (f *follower) start(ctx context.Context, fail context.CancelCauseFunc, take func(*schema.Record) error) {
	ctx, f.stop = context.WithCancel(ctx)
	f.take = take
	f.done = make(chan struct{})
	isBehind := func() bool { return f.pin.Position() < f.state.End() }
	go func() {
		defer close(f.done)
		for f.state.Changed().Await(ctx, isBehind) == nil && ctx.Err() == nil {
			if err := f.catchUp(); err != nil {
				fail(err)
				return
			}
		}
	}()
}

// finish ends the following, once all that the log has by now is taken.
func (f *follower) finish(ctx context.Context) error {
	f.stop()
	<-f.done
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return f.catchUp()
}

// close may be called again.
func (f *follower) close() {
	f.stop()
	<-f.done
	f.pin.Release()
}

func (f *follower) catchUp() error {
	end := f.state.End()
	for f.pin.Position() < end {
		records, err := f.log.RecordsAfter(f.pin.Position())
		if err != nil {
			return err
		}
		for i := range records {
			if records[i].Op == schema.Commit {
				continue
			}
			if err := f.take(&records[i]); err != nil {
				return err
			}
		}
		f.pin.MoveTo(records[len(records)-1].Seq)
	}
	return nil
}

func (f *follower) takeChange(r *schema.Record) error {
	isOwn := r.Table.ID == f.table.ID
	if r.Op == schema.Cascade && (isOwn || slices.Contains(f.ancestors, r.Table.ID)) {
		f.diff.Cascade()
		return nil
	}
	if !isOwn {
		return nil
	}
	if !f.fits(r.Table) {
		return backfill.ErrRedefined
	}
	if r.Op >= schema.Insert && r.Op <= schema.Truncate {
		return f.diff.Change(r)
	}
	return nil
}

// watchKeys follows again after finish, and notes which of some keys are written. The result may be read after the next finish.
func (f *follower) watchKeys(ctx context.Context, fail context.CancelCauseFunc, identities []string) (written map[string]bool) {
	written = map[string]bool{}
	for _, identity := range identities {
		written[identity] = false
	}
	f.start(ctx, fail, func(r *schema.Record) error {
		if r.Table.ID != f.table.ID || r.Op != schema.Insert && r.Op != schema.Update {
			return nil
		}
		if !f.fits(r.Table) {
			return backfill.ErrRedefined
		}
		identity, err := f.diff.Identity(r.After)
		if _, watched := written[identity]; watched {
			written[identity] = true
		}
		return err
	})
	return written
}

func (f *follower) fits(table *schema.Table) bool {
	if table != f.fitting && backfill.SameShape(f.table, table) {
		f.fitting = table
	}
	return table == f.fitting
}
