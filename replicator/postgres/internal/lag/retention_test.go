package lag

import (
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
)

func TestOnlyASlotThatStandsStillIsStalled(t *testing.T) {
	var p progress
	now := time.Now()
	expect := func(want bool, after time.Duration, reads int64, durable pglogrepl.LSN, what string) {
		t.Helper()
		now = now.Add(after)
		if got := p.isStalled(reads, durable, 2*muchWAL, now); got != want {
			t.Errorf("%s: stalled is %t", what, got)
		}
	}
	expect(false, 0, 0, 0, "the start")
	expect(false, 10*time.Second, 0, 0, "the first copy")
	expect(false, 10*time.Second, 1, 1, "a busy stream")
	expect(false, 10*time.Second, 2, 1, "a large transaction")
	expect(true, 3*time.Second, 2, 1, "a full log")
	expect(false, time.Second, 3, 2, "a log that takes records again")
	expect(true, 2*time.Minute, 4, 2, "a stream that the source holds back")
}
