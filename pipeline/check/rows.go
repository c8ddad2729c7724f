package check

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A sample takes at most these of a table, and sampleTime for all tables.
	sampleRows  = 50_000
	sampleBytes = 32 << 20
	sampleTime  = 20 * time.Second
	// rereadTime is what a sample gives the targets to read tables again.
	rereadTime = 10 * time.Second
)

// Sample says how much of a source a check has read.
type Sample struct {
	Rows int64 `json:"rows"`
	// Partial counts the tables of which it hasn't read every row.
	Partial int `json:"partial_tables"`
	// Scan says that it was to read all.
	Scan bool `json:"scan"`
}

// trial is one target's look at the rows.
type trial struct {
	check  applier.RowCheck
	result *Result
}

func (t trial) end() {
	warnings, err := t.check.Findings()
	t.result.warn(warnings...)
	t.result.add(err)
	t.check.Close()
}

// checkRows reads a source once, for all its targets, and looks for values that would hold the source or a target.
func checkRows(ctx context.Context, report replicator.Report, scan bool, source *Result, targets []checkedTarget) {
	if !scan {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sampleTime+rereadTime+serverTimeout)
		defer cancel()
	}
	var trials []trial
	for _, t := range targets {
		rows, err := t.target.CheckRows(ctx, t.owner, report.Tables)
		if err != nil {
			t.result.addUnlessExplained(err)
			continue
		}
		trials = append(trials, trial{check: rows, result: t.result})
	}

	source.Sample = &Sample{Scan: scan}
	r := &reader{open: report.OpenSampler, scan: scan, result: source}
	whole := r.readAll(ctx, report.Tables, func(table *schema.Table, rows []schema.Row) {
		source.Sample.Rows += int64(len(rows))
		trials = try(ctx, trials, table, rows)
	})
	source.Sample.Partial = len(report.Tables) - len(whole)

	deadline := time.Now().Add(rereadTime)
	for _, t := range trials {
		if rereader, is := t.check.(applier.Rereader); is {
			rows := &rereading{ctx: ctx, reader: r, whole: whole, deadline: deadline, result: t.result}
			t.result.addUnlessExplained(rereader.Reread(ctx, rows))
		}
	}
	r.close()
	for _, t := range trials {
		t.end()
	}
}

// try gives rows to each target, and returns those that can take more.
func try(ctx context.Context, trials []trial, table *schema.Table, rows []schema.Row) (remaining []trial) {
	for _, t := range trials {
		if err := t.check.Try(ctx, table, rows); err != nil {
			t.result.addUnlessExplained(err)
			t.end()
			continue
		}
		remaining = append(remaining, t)
	}
	return remaining
}

// rereading implements [applier.Rows] for one target.
type rereading struct {
	ctx      context.Context
	reader   *reader
	whole    map[schema.TableID]bool
	deadline time.Time
	result   *Result
}

func (r *rereading) IsWhole(table *schema.Table) bool { return r.whole[table.ID] }

func (r *rereading) Read(table *schema.Table, emit func([]schema.Row) error) (whole bool, refusal error) {
	if !r.reader.isLate(r.deadline) && r.reader.connect(r.ctx) {
		whole = r.reader.readTable(r.ctx, table, r.deadline, func(rows []schema.Row) {
			if refusal == nil {
				refusal = emit(rows)
			}
		})
	}
	whole = whole && refusal == nil
	if !whole && r.reader.isLate(r.deadline) {
		r.result.warn("the sample's time ran out before all foreign keys and all rows that the target has were tried; use --scan")
	}
	return whole, refusal
}
