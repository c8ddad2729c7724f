package dialect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/connlimit"
	"rowrelay/schema"
)

// Cause is a kind of failure.
type Cause uint8

// The causes.
const (
	Outage    Cause = iota // passes by itself
	Denied                 // a right is missing
	Missing                // a table or a column is
	Blocked                // something of the user's depends on what DDL would change
	Taken                  // the name of a new table or namespace is
	Duplicate              // a unique key
	Orphan                 // a foreign key
	TooWide                // a row takes more than MySQL allows
	Rejected               // any other refusal
)

// Right is something that a user may be granted.
type Right uint8

// The rights.
const (
	ToWrite Right = iota
	ToCreate
	ToAlter
	ToCreateNamespace
	ToDrop
)

// ErrCheckpointMoved ends a session that may no longer write.
var ErrCheckpointMoved = errors.New("the target's checkpoint has changed: it was restored or emptied, or another node has taken over")

// Fencer is a Conn that can't be found and ended between its transactions.
type Fencer interface {
	// Fence makes each later transaction fail at its start with [ErrCheckpointMoved], unless a query has a row once the locks are held.
	Fence(query string)
}

// Deadlocker is a Conn on which even a transaction's first read can lose a deadlock, to a drop of the table's namespace.
type Deadlocker interface {
	// IsDeadlock reports whether the server has rolled back the transaction to end a deadlock.
	IsDeadlock(err error) bool
}

// Tracer is a Conn that defers checks until the commit.
type Tracer interface {
	// Trace may create things under a name.
	Trace(name schema.Name) *Trace
}

// Trace tells which change a check belongs to. Its statements run within one transaction.
type Trace struct {
	Begin []string
	// Mark goes before a change. If one of that change's checks fails, the [rowbatch.WriteError] has the mark.
	Mark func(mark []byte) string
	// End follows [Traits.CheckNow], and leaves nothing of the trace.
	End []string
}

// Wait is what holds up a connection's statement, as far as the user may see.
type Wait struct {
	// Lock describes the lock that it waits for, and is empty if there is none to be seen.
	Lock string
	// Blocker is the id of a session that holds that lock, if it is known, and End the statement that ends that session.
	Blocker, End string
	// Hint says how to learn more.
	Hint string
}

// Describe says for the user what a statement has been waiting for.
func (w Wait) Describe(since time.Duration) string {
	text := fmt.Sprintf("a statement has been running in the target for %d s", int(since.Seconds()))
	if w.Lock != "" {
		text += ", and waits for " + w.Lock
	}
	if w.Blocker != "" {
		text += fmt.Sprintf(", behind session %s; let that finish, or run: %s", w.Blocker, w.End)
	}
	if w.Hint != "" {
		text += "; " + w.Hint
	}
	return text
}

// DemandOf returns the connections that a target needs, and the limits that it is under. Only a server's Conn has any.
//
// A target needs two: the one that writes, and one that looks beside it, for a standing, lineage, an audit or a probe.
func DemandOf(ctx context.Context, conn Conn) (connlimit.Demand, error) {
	if limited, is := conn.(applier.Limited); is {
		return limited.Demand(ctx)
	}
	return connlimit.Demand{}, nil
}
