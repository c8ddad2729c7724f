package changelog_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
)

var large = strings.Repeat("x", changelog.BatchSize)

func TestOnlyCommittedRecordsAndTheirPositionOutlastARun(t *testing.T) {
	store := parttest.NewStore(t)
	first := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	items := first.Create(1, "items")
	first.Append(parttest.Insert(items, 1, "kept"))
	appender := first.Log.Appender()
	_, err := appender.Commit(first.Ctx, changelog.Commit{Position: []byte("after 1"), Changes: 1})
	parttest.Must(t, err)
	first.Append(parttest.Insert(items, 2, large), parttest.Insert(items, 3, large))
	parttest.Must(t, appender.Flush(first.Ctx))
	first.Stop()

	second := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	second.Transact(parttest.Insert(items, 4, "next"))
	position, err := second.Log.Appender().LoadPosition()
	ids := parttest.Inserted(second.Records(0))
	if err != nil || string(position) != "after 1" || second.Log.Appender().Changes() != 1 || !slices.Equal(ids, []int{1, 4}) {
		t.Fatalf("the log has %v, at the position %q: %v", ids, position, err)
	}
}

func TestTheLogIsTrimmedBehindItsReadersAndPins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := parttest.Start(t, store, changelog.Options{}, parttest.Database)
		items := r.Create(1, "items")
		var delivered atomic.Uint64
		r.Go(func(ctx context.Context) {
			r.Log.RunTrimming(ctx, func(*state.Edit) uint64 { return delivered.Load() })
		})
		expect := func(why string, want uint64) {
			t.Helper()
			time.Sleep(time.Second)
			if got := r.State.Bounds().Trimmed; got != want {
				t.Fatalf("%s the log is trimmed to %d, want %d", why, got, want)
			}
		}
		pin, err := r.Log.Pin()
		parttest.Must(t, err)
		pinned := r.State.End()
		r.Transact(parttest.Insert(items, 1, "a"))
		expect("before any delivery", 0)
		delivered.Store(r.State.End())
		r.Log.NoteProgress()
		expect("under a pin", pinned)
		pin.Release()
		expect("without the pin", r.State.End())
	})
}

func TestRetainedChangesCanBeRewoundToUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := parttest.Start(t, store, changelog.Options{Retain: time.Minute}, parttest.Consumer)
		items := r.Create(1, "items")
		r.Go(func(ctx context.Context) { r.Log.RunTrimming(ctx, (*state.Edit).End) })
		var times []time.Time
		for id := range 3 {
			times = append(times, time.Now())
			r.Transact(parttest.Insert(items, id, "a"))
			time.Sleep(25 * time.Second)
		}
		rewind := func(to time.Time) (position uint64, err error) {
			r.Update(func(e *state.Edit) { position, err = r.Log.Rewind(e, "hook", e.End(), to) })
			return position, err
		}
		if _, err := rewind(times[0]); err == nil || !strings.Contains(err.Error(), "no longer has all changes") {
			t.Errorf("a rewind by 75 s gave %v", err)
		}
		position, err := rewind(times[1])
		parttest.Must(t, err)
		if ids := parttest.Inserted(r.Records(position)); !slices.Equal(ids, []int{1, 2}) {
			t.Errorf("a rewind by 50 s repeats %v", ids)
		}
	})
}

func TestAFullLogWarnsAndWaitsForATrim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		var r *parttest.Run
		var warned string
		options := changelog.Options{
			SizeLimit: func() int64 { return 1 },
			Warn:      func(_, text string) { warned += text },
			OnFull:    func() error { return r.State.Update(func(e *state.Edit) { e.TrimLog(e.End()) }) },
		}
		r = parttest.Start(t, store, options, parttest.Database)
		r.Create(1, "items")
		synctest.Wait()
		start := time.Now()
		parttest.Must(t, r.Log.Appender().AwaitSpace(r.Ctx))
		if time.Since(start) < time.Second || !strings.Contains(warned, "raise log_limit") {
			t.Fatalf("it waited for %s, and warned %q", time.Since(start), warned)
		}
	})
}
