package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/codec"
	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/schema"
)

// round reads both sides of a table once, and adds what it finds to the comparison.
func (j *job) round(ctx context.Context, id schema.TableID, c *comparison, repair bool) error {
	j.show("waiting")
	if err := j.awaitLoaded(ctx, id, j.options.State.End()); err != nil {
		return err
	}
	table, copied := j.lookUp(id)
	if table == nil {
		*c = comparison{}
		return nil
	}
	var earlier *rowdiff.Outcome
	if c.table != nil {
		if !backfill.SameShape(c.table, table) {
			return backfill.ErrRedefined
		}
		earlier = &c.outcome
	}
	c.table = table
	if err := j.connect(ctx); err != nil {
		return err
	}
	if err := j.awaitLoaded(ctx, id, j.options.State.End()); err != nil {
		return err
	}
	stored, err := j.openTable(ctx, c)
	if err != nil {
		return err
	}
	if stored == nil {
		return j.checkUnchanged(table, copied)
	}

	scratch := rowdiff.Scratch{Folder: j.options.Scratch, Room: j.options.Log.CheckDisk}
	diff := rowdiff.NewRound(table, stored, scratch, earlier)
	defer diff.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f, err := j.follow(ctx, cancel, table, diff)
	if err != nil {
		return err
	}
	defer f.close()
	c.position, err = j.readBoth(ctx, f, diff, stored)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}

	j.show("comparing")
	if err := f.finish(ctx); err != nil {
		return err
	}
	if err := j.checkUnchanged(table, copied); err != nil {
		return err
	}
	listedBefore := len(c.outcome.Listed)
	if err := diff.Match(ctx, c.position, &c.outcome); err != nil {
		return err
	}
	found := c.outcome.Listed[listedBefore:]
	if len(found) == 0 {
		return nil
	}
	c.repaired = repair && (c.repaired || listedBefore == 0) && f.sorted && stored.Repairable() && c.outcome.IsAllListed()
	if !c.repaired {
		return nil
	}
	j.show("repairing")
	return j.repair(ctx, f, found)
}

// checkUnchanged fails unless the table has stayed the same, and the target's copy of it too. Otherwise no finding holds.
func (j *job) checkUnchanged(table *schema.Table, copied state.TargetTable) error {
	now, nowCopied := j.lookUp(table.ID)
	if !backfill.SameShape(table, now) || !nowCopied.IsLoaded() || nowCopied.Begin != copied.Begin {
		return backfill.ErrRedefined
	}
	return nil
}

// openTable returns the target's table. If that is missing, or lacks a column, it notes so in the comparison and returns nil.
func (j *job) openTable(ctx context.Context, c *comparison) (applier.TargetTable, error) {
	undefined, err := j.undefinedColumns(ctx, c.table)
	if err != nil {
		return nil, err
	}
	if len(undefined) > 0 {
		c.lackColumns("the source has columns that aren't mirrored", undefined)
		return nil, nil
	}
	stored, err := j.auditor.Table(c.table)
	if missing, is := errors.AsType[applier.MissingColumns](err); is {
		c.lackColumns("a column is gone from the target", missing)
		return nil, nil
	}
	if needs, is := errors.AsType[*applier.NeedsCopy](err); is {
		c.lacking = needs.Reason
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look at the target's table: %w", err)
	}
	return stored, nil
}

// undefinedColumns returns the columns that the source's server shows of a table, and that its definition lacks.
func (j *job) undefinedColumns(ctx context.Context, table *schema.Table) ([]string, error) {
	list := func() ([]string, error) {
		shown, err := j.session.Columns(ctx, table)
		if err != nil {
			return nil, fmt.Errorf("read the source: %w", err)
		}
		return slices.DeleteFunc(shown, func(name string) bool { return isDefined(table, name) }), nil
	}
	before, err := list()
	if err != nil || len(before) == 0 {
		return nil, err
	}
	// The log may be yet to learn of such a column, or that it is excluded.
	if _, err := j.options.Capture.AwaitHead(ctx); err != nil {
		return nil, err
	}
	after, err := list()
	if err != nil {
		return nil, err
	}
	if len(after) > 0 && !slices.Equal(before, after) {
		return nil, backfill.ErrRedefined
	}
	return after, nil
}

func isDefined(table *schema.Table, name string) bool {
	return slices.ContainsFunc(table.Columns, func(column schema.Column) bool {
		return column.Name == name || codec.For(table.Engine).FoldsColumnNames() && strings.EqualFold(column.Name, name)
	})
}
