// Package timetable decides when each wanted table's copy may begin, for every source. It does no I/O.
package timetable

import (
	"cmp"
	"slices"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// maxDelay is the longest that a snapshot waits for the stream: to catch up, or to have its turn after a copy.
	maxDelay = time.Minute
	// failurePause follows a snapshot that couldn't be opened, or had to leave a table out.
	failurePause = 2 * time.Second
	// busyPause is how long the stream runs before a busy table is tried again.
	busyPause = 100 * time.Millisecond
)

// Wishes says which tables need a copy, and how each would be read.
type Wishes interface {
	Wanted() []schema.TableID
	Chunked(table schema.TableID) bool
}

// Timetable implements Due and NoteAttempt of a [replicator.Scheduler], for one goroutine.
type Timetable struct {
	wishes Wishes
	waits  map[schema.TableID]wait
	// lastSnapshot is when the latest one ended, and pausedUntil the earliest time for the next.
	lastSnapshot, pausedUntil time.Time
}

// wait is one wanted table's wait for its copy.
type wait struct {
	wantedSince time.Time
	// attempts counts those that found the table busy, from firstAttempt to lastAttempt.
	attempts                  int
	firstAttempt, lastAttempt time.Time
}

// New returns a timetable with no pause.
func New(wishes Wishes) *Timetable { return &Timetable{wishes: wishes} }

// Due returns the copies that may begin now. Tables that have been tried go last, so that they don't hold up the others.
func (t *Timetable) Due(streamIsBehind bool) (due []replicator.DueCopy) {
	now := time.Now()
	for _, id := range t.updateWaits(now) {
		w := t.waits[id]
		next := replicator.DueCopy{Table: id, Chunked: t.wishes.Chunked(id), Attempts: w.attempts}
		if w.attempts > 0 {
			next.TriedFor = now.Sub(w.firstAttempt)
		}
		if now.Sub(w.lastAttempt) >= busyPause && (next.Chunked || t.allowsSnapshot(now, w, streamIsBehind)) {
			due = append(due, next)
		}
	}
	slices.SortStableFunc(due, func(a, b replicator.DueCopy) int {
		return t.waits[a.Table].lastAttempt.Compare(t.waits[b.Table].lastAttempt)
	})
	return due
}

// updateWaits keeps one for each wanted table, and returns those tables.
func (t *Timetable) updateWaits(now time.Time) []schema.TableID {
	wanted := t.wishes.Wanted()
	earlier := t.waits
	t.waits = make(map[schema.TableID]wait, len(wanted))
	for _, id := range wanted {
		t.waits[id] = cmp.Or(earlier[id], wait{wantedSince: now})
	}
	return wanted
}

// allowsSnapshot prefers to wait for a stream that is behind. A snapshot stays open
// until the stream has reached it, and keeps the source from cleaning up old rows meanwhile.
func (t *Timetable) allowsSnapshot(now time.Time, w wait, streamIsBehind bool) bool {
	if now.Before(t.pausedUntil) {
		return false
	}
	return !streamIsBehind || min(now.Sub(w.wantedSince), now.Sub(t.lastSnapshot)) >= maxDelay
}

// NoteAttempt sets the pauses that follow an attempt at some copies.
func (t *Timetable) NoteAttempt(attempt replicator.Attempt) {
	now := time.Now()
	for _, id := range attempt.Busy {
		w, isWanted := t.waits[id]
		if !isWanted {
			continue
		}
		w.attempts++
		w.firstAttempt = cmp.Or(w.firstAttempt, now)
		w.lastAttempt = now
		t.waits[id] = w
	}
	if attempt.HeldStream > 0 {
		t.lastSnapshot = now
	}
	pause := min(attempt.HeldStream, maxDelay)
	if attempt.Failed {
		pause += failurePause
	}
	if pause > 0 {
		t.pausedUntil = now.Add(pause)
	}
}

// EndPause is for when somebody waits for the copies.
func (t *Timetable) EndPause() { t.pausedUntil = time.Time{} }
