package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// maxRounds bounds the readings of one table, and maxRestarts how often it may be altered or copied meanwhile.
	maxRounds   = 6
	maxRestarts = 8
	// rowRepairs is how often a table is repaired row by row before it is copied again.
	rowRepairs = 2
	// outageTimeout is how long a comparison waits for a source or a target that is failing, at which it looks every outagePoll.
	outageTimeout = 4 * time.Second
	outagePoll    = 200 * time.Millisecond
)

// outage keeps any table from being compared.
type outage struct{ error }

// job is the comparison of one target.
type job struct {
	options  Options
	target   Target
	request  Request
	progress Progress
	shown    *atomic.Pointer[Progress]

	// reader belongs to session.
	session *capture.Session
	reader  replicator.Reader
	auditor applier.Auditor
}

// run fails only if the request is wrong, or ctx ends.
func (j *job) run(ctx context.Context, report *TargetReport) error {
	j.show("waiting")
	failure := j.awaitHead(ctx)
	if failure == nil {
		tables, err := state.Pick(j.options.State.LiveTables(), j.request.Tables)
		if err != nil {
			return err
		}
		failure = j.verifyTables(ctx, tables, report)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failure != nil {
		report.Result = report.Result.And(state.Unknown)
		report.Error = failure.Error()
	}
	return nil
}

func (j *job) verifyTables(ctx context.Context, tables []*schema.Table, report *TargetReport) error {
	for i, table := range tables {
		j.progress = Progress{Table: table.Name.String(), TablesDone: i, Tables: len(tables)}
		found, err := j.verifyTable(ctx, table)
		if err != nil {
			return err
		}
		report.add(found, j.target.IsStrict())
	}
	return nil
}

// verifyTable compares one table, and repairs it if that was asked for. Its error is one that concerns all tables.
func (j *job) verifyTable(ctx context.Context, table *schema.Table) (TableReport, error) {
	first, err := j.compare(ctx, table.ID, j.request.Repair)
	report := first.report(table.Name, err)
	if j.request.Repair && err == nil && first.verdict() == state.Different {
		err = j.finishRepair(ctx, table, first, &report)
	}
	if _, isOutage := errors.AsType[outage](err); isOutage && report.Result != state.Different {
		return report, err
	}
	if err != nil && report.Result == state.Different {
		report.Error = "the repair failed: " + err.Error()
	}
	return report, nil
}

// finishRepair compares a table again until it is equal. If its rows couldn't be repaired one by one, it is copied again, once.
func (j *job) finishRepair(ctx context.Context, table *schema.Table, c *comparison, report *TableReport) (err error) {
	copied := false
	for repairs := 1; c.verdict() == state.Different && !copied; repairs++ {
		if !c.repaired {
			j.show("repairing")
			if err := j.target.CopyAgain([]schema.TableID{table.ID}, "it differs from the source"); err != nil {
				return err
			}
			copied = true
		}
		c, err = j.compare(ctx, table.ID, !copied && repairs < rowRepairs)
		if err != nil {
			return err
		}
	}
	if c.verdict() == state.Equal {
		report.Result = state.Equal
		report.Repaired = true
		report.Position = c.position
		report.Rows = cmp.Or(report.Rows, c.outcome.Rows) // none were read while a column was lacking
		report.Substitutes = c.substitutes()
		j.target.Health().Logger().Warn(fmt.Sprintf("%s differed from the source, and was repaired", table.Name))
	}
	return nil
}

// compare starts again if the table is altered or copied meanwhile, or a connection is lost.
func (j *job) compare(ctx context.Context, id schema.TableID, repair bool) (*comparison, error) {
	ctx, stop := j.untilOutage(ctx)
	defer stop()
	for attempt := 0; ; attempt++ {
		c := &comparison{}
		// Cascades may spoil every read of the rows to repair. The last attempt only compares, and so leaves the repair to a copy.
		err := j.runRounds(ctx, id, c, repair && attempt < maxRestarts)
		if err == nil {
			return c, nil
		}
		j.disconnect()
		if notify.Sleep(ctx, time.Duration(attempt)*100*time.Millisecond) != nil || ctx.Err() != nil {
			return c, context.Cause(ctx)
		}
		if attempt == maxRestarts {
			return c, err
		}
	}
}

// runRounds reads both sides until no row is left undecided.
func (j *job) runRounds(ctx context.Context, id schema.TableID, c *comparison, repair bool) error {
	for range maxRounds {
		if err := j.round(ctx, id, c, repair); err != nil {
			return err
		}
		if c.outcome.Undecided() == 0 {
			break
		}
	}
	return nil
}

func (j *job) show(step string) {
	shown := j.progress
	shown.Target = j.target.Name()
	shown.Step = step
	j.shown.Store(&shown)
}

func (j *job) countRow(step string) {
	if j.progress.Rows%4096 == 0 {
		j.show(step)
	}
	j.progress.Rows++
}

// hindrance returns why the target can't catch up with the source just now, if so.
func (j *job) hindrance() error {
	if err := j.options.Capture.Health().Err(); err != nil {
		return fmt.Errorf("the source can't be read: %w", err)
	}
	if err := j.target.Health().Err(); err != nil {
		return fmt.Errorf("the target can't be reached or written: %w", err)
	}
	if j.target.IsPaused() {
		return errors.New("the pipeline is paused; resume it")
	}
	return nil
}

// untilOutage returns a context that ends with an [outage] once a hindrance has lasted.
func (j *job) untilOutage(outer context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		lastFine := time.Now()
		for notify.Sleep(ctx, outagePoll) == nil {
			err := j.hindrance()
			if err == nil {
				lastFine = time.Now()
			} else if time.Since(lastFine) > outageTimeout {
				cancel(outage{err})
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (j *job) awaitHead(ctx context.Context) error {
	ctx, stop := j.untilOutage(ctx)
	defer stop()
	_, err := j.options.Capture.AwaitHead(ctx)
	return err
}

func (j *job) connect(ctx context.Context) error {
	if session := j.options.Capture.Session(); session != j.session {
		j.disconnect()
		j.session = session
	}
	if j.auditor == nil {
		auditor, err := j.target.Audit(j.options.State.Context())
		if err != nil {
			return err
		}
		j.auditor = auditor
	}
	if j.reader == nil {
		reader, err := j.session.OpenReader()
		if err != nil {
			return fmt.Errorf("the source can't be read: %w", err)
		}
		j.reader = reader
	}
	return context.Cause(ctx)
}

func (j *job) disconnect() {
	if j.reader != nil {
		j.reader.Close()
		j.reader = nil
	}
	if j.auditor != nil {
		j.auditor.Close()
		j.auditor = nil
	}
}

// lookUp returns a table's definition, which is nil if the table is gone, and its state in the target.
func (j *job) lookUp(id schema.TableID) (table *schema.Table, copied state.TargetTable) {
	report := j.target.Report().Assumed()
	j.options.State.View(func(v state.View) {
		if v.IsLive(id) {
			table = v.Table(id)
		}
		copied = v.ReportedTable(j.target.ID(), id, report)
	})
	return table, copied
}

// awaitLoaded returns once the target has all up to a record, and a whole copy of the table, unless that is gone.
func (j *job) awaitLoaded(ctx context.Context, id schema.TableID, seq uint64) error {
	return j.options.Log.Await(ctx, func() bool {
		table, copied := j.lookUp(id)
		return table == nil || j.target.Report().Delivered >= seq && copied.IsLoaded()
	})
}
