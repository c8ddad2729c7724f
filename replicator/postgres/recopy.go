package postgres

import (
	"iter"
	"time"

	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/schema"
)

// The stream leaves out some changes of a table that is published only in part. This file says when those call for a new copy.

const (
	// A table with unpublished changes waits recopyPauseFactor times as long as its last copy took, and at
	// least recopyPause. If nothing counts its changes, it waits at least blindRecopyPause.
	recopyPauseFactor = 9
	recopyPause       = 3 * time.Second
	blindRecopyPause  = time.Minute
	// refreshPause follows a request for a copy, until that copy sets the next pause.
	refreshPause = time.Minute
)

// pacing says whether a table's pause between copies holds. It doesn't for somebody who waits.
type pacing bool

const (
	paced   pacing = true
	unpaced pacing = false
)

// recopies has the tables that were copied in a snapshot, or have unpublished changes. Its zero value is ready.
type recopies struct {
	byTable map[schema.TableID]recopy
}

// recopy is what decides when a table with unpublished changes is copied again.
type recopy struct {
	// counted is when the count before its last copy was read, and notBefore the earliest time to act on another count.
	counted, notBefore time.Time
	// requested is the count for which a copy was last asked for.
	requested string
}

// noteTable is called for each table of a snapshot, with the counts from before that.
func (s *recopies) noteTable(now time.Time, took time.Duration, id schema.TableID, counted time.Time, count publication.Count) {
	shortest := recopyPause
	if count.Blind {
		shortest = blindRecopyPause
	}
	r := s.byTable[id]
	r.counted = counted
	r.notBefore = now.Add(max(shortest, took*recopyPauseFactor))
	s.set(id, r)
}

// forgetDropped keeps only what is known of these tables.
func (s *recopies) forgetDropped(tables iter.Seq[*history.Table]) {
	all := s.byTable
	s.byTable = nil
	for t := range tables {
		if r, known := all[t.Definition().ID]; known {
			s.set(t.Definition().ID, r)
		}
	}
}

func (s *recopies) set(id schema.TableID, r recopy) {
	if s.byTable == nil {
		s.byTable = map[schema.TableID]recopy{}
	}
	s.byTable[id] = r
}

// wasCopiedBefore reports whether a table's last copy in this capture, if there was any, began before a time.
func (s *recopies) wasCopiedBefore(id schema.TableID, t time.Time) bool {
	return s.byTable[id].counted.Before(t)
}

// request is given a count that differs from the one at a table's last copy. It reports whether to ask for a copy now.
func (s *recopies) request(now time.Time, id schema.TableID, counted time.Time, count string, limit pacing) bool {
	r := s.byTable[id]
	if r.requested == count || !counted.After(r.counted) || limit == paced && now.Before(r.notBefore) {
		return false
	}
	r.requested = count
	r.notBefore = now.Add(refreshPause)
	s.set(id, r)
	return true
}

// refreshChangedTables asks for copies of the tables whose statistics show changes
// that the stream leaves out. It reports whether there were any. The counts may be nil.
func (c *capture) refreshChangedTables(counts *publication.Counts, limit pacing) (asked bool) {
	if counts == nil {
		return false
	}
	now := time.Now()
	for oid, count := range counts.ByTable {
		t := c.history.Table(oid)
		if t == nil || t.Count() == "" || t.Count() == count.Value {
			continue
		}
		if id := t.Definition().ID; c.recopies.request(now, id, counts.Taken, count.Value, limit) {
			c.host.MarkIncomplete(id, count.Reason())
			asked = true
		}
	}
	return asked
}
