package snapshot

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
)

// opening is a snapshot that is made while the stream runs. Its position is known only when it
// is made, and the stream must not have passed it by then. So the stream stays
// below a gate, which rises for as long as the slot is seen to be waiting.
type opening struct {
	gate atomic.Uint64
	done chan struct{}
	// One of these is set when done is closed.
	snapshot *Snapshot
	err      error
}

func (o *opening) isDone() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// Start asks for a snapshot, when the stream has been read up to a position. The caller must run open on
// another goroutine. From then on it calls Await and NoteStreamed for each transaction, and Take once the snapshot is due.
func (c *Copier) Start(read pglogrepl.LSN) (open func(context.Context)) {
	o := &opening{done: make(chan struct{})}
	o.gate.Store(uint64(read))
	c.opening = o
	return func(ctx context.Context) {
		o.snapshot, o.err = c.openTemporary(ctx, o)
		close(o.done)
	}
}

// IsStarted reports whether a snapshot has been asked for, and not yet taken.
func (c *Copier) IsStarted() bool { return c.opening != nil }

// openTemporary uses a slot that ends with its connection.
func (c *Copier) openTemporary(ctx context.Context, o *opening) (*Snapshot, error) {
	sender, err := session.ConnectSender(ctx, c.config.Connection)
	if err != nil {
		return nil, err
	}
	defer pgdb.Close(sender)
	pid := sender.PgConn().PID()
	return c.open(ctx, func(conn *pgx.Conn) (export slot.Export, err error) {
		created := make(chan struct{})
		go func() {
			defer close(created)
			export, err = slot.CreateTemporary(ctx, sender, "rowrelay_copy_"+strings.ToLower(rand.Text()))
		}()
		slow := c.warnIfSlow()
		o.raiseGate(ctx, conn, pid, created)
		slow.Stop()
		<-created
		return export, err
	})
}

// raiseGate relies on this: a slot that still waits for a transaction will start past all WAL that exists now.
// It stops at an error, which the snapshot's import will meet too.
func (o *opening) raiseGate(ctx context.Context, conn pgdb.Querier, senderPID uint32, created <-chan struct{}) {
	const waitingQuery = `SELECT EXISTS (SELECT FROM pg_stat_get_activity($1) WHERE wait_event = 'transactionid')`
	for {
		select {
		case <-created:
			return
		case <-time.After(50 * time.Millisecond):
		}
		var head pglogrepl.LSN
		if conn.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&head) != nil {
			return
		}
		var waiting bool
		if conn.QueryRow(ctx, waitingQuery, senderPID).Scan(&waiting) != nil {
			return
		}
		if waiting {
			o.gate.Store(uint64(head) + 1)
		}
	}
}

// Await holds a transaction back until it is known on which side of the snapshot its commit lies.
func (c *Copier) Await(ctx context.Context, commit pglogrepl.LSN) error {
	o := c.opening
	for o != nil && !o.isDone() && uint64(commit) >= o.gate.Load() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.done:
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// NoteStreamed says that a transaction is going into the log, so that no snapshot from before its commit can be copied any more.
func (c *Copier) NoteStreamed(commit pglogrepl.LSN) { c.lastCommit = commit }

// Allows reports whether a position is known not to lie past a snapshot that is yet to be copied.
func (c *Copier) Allows(at pglogrepl.LSN) bool {
	o := c.opening
	switch {
	case o == nil:
		return true
	case o.isDone():
		return o.snapshot == nil || at < o.snapshot.At
	}
	return uint64(at) < o.gate.Load()
}

// IsDue reports whether the stream has been read up to the snapshot that was asked for, or that has failed to open.
func (c *Copier) IsDue(read pglogrepl.LSN) bool {
	o := c.opening
	return o != nil && o.isDone() && (o.snapshot == nil || read >= o.snapshot.At)
}

// Take returns the snapshot that is due. It returns nil if the stream has overtaken that, so that another may
// be started at once. Its error is why the snapshot couldn't be opened, and has been shown as a warning.
func (c *Copier) Take() (*Snapshot, error) {
	o := c.opening
	c.opening = nil
	if o.err != nil {
		c.config.Pool.Failed(o.err)
		c.config.Monitor.Warn(copyWarning, describeFailure(o.err))
		return nil, o.err
	}
	c.config.Monitor.Warn(copyWarning, "")
	// The gate can be passed in the moment between a transaction's end and its lock's.
	if c.lastCommit >= o.snapshot.At {
		o.snapshot.Close()
		return nil, nil
	}
	return o.snapshot, nil
}

func describeFailure(err error) string {
	if connlimit.IsRefusal(err) {
		return "a copy can't start, and is tried again: " + err.Error()
	}
	return fmt.Sprintf("a copy can't start: %v; it needs one spare replication slot and WAL sender, and is tried again", err)
}

// Close closes a snapshot that was never taken. Its open must have returned.
func (c *Copier) Close() {
	if o := c.opening; o != nil && o.snapshot != nil {
		o.snapshot.Close()
	}
}
