package pipeline

import (
	"context"
	"slices"

	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// follower hands a table's changes from the log to a comparison, and keeps the log from being trimmed past them.
type follower struct {
	pipeline *pipeline
	table    *schema.Table
	round    *rowdiff.Round
	// sorted says that the source can read the table in slices.
	sorted    bool
	ancestors []schema.TableID
	after     uint64
	// fitting is the last definition that was found to have the same shape.
	fitting *schema.Table

	take func(*schema.Record) error
	stop context.CancelFunc
	done chan struct{}
}

// follow starts at the log's end. It calls fail if the table is altered.
func (v *verification) follow(ctx context.Context, fail context.CancelCauseFunc, table *schema.Table, r *rowdiff.Round) (*follower, error) {
	p, c := v.pipeline, v.capture
	f := &follower{pipeline: p, table: table, round: r}
	err := c.atHead(ctx, func(replicator.Place) error {
		if latest := c.latest(table.ID); latest == nil || !sameShape(table, latest) {
			return errRedefined
		}
		f.sorted, f.ancestors = c.slicer.Sorts(table), c.ancestorsOf(table)
		return nil
	})
	if err == nil {
		// Trimming is planned under the same lock.
		err = p.ledger.update(ctx, func(*edit) { f.moveTo(p.ledger.visibleEnd()) })
	}
	if err != nil {
		return nil, err
	}
	f.start(ctx, fail, f.takeChange)
	return f, nil
}

func (f *follower) start(ctx context.Context, fail context.CancelCauseFunc, take func(*schema.Record) error) {
	ctx, f.stop = context.WithCancel(ctx)
	f.take, f.done = take, make(chan struct{})
	go func() {
		defer close(f.done)
		l := f.pipeline.ledger
		for l.changed.await(ctx, func() bool { return f.after < l.visibleEnd() }) == nil && ctx.Err() == nil {
			if err := f.catchUp(); err != nil {
				fail(err)
				return
			}
		}
	}()
}

// watchKeys follows again, and notes which of some keys are written. The result may be read after finish.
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
			return errRedefined
		}
		identity, err := f.round.Identity(r.After)
		if _, watched := written[identity]; watched {
			written[identity] = true
		}
		return err
	})
	return written
}

func (f *follower) moveTo(seq uint64) {
	f.after = seq
	f.pipeline.audit.reading.Store(seq + 1)
	f.pipeline.delivered.raise()
}

func (f *follower) close() {
	f.stop()
	<-f.done
	f.pipeline.audit.reading.Store(0)
	f.pipeline.delivered.raise()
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

func (f *follower) catchUp() error {
	l := f.pipeline.ledger
	for end := l.visibleEnd(); f.after < end; {
		records, entry, err := l.records(nil, l.keys.log(), f.after)
		for i := 0; err == nil && i < len(records); i++ {
			if records[i].Op != schema.Commit {
				err = f.take(&records[i])
			}
		}
		if err != nil {
			return err
		}
		f.moveTo(entry.Last)
	}
	return nil
}

func (f *follower) takeChange(r *schema.Record) error {
	switch {
	case r.Op == schema.Cascade && (r.Table.ID == f.table.ID || slices.Contains(f.ancestors, r.Table.ID)):
		f.round.Cascade()
	case r.Table.ID != f.table.ID:
	case !f.fits(r.Table):
		return errRedefined
	case r.Op >= schema.Insert && r.Op <= schema.Truncate:
		return f.round.Change(r)
	}
	return nil
}

func (f *follower) fits(table *schema.Table) bool {
	if table != f.fitting && sameShape(f.table, table) {
		f.fitting = table
	}
	return table == f.fitting
}
