package postgres

import (
	"context"
	"iter"
	"slices"
	"time"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/schema"
)

// This file has all decisions of when a table is copied, and together with which others. How is in copy.go.

const (
	// A snapshot holds back the source's vacuum, so it is opened when the stream
	// is at most nearHead behind, or when a table has waited for longestWait.
	nearHead    = 2 * time.Second
	longestWait = time.Minute
	// retryPause follows a snapshot that failed to open, or in which a table was skipped.
	retryPause = 2 * time.Second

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

// schedule has the times that decide. It does no I/O, and its zero value is ready.
type schedule struct {
	// streamed is when the last streamed transaction was committed.
	streamed time.Time
	// wantedSince is when a table began to wait for a snapshot, and notBefore the earliest time for the next one.
	wantedSince, notBefore time.Time
	// recopies has the tables that were copied in a snapshot, or have unpublished changes.
	recopies map[schema.TableID]recopy
}

// recopy is what decides when a table with unpublished changes is copied again.
type recopy struct {
	// counted is when the count before its last copy was read, and notBefore the earliest time to act on another count.
	counted, notBefore time.Time
	// requested is the count for which a copy was last asked for.
	requested string
}

func (s *schedule) noteStreamed(committedAt time.Time) { s.streamed = committedAt }

func (s *schedule) isPaused(now time.Time) bool { return now.Before(s.notBefore) }

// endPause is for when somebody waits for the copies.
func (s *schedule) endPause() { s.notBefore = time.Time{} }

// isSnapshotDue takes whether any table needs a snapshot, and whether the stream is known to be at the source's head.
func (s *schedule) isSnapshotDue(now time.Time, wanted, atHead bool) bool {
	if !wanted || s.wantedSince.IsZero() {
		s.wantedSince = now
	}
	return wanted && (atHead || now.Sub(s.streamed).Abs() < nearHead || now.Sub(s.wantedSince) >= longestWait)
}

func (s *schedule) noteFailedSnapshot(now time.Time) { s.notBefore = now.Add(retryPause) }

// noteSnapshot gives the stream as long as a copy took, before the next one.
func (s *schedule) noteSnapshot(now time.Time, took time.Duration, skippedTable bool) {
	s.wantedSince = now
	s.notBefore = now.Add(min(took, longestWait))
	if skippedTable {
		s.notBefore = s.notBefore.Add(retryPause)
	}
}

// noteTable is called for each table of a snapshot, with the counts from before that.
func (s *schedule) noteTable(now time.Time, took time.Duration, id schema.TableID, counted time.Time, count publication.Count) {
	shortest := recopyPause
	if count.Blind {
		shortest = blindRecopyPause
	}
	r := s.recopies[id]
	r.counted = counted
	r.notBefore = now.Add(max(shortest, took*recopyPauseFactor))
	s.setRecopy(id, r)
}

// forgetDropped keeps only what is known of these tables.
func (s *schedule) forgetDropped(tables iter.Seq[*history.Table]) {
	all := s.recopies
	s.recopies = nil
	for t := range tables {
		if r, known := all[t.Definition().ID]; known {
			s.setRecopy(t.Definition().ID, r)
		}
	}
}

func (s *schedule) setRecopy(id schema.TableID, r recopy) {
	if s.recopies == nil {
		s.recopies = map[schema.TableID]recopy{}
	}
	s.recopies[id] = r
}

// wasCopiedBefore reports whether a table's last copy in this capture, if there was any, began before a time.
func (s *schedule) wasCopiedBefore(id schema.TableID, t time.Time) bool {
	return s.recopies[id].counted.Before(t)
}

// requestRecopy takes a count that differs from that of a table's last copy. It reports whether to ask for a copy now.
func (s *schedule) requestRecopy(now time.Time, id schema.TableID, counted time.Time, count string, limit pacing) bool {
	r := s.recopies[id]
	if r.requested == count || !counted.After(r.counted) || limit == paced && now.Before(r.notBefore) {
		return false
	}
	r.requested = count
	r.notBefore = now.Add(refreshPause)
	s.setRecopy(id, r)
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
		if id := t.Definition().ID; c.schedule.requestRecopy(now, id, counts.Taken, count.Value, limit) {
			c.host.Refresh(id, count.Reason())
			asked = true
		}
	}
	return asked
}

// startWantedCopies is called on each tick.
func (c *capture) startWantedCopies(ctx context.Context) error {
	c.startSnapshotIfDue(ctx)
	cat := c.catalogs.Latest().Catalog
	return c.beginChunkedCopies(ctx, c.wantedTables(cat, cat, inChunks))
}

// startSnapshotIfDue asks for one snapshot, in which all tables that are wanted by then will be copied.
func (c *capture) startSnapshotIfDue(ctx context.Context) {
	now := time.Now()
	if c.snapshots.IsStarted() || c.schedule.isPaused(now) {
		return
	}
	latest := c.catalogs.Latest()
	wanted := len(c.wantedTables(latest.Catalog, latest.Catalog, inSnapshot)) > 0
	atHead := c.stream.IsQuiet() || c.at.LSN >= latest.Head
	if !c.schedule.isSnapshotDue(now, wanted, atHead) {
		c.pool.Release()
		return
	}
	if c.pool.Reserve(ctx) {
		c.startSnapshot(ctx)
	}
}

// copyMethod is how a table is copied.
type copyMethod bool

const (
	inChunks   copyMethod = true
	inSnapshot copyMethod = false
)

// wantedTables returns those of a catalog that can be read by a method. A table must have been published in the
// same way in the earlier catalog, from before the snapshot was asked for. Otherwise a transaction that spans both may lack rows.
func (c *capture) wantedTables(cat, earlier *catalog.Catalog, method copyMethod) []*catalog.Table {
	wanted := slices.Sorted(slices.Values(c.host.Wanted()))
	if len(wanted) == 0 {
		return nil
	}
	var tables []*catalog.Table
	for _, current := range cat.Tables {
		t := c.history.Table(current.OID)
		before := earlier.Table(current.OID)
		if t == nil || before == nil || !current.IsPublished() || current.Published.ID != before.Published.ID {
			continue
		}
		id := t.Definition().ID
		if _, found := slices.BinarySearch(wanted, id); !found || copyMethod(c.host.Chunked(id)) != method {
			continue
		}
		if cause, _ := current.Unreadable(cat.Role); cause == "" {
			tables = append(tables, current)
		}
	}
	return tables
}
