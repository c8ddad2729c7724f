package snapshot

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/scan"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

const (
	// lockTimeout is how long a lock is waited for, and so about the longest
	// that the application's writes are held up.
	lockTimeout = 100 * time.Millisecond
	// maxTableLocks is how many tables share a snapshot under table locks.
	maxTableLocks = 16
)

// locker stops writes for the moment in which a snapshot is opened.
//
// Each table is locked by a session of its own. One LOCK TABLES for several takes
// them one by one, and can deadlock with a transaction that writes them in another
// order. The server then fails the transaction, not the lock.
type locker struct {
	server  *server.Server
	pool    *sql.DB
	readers *readers.Pool
	held    []session
	// killing lets one goroutine at a time use the idle connection.
	killing sync.Mutex
	// renews says that the session for short queries may lack grants.
	renews bool
	// denied are the databases in which the user lacks LOCK TABLES.
	denied map[string]bool
	// globalDenied says that the user lacks RELOAD, or the PROCESS that shows when it is safe to use.
	globalDenied bool
}

func (l *locker) close() {
	for _, conn := range l.held {
		conn.release()
	}
	if l.pool != nil {
		_ = l.pool.Close()
	}
	l.pool = nil
	l.held = nil
}

// forgetDenials is for grants that may have come since, which only new sessions have.
func (l *locker) forgetDenials() {
	l.close()
	clear(l.denied)
	l.globalDenied = false
	l.renews = true
}

// capacity is how many tables can be locked at once.
func (l *locker) capacity() int { return max(1, min(maxTableLocks, l.readers.Spare())) }

// kill ends a session that waits for a lock. The server is slow to notice that its client has left.
// The idle connection is the one that will open the snapshot.
func (l *locker) kill(idle *scan.Conn, s session) {
	l.killing.Lock()
	defer l.killing.Unlock()
	_ = idle.Exec(fmt.Sprintf("KILL %d", s.id)) // it may just have left
}

// try runs a statement that locks, and gives up the session unless it succeeds in time.
func (l *locker) try(ctx context.Context, idle *scan.Conn, s session, statement string, timeout time.Duration) (locked bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, timeout+s.roundTrip)
	defer cancel()
	_, err = s.ExecContext(waiting, statement)
	if err == nil {
		return true, nil
	}
	s.release()
	if waiting.Err() != nil && mydb.ErrorNumber(err) == 0 {
		l.kill(idle, s)
		return false, ctx.Err()
	}
	if mydb.IsError(err, mydb.ErrLockTimeout, mydb.ErrDeadlock) || mydb.IsMissing(err) {
		return false, nil
	}
	return false, err
}

// lockTables returns the tables that it could lock, of the first few.
func (l *locker) lockTables(ctx context.Context, idle *scan.Conn, names []schema.Name) (locked []schema.Name, failure error) {
	var sessions []session
	for range min(len(names), l.capacity()) {
		s, err := l.session(ctx, len(sessions))
		if err != nil && len(sessions) == 0 {
			return nil, err
		}
		if err != nil {
			break // the server may limit connections
		}
		sessions = append(sessions, s)
		if s.isBorrowed() {
			break
		}
	}
	got := make([]bool, len(sessions))
	failures := make([]error, len(sessions))
	var all sync.WaitGroup
	for i, s := range sessions {
		all.Go(func() {
			got[i], failures[i] = l.try(ctx, idle, s, "LOCK TABLES "+mydb.QuoteName(names[i])+" READ", lockTimeout)
		})
	}
	all.Wait()
	for i, s := range sessions {
		switch {
		case got[i]:
			l.held = append(l.held, s)
			locked = append(locked, names[i])
		case mydb.IsError(failures[i], mydb.ErrDatabaseDenied):
			l.denied[names[i].Namespace] = true
		case failure == nil:
			failure = l.server.ExplainRead(failures[i], names[i])
		}
	}
	return locked, failure
}

