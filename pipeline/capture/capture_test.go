package capture_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func TestASourceThatWentBackIsHeldUntilAResync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		var starts atomic.Int32
		source := parttest.Script{Run: func(ctx context.Context, host replicator.Host) error {
			starts.Add(1)
			if host.Resume().Position != nil {
				return fault.Setup(fmt.Errorf("restored: %w", replicator.ErrWentBack), "resync it")
			}
			return errors.Join(host.Commit([]byte("1")), host.Reached(host.Barrier()), notify.Sleep(ctx, time.Hour))
		}}
		first := parttest.Start(t, store, changelog.Options{}, parttest.Database)
		first.Capture(source)
		synctest.Wait()
		first.Stop()

		second := parttest.Start(t, store, changelog.Options{}, parttest.Database)
		c := second.Capture(source)
		time.Sleep(time.Minute)
		if err := c.Health().Err(); starts.Load() != 2 || !errors.Is(err, replicator.ErrPositionLost) || fault.Of(err).Cure != "resync it" {
			t.Fatalf("after %d starts the error is %v", starts.Load(), err)
		}
		second.Update(func(e *state.Edit) { e.Resync("", nil, true) })
		c.NoteResync()
		synctest.Wait()
		if record := second.State.Source(); c.IsFailing() || !c.HasReachedHead() || record.MayStartOver || !record.StartedOver {
			t.Fatalf("after the resync the source is %+v, with the error %v", record, c.Health().Err())
		}
	})
}

func TestATableAlteredUnderAPreparedTransactionIsCopiedAgain(t *testing.T) {
	r := parttest.New(t, parttest.Database)
	items := r.Create(1, "items")
	host := r.Host()
	parttest.Must(t, host.Hold("xa"))
	parttest.Must(t, host.Append(new(parttest.Insert(items, 1, "held"))))
	parttest.Must(t, host.Commit(nil))
	parttest.Must(t, host.Define(items.Clone()))
	known, err := host.Release("xa")
	parttest.Must(t, errors.Join(err, host.Commit(nil)))
	if ids := parttest.Inserted(r.Records(0)); !known || ids != nil || !slices.Equal(host.Wanted(), []schema.TableID{items.ID}) {
		t.Fatalf("the log has the rows %v, and wants %v", ids, host.Wanted())
	}
}
