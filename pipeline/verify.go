package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/codec"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/schema"
)

// shownDifferences is how many of a table's are reported one by one.
const shownDifferences = 100

// Verify asks for a comparison of a pipeline's targets with its source.
type Verify struct {
	Tables []string `json:"tables,omitempty"`
	Target string   `json:"target,omitempty"`
	Repair bool     `json:"repair,omitempty"`
	// Rate is the most rows to read from the source in a second, or 0 for any number.
	Rate int `json:"rate,omitempty"`
}

// Verdict is the result of a comparison.
type Verdict string

// The verdicts. Substituted is that on a target which allows substitutes, holds some, and is otherwise equal.
const (
	Equal       Verdict = "equal"
	Substituted Verdict = "substituted"
	Different   Verdict = "different"
	Unknown     Verdict = "unknown"
)

// and returns the verdict on two parts, which is the worse one.
func (v Verdict) and(other Verdict) Verdict {
	order := []Verdict{Equal, Substituted, Unknown, Different}
	return order[max(slices.Index(order, v), slices.Index(order, other))]
}

// IsAsAsked reports whether the target holds what its settings ask for.
func (v Verdict) IsAsAsked() bool { return v == Equal || v == Substituted }

// Report is what a comparison has found.
type Report struct {
	Result  Verdict        `json:"result"`
	Targets []TargetReport `json:"targets"`
}

// Verified sums up the comparison of a target.
type Verified struct {
	Result Verdict `json:"result"`
	// Time is when it began. Each table was compared as of some later moment.
	Time time.Time `json:"time"`
	// Error says why a target, or some table of it, couldn't be compared.
	Error string `json:"error"`
	Rows  int64  `json:"rows"`
	// Differences are those that remain, besides Substitutes.
	Differences int64 `json:"differences"`
	Repaired    int64 `json:"repaired"`
	Substitutes int64 `json:"substitutes"`
}

// TargetReport is the part of a report about one target.
type TargetReport struct {
	Name string `json:"name"`
	Verified
	Tables []TableReport `json:"tables"`
}

// TableReport is the part of a report about one table. After a repair its result
// is that of a second comparison, and its differences are those of the first.
type TableReport struct {
	Table  string  `json:"table"`
	Result Verdict `json:"result"`
	// Error says why it couldn't be compared, or what is wrong with it as a whole.
	Error string `json:"error"`
	// Position is the record of the log at which it was compared.
	Position    uint64          `json:"position"`
	Rows        int64           `json:"rows"`
	Changed     int64           `json:"changed"`
	Missing     int64           `json:"missing"`
	Extra       int64           `json:"extra"`
	Differences []RowDifference `json:"differences"`
	Repaired    bool            `json:"repaired"`
	// MissingColumns are the source's, less the excluded ones, that the target lacks or doesn't get. With any, no rows are compared.
	MissingColumns []string `json:"missing_columns"`
	// Substitutes are those in the rows that don't differ otherwise.
	Substitutes []ColumnSubstitutes `json:"substitutes"`
}

// RowDifference is a row that a target has otherwise than the source.
type RowDifference struct {
	Kind    rowdiff.Kind `json:"kind"`
	Key     string       `json:"key"`
	Columns []string     `json:"columns"`
}

// Verifying is how far a comparison has come.
type Verifying struct {
	Target        string `json:"target"`
	Table         string `json:"table"`
	TablesDone    int    `json:"tables_done"`
	Tables        int    `json:"tables"`
	Rows          int64  `json:"rows"`
	EstimatedRows int64  `json:"estimated_rows"`
	// Step is "waiting", "reading the source", "reading the target", "comparing" or "repairing".
	Step string `json:"step"`
}

// audit is a pipeline's comparisons, which take turns.
type audit struct {
	turn     chan struct{}
	progress atomic.Pointer[Verifying]
	// reading, unless 0, is 1 more than the last record that a comparison has taken from the log.
	reading atomic.Uint64
}

