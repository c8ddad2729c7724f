package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
)

const (
	copyWarning       = "copy"
	waitingForWriters = "a copy is waiting for the source's open transactions to end; look in pg_stat_activity and pg_prepared_xacts for an old one"
	// A snapshot holds back the source's vacuum, so it is opened when the stream
	// is at most nearHead behind, or when a table has waited for longestWait.
	nearHead, longestWait = 2 * time.Second, time.Minute
	retryPause            = 2 * time.Second

	importSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
)

// snapshot is an open transaction that sees exactly the commits before a position.
type snapshot struct {
	conn    *pgx.Conn
	at      lsn
	taken   time.Time
	catalog *catalog
	// earlier and counts are from before the snapshot was asked for.
	earlier *catalog
	counts  *counts
}

// openSnapshot imports the snapshot of a new slot. create may use the connection until it returns.
func (c *capture) openSnapshot(ctx context.Context, create func(*pgx.Conn) (exported, error)) (_ *snapshot, err error) {
	s := &snapshot{earlier: c.watcher.latest.Load().catalog}
	if s.conn, err = pgdb.Connect(ctx, c.config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			hangUp(s.conn)
		}
	}()
	if s.counts, err = countUnpublished(ctx, s.conn, s.earlier); err != nil {
		return nil, err
	}
	made, err := create(s.conn)
	if err != nil {
		return nil, err
	}
	s.at = made.at
	if _, err = s.conn.Exec(ctx, importSnapshot+pgdb.Literal(made.name)); err == nil {
		err = s.conn.QueryRow(ctx, `SELECT now()`).Scan(&s.taken)
	}
	if err != nil {
		return nil, fmt.Errorf("open a snapshot of the source: %w", err)
	}
	s.catalog, err = readCatalog(ctx, s.conn, c.memo, c.exclusions, 0)
	return s, err
}

