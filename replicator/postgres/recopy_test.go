package postgres

import (
	"testing"
	"time"

	"rowrelay/replicator/postgres/internal/publication"
)

func TestATableWithUnpublishedChangesIsCopiedAtALimitedRate(t *testing.T) {
	var s recopies
	copied := time.Unix(1e9, 0)
	s.noteTable(copied, time.Second, 1, copied, publication.Count{})
	for _, step := range []struct {
		what  string
		after time.Duration
		count string
		limit pacing
		want  bool
	}{
		{"a count that is no later than the copy", 0, "a", unpaced, false},
		{"a change during the pause", 8 * time.Second, "a", paced, false},
		{"a change after the pause", 9 * time.Second, "a", paced, true},
		{"the same count again", 10 * time.Second, "a", unpaced, false},
		{"another count soon after", 11 * time.Second, "b", paced, false},
		{"that count for somebody who waits", 11 * time.Second, "b", unpaced, true},
	} {
		now := copied.Add(step.after)
		if got := s.request(now, 1, now, step.count, step.limit); got != step.want {
			t.Errorf("%s: a copy is asked for: %t", step.what, got)
		}
	}
}
