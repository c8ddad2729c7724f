package timetable

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// wishes has tables with a key, which are read in chunks, under even ids.
type wishes []schema.TableID

func (w *wishes) Wanted() []schema.TableID     { return *w }
func (*wishes) Chunked(id schema.TableID) bool { return id%2 == 0 }

func expectDue(t *testing.T, when string, due []replicator.DueCopy, want ...schema.TableID) {
	t.Helper()
	if !slices.EqualFunc(due, want, func(got replicator.DueCopy, id schema.TableID) bool { return got.Table == id }) {
		t.Fatalf("%s %+v are due, want the tables %v", when, due, want)
	}
}

func TestASnapshotWaitsForTheStreamForAtMostAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := New(&wishes{1, 2})
		expectDue(t, "at the head", table.Due(false), 1, 2)
		time.Sleep(maxDelay - 1)
		expectDue(t, "behind the head", table.Due(true), 2)
		time.Sleep(time.Nanosecond)
		expectDue(t, "after the longest wait", table.Due(true), 1, 2)
	})
}

func TestTheStreamGetsAsLongAsASnapshotTookUnlessSomebodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := New(&wishes{1, 2})
		attempt := replicator.Attempt{HeldStream: 5 * time.Second, Failed: true}
		table.NoteAttempt(attempt)
		time.Sleep(attempt.HeldStream + failurePause - 1)
		expectDue(t, "during the pause", table.Due(false), 2)
		time.Sleep(time.Nanosecond)
		expectDue(t, "after the pause", table.Due(false), 1, 2)
		table.NoteAttempt(attempt)
		table.EndPause()
		expectDue(t, "for somebody who waits", table.Due(false), 1, 2)
	})
}

func TestABusyTableGoesLastAndIsForgottenOnceItIsCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wanted := &wishes{1, 3}
		table := New(wanted)
		table.Due(false)
		table.NoteAttempt(replicator.Attempt{Busy: []schema.TableID{1}})
		expectDue(t, "right after the attempt", table.Due(false), 3)
		time.Sleep(busyPause)
		due := table.Due(false)
		expectDue(t, "after the pause", due, 3, 1)
		if due[1].Attempts != 1 || due[1].TriedFor != busyPause {
			t.Fatalf("the busy table is %+v", due[1])
		}
		*wanted = wishes{3}
		table.Due(false)
		*wanted = wishes{1, 3}
		expectDue(t, "when it is wanted anew", table.Due(false), 1, 3)
	})
}
