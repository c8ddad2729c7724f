package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/pgdb"
)

// probeQuery gives a session's row if it exists, with the lock that it waits for. It needs no privilege.
// One that waits for a row may hold that row's tuple lock meanwhile, which names the table.
const probeQuery = `SELECT coalesce(w.locktype, ''),
		coalesce(coalesce(w.relation, (SELECT min(relation) FROM pg_locks WHERE pid = a.pid AND locktype = 'tuple'))::regclass::text, ''),
		coalesce((pg_blocking_pids(a.pid))[1], -1)::text, coalesce(a.wait_event, '')
	FROM pg_stat_activity a LEFT JOIN pg_locks w ON w.pid = a.pid AND NOT w.granted WHERE a.pid = `

// taggedBackend finds the backend whose transaction has a tag.
const taggedBackend = `(SELECT min(pid) FROM pg_locks
	WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = %d)`

// maxUnseen is how long a write may go unanswered while no backend of the pool is at work on it.
const maxUnseen = 30 * time.Second

var errNoSession = errors.New("the server no longer has the session")

// absence is since when no backend has been found for the write that was sent at a time.
type absence struct {
	write *time.Time
	since time.Time
}

func (c *conn) Probe(ctx context.Context) (dialect.Wait, error) {
	wait, err := c.probe(ctx)
	if pgdb.Code(err) != "" {
		return dialect.Wait{}, nil // it answers, if only to say that it is full
	}
	if !c.session.Pooled {
		return wait, err
	}
	if errors.Is(err, errNoSession) && c.mayYetAnswer() {
		return dialect.Wait{}, nil
	}
	// The session itself may have the pool's only connection.
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, pgdb.ErrPoolIsFull) {
		return dialect.Wait{Hint: "the pooler has no free connection through which to see why"}, nil
	}
	return wait, err
}

// mayYetAnswer is for a pooled session without a backend, as one is between transactions, or after a refusal.
func (c *conn) mayYetAnswer() bool {
	write := c.unanswered.Load()
	if write != c.unseen.write || c.unseen.since.IsZero() {
		c.unseen = absence{write: write, since: time.Now()}
	}
	return write == nil || time.Since(c.unseen.since) < maxUnseen
}

func (c *conn) probe(ctx context.Context) (wait dialect.Wait, err error) {
	other, err := pgdb.ConnectTarget(ctx, c.config)
	if err != nil {
		return wait, err
	}
	defer other.Close(ctx)
	backend := fmt.Sprint(c.pg.PID())
	if c.session.Pooled {
		backend = fmt.Sprintf(taggedBackend, c.tag)
	}
	rows, err := other.Rows(ctx, probeQuery+backend)
	if err != nil {
		return wait, err
	}
	if len(rows) == 0 {
		return wait, errNoSession
	}
	c.unseen = absence{}
	row := rows[0]
	wait.Lock = describeLock(row[0], row[1], row[3])
	if blocker := row[2]; blocker == "0" {
		wait.Hint = "a prepared transaction holds it; find that in pg_prepared_xacts, and commit it or roll it back"
	} else if blocker != "-1" {
		wait.Blocker = blocker
		wait.End = "SELECT pg_terminate_backend(" + blocker + ")"
	}
	return wait, nil
}

// describeLock is given the type of the lock that a session waits for, its table, and the session's wait event. Any may be empty.
func describeLock(kind, table, event string) string {
	switch {
	case event == "SyncRep":
		return "a synchronous standby to confirm its commit"
	case kind == "":
		return ""
	case kind == "relation":
		return "a lock on table " + table
	case table != "":
		return "a lock on a row of table " + table
	case kind == "transactionid":
		return "a lock on a row"
	}
	return "a lock of the type " + kind
}
