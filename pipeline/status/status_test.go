package status_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
	"rowrelay/schema"
)

// target says what the test tells it to.
type target struct {
	health      *health.Health
	deadLetters *deadletter.Queue
	report      atomic.Pointer[state.Report]
	denies      atomic.Bool
}

func (t *target) Health() *health.Health         { return t.health }
func (t *target) Report() state.Report           { return *t.report.Load() }
func (t *target) IsPaused() bool                 { return false }
func (t *target) DeadLetters() *deadletter.Queue { return t.deadLetters }

func (t *target) Confirm(context.Context) error {
	if t.denies.Load() {
		return errors.New("it doesn't hold what it was sent")
	}
	return nil
}

type rig struct {
	*parttest.Run
	source  *parttest.Source
	target  *target
	tracker *status.Tracker
}

func newRig(t *testing.T, store *parttest.Store) *rig {
	r := &rig{Run: parttest.Start(t, store, changelog.Options{}, parttest.Database), source: parttest.NewSource(3)}
	r.target = &target{health: parttest.Health(t), deadLetters: deadletter.New(deadletter.Options{State: r.State, ID: "db"})}
	r.target.report.Store(&state.Report{})
	r.tracker = status.NewTracker(status.Options{
		Names:      status.Names{Pipeline: "shop", Targets: []status.TargetNames{{ID: "db", Name: "db"}}},
		State:      r.State,
		Log:        r.Log,
		Source:     r.Capture(r.source),
		Deliveries: []status.Delivery{r.target},
		Verifying:  func() *verify.Progress { return nil },
	})
	r.Go(r.tracker.Run)
	return r
}

func (r *rig) deliver(staged ...schema.TableID) {
	r.target.report.Store(&state.Report{Delivered: r.State.End(), Staged: staged, Known: true, Current: true})
	r.Log.NoteProgress()
}

func TestATargetIsInStepOnlyWithEveryTableAndChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := newRig(t, store)
		for _, step := range []struct {
			do   func()
			want string
		}{
			{func() {}, "table public.items is loading"},
			{func() { r.deliver(1) }, "table public.items is staged"},
			{func() { r.deliver() }, ""},
			{func() { r.source.Set(1, "second") }, "it has changes yet to apply"},
			{func() { r.deliver() }, "the source has not been read to its end"}, // it sends no lag samples
			{func() { r.target.health.Fail(errors.New("down")) }, "it has an error"},
		} {
			step.do()
			time.Sleep(2500 * time.Millisecond)
			shown := r.tracker.Status()
			if got := shown.Targets[0]; got.Shortfall != step.want || shown.InStep != (step.want == "") {
				t.Fatalf("the target is %+v, want the shortfall %q", got, step.want)
			}
		}
	})
}

func TestWaitBelievesADatabaseOnlyOnceItConfirms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := newRig(t, store)
		wait := func() error {
			ctx, cancel := context.WithTimeout(r.Ctx, 2*time.Second)
			defer cancel()
			_, err := r.tracker.Wait(ctx)
			return err
		}
		if wait() == nil {
			t.Fatal("it returned for a target that has nothing")
		}
		r.deliver()
		r.target.denies.Store(true)
		if wait() == nil {
			t.Fatal("it returned for a target that denies its own report")
		}
		r.target.denies.Store(false)
		parttest.Must(t, wait())
	})
}
