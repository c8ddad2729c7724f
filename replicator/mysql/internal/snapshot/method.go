package snapshot

import (
	"context"
	"fmt"
	"time"

	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

// starvedAfter is how long the harmless methods are tried before the server's lock.
// Writers go first, so a table's own lock is never granted while their transactions overlap.
const starvedAfter = 3 * time.Second

// Method is a way to learn a snapshot's position.
type Method int

// The methods.
const (
	// DefinitionsOnly takes the head, and needs no connection. Its snapshot has no rows: it is for tables that are read in chunks.
	DefinitionsOnly Method = iota
	// ByAsking is MariaDB's, for transactional tables.
	ByAsking
	ByTableLocks
	// ByQuiet takes no lock: the snapshot is opened between two commits.
	ByQuiet
	ByServerLock
)

// Method chooses for a table that has been tried in vain so often, and for so long.
// It takes the possible methods in turns, since any may be the one that can be had.
func (t *Taker) Method(table *history.Table, attempts int, waited time.Duration) Method {
	if t.server.Info().MariaDB && table.Transactional {
		return ByAsking
	}
	var methods []Method
	if !t.locker.denied[table.Name.Namespace] {
		methods = append(methods, ByTableLocks)
	}
	if table.Transactional {
		methods = append(methods, ByQuiet)
	}
	if methods == nil || waited > starvedAfter && !t.locker.globalDenied {
		methods = append(methods, ByServerLock)
	}
	return methods[attempts%len(methods)]
}

// CheckGrants returns a fault if a table has come to a method because the user has no way to lock it.
func (t *Taker) CheckGrants(ctx context.Context, method Method, table schema.Name) error {
	if method == ByServerLock && t.locker.globalDenied {
		return t.server.NeedsLock(table)
	}
	if method != ByQuiet || !t.locker.denied[table.Namespace] {
		return nil
	}
	// A busy server has no quiet instant, so a user who could never lock is told at once.
	mayFlush, _, err := t.server.GlobalGrants(ctx)
	if err != nil || mayFlush {
		return err
	}
	return t.server.NeedsLock(table)
}

// ForgetDenials is for grants that may have come since a lock was denied.
func (t *Taker) ForgetDenials() { t.locker.forgetDenials() }

// LockCapacity is how many tables can share a snapshot under table locks.
func (t *Taker) LockCapacity() int { return t.locker.capacity() }

// DescribeWait says why a table has had no snapshot, and what would bring one.
func (t *Taker) DescribeWait(table schema.Name) string {
	if t.locker.denied[table.Namespace] {
		return fmt.Sprintf("the copy of %s may not lock it, and waits for an idle moment in the source; have a DBA run: %s",
			table, t.server.GrantOnDatabase(table.Namespace, "LOCK TABLES"))
	}
	return fmt.Sprintf("the copy of %s waits for a moment with no open write to it; end any long transaction or statement, "+
		"or if writes never pause, and unless the user has these, have a DBA run: %s",
		table, t.server.Grant("RELOAD, PROCESS, SELECT ON *.*"))
}
