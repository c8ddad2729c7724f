package publication

import (
	"testing"
	"time"
)

func TestPollsComeEarlyOnlyAfterQuiet(t *testing.T) {
	var pace pacer
	now := time.Unix(1e9, 0)
	for range 2 {
		for end := now.Add(time.Minute); now.Before(end); now = pace.due {
			pace.polled(now, time.Millisecond, false)
		}
		pace.polled(now, time.Millisecond, false)
		if wait := pace.early(now).Sub(now); wait != visibleAfter {
			t.Errorf("the first write after a quiet minute waits %s for its poll", wait)
		}
		polls := 0
		for end := now.Add(time.Minute); now.Before(end); now = pace.early(now) {
			pace.polled(now, time.Millisecond, true)
			polls++
		}
		if steady := int(time.Minute / shortestPoll); polls <= steady || polls > steady+savedPolls+1 {
			t.Errorf("a busy minute has %d polls", polls)
		}
	}
}
