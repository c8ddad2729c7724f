package postgres

import (
	"testing"
	"time"

	"rowrelay/replicator/postgres/internal/publication"
)

func TestASnapshotWaitsForTheStreamForAtMostAMinute(t *testing.T) {
	var s schedule
	now := time.Unix(1e9, 0)
	s.noteStreamed(now.Add(-time.Hour))
	if s.isSnapshotDue(now, false, true) || !s.isSnapshotDue(now, true, true) {
		t.Error("at the head a snapshot must be due exactly if it is wanted")
	}
	if s.isSnapshotDue(now.Add(longestWait-1), true, false) || !s.isSnapshotDue(now.Add(longestWait), true, false) {
		t.Error("far behind the head a snapshot must be due after the longest wait")
	}
	s.noteStreamed(now)
	if !s.isSnapshotDue(now.Add(time.Second), true, false) {
		t.Error("near the head a snapshot isn't due")
	}

	s.noteSnapshot(now, 5*time.Second, true)
	if end := now.Add(5*time.Second + retryPause); !s.isPaused(end.Add(-1)) || s.isPaused(end) {
		t.Error("the pause isn't the copy's duration and the pause for a skipped table")
	}
	s.endPause()
	if s.isPaused(now) {
		t.Error("the pause holds for somebody who waits")
	}
}

func TestATableWithUnpublishedChangesIsCopiedAtALimitedRate(t *testing.T) {
	var s schedule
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
		if got := s.requestRecopy(now, 1, now, step.count, step.limit); got != step.want {
			t.Errorf("%s: a copy is asked for: %t", step.what, got)
		}
	}
}
