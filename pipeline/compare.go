package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// maxRounds bounds the readings of one table, and maxRestarts how often it may be altered or copied meanwhile.
	maxRounds, maxRestarts = 6, 8
	// outagePatience is how long a comparison waits for a source or a target that is failing.
	outagePatience = 4 * time.Second
)

// verification is the comparison of one target.
type verification struct {
	*delivery
	request  Verify
	progress Verifying

	// reader belongs to capture.
	capture *capture
	reader  replicator.Reader
	auditor applier.Auditor
}

// obstacle keeps any table from being compared.
type obstacle struct{ error }

// comparison is that of one table.
type comparison struct {
	table    *schema.Table
	outcome  rowdiff.Outcome
	position uint64
	// lacking says what the target lacks, if that is the table or a column.
	lacking        string
	missingColumns []string
	// mended says that all its differences have been sent repairs.
	mended bool
}

func (v *verification) hangUp() {
	if v.reader != nil {
		v.reader.Close()
	}
	if v.auditor != nil {
		v.auditor.Close()
	}
	v.reader, v.auditor = nil, nil
}

func (v *verification) show(step string) {
	shown := v.progress
	shown.Target, shown.Step = v.config.Name, step
	v.pipeline.audit.progress.Store(&shown)
}

// hindrance returns why the target can't catch up with the source just now, if so.
func (v *verification) hindrance() error {
	if _, err := v.pipeline.source.current(); err != nil {
		return fmt.Errorf("the source can't be read: %w", err)
	} else if _, err := v.health.current(); err != nil {
		return fmt.Errorf("the target can't be reached or written: %w", err)
	} else if v.pipeline.paused.Load() {
		return errors.New("the pipeline is paused; resume it")
	}
	return nil
}

