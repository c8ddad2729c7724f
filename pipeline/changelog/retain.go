package changelog

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// unretained returns how much of what has been delivered may be trimmed. It gives up
// retained changes before the log is full, since a full log would stop capture.
func (l *Log) unretained(delivered uint64) uint64 {
	t := l.trimmer
	if t.options.Retain == 0 {
		return delivered
	}
	bounds := l.state.Bounds()
	if time.Since(t.expiredAt) >= retainEvery {
		t.expired = max(t.expired, l.lastBefore(time.Now().Add(-t.options.Retain)))
		t.expiredAt = time.Now()
	}
	// Past three quarters of the limit, each round gives up the oldest eighth of what is retained.
	if bounds.Bytes > l.SizeLimit()/4*3 && delivered > t.expired {
		t.expired = max(t.expired, bounds.Trimmed)
		retained := max(delivered, t.expired) - t.expired
		t.expired += (retained + 7) / 8
	}
	warning := ""
	if bounds.Bytes > l.SizeLimit()/8*5 {
		warning = "the log is near its limit, so it may keep delivered changes for less than retain asks; raise log_limit"
	}
	t.options.Warn("retain", warning)
	return min(delivered, t.expired)
}

// lastBefore returns the position that is followed by the first change from a time on. Commit times are taken to rise.
func (l *Log) lastBefore(t time.Time) uint64 {
	start := l.state.Bounds().Trimmed
	end := l.state.End()
	older := sort.Search(int(end-min(start, end)), func(n int) bool {
		next := l.NextChange(start + uint64(n))
		return next == nil || !next.Origin.Time.Before(t)
	})
	if next := l.NextChange(start + uint64(older)); next != nil {
		return next.Seq - 1
	}
	return end
}

// lastTrimmedAt returns what [state.Source.LastTrimmedAt] becomes with a trim. Without retention the records aren't read.
func (l *Log) lastTrimmedAt(before int64, through uint64) int64 {
	if l.trimmer.options.Retain == 0 {
		return state.UnknownTime
	}
	trimmed := l.state.Bounds().Trimmed
	for through > trimmed {
		records := l.Around(through)
		if records == nil {
			break
		}
		for _, r := range slices.Backward(records) {
			if r.Origin != nil && r.Seq <= through {
				return max(before, r.Origin.Time.UnixMicro())
			}
		}
		through = records[0].Seq - 1
	}
	return before
}

// Retains reports whether delivered changes are kept.
func (l *Log) Retains() bool { return l.trimmer.options.Retain > 0 }

// Rewind moves a target's record back, so that it gets all changes from a time on again, and returns its new position.
// It goes back no further than where the target joined, and never forwards from delivered.
func (l *Log) Rewind(e *state.Edit, target string, delivered uint64, to time.Time) (uint64, error) {
	if lost, trimmed := l.lostUntil(e.Source()); trimmed && !to.After(lost) {
		return 0, fmt.Errorf(`the log no longer has all changes since then; choose a time from %s on, `+
			`or send every row again with "rowrelay resync"`, lost.Add(time.Second).UTC().Format(time.RFC3339))
	}
	position := min(max(l.lastBefore(to), e.Target(target).Joined), delivered)
	e.ChangeTarget(target, func(t *state.Target) {
		t.Recorded = position
		t.Within = schema.Position{}
	})
	l.trimmer.requested = min(l.trimmer.requested, position)
	return position, nil
}

// lostUntil returns the time up to which changes may have been trimmed, if any were.
func (l *Log) lostUntil(source state.Source) (_ time.Time, trimmed bool) {
	if source.LastTrimmedAt != state.UnknownTime {
		return time.UnixMicro(source.LastTrimmedAt), source.LastTrimmedAt != 0
	}
	if oldest := l.NextChange(l.state.Bounds().Trimmed); oldest != nil {
		return oldest.Origin.Time, true
	}
	return time.Now(), true
}
