package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

const (
	// lockPatience is how long a lock is waited for, and so about the longest
	// that the application's writes are held up.
	lockPatience = 100 * time.Millisecond
	// maxTableLocks is how many tables share a snapshot under table locks.
	maxTableLocks = 16
)

// locker stops writes for the moment in which a snapshot is opened.
//
// Each table is locked by a session of its own. One LOCK TABLES for several takes
// them one by one, and can deadlock with a transaction that writes them in another
// order. The server then fails the transaction, not the lock.
type locker struct {
	server *server
	pool   *sql.DB
	held   []*sql.Conn
	// denied are the databases in which the user lacks LOCK TABLES.
	denied       map[string]bool
	globalDenied bool
}

func (l *locker) close() {
	for _, conn := range l.held {
		_ = conn.Close()
	}
	if l.pool != nil {
		_ = l.pool.Close()
	}
	l.pool, l.held = nil, nil
}

// session is a connection that is about to lock.
type session struct {
	*sql.Conn
	id        uint64
	roundTrip time.Duration
}

func (l *locker) session(ctx context.Context) (s session, err error) {
	if l.pool == nil {
		// These free the locks even if this process freezes.
		config := l.server.config.Clone()
		config.Params["lock_wait_timeout"], config.Params["wait_timeout"] = "1", "5"
		if l.pool, err = mydb.Open(ctx, config); err != nil {
			return s, err
		}
		l.pool.SetMaxIdleConns(maxTableLocks)
		l.pool.SetConnMaxIdleTime(2 * time.Second)
	}
	ctx, cancel := context.WithTimeout(ctx, quickQuery)
	defer cancel()
	if s.Conn, err = l.pool.Conn(ctx); err != nil {
		return s, err
	}
	asked := time.Now()
	if err = s.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&s.id); err != nil {
		_ = s.Close()
	}
	s.roundTrip = time.Since(asked)
	return s, err
}

// try runs a statement that locks, and gives up the session unless it succeeds in time.
func (l *locker) try(ctx context.Context, s session, statement string, patience time.Duration) (locked bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience+s.roundTrip)
	defer cancel()
	if _, err = s.ExecContext(waiting, statement); err == nil {
		return true, nil
	}
	_ = s.Close()
	if waiting.Err() != nil && mydb.ErrorNumber(err) == 0 {
		// The server is slow to notice that a waiting session's client has left.
		_, _ = l.server.query(ctx, fmt.Sprintf("KILL %d", s.id))
		return false, ctx.Err()
	}
	if isError(err, errLockTimeout, errDeadlock, errNoTable, errNoDatabase) {
		return false, nil
	}
	return false, err
}

// lockTables returns the tables that it could lock, of the first few.
func (l *locker) lockTables(ctx context.Context, names []schema.Name) (locked []schema.Name, failure error) {
	var sessions []session
	for range min(len(names), maxTableLocks) {
		s, err := l.session(ctx)
		if err != nil && len(sessions) == 0 {
			return nil, err
		} else if err != nil {
			break // the server may limit connections
		}
		sessions = append(sessions, s)
	}
	got, failures := make([]bool, len(sessions)), make([]error, len(sessions))
	var all sync.WaitGroup
	for i, s := range sessions {
		all.Go(func() {
			got[i], failures[i] = l.try(ctx, s, "LOCK TABLES "+mydb.QuoteName(names[i])+" READ", lockPatience)
		})
	}
	all.Wait()
	for i, s := range sessions {
		switch {
		case got[i]:
			l.held, locked = append(l.held, s.Conn), append(locked, names[i])
		case isError(failures[i], errDatabaseDenied):
			l.denied[names[i].Namespace] = true
		default:
			failure = cmp.Or(failure, l.server.explainRead(failures[i], names[i]))
		}
	}
	return locked, failure
}

// lockServer is the last resort. Once it has begun to flush a table that a long
// statement is reading, writes to it wait for that statement, even if it gives up.
func (l *locker) lockServer(ctx context.Context, patience time.Duration) (locked bool, err error) {
	long, err := l.server.query(ctx, `SELECT 1 FROM information_schema.PROCESSLIST
		WHERE COMMAND IN ('Query', 'Execute') AND TIME >= 1 AND ID <> CONNECTION_ID() AND INFO IS NOT NULL LIMIT 1`)
	if err != nil || len(long) > 0 {
		return false, err
	}
	s, err := l.session(ctx)
	if err != nil {
		return false, err
	}
	if locked, err = l.try(ctx, s, "FLUSH TABLES WITH READ LOCK", patience); locked {
		l.held = append(l.held, s.Conn)
	} else if isError(err, errPrivilegeDenied, errLoginDenied) {
		l.globalDenied, err = true, nil
	}
	return locked, err
}

// unlock frees the locks. If it succeeds, they were held all along.
func (l *locker) unlock(ctx context.Context) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, quickQuery)
	defer cancel()
	for _, conn := range l.held {
		if _, err := conn.ExecContext(ctx, "UNLOCK TABLES"); err != nil {
			failure = fmt.Errorf("unlock the tables: %w", err)
		}
		_ = conn.Close()
	}
	l.held = nil
	return failure
}