// whilePossible returns a context that ends with an [obstacle] once a hindrance has lasted.
func (v *verification) whilePossible(outer context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		for fine := time.Now(); sleep(ctx, 200*time.Millisecond) == nil; {
			if err := v.hindrance(); err == nil {
				fine = time.Now()
			} else if time.Since(fine) > outagePatience {
				cancel(obstacle{err})
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// awaitHead returns once the log has all that the source has committed by now, and knows of all that it has to copy.
func (v *verification) awaitHead(ctx context.Context) error {
	ctx, stop := v.whilePossible(ctx)
	defer stop()
	_, err := v.pipeline.awaitHead(ctx)
	return err
}

// settle compares a table, and starts again if it is altered or copied meanwhile, or a connection is lost.
func (v *verification) settle(outer context.Context, id schema.TableID, mend bool) (c *comparison, err error) {
	ctx, stop := v.whilePossible(outer)
	defer stop()
	for attempt := 0; ; attempt++ {
		c = &comparison{}
		// Cascades may spoil every read of the rows to mend. The last attempt only compares, and so leaves the repair to a copy.
		mend := mend && attempt < maxRestarts
		err = v.round(ctx, id, c, mend)
		for round := 1; err == nil && c.outcome.Undecided() > 0 && round < maxRounds; round++ {
			err = v.round(ctx, id, c, mend)
		}
		if err == nil {
			return c, nil
		}
		v.hangUp()
		if sleep(ctx, time.Duration(attempt)*100*time.Millisecond) != nil || ctx.Err() != nil {
			return c, context.Cause(ctx)
		}
		if attempt == maxRestarts {
			return c, err
		}
	}
}

func (v *verification) connect(ctx context.Context) error {
	p := v.pipeline
	if c := p.capture.Load(); c != v.capture {
		v.hangUp()
		v.capture = c
	}
	if v.auditor == nil {
		database, err := openDatabase(v.config)
		if err != nil {
			return err
		}
		if v.auditor, err = database.Audit(p.ctx, v.owner()); err != nil {
			return fmt.Errorf("the target can't be reached: %w", err)
		}
	}
	if v.reader == nil {
		reader, err := v.capture.slicer.Open(v.capture.ctx)
		if err != nil {
			return fmt.Errorf("the source can't be read: %w", err)
		}
		v.reader = reader
	}
	return context.Cause(ctx)
}

// copyOf returns the state of a table in the target.
func (v *verification) copyOf(id schema.TableID) (table *schema.Table, state replica) {
	l, word := v.pipeline.ledger, v.report()
	word.known = true
	l.read(func() { table, state = l.tables[id], l.replicaOf(v.id, id, word) })
	return table, state
}

// awaitWhole returns once the target has all up to a record, and a whole copy of the table, unless that is gone.
func (v *verification) awaitWhole(ctx context.Context, id schema.TableID, seq uint64) error {
	return v.pipeline.awaitDelivery(ctx, func() bool {
		table, state := v.copyOf(id)
		return table == nil || table.Dropped || v.delivered.Load() >= seq && state.Stage == TableStreaming
	})
}

func sameShape(a, b *schema.Table) bool {
	return !b.Dropped && a.Name == b.Name && slices.Equal(a.Key, b.Key) && reflect.DeepEqual(a.Columns, b.Columns)
}

// round reads both sides once.
func (v *verification) round(ctx context.Context, id schema.TableID, c *comparison, mend bool) error {
	l := v.pipeline.ledger
	v.show("waiting")
	if err := v.awaitWhole(ctx, id, l.visibleEnd()); err != nil {
		return err
	}
	table, state := v.copyOf(id)
	if table == nil || table.Dropped {
		*c = comparison{}
		return nil
	}
	var earlier *rowdiff.Outcome
	if c.table != nil {
		if earlier = &c.outcome; !sameShape(c.table, table) {
			return errRedefined
		}
	}
	c.table = table
	if err := v.connect(ctx); err != nil {
		return err
	}
	// Whatever was found holds only if the table has stayed the same, and the target's copy of it too.
	unchanged := func() error {
		now, nowState := v.copyOf(id)
		if now == nil || !sameShape(table, now) || nowState.Stage != TableStreaming || nowState.Begin != state.Begin {
			return errRedefined
		}
		return nil
	}
	if err := v.awaitWhole(ctx, id, l.visibleEnd()); err != nil {
		return err
	}
	undefined, err := v.undefinedColumns(ctx, table)
	if err != nil {
		return err
	}
	if len(undefined) > 0 {
		c.lackColumns("the source has columns that aren't mirrored", undefined)
		return unchanged()
	}
	holding, err := v.auditor.Table(table)
	if missing, lacks := errors.AsType[applier.MissingColumns](err); lacks {
		c.lackColumns("a column is gone from the target", missing)
		return unchanged()
	}
	if needs, lacks := errors.AsType[*applier.NeedsCopy](err); lacks {
		c.lacking = needs.Reason
		return unchanged()
	} else if err != nil {
		return fmt.Errorf("look at the target's table: %w", err)
	}
	r := rowdiff.NewRound(table, holding, rowdiff.Scratch{Folder: v.pipeline.options.Scratch, Room: v.pipeline.room.checkDisk}, earlier)
	defer r.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f, err := v.follow(ctx, cancel, table, r)
	if err != nil {
		return err
	}
	defer f.close()
	if c.position, err = v.readBoth(ctx, f, r, holding); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	v.show("comparing")
	listed := len(c.outcome.Listed)
	if err := cmp.Or(f.finish(ctx), unchanged()); err != nil {
		return err
	}
	if err := r.Match(ctx, c.position, &c.outcome); err != nil {
		return err
	}
	if found := c.outcome.Listed[listed:]; len(found) > 0 {
		c.mended = mend && (c.mended || listed == 0) && f.sorted && holding.Repairable() && c.outcome.IsAllListed()
		if c.mended {
			v.show("repairing")
			return v.mend(ctx, f, found)
		}
	}
	return nil
}

// readBoth returns the target's checkpoint.
func (v *verification) readBoth(ctx context.Context, f *follower, r *rowdiff.Round, holding applier.TargetTable) (uint64, error) {
	p, c := v.pipeline, v.capture
	if err := v.readSource(ctx, f, r); err != nil {
		return 0, fmt.Errorf("read the source: %w", err)
	}
	v.show("waiting")
	var head uint64
	var err error
	if f.table.InsertsOnly {
		head, err = p.awaitHead(ctx)
	} else if err = c.atHead(ctx, func(replicator.Place) error { return c.appender.flush(c.ctx) }); err == nil {
		head = p.ledger.visibleEnd()
	}
	if err != nil {
		return 0, err
	}
	if err := v.awaitWhole(ctx, f.table.ID, head); err != nil {
		return 0, err
	}
	v.progress.Rows = 0
	checkpoint, err := holding.Scan(ctx, func(values []schema.Value) error {
		v.count("reading the target")
		return r.Target(values)
	})
	if err != nil {
		return 0, fmt.Errorf("read the target: %w", err)
	}
	if checkpoint.Seq < head {
		return 0, setback("the target's checkpoint has gone back")
	}
	return checkpoint.Seq, nil
}

func (v *verification) count(step string) {
	if v.progress.Rows%4096 == 0 {
		v.show(step)
	}
	v.progress.Rows++
}

// readSource goes by slices where it can, so that no snapshot stays open for long.
func (v *verification) readSource(ctx context.Context, f *follower, r *rowdiff.Round) error {
	v.progress.Rows, v.progress.EstimatedRows = 0, v.reader.Estimate(ctx, f.table)
	started, rate := time.Now(), v.request.Rate
	pace := func() error {
		if rate == 0 {
			return nil
		}
		return sleep(ctx, time.Until(started.Add(time.Duration(float64(v.progress.Rows)/float64(rate)*float64(time.Second)))))
	}
	var span replicator.Span
	if f.sorted {
		span.Limit = 8 * sliceRows
		if rate > 0 {
			span.Limit = min(span.Limit, max(1, rate/4))
		}
	}
	for {
		rows, last := 0, schema.Row(nil)
		_, err := v.reader.Read(ctx, f.table, span, func(row schema.Row) error {
			v.count("reading the source")
			if rows++; rows == span.Limit {
				last = new(keyer).of(f.table, row)
			} else if !f.sorted && rate > 0 && rows%max(1, rate/20) == 0 {
				if err := pace(); err != nil {
					return err
				}
			}
			return r.Source(row)
		})
		if span.After = last; err != nil || last == nil {
			return err
		}
		if err := pace(); err != nil {
			return err
		}
	}
}