// Verify compares database targets with the source, while both are being written.
func (s *Supervisor) Verify(ctx context.Context, name string, request Verify) (Report, error) {
	p, err := s.running(name)
	if err != nil {
		return Report{}, err
	}
	if request.Target != "" && p.deliveryTo(request.Target) == nil {
		return Report{}, noSuchTarget(p.config, request.Target)
	}
	if request.Rate < 0 {
		return Report{}, errors.New("the rate is negative; give the most rows to read in a second")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.ctx, func() { cancel(ErrRestarting) })()
	report := Report{Result: Equal}
	for _, d := range p.deliveries {
		if request.Target == "" || request.Target == d.config.Name {
			found, err := d.verify(ctx, request)
			if err != nil {
				return Report{}, err
			}
			report.Result, report.Targets = report.Result.and(found.Result), append(report.Targets, found)
		}
	}
	return report, nil
}

// verify fails only if the request is wrong, or ctx ends.
func (d *delivery) verify(ctx context.Context, request Verify) (TargetReport, error) {
	p := d.pipeline
	report := TargetReport{Name: d.config.Name, Tables: []TableReport{}, Verified: Verified{Result: Equal, Time: time.Now().UTC().Truncate(time.Second)}}
	if !p.ledger.target(d.id).Database {
		report.Result, report.Error = Unknown, "it gets events, and has no tables to compare; name a database with --target"
		return report, nil
	}
	select {
	case p.audit.turn <- struct{}{}:
		defer func() { <-p.audit.turn }()
	case <-ctx.Done():
		return report, context.Cause(ctx)
	}
	defer p.audit.progress.Store(nil)
	v := &verification{delivery: d, request: request}
	defer v.hangUp()
	v.show("waiting")
	var tables []*schema.Table
	failure := v.awaitHead(ctx)
	if failure == nil {
		var err error
		if p.ledger.read(func() { tables, err = pick(p.ledger.liveTables(), request.Tables) }); err != nil {
			return report, err
		}
	}
	for i := 0; i < len(tables) && failure == nil; i++ {
		v.progress = Verifying{Table: tables[i].Name.String(), TablesDone: i, Tables: len(tables)}
		var found TableReport
		if found, failure = v.table(ctx, tables[i]); failure == nil {
			report.add(found, v.config.Strict)
		}
	}
	if ctx.Err() != nil {
		return report, context.Cause(ctx)
	} else if failure != nil {
		report.Result, report.Error = report.Result.and(Unknown), failure.Error()
	}
	report.Error = d.health.mask.Text(report.Error)
	if len(request.Tables) > 0 && report.Result != Different {
		return report, nil
	}
	return report, p.ledger.update(ctx, func(e *edit) {
		target := e.ledger.targets[d.id]
		target.Verified = report.Verified
		e.targets[target.ID] = target
	})
}

// add judges a table's substitutes last, since a repair has nothing better to write in their place.
func (r *TargetReport) add(t TableReport, strict bool) {
	switch count := max(1, t.Changed+t.Missing+t.Extra); {
	case t.Repaired:
		r.Repaired += count
	case t.Result == Different:
		r.Differences += count
	case t.Result == Unknown:
		r.Error = cmp.Or(r.Error, t.Table+": "+t.Error)
	}
	for _, column := range t.Substitutes {
		r.Substitutes += column.Count
		t.Result = t.Result.and(Substituted)
		if strict {
			t.Result = Different
		}
	}
	r.Tables, r.Result, r.Rows = append(r.Tables, t), r.Result.and(t.Result), r.Rows+t.Rows
}

// table compares one table, and repairs it if that was asked for. Its error is one that concerns all tables.
func (v *verification) table(ctx context.Context, table *schema.Table) (TableReport, error) {
	const rowByRow, attempts = 2, 3
	c, err := v.settle(ctx, table.ID, v.request.Repair)
	report := c.report(table.Name, err)
	for attempt := 1; v.request.Repair && err == nil && c.verdict() == Different && attempt <= attempts; attempt++ {
		if !c.mended {
			if err = v.copyAgain(ctx, table.ID); err != nil {
				break
			}
			attempt = attempts
		}
		if c, err = v.settle(ctx, table.ID, attempt < rowByRow); err == nil && c.verdict() == Equal {
			report.Result, report.Repaired, report.Position = Equal, true, c.position
			report.Rows = cmp.Or(report.Rows, c.outcome.Rows) // none were read while a column was lacking
			report.Substitutes = c.substitutes()
			v.health.logger.Warn(fmt.Sprintf("%s differed from the source, and was repaired", table.Name))
		}
	}
	if _, stops := errors.AsType[obstacle](err); stops && report.Result != Different {
		return report, err
	} else if err != nil && report.Result == Different {
		report.Error = "the repair failed: " + err.Error()
	}
	return report, nil
}

