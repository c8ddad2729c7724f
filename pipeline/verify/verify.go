// Package verify compares a pipeline's databases with its source while both are being written, and repairs what differs.
//
// This package makes sure that both sides are read at one position of the log, and starts again if a table is altered meanwhile.
// Package rowdiff does the comparison itself. A repair goes through the log, so it is ordered with the source's changes.
package verify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// Request asks for a comparison of a pipeline's targets with its source.
type Request struct {
	Tables []string `json:"tables,omitempty"`
	Target string   `json:"target,omitempty"`
	Repair bool     `json:"repair,omitempty"`
	// Rate is the most rows to read from the source in a second, or 0 for any number.
	Rate int `json:"rate,omitempty"`
}

// Progress is how far a comparison has come.
type Progress struct {
	Target        string `json:"target"`
	Table         string `json:"table"`
	TablesDone    int    `json:"tables_done"`
	Tables        int    `json:"tables"`
	Rows          int64  `json:"rows"`
	EstimatedRows int64  `json:"estimated_rows"`
	// Step is "waiting", "reading the source", "reading the target", "comparing" or "repairing".
	Step string `json:"step"`
}

// Target is what a comparison needs of a target's delivery.
type Target interface {
	ID() string
	Name() string
	IsStrict() bool
	IsPaused() bool
	Health() *health.Health
	Report() state.Report
	Audit(ctx context.Context) (applier.Auditor, error)
	CopyAgain(tables []schema.TableID, reason string) error
}

// Options are what a verifier works with.
type Options struct {
	State   *state.State
	Log     *changelog.Log
	Capture *capture.Capture
	Targets []Target
	// Scratch is a folder on the log's disk, for files that have no name.
	Scratch string
}

// Verifier runs one pipeline's comparisons, which take turns.
type Verifier struct {
	options  Options
	turn     chan struct{}
	progress atomic.Pointer[Progress]
}

// New returns a verifier that is idle.
func New(options Options) *Verifier {
	return &Verifier{options: options, turn: make(chan struct{}, 1)}
}

// Progress returns the progress of the comparison which is running, or nil.
func (v *Verifier) Progress() *Progress { return v.progress.Load() }

// Verify fails only if the request is wrong, or ctx ends. What keeps a target from being compared is in the report.
func (v *Verifier) Verify(ctx context.Context, request Request) (Report, error) {
	if request.Rate < 0 {
		return Report{}, errors.New("the rate is negative; give the most rows to read in a second")
	}
	report := Report{Result: state.Equal}
	for _, target := range v.options.Targets {
		if request.Target != "" && request.Target != target.Name() {
			continue
		}
		found, err := v.verifyTarget(ctx, target, request)
		if err != nil {
			return Report{}, err
		}
		report.Result = report.Result.And(found.Result)
		report.Targets = append(report.Targets, found)
	}
	return report, nil
}

func (v *Verifier) verifyTarget(ctx context.Context, target Target, request Request) (TargetReport, error) {
	s := v.options.State
	report := TargetReport{
		Name:     target.Name(),
		Tables:   []TableReport{},
		Verified: state.Verified{Result: state.Equal, Time: time.Now().UTC().Truncate(time.Second)},
	}
	if !s.Target(target.ID()).Can.Verifiable {
		report.Result = state.Unknown
		report.Error = "it gets events, and has no tables to compare; name a database with --target"
		return report, nil
	}
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return report, context.Cause(ctx)
	}
	defer v.progress.Store(nil)

	j := &job{options: v.options, target: target, request: request, shown: &v.progress}
	defer j.disconnect()
	if err := j.run(ctx, &report); err != nil {
		return report, err
	}
	report.Error = target.Health().Mask().Text(report.Error)
	// That some tables are equal says nothing of the target as a whole.
	if len(request.Tables) > 0 && report.Result != state.Different {
		return report, nil
	}
	return report, s.Update(func(e *state.Edit) {
		e.ChangeTarget(target.ID(), func(t *state.Target) { t.Verified = report.Verified })
	})
}

// RunSchedule compares each database whenever its last comparison is older than an interval, until ctx ends.
func (v *Verifier) RunSchedule(ctx context.Context, every time.Duration, request Request) {
	for {
		pause := min(every, time.Minute)
		for _, target := range v.options.Targets {
			record := v.options.State.Target(target.ID())
			if !record.Can.Verifiable {
				continue
			}
			if due := timeUntilDue(record.Verified, every); due > 0 {
				pause = min(pause, due)
				continue
			}
			report, err := v.verifyTarget(ctx, target, request)
			if err != nil {
				return
			}
			if !report.Result.IsAsAsked() {
				target.Health().Logger().Warn(report.String())
			}
		}
		if err := notify.Sleep(ctx, pause); err != nil {
			return
		}
	}
}

// timeUntilDue has a comparison that came to no result repeated within an hour.
func timeUntilDue(last state.Verified, every time.Duration) time.Duration {
	if last.Result == state.Unknown {
		every = min(every, time.Hour)
	}
	return time.Until(last.Time.Add(every))
}
