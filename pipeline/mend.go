package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// mend sends the target repairs through the log, and waits until it has them.
func (v *verification) mend(ctx context.Context, f *follower, differences []rowdiff.Difference) error {
	var keys, extra []schema.Row
	var identities []string
	for _, d := range differences {
		if d.Kind != rowdiff.Extra {
			keys = append(keys, new(keyer).of(f.table, d.Row))
		} else if !d.WrittenSince {
			extra, identities = append(extra, d.Row), append(identities, d.Identity)
		}
	}
	// Deletes go first, since the target may take an extra row's key for a missing one's.
	if extra != nil {
		if err := v.deleteExtra(ctx, f, extra, identities); err != nil {
			return err
		}
	}
	f.close()
	for most := keysAtOnce; len(keys) > 0; {
		some := keys[:min(most, len(keys))]
		switch read, err := v.sendRows(ctx, f.table, some); {
		case err != nil:
			return err
		case read < len(some):
			most = read
		default:
			keys = keys[len(some):]
		}
	}
	return nil
}

// deleteExtra spares the keys that the source has written since the comparison.
func (v *verification) deleteExtra(ctx context.Context, f *follower, rows []schema.Row, identities []string) error {
	c := v.capture
	var end uint64
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	written := f.watchKeys(ctx, cancel, identities)
	err := c.send(context.WithoutCancel(ctx), nil, func(at replicator.Place) error {
		if err := c.appender.flush(c.ctx); err != nil {
			return err
		}
		err := f.finish(ctx)
		if table := c.latest(f.table.ID); err != nil || table == nil || !sameShape(f.table, table) {
			return errRedefined
		}
		var mends []schema.Record
		for i, row := range rows {
			if !written[identities[i]] {
				mends = append(mends, schema.Record{Before: row})
			}
		}
		end, err = c.logMends(v.id, f.table.ID, mends, at)
		return err
	})()
	if err != nil {
		return err
	}
	return v.awaitWhole(ctx, f.table.ID, end)
}

// sendRows returns for how many keys it has, or else how many rows fit in a slice.
func (v *verification) sendRows(ctx context.Context, table *schema.Table, keys []schema.Row) (int, error) {
	c, w := v.capture, &window{}
	defer w.closed.Store(true)
	err := c.send(ctx, nil, func(replicator.Place) error {
		latest := c.latest(table.ID)
		if latest == nil || !sameShape(table, latest) {
			return errRedefined
		}
		c.watch(w, latest)
		return nil
	})()
	if err != nil {
		return 0, err
	}
	s, err := c.read(ctx, v.reader, w.table, replicator.Span{Keys: keys}, len(keys))
	if err != nil || s.more {
		return len(s.rows), err
	}
	var end uint64
	err = c.send(ctx, s.head, func(at replicator.Place) (err error) {
		if _, err := w.update(s); err != nil {
			return err
		}
		var mends []schema.Record
		for _, row := range slices.DeleteFunc(s.rows, func(row schema.Row) bool { return row == nil }) {
			mends = append(mends, schema.Record{After: row})
		}
		end, err = c.logMends(v.id, table.ID, mends, at)
		return err
	})()
	if err != nil {
		return 0, err
	}
	return len(keys), v.awaitWhole(ctx, table.ID, end)
}

// logMends commits records that have only their rows, for one target, which must have any earlier ones.
func (c *capture) logMends(target string, id schema.TableID, mends []schema.Record, at replicator.Place) (end uint64, err error) {
	origin := &schema.Origin{Time: time.Now().UTC(), File: at.File}
	var from, to uint64
	for _, mend := range mends {
		mend.Op, mend.Table, mend.Origin, mend.Offset = schema.Repair, c.latest(id), origin, at.LSN+at.Offset
		if to, err = c.appender.append(c.ctx, &mend); err != nil {
			return 0, err
		}
		from = cmp.Or(from, to)
	}
	c.effects = append(c.effects, func(e *edit) {
		e.changeReplica(target, id, func(state *replica) { state.MendsFrom, state.MendsTo = from, to })
	})
	return to, c.Commit(nil)
}
