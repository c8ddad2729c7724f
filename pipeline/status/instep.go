package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// confirmPause is the time between two questions to a database that wasn't in step after all.
const confirmPause = 200 * time.Millisecond

// shortfall says why a target is not in step. It is empty for one that is.
type shortfall string

const (
	inStep shortfall = ""
	// behind is the one shortfall of a target that works and has every table.
	behind     shortfall = "it has changes yet to apply"
	unanswered shortfall = "it has not been reached"
)

// shortfall is the one answer to whether a target is in step with the log up to a record.
func (t *target) shortfall(seq uint64) (lacks shortfall) {
	report := t.Report()
	t.state.View(func(v state.View) {
		record := v.Target(t.id)
		switch {
		case record.Ahead:
			lacks = "it is ahead of the data folder"
		case record.Detached:
			lacks = "it is detached"
		case t.Health().IsFailing():
			lacks = "it has an error"
		default:
			lacks = t.tableShortfall(v, report.Assumed(), seq)
		}
	})
	switch {
	case lacks != inStep:
		return lacks
	case report.Delivered < seq:
		return behind
	case !report.Current:
		return unanswered
	}
	return inStep
}

// tableShortfall names the oldest table that the target doesn't have whole.
func (t *target) tableShortfall(v state.View, report state.Report, seq uint64) shortfall {
	var first *schema.Table
	for table := range v.Tables() {
		copied := v.ReportedTable(t.id, table.ID, report)
		isLacking := !table.Dropped && (!copied.IsLoaded() || copied.Resend.IsPendingAt(seq))
		if isLacking && (first == nil || table.ID < first.ID) {
			first = table
		}
	}
	if first == nil {
		return inStep
	}
	return shortfall(fmt.Sprintf("table %s is %s", first.Name, v.ReportedTable(t.id, first.ID, report).State()))
}

// lacksNothingKnown is true of a paused target too, which has no connection to answer for it.
func (t *target) lacksNothingKnown(lacks shortfall) bool {
	return lacks == inStep || lacks == unanswered && t.IsPaused()
}

// Wait returns once every target has all that the source has committed by now. Its notes say what they have gone on without.
func (t *Tracker) Wait(ctx context.Context) (omissions []string, err error) {
	if err := t.awaitInStep(ctx, t.targets); err != nil {
		return nil, err
	}
	if err := t.options.Source.Uncaptured(); err != nil {
		return nil, err
	}
	for _, target := range t.targets {
		omissions = append(omissions, target.omissions()...)
	}
	return omissions, nil
}

// AwaitTarget returns once the target at a position of the settings has all that the log gets of the source by now.
func (t *Tracker) AwaitTarget(ctx context.Context, i int) error {
	return t.awaitInStep(ctx, t.targets[i:i+1])
}

// awaitInStep returns once targets are in step with the source as it is now, and each database, asked afresh, says so too.
func (t *Tracker) awaitInStep(ctx context.Context, targets []*target) error {
	seq, err := t.options.Source.AwaitHead(ctx)
	if err != nil {
		return err
	}
	areWorthAsking := func() bool {
		return !slices.ContainsFunc(targets, func(t *target) bool { return !t.lacksNothingKnown(t.shortfall(seq)) })
	}
	isStuck := func() bool { return t.options.Unattended && t.isPaused() && !areWorthAsking() }
	for {
		if err := t.options.Log.Await(ctx, func() bool { return areWorthAsking() || isStuck() }); err != nil {
			return err
		}
		if isStuck() {
			const paused = `pipeline %s is paused, so its targets can't catch up; run "rowrelay resume %[1]s" first`
			return fmt.Errorf(paused, t.options.Names.Pipeline)
		}
		if confirm(ctx, targets, seq) {
			return nil
		}
		if err := notify.Sleep(ctx, confirmPause); err != nil {
			return err
		}
	}
}

// confirm asks all targets, and reports whether they are in step after that.
func confirm(ctx context.Context, targets []*target, seq uint64) bool {
	var asking errgroup.Group
	for _, t := range targets {
		asking.Go(func() error { return t.Confirm(ctx) })
	}
	if err := asking.Wait(); err != nil {
		return false
	}
	return !slices.ContainsFunc(targets, func(t *target) bool { return t.shortfall(seq) != inStep })
}

// omissions says what a target has gone on without.
func (t *target) omissions() (texts []string) {
	if parked := t.DeadLetters().Parked(); len(parked) > 0 {
		const text = `Target %s has gone on without changes that it refused, which are parked (%d); see "rowrelay dead-letters list %s".`
		texts = append(texts, fmt.Sprintf(text, t.name.Target, len(parked), t.name.Pipeline))
	}
	t.state.View(func(v state.View) {
		for _, table := range v.LiveTables() {
			copied := v.TargetTable(t.id, table.ID)
			// A gap that a copy is to make up for is later than what was waited for.
			if copied.Gap != "" && !copied.Resend.IsPending() && !copied.IsWanted() {
				texts = append(texts, fmt.Sprintf("Target %s lacks changes of %s: %s; %s copies it again.",
					t.name.Target, table.Name, copied.Gap, t.name.ResyncCommand(table.Name)))
			}
		}
	})
	return texts
}
