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
	// warnAfter is how long a table may be busy before the user is told.
	warnAfter  = 10 * time.Second
	refusedKey = "copy refused"
)

// dueCopies begins the copies that the pipeline's scheduler says are due. It chooses how
// a snapshot is pinned, and which tables can share it. The copier does the rest.
type dueCopies struct {
	follower  *follower
	copier    copier
	snapshots *snapshot.Taker
	readers   *readers.Pool
	scheduler replicator.Scheduler
	monitor   replicator.Monitor

	// goal is a head to reach first, so that a snapshot isn't open for long.
	goal   goal
	series series
	// busy are the tables that may have a warning, and refused says that a full server has one.
	busy    map[schema.TableID]bool
	refused bool
}

// dueTable is a due copy, with its table.
type dueTable struct {
	replicator.DueCopy
	table *history.Table
}

func newDueCopies(f *follower, snapshots *snapshot.Taker, pool *readers.Pool, host replicator.Host) *dueCopies {
	return &dueCopies{
		follower:  f,
		copier:    copier{follower: f, snapshots: snapshots, wanted: host.Wanted, estimate: host.Estimate},
		snapshots: snapshots,
		readers:   pool,
		scheduler: host.Scheduler,
		monitor:   host.Monitor,
		busy:      map[schema.TableID]bool{},
	}
}

// run makes one attempt at a copy if one is due, and reports whether it copied.
func (d *dueCopies) run(ctx context.Context) (copied bool, err error) {
	due := d.due()
	wanted := d.scheduler.Wanted()
	d.forgetUnwanted(wanted)
	if len(wanted) == 0 {
		d.reset()
		return false, nil
	}
	// A snapshot that is between two attempts gives way to the chunks.
	if d.snapshots.IsConnected() && d.readers.IsAwaited() {
		d.snapshots.Close()
	}
	if len(due) == 0 {
		if !d.snapshots.IsConnected() {
			d.snapshots.Close() // which gives up its place in the queue for a connection
		}
		return false, nil
	}
	if !d.goal.isSet() {
		d.goal.head, err = d.follower.head(ctx)
		if err != nil {
			return false, err
		}
	}
	if !d.goal.take(d.follower.at.Point) {
		return false, nil
	}
	return d.attempt(ctx, due)
}

func (d *dueCopies) due() (due []dueTable) {
	// The stream never counts as behind, since each attempt waits for its goal.
	for _, next := range d.scheduler.Due(false) {
		if table := d.follower.history.ByID(next.Table); table != nil {
			due = append(due, dueTable{DueCopy: next, table: table})
		}
	}
	return due
}

func (d *dueCopies) forgetUnwanted(wanted []schema.TableID) {
	for id := range d.busy {
		if !slices.Contains(wanted, id) {
			delete(d.busy, id)
			d.monitor.Warn(busyKey(id), "")
		}
	}
	d.follower.log.AwaitOnly(wanted)
}

// reset is for when no table is wanted.
func (d *dueCopies) reset() {
	if d.refused {
		d.refused = false
		d.monitor.Warn(refusedKey, "")
	}
	d.snapshots.Close()
	d.series = series{}
	d.goal = goal{}
}

// attempt tries the first table that is due, and those that can share its snapshot.
func (d *dueCopies) attempt(ctx context.Context, due []dueTable) (anyCopied bool, err error) {
	started := time.Now()
	first := due[0]
	method := d.method(first)
	if err := d.snapshots.CheckGrants(ctx, method, first.table.Name); err != nil {
		return false, err
	}
	group := d.group(due, method)
	if method != snapshot.DefinitionsOnly && !d.snapshots.IsConnected() {
		if err := d.connect(ctx, len(due)); err != nil || !d.snapshots.IsConnected() {
			return false, err
		}
	}
	request := snapshot.Request{Method: method, Attempts: first.Attempts, Head: d.follower.head}
	for _, member := range group {
		request.Tables = append(request.Tables, member.table)
	}
	copied, err := d.copier.copy(ctx, request, &d.series)
	if err != nil {
		return false, err
	}
	var outcome replicator.Attempt
	for _, member := range group {
		if !slices.Contains(copied, member.Table) {
			outcome.Busy = append(outcome.Busy, member.Table)
			d.noteBusy(member, time.Since(started))
		}
	}
	d.scheduler.NoteAttempt(outcome)
	return len(copied) > 0, d.snapshots.Rollback()
}

func (d *dueCopies) method(due dueTable) snapshot.Method {
	if due.Chunked {
		return snapshot.DefinitionsOnly
	}
	return d.snapshots.Method(due.table, due.Attempts, due.TriedFor)
}

// group returns the first table, which has the method, and the others that can be copied with it.
func (d *dueCopies) group(due []dueTable, method snapshot.Method) []dueTable {
	group := []dueTable{due[0]}
	if !due[0].table.Transactional {
		return group
	}
	// Only tables whose own turn it is share these two methods, and a table that is read in chunks shares no other.
	exclusive := method == snapshot.DefinitionsOnly || method == snapshot.ByTableLocks
	for _, other := range due[1:] {
		own := d.method(other)
		if other.table.Transactional && (own == method || !exclusive && own != snapshot.DefinitionsOnly) {
			group = append(group, other)
		}
	}
	if method == snapshot.ByTableLocks {
		return group[:min(len(group), d.snapshots.LockCapacity())]
	}
	return group
}

// connect opens nothing while a chunk has the turn, or while the server is full: the stream goes on meanwhile.
func (d *dueCopies) connect(ctx context.Context, tables int) error {
	err := d.snapshots.Connect(ctx, tables)
	if connlimit.IsRefusal(err) {
		d.scheduler.NoteAttempt(replicator.Attempt{Failed: true})
		d.refused = true
		d.monitor.Warn(refusedKey, "a copy can't start, and is tried again: "+err.Error())
		return nil
	}
	if d.snapshots.IsConnected() {
		d.refused = false
		d.monitor.Warn(refusedKey, "")
	}
	return err
}

func busyKey(id schema.TableID) string { return fmt.Sprint("copy ", id) }

// noteBusy follows an attempt that took some time, which counts as waiting too.
func (d *dueCopies) noteBusy(due dueTable, took time.Duration) {
	d.busy[due.Table] = true
	if due.TriedFor+took < warnAfter {
		return
	}
	d.monitor.Warn(busyKey(due.Table), d.snapshots.DescribeWait(due.table.Name))
	// The user may have given a grant since.
	if due.Attempts%32 == 0 {
		d.snapshots.ForgetDenials()
	}
}
