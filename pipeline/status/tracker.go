package status

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify"
	"rowrelay/replicator"
)

const (
	// markEvery is how often the log's end is noted. The status has a target in step if it has all up to the mark before last.
	markEvery = time.Second
	// recordEvery bounds how much too large a lag is after a restart, or on a node that doesn't lead.
	recordEvery = 10 * time.Second
)

// Source is what the status needs of a pipeline's capture.
type Source interface {
	Health() *health.Health
	HasStreamed() bool
	HasReachedHead() bool
	AwaitHead(ctx context.Context) (uint64, error)
	Uncaptured() error
	Lag() (lag time.Duration, known bool)
	Sample() capture.Sample
	Place() (place replicator.Place, known bool)
	Copies() *backfill.Progress
}

// Delivery is what the status needs of a target's delivery.
type Delivery interface {
	Health() *health.Health
	Report() state.Report
	IsPaused() bool
	DeadLetters() *deadletter.Queue
	Confirm(ctx context.Context) error
}

// Options are what a tracker works with.
type Options struct {
	Names  Names
	State  *state.State
	Log    *changelog.Log
	Source Source
	// Deliveries are in the order of Names.Targets.
	Deliveries []Delivery
	// Verifying returns the progress of the comparison that is running, or nil.
	Verifying func() *verify.Progress
	// Unattended says that nobody is there to resume a paused pipeline, so that waiting for one fails.
	Unattended bool
}

// Tracker watches a running pipeline. It is safe for concurrent use.
type Tracker struct {
	options Options
	targets []*target
	due     atomic.Pointer[mark]
}

// mark is where the log ended at a moment when it had all that the source had committed up to caughtUpAt.
type mark struct {
	seq        uint64
	caughtUpAt time.Time
}

// target is one of the tracker's.
type target struct {
	Delivery
	id    string
	name  display.TargetName
	state *state.State
	log   *changelog.Log
	// caughtUpAt is the time up to which it last had all that the source had committed.
	caughtUpAt atomic.Pointer[time.Time]
}

// NewTracker returns one whose lags start from what the state has stored.
func NewTracker(options Options) *Tracker {
	s := options.State
	t := &Tracker{options: options}
	t.due.Store(&mark{seq: s.End(), caughtUpAt: cmp.Or(s.Source().CaughtUpAt, time.Now())})
	for i, names := range options.Names.Targets {
		added := &target{
			Delivery: options.Deliveries[i],
			id:       names.ID,
			name:     display.TargetName{Pipeline: options.Names.Pipeline, Target: names.Name},
			state:    s,
			log:      options.Log,
		}
		added.caughtUpAt.Store(new(cmp.Or(s.Target(names.ID).CaughtUpAt, time.Now())))
		t.targets = append(t.targets, added)
	}
	return t
}

// Run keeps the mark that is due a moment behind the log's end, and notes when each target last had it, until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	for {
		lag, _ := t.options.Source.Lag()
		next := &mark{caughtUpAt: time.Now().Add(-lag), seq: t.options.State.End()}
		if err := notify.Sleep(ctx, markEvery); err != nil {
			return
		}
		t.due.Store(next)
		for _, target := range t.targets {
			target.noteMark(next)
		}
	}
}

func (t *target) noteMark(due *mark) {
	var caughtUpAt time.Time
	switch t.shortfall(due.seq) {
	case inStep:
		caughtUpAt = due.caughtUpAt
	case behind:
		next := t.log.NextChange(t.Report().Delivered)
		if next != nil && next.Origin.Time.Before(due.caughtUpAt) {
			caughtUpAt = next.Origin.Time
		}
	}
	if caughtUpAt.After(*t.caughtUpAt.Load()) {
		t.caughtUpAt.Store(&caughtUpAt)
	}
}

// Record stores the times that lags count from. It does so only now and then, and all in one write.
func (t *Tracker) Record(e *state.Edit) {
	caughtUpAt := t.due.Load().caughtUpAt
	if caughtUpAt.Sub(e.Source().CaughtUpAt) < recordEvery {
		return
	}
	e.ChangeSource(func(source *state.Source) { source.CaughtUpAt = caughtUpAt.UTC() })
	for _, target := range t.targets {
		e.ChangeTarget(target.id, func(record *state.Target) { record.CaughtUpAt = target.caughtUpAt.Load().UTC() })
	}
}

func (t *Tracker) isPaused() bool {
	return slices.ContainsFunc(t.options.Deliveries, Delivery.IsPaused)
}
