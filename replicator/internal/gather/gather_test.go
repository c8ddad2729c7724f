package gather

import (
	"testing"
	"time"
)

func TestOnlyABusyStreamPauses(t *testing.T) {
	var p pace
	now := time.Now()
	pauses := func(reads, bytes int, gap time.Duration, drained bool) (count int) {
		for range reads {
			now = now.Add(gap)
			if p.pauseAfter(now, bytes, drained) > 0 {
				count++
			}
		}
		return count
	}
	for range 100 { // transactions of ten messages, 200 times a second
		if pauses(1, 100, 5*time.Millisecond, true)+pauses(9, 100, 10*time.Microsecond, true) > 0 {
			t.Fatal("a light stream paused")
		}
	}
	for _, step := range []struct {
		what         string
		reads, bytes int
		gap          time.Duration
		drained      bool
		want         int
	}{
		{"a burst", burstReads - 8, 100, 10 * time.Microsecond, true, 1},
		{"a backlog", 10, 50_000, longestPause, true, 10},
		{"full buffers", 10, 256 << 10, time.Millisecond, false, 0},
		{"the backlog's end", 1, 100, time.Millisecond, true, 1},
		{"a trickle", 100, 100, longestPause, true, 0},
	} {
		if got := pauses(step.reads, step.bytes, step.gap, step.drained); got != step.want {
			t.Errorf("%s: %d pauses, want %d", step.what, got, step.want)
		}
	}
}