// shareSnapshot returns another connection that sees what a snapshot does.
func (c *capture) shareSnapshot(ctx context.Context, s *snapshot) (*pgx.Conn, error) {
	var name string
	if err := s.conn.QueryRow(ctx, `SELECT pg_export_snapshot()`).Scan(&name); err != nil {
		return nil, err
	}
	conn, err := pgdb.Connect(ctx, c.config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, importSnapshot+pgdb.Literal(name)); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// copying is the state of the copies that are made while streaming.
type copying struct {
	opening *opening
	// first is the slot's own snapshot, if this capture made the slot.
	first *snapshot
	// lastCommit is where the commit record of the last streamed transaction starts.
	lastCommit lsn
	// streamed is when it was committed.
	streamed               time.Time
	wantedSince, notBefore time.Time
}

// opening is a snapshot in the making. Its position is known only when it is
// made, and the stream must not have passed it by then. So the stream stays
// below a gate, which rises for as long as the slot is seen to be waiting.
type opening struct {
	gate atomic.Uint64
	done chan struct{}
	// One of these is set when done is closed.
	snapshot *snapshot
	err      error
}

func (o *opening) finished() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// allows reports whether a position is known not to lie past a snapshot that is yet to be copied.
func (s *copying) allows(at lsn) bool {
	o := s.opening
	switch {
	case o == nil:
		return true
	case o.finished():
		return o.snapshot == nil || at < o.snapshot.at
	}
	return uint64(at) < o.gate.Load()
}

func (c *capture) openSnapshotIfWanted(ctx context.Context) {
	s, now := &c.copies, time.Now()
	if s.opening != nil || now.Before(s.notBefore) {
		return
	}
	latest := c.watcher.latest.Load()
	if len(c.copyable(latest.catalog, latest.catalog, inOneSnapshot)) == 0 {
		s.wantedSince = now
		c.readers.Release()
		return
	}
	if s.wantedSince.IsZero() {
		s.wantedSince = now
	}
	near := c.wire.Load().unanswered.Load() > 1 || c.at.lsn >= latest.head || now.Sub(s.streamed).Abs() < nearHead
	if !near && now.Sub(s.wantedSince) < longestWait {
		c.readers.Release()
		return
	}
	if !c.readers.Reserve(ctx) {
		return
	}
	o := &opening{done: make(chan struct{})}
	o.gate.Store(uint64(c.at.lsn))
	s.opening = o
	c.group.Go(func() error {
		o.snapshot, o.err = c.openTemporary(ctx, o)
		close(o.done)
		c.wake()
		return nil
	})
}

// openTemporary uses a slot that goes with its connection.
func (c *capture) openTemporary(ctx context.Context, o *opening) (*snapshot, error) {
	sender, err := connectForReplication(ctx, c.config)
	if err != nil {
		return nil, err
	}
	defer hangUp(sender)
	pid := sender.PgConn().PID()
	return c.openSnapshot(ctx, func(conn *pgx.Conn) (made exported, err error) {
		created := make(chan struct{})
		go func() {
			defer close(created)
			made, err = createSlot(ctx, sender, "rowrelay_copy_"+strings.ToLower(rand.Text()), true)
		}()
		c.raiseGate(ctx, conn, pid, o, created)
		<-created
		return made, err
	})
}

// raiseGate relies on this: a slot that still waits for a transaction will start past all WAL that exists now.
func (c *capture) raiseGate(ctx context.Context, conn *pgx.Conn, pid uint32, o *opening, created <-chan struct{}) {
	slow := time.AfterFunc(5*time.Second, func() { c.log.Warn(copyWarning, waitingForWriters) })
	defer slow.Stop()
	for {
		select {
		case <-created:
			return
		case <-time.After(50 * time.Millisecond):
		}
		var head lsn
		var waiting bool
		if conn.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&head) != nil ||
			conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_get_activity($1) WHERE wait_event = 'transactionid')`, pid).Scan(&waiting) != nil {
			return // the snapshot's import will report it
		}
		if waiting {
			o.gate.Store(uint64(head) + 1)
		}
	}
}

// awaitSnapshot holds a transaction back until it is known on which side of the snapshot it lies.
func (c *capture) awaitSnapshot(ctx context.Context, commit lsn) error {
	for o := c.copies.opening; o != nil && !o.finished() && uint64(commit) >= o.gate.Load(); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.done:
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (c *capture) copyIfPassed(ctx context.Context) error {
	s := &c.copies
	o := s.opening
	if o == nil || !o.finished() || o.snapshot != nil && c.at.lsn < o.snapshot.at {
		return nil
	}
	s.opening = nil
	defer c.readers.Release()
	if o.err != nil {
		s.notBefore = time.Now().Add(retryPause)
		c.readers.Failed(o.err)
		c.log.Warn(copyWarning, describeFailedOpening(o.err))
		return ctx.Err()
	}
	c.log.Warn(copyWarning, "")
	// The gate can be passed in the moment between a transaction's end and its lock's.
	if s.lastCommit >= o.snapshot.at {
		hangUp(o.snapshot.conn)
		return nil
	}
	return c.copyFrom(ctx, o.snapshot)
}

func describeFailedOpening(err error) string {
	if connlimit.IsRefusal(err) {
		return "a copy can't start, and is tried again: " + err.Error()
	}
	return fmt.Sprintf("a copy can't start: %v; it needs one spare replication slot and WAL sender, and is tried again", err)
}

// way is how a table is copied.
type way bool

const inSlices, inOneSnapshot way = true, false

// copyable returns the wanted tables that can be read in a way. A table must have been published
// since before the snapshot was asked for, or a transaction that spans both may lack rows.
func (c *capture) copyable(cat, earlier *catalog, how way) []*unit {
	wanted := slices.Sorted(slices.Values(c.log.Wanted()))
	if len(wanted) == 0 {
		return nil
	}
	var units []*unit
	for _, u := range cat.units {
		t, before := c.tables[u.oid], earlier.unit[u.oid]
		if t == nil || before == nil || u.published.ID == "" || u.published.ID != before.published.ID {
			continue
		}
		if _, found := slices.BinarySearch(wanted, t.def.ID); !found || way(c.log.Chunked(t.def.ID)) != how {
			continue
		}
		if cause, _ := u.unreadable(c.config.User); cause == "" {
			units = append(units, u)
		}
	}
	return units
}
