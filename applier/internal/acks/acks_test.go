package acks_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"rowrelay/applier/internal/acks"
	"rowrelay/schema"
)

// feed writes down what it hears.
type feed struct {
	heard     []string
	delivered uint64
}

func (f *feed) Delivered(position schema.Position) {
	f.delivered = position.Seq
	f.heard = append(f.heard, fmt.Sprint(position.Seq))
}

func (f *feed) Stalled(err error) { f.heard = append(f.heard, err.Error()) }

// expect checks what has been heard since the last call.
func (f *feed) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(f.heard, " "); got != want {
		t.Errorf("the feed heard %q, want %q", got, want)
	}
	f.heard = nil
}

func at(seq uint64) schema.Position { return schema.Position{Seq: seq} }

// sent returns a tracker whose group i has the records after 10*i, up to 10*(i+1).
func sent(count int) (*feed, *acks.Tracker, []acks.Group) {
	f := &feed{}
	tracker := acks.NewTracker(f)
	groups := make([]acks.Group, count)
	for i := range groups {
		tracker.Open(&groups[i], at(uint64(10*i)))
		tracker.Reach(at(uint64(10 * (i + 1))))
	}
	return f, tracker, groups
}

func TestPositionStopsAtTheFirstGapInAnyOrder(t *testing.T) {
	const count = 12
	for seed := range uint64(50) {
		f, tracker, groups := sent(count)
		acknowledged := make([]bool, count+1)
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(count) {
			tracker.Acknowledge(&groups[i])
			acknowledged[i] = true
			if want := uint64(10 * slices.Index(acknowledged, false)); f.delivered != want {
				t.Fatalf("seed %d: %d is delivered after %v, want %d", seed, f.delivered, acknowledged, want)
			}
		}
		if tracker.Oldest() != nil {
			t.Fatalf("seed %d: a group is left", seed)
		}
	}
}

func TestRecordsWithoutMessagesAreDeliveredAtOnce(t *testing.T) {
	f, tracker, _ := sent(0)
	tracker.Reach(at(0))
	tracker.Reach(at(3))
	tracker.Reach(at(3))
	f.expect(t, "3")
}

func TestGroupWaitsForEachOfItsMessages(t *testing.T) {
	f, tracker, groups := sent(1)
	var broker sync.WaitGroup
	for range 100 {
		groups[0].Expect()
		broker.Go(func() { tracker.Acknowledge(&groups[0]) })
	}
	broker.Wait()
	f.expect(t, "")
	tracker.Acknowledge(&groups[0])
	f.expect(t, "10")
}

func TestPartialGroupDoesNotPassANewerOne(t *testing.T) {
	f, tracker, groups := sent(3)
	tracker.AcknowledgeUpTo(&groups[0], at(4))
	f.expect(t, "4")
	// Groups that are filled side by side have records from all over.
	tracker.AcknowledgeUpTo(&groups[0], at(27))
	f.expect(t, "10")
	tracker.AcknowledgeUpTo(&groups[1], at(25))
	f.expect(t, "20")
	tracker.Acknowledge(&groups[2])
	f.expect(t, "25")
}

func TestOldestFailureIsShownUntilItsGroupGetsThrough(t *testing.T) {
	f, tracker, groups := sent(4)
	tracker.Fail(&groups[1], errors.New("second"))
	tracker.Fail(&groups[2], errors.New("third"))
	f.expect(t, "second second")
	tracker.Acknowledge(&groups[0])
	f.expect(t, "10 second")
	tracker.Acknowledge(&groups[2])
	f.expect(t, "10 second")
	tracker.Acknowledge(&groups[1])
	f.expect(t, "30")
	tracker.Fail(&groups[1], errors.New("late"))
	f.expect(t, "")
}

func TestFeedHearsNothingAfterClose(t *testing.T) {
	f, tracker, groups := sent(2)
	tracker.Close()
	tracker.Acknowledge(&groups[0])
	tracker.Fail(&groups[1], errors.New("late"))
	f.expect(t, "")
}