// lockServer is the last resort. Once it has begun to flush a table that is in use, all who want that
// table wait until the use ends, even if it gives up. So it is tried only when no use is seen that may last.
func (l *locker) lockServer(ctx context.Context, idle *scan.Conn, names []schema.Name, timeout time.Duration) (locked bool, err error) {
	s, err := l.session(ctx, 0)
	if err != nil {
		return false, err
	}
	safe, err := l.seesNoLastingUse(ctx, s, names)
	if err != nil || !safe {
		s.release()
		return false, err
	}
	locked, err = l.try(ctx, idle, s, "FLUSH TABLES WITH READ LOCK", timeout)
	if mydb.IsError(err, mydb.ErrPrivilegeDenied, mydb.ErrLoginDenied) {
		l.globalDenied = true
		return false, nil
	}
	if locked {
		l.held = append(l.held, s)
	}
	return locked, err
}

// seesNoLastingUse asks on the session that would lock, since each session has the grants of its own start.
func (l *locker) seesNoLastingUse(ctx context.Context, s session, names []schema.Name) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, server.QueryTimeout)
	defer cancel()
	// Without PROCESS the process list silently lacks other users' sessions, while this fails.
	_, err := s.ExecContext(ctx, "SELECT 1 FROM information_schema.INNODB_TRX LIMIT 1")
	if mydb.IsError(err, mydb.ErrPrivilegeDenied) {
		l.globalDenied = true
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// A statement's age says nothing of how long it will take.
	// But the lock waits for writes before it flushes, so young writes are harmless.
	lasting := `COMMAND IN ('Query', 'Execute', 'Fetch', 'Connect') AND INFO IS NOT NULL
		AND (TIME >= 1 OR INFO NOT REGEXP '^[[:space:]]*(INSERT|UPDATE|DELETE|REPLACE|BEGIN|START|COMMIT)')`
	// An idle session may hold LOCK TABLES or a HANDLER, which shows only to a user who may read that table.
	_, err = s.ExecContext(ctx, "SELECT 1 FROM _rowrelay_absent._rowrelay_absent")
	if mydb.IsError(err, mydb.ErrDatabaseDenied, mydb.ErrTableDenied) {
		lasting += " OR COMMAND = 'Sleep' AND TIME >= 1 AND USER <> SUBSTRING_INDEX(USER(), '@', 1)"
	}
	held, err := s.heldTables(ctx)
	if err != nil {
		return false, err
	}
	// Had it been held for reading, a table's own lock would have been granted. So its users are writers.
	maps.DeleteFunc(held, func(name schema.Name, _ bool) bool { return !l.denied[name.Namespace] && slices.Contains(names, name) })
	if len(held) > 0 {
		return false, nil
	}
	var uses int
	query := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND (" + lasting + ")"
	err = s.QueryRowContext(ctx, query).Scan(&uses)
	return uses == 0, err
}

// heldTables returns those that are in use at each of many looks.
func (s session) heldTables(ctx context.Context) (map[schema.Name]bool, error) {
	const looks = 50
	held, err := s.tablesInUse(ctx)
	for look := 1; look < looks && len(held) > 0 && err == nil; look++ {
		var inUse map[schema.Name]bool
		inUse, err = s.tablesInUse(ctx)
		maps.DeleteFunc(held, func(name schema.Name, _ bool) bool { return !inUse[name] })
	}
	return held, err
}

func (s session) tablesInUse(ctx context.Context) (map[schema.Name]bool, error) {
	rows, err := s.QueryContext(ctx, "SHOW OPEN TABLES WHERE In_use > 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	inUse := map[schema.Name]bool{}
	for rows.Next() {
		var name schema.Name
		var users, nameLocks int
		if err := rows.Scan(&name.Namespace, &name.Local, &users, &nameLocks); err != nil {
			return nil, err
		}
		inUse[name] = true
	}
	return inUse, rows.Err()
}

// unlock frees the locks. If it succeeds, they were held all along.
func (l *locker) unlock(ctx context.Context) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, server.QueryTimeout)
	defer cancel()
	for _, conn := range l.held {
		if _, err := conn.ExecContext(ctx, "UNLOCK TABLES"); err != nil {
			failure = fmt.Errorf("unlock the tables: %w", err)
		}
		conn.release()
	}
	l.held = nil
	return failure
}