func (v *verification) copyAgain(ctx context.Context, id schema.TableID) error {
	v.show("repairing")
	defer v.interrupt()
	return v.delivery.copyAgain(ctx, &applier.NeedsCopy{Tables: []schema.TableID{id}, Reason: "it differs from the source"})
}

func (c *comparison) verdict() Verdict {
	switch {
	case c.lacking != "" || len(c.outcome.Listed) > 0:
		return Different
	case c.outcome.Undecided() > 0 || c.outcome.Overflowed:
		return Unknown
	}
	return Equal
}

func (c *comparison) report(name schema.Name, err error) TableReport {
	o := &c.outcome
	report := TableReport{
		Table: name.String(), Result: c.verdict(), Error: c.lacking, Position: c.position, Rows: o.Rows, Differences: []RowDifference{},
		Changed: o.Counts[rowdiff.Changed], Missing: o.Counts[rowdiff.Missing], Extra: o.Counts[rowdiff.Extra], Substitutes: c.substitutes(),
		MissingColumns: append([]string{}, c.missingColumns...),
	}
	if err != nil && report.Result != Different {
		report.Result, report.Error = Unknown, err.Error()
	} else if report.Result == Unknown {
		report.Error = "some rows kept changing in ways that the source's log doesn't show; try again"
	}
	for _, d := range o.Listed[:min(len(o.Listed), shownDifferences)] {
		showKey := codec.ShowKey
		if d.Kind == rowdiff.Extra {
			showKey = codec.ShowTargetKey
		}
		columns := []string{}
		for _, position := range d.Columns {
			columns = append(columns, c.table.Columns[position].Name)
		}
		report.Differences = append(report.Differences, RowDifference{d.Kind, showKey(c.table, d.Row), columns})
	}
	slices.SortFunc(report.Differences, func(a, b RowDifference) int {
		return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	return report
}

// runSchedule compares each database whenever its last comparison is older than the settings allow.
func (p *pipeline) runSchedule(ctx context.Context) {
	settings := p.config.Verify
	for {
		pause := min(settings.Every, time.Minute)
		for _, d := range p.deliveries {
			target, every := p.ledger.target(d.id), settings.Every
			if target.Verified.Result == Unknown {
				every = min(every, time.Hour)
			}
			if due := time.Until(target.Verified.Time.Add(every)); !target.Database {
				continue
			} else if due > 0 {
				pause = min(pause, due)
				continue
			}
			report, err := d.verify(ctx, Verify{Repair: settings.Repair, Rate: settings.Rate})
			if err != nil {
				return
			}
			if !report.Result.IsAsAsked() {
				d.health.logger.Warn(report.String())
			}
		}
		if sleep(ctx, pause) != nil {
			return
		}
	}
}

func (v Verified) String() string {
	as := " as of " + v.Time.Format(time.RFC3339)
	switch {
	case v.Result == Unknown:
		return "couldn't be compared with the source" + as + ": " + v.Error
	case v.Result == Substituted:
		return fmt.Sprintf(`holds substitutes%s (%d), and differs in nothing else; "rowrelay verify" says where`, as, v.Substitutes)
	case v.HasOnlySubstitutes():
		return fmt.Sprintf(`different from the source%s, by substitutes (%d); "rowrelay verify" has the cure`, as, v.Substitutes)
	case v.Result == Different:
		return fmt.Sprintf(`different from the source%s (%d); "rowrelay verify --repair" mends that`, as, v.Differences)
	case v.Repaired > 0:
		return fmt.Sprintf("equal%s, after repairs (%d)", as, v.Repaired)
	}
	return "equal" + as
}
