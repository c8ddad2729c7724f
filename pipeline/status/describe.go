package status

import (
	"cmp"
	"fmt"
	"time"

	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// captureTolerance is the lag of a source that still counts as in step.
const captureTolerance = 3 * time.Second

// Status returns the pipeline's.
func (t *Tracker) Status() Pipeline {
	p := blank(t.options.Names)
	tables := t.describeSource(&p)
	t.describePositions(&p)
	lag, known := t.options.Source.Lag()
	p.LagSeconds = seconds(lag)
	sourceLacks := t.sourceShortfall(lag, known)
	p.InStep = true
	for i, target := range t.targets {
		shown := &p.Targets[i]
		lacks := target.shortfall(t.due.Load().seq)
		target.describe(shown, tables)
		target.describeLag(shown, &p, lacks)
		shown.Shortfall = string(cmp.Or(lacks, sourceLacks))
		shown.InStep = shown.Shortfall == ""
		p.InStep = p.InStep && shown.InStep
	}
	return p
}

// sourceShortfall says why a target that has all of the log is still not in step.
func (t *Tracker) sourceShortfall(lag time.Duration, known bool) shortfall {
	source := t.options.Source
	if !known || lag > captureTolerance || !source.HasReachedHead() {
		return "the source has not been read to its end"
	}
	if err := source.Uncaptured(); err != nil {
		return shortfall(err.Error())
	}
	return inStep
}

// describeSource returns the tables that it has counted.
func (t *Tracker) describeSource(p *Pipeline) (tables []*schema.Table) {
	o := t.options
	p.Changes = o.Log.Appender().Changes()
	p.Position = o.State.End()
	p.LogBytes = o.State.Bounds().Bytes
	p.LogLimit = o.Log.SizeLimit()
	p.Verifying = o.Verifying()
	o.State.View(func(v state.View) {
		tables = v.LiveTables()
		for _, table := range tables {
			if v.AwaitsRows(table.ID) {
				shown := Copy{Table: table.Name.String()}
				shown.Rows, shown.EstimatedRows, shown.SecondsLeft = o.Source.Copies().Forecast(table.ID)
				p.Copies = append(p.Copies, shown)
			}
		}
	})
	p.Tables = len(tables)
	p.Warnings = append(p.Warnings, o.Source.Health().Warnings()...)
	err := o.Source.Health().Err()
	switch {
	case err != nil:
		p.SetError(err)
	case t.isPaused():
		p.State = Paused
	case len(p.Copies) > 0:
		p.State = Copying
	case o.Source.HasStreamed():
		p.State = Streaming
	}
	return tables
}

func (t *target) describe(shown *Target, tables []*schema.Table) {
	report := t.Report()
	err := t.Health().Err()
	shown.Position = report.Delivered
	shown.Warnings = append(shown.Warnings, t.Health().Warnings()...)
	if refusal := deadletter.RefusalIn(err); refusal != nil && refusal.Record != nil {
		shown.Refused = new(display.Change(refusal.Record))
	}
	lastParked := t.describeDeadLetters(shown)

	record := t.state.Target(t.id)
	isCopying := false
	t.state.View(func(v state.View) {
		for _, table := range tables {
			copied := v.ReportedTable(t.id, table.ID, report)
			isCopying = isCopying || !copied.IsLoaded()
			shown.Tables[copied.State()]++
			t.describeGap(shown, record, table.Name, copied)
			if reason := whySuspended(table, copied, lastParked[table.ID]); reason != "" {
				shown.Suspended = append(shown.Suspended, Suspension{table.Name.String(), reason})
			}
		}
	})
	switch {
	case err != nil:
		shown.State, shown.Error, shown.Cure = explain(err)
	case t.IsPaused():
		shown.State = Paused
	case isCopying:
		shown.State = Copying
	case report.Known:
		shown.State = Streaming
	}
	if record.Detached {
		shown.State = Detached
	}
	if record.Verified.Result != "" {
		shown.Verified = &record.Verified
	}
}

// describeDeadLetters returns the record of each table's last one.
func (t *target) describeDeadLetters(shown *Target) map[schema.TableID]uint64 {
	last := map[schema.TableID]uint64{}
	for _, parked := range t.DeadLetters().Parked() {
		shown.DeadLetters++
		last[parked.Table] = parked.Seq
	}
	if shown.DeadLetters > 0 {
		const text = "it has refused changes, and gone on without them (%d); see: rowrelay dead-letters list %s"
		shown.Warnings = append(shown.Warnings, fmt.Sprintf(text, shown.DeadLetters, t.name.Pipeline))
	}
	return last
}

// describeGap adds how a table differs from the source's since its last copy.
func (t *target) describeGap(shown *Target, record state.Target, table schema.Name, copied state.TargetTable) {
	for _, note := range copied.Notes {
		shown.Warnings = append(shown.Warnings, fmt.Sprintf("%s (count: %d)", note.Text, note.Count))
	}
	if copied.Gap == "" {
		return
	}
	resync := t.name.ResyncCommand(table)
	if record.Can.SkipsToCopy {
		reason := fmt.Sprintf("inexact: %s; %s copies it again", copied.Gap, resync)
		shown.Suspended = append(shown.Suspended, Suspension{table.String(), reason})
		return
	}
	outlook := resync + " sends the table again"
	if copied.Resend.IsPending() || copied.IsWanted() {
		outlook = "the table will be sent again"
	}
	shown.Warnings = append(shown.Warnings, fmt.Sprintf("the events of %s have a gap: %s; %s", table, copied.Gap, outlook))
}

// whySuspended says why a table may show a state that the source never had, if so.
func whySuspended(table *schema.Table, copied state.TargetTable, lastParked uint64) string {
	switch {
	case copied.Phase == state.TableStaged:
		return "staged: its new copy has yet to replace its rows"
	case !copied.IsLoaded() || copied.Resend.IsPending():
		return "being copied: " + cmp.Or(copied.Reason, firstReason)
	case lastParked >= copied.Begin:
		return "missing its dead letters"
	case table.InsertsOnly:
		return "published for inserts only, or otherwise in part"
	}
	return ""
}
