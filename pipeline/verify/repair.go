package verify

import (
	"context"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// repair sends the target repairs through the log, and waits until it has them.
func (j *job) repair(ctx context.Context, f *follower, differences []rowdiff.Difference) error {
	var keys []schema.Row
	var extra []rowdiff.Difference
	for _, d := range differences {
		switch {
		case d.Kind != rowdiff.Extra:
			keys = append(keys, backfill.KeyOf(f.table, d.Row))
		case !d.WrittenSince:
			extra = append(extra, d)
		}
	}
	// Deletes go first, since the target may take an extra row's key for a missing one's.
	if extra != nil {
		if err := j.deleteExtra(ctx, f, extra); err != nil {
			return err
		}
	}
	f.close()
	atOnce := backfill.KeysAtOnce
	for len(keys) > 0 {
		some := keys[:min(atOnce, len(keys))]
		fitting, err := j.sendRows(ctx, f.table, some)
		if err != nil {
			return err
		}
		if fitting < len(some) {
			atOnce = fitting
			continue
		}
		keys = keys[len(some):]
	}
	return nil
}

// deleteExtra spares the keys that the source has written since the comparison.
func (j *job) deleteExtra(ctx context.Context, f *follower, extra []rowdiff.Difference) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var identities []string
	for _, d := range extra {
		identities = append(identities, d.Identity)
	}
	written := f.watchKeys(ctx, cancel, identities)

	session := j.session
	var end uint64
	// The task uses the follower, so it is waited for even if ctx ends.
	err := session.Scheduler().Do(context.WithoutCancel(ctx), func(at replicator.Place) (err error) {
		if err := session.Flush(); err != nil {
			return err
		}
		if err := f.finish(ctx); err != nil || !backfill.SameShape(f.table, session.Table(f.table.ID)) {
			return backfill.ErrRedefined
		}
		var repairs []schema.Record
		for _, d := range extra {
			if !written[d.Identity] {
				repairs = append(repairs, schema.Record{Before: d.Row})
			}
		}
		end, err = session.LogRepairs(j.target.ID(), f.table.ID, repairs, at)
		return err
	})
	if err != nil {
		return err
	}
	return j.awaitLoaded(ctx, f.table.ID, end)
}

// sendRows has the target get the source's rows with some keys, and returns len(keys).
// If they are too large for one chunk, it sends none and returns how many would fit.
func (j *job) sendRows(ctx context.Context, table *schema.Table, keys []schema.Row) (int, error) {
	session := j.session
	var end uint64
	fitting, err := session.Scheduler().ReadKeys(ctx, j.reader, table, keys, func(rows []schema.Row, at replicator.Place) (err error) {
		var repairs []schema.Record
		for _, row := range rows {
			repairs = append(repairs, schema.Record{After: row})
		}
		end, err = session.LogRepairs(j.target.ID(), table.ID, repairs, at)
		return err
	})
	if err != nil || fitting < len(keys) {
		return fitting, err
	}
	return fitting, j.awaitLoaded(ctx, table.ID, end)
}
