package mysql

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rowrelay/internal/connlimit"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/snapshot"
	"rowrelay/schema"
)

const (
	// retryAfter is how long the stream runs before a busy table is tried again.
	retryAfter = 100 * time.Millisecond
	warnAfter  = 10 * time.Second
	// refusedPause is how long it runs after the server has had no connection for a copy.
	refusedPause = 3 * time.Second
	refusedKey   = "copy refused"
)

// scheduler decides when to copy the wanted tables, and which ones together. The copier knows how.
type scheduler struct {
	follower  *follower
	copier    copier
	snapshots *snapshot.Taker
	readers   *readers.Pool
	host      replicator.Scheduler
	monitor   replicator.Monitor

	refusedUntil time.Time
	// goal is a head to reach first, so that a snapshot isn't open for long.
	goal goal
	// waits are for the tables that have been tried in vain.
	waits  map[schema.TableID]wait
	series series
}

type wait struct {
	since, until time.Time
	attempts     int
}

// series makes all snapshots until no table is wanted look like one.
type series struct{ begun bool }

// edge corrects the marks that a row has in its own snapshot, which may be the series' last.
func (s *series) edge(edge schema.Edge, isLast bool) schema.Edge {
	if s.begun {
		edge &^= schema.FirstOfSnapshot
	}
	s.begun = true
	if !isLast {
		edge &^= schema.LastOfSnapshot
	}
	return edge
}

func newScheduler(f *follower, snapshots *snapshot.Taker, pool *readers.Pool, host replicator.Host) *scheduler {
	return &scheduler{
		follower: f, snapshots: snapshots, readers: pool, host: host.Scheduler, monitor: host.Monitor, waits: map[schema.TableID]wait{},
		copier: copier{follower: f, snapshots: snapshots, wanted: host.Wanted, estimate: host.Estimate},
	}
}

// runDue makes one attempt at a copy if one is due, and reports whether it copied.
func (s *scheduler) runDue(ctx context.Context) (copied bool, err error) {
	wanted := slices.Sorted(slices.Values(s.host.Wanted()))
	s.forgetUnwanted(wanted)
	if len(wanted) == 0 {
		s.rest()
		return false, nil
	}
	// A snapshot that is between two attempts gives way to the chunks.
	if s.snapshots.IsConnected() && s.readers.IsAwaited() {
		s.snapshots.Close()
	}
	due := s.due(wanted)
	if len(due) == 0 {
		if !s.snapshots.IsConnected() {
			s.snapshots.Close() // which gives up its place in the queue for a connection
		}
		return false, nil
	}
	if !s.goal.isSet() {
		s.goal.head, err = s.follower.head(ctx)
		if err != nil {
			return false, err
		}
	}
	if !s.goal.take(s.follower.at.Point) {
		return false, nil
	}
	return s.attempt(ctx, due)
}

func (s *scheduler) forgetUnwanted(wanted []schema.TableID) {
	for id := range s.waits {
		if !slices.Contains(wanted, id) {
			delete(s.waits, id)
			s.monitor.Warn(waitKey(id), "")
		}
	}
	s.follower.log.AwaitOnly(wanted)
}

// rest is for when no table is wanted.
func (s *scheduler) rest() {
	if !s.refusedUntil.IsZero() {
		s.refusedUntil = time.Time{}
		s.monitor.Warn(refusedKey, "")
	}
	s.snapshots.Close()
	s.series = series{}
	s.goal = goal{}
}

func (s *scheduler) due(wanted []schema.TableID) (due []*history.Table) {
	now := time.Now()
	for _, id := range wanted {
		if table := s.follower.history.ByID(id); table != nil && !now.Before(s.waits[id].until) {
			due = append(due, table)
		}
	}
	// Those that have been tried go last, so that they don't hold up the others.
	slices.SortStableFunc(due, func(a, b *history.Table) int {
		return s.waits[a.Definition.ID].until.Compare(s.waits[b.Definition.ID].until)
	})
	return due
}

// attempt tries the first table that is due, and those that can share its snapshot.
func (s *scheduler) attempt(ctx context.Context, due []*history.Table) (anyCopied bool, err error) {
	first := due[0]
	method := s.method(first)
	if err := s.snapshots.CheckGrants(ctx, method, first.Name); err != nil {
		return false, err
	}
	tables := s.group(due, method)
	if method != snapshot.DefinitionsOnly && !s.snapshots.IsConnected() {
		if err := s.connect(ctx, len(due)); err != nil || !s.snapshots.IsConnected() {
			return false, err
		}
	}
	request := snapshot.Request{Method: method, Tables: tables, Attempts: s.waits[tables[0].Definition.ID].attempts, Head: s.follower.head}
	copied, err := s.copier.copy(ctx, request, &s.series)
	if err != nil {
		return false, err
	}
	for _, table := range tables {
		if !slices.Contains(copied, table.Definition.ID) {
			s.postpone(table)
		}
	}
	return len(copied) > 0, s.snapshots.Rollback()
}

func (s *scheduler) method(table *history.Table) snapshot.Method {
	if s.host.Chunked(table.Definition.ID) {
		return snapshot.DefinitionsOnly
	}
	waited, tried := s.waits[table.Definition.ID]
	if !tried {
		return s.snapshots.Method(table, 0, 0)
	}
	return s.snapshots.Method(table, waited.attempts, time.Since(waited.since))
}

// group returns the first table, which has the method, and the others that can be copied with it.
func (s *scheduler) group(due []*history.Table, method snapshot.Method) []*history.Table {
	group := []*history.Table{due[0]}
	if !due[0].Transactional {
		return group
	}
	// Only tables whose own turn it is share these two methods, and a table that is read in chunks shares no other.
	exclusive := method == snapshot.DefinitionsOnly || method == snapshot.ByTableLocks
	for _, table := range due[1:] {
		own := s.method(table)
		if table.Transactional && (own == method || !exclusive && own != snapshot.DefinitionsOnly) {
			group = append(group, table)
		}
	}
	if method == snapshot.ByTableLocks {
		return group[:min(len(group), s.snapshots.LockCapacity())]
	}
	return group
}

// connect opens nothing while a chunk has the turn, or while the server is full: the stream goes on meanwhile.
func (s *scheduler) connect(ctx context.Context, tables int) error {
	if time.Now().Before(s.refusedUntil) {
		return nil
	}
	err := s.snapshots.Connect(ctx, tables)
	if connlimit.IsRefusal(err) {
		s.refusedUntil = time.Now().Add(refusedPause)
		s.monitor.Warn(refusedKey, "a copy can't start, and is tried again: "+err.Error())
		return nil
	}
	if s.snapshots.IsConnected() {
		s.monitor.Warn(refusedKey, "")
	}
	return err
}

func waitKey(id schema.TableID) string { return fmt.Sprint("copy ", id) }

func (s *scheduler) postpone(table *history.Table) {
	id := table.Definition.ID
	now := time.Now()
	waited, tried := s.waits[id]
	if !tried {
		waited.since = now
	}
	waited.until = now.Add(retryAfter)
	waited.attempts++
	s.waits[id] = waited
	if now.Sub(waited.since) < warnAfter {
		return
	}
	s.monitor.Warn(waitKey(id), s.snapshots.DescribeWait(table.Name))
	if waited.attempts%32 == 0 {
		s.snapshots.ForgetDenials()
	}
}
