package snapshot

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/server"
)

// These free a session's locks even if this process freezes.
const lockWaitSeconds, lockIdleSeconds = "1", "5"

// session is a connection that is about to lock.
type session struct {
	*sql.Conn
	id        uint64
	roundTrip time.Duration
	// restore is set if this is the server's session for short queries. It is the statement that gives that its own timeouts back.
	restore string
}

func (s session) isBorrowed() bool { return s.restore != "" }

// session returns one more than those that are held. The first is borrowed if the source has none to spare.
func (l *locker) session(ctx context.Context, held int) (s session, err error) {
	ctx, cancel := context.WithTimeout(ctx, server.QueryTimeout)
	defer cancel()
	borrows := l.readers.Spare() == 0 && held == 0
	if !borrows {
		s.Conn, err = l.ownSession(ctx)
		l.readers.Failed(err)
		borrows = connlimit.IsRefusal(err) && held == 0
	}
	if borrows {
		s, err = l.borrowSession(ctx)
	}
	if err != nil {
		return s, err
	}
	asked := time.Now()
	if err := s.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&s.id); err != nil {
		s.release()
		return s, err
	}
	s.roundTrip = time.Since(asked)
	return s, nil
}

func (l *locker) ownSession(ctx context.Context) (_ *sql.Conn, err error) {
	if l.pool == nil {
		config := l.server.PoolConfig()
		config.Params["lock_wait_timeout"] = lockWaitSeconds
		config.Params["wait_timeout"] = lockIdleSeconds
		l.pool, err = mydb.Open(ctx, config)
		if err != nil {
			return nil, err
		}
		l.pool.SetMaxIdleConns(maxTableLocks)
		l.pool.SetConnMaxIdleTime(2 * time.Second)
	}
	return l.pool.Conn(ctx)
}

func (l *locker) borrowSession(ctx context.Context) (session, error) {
	if l.renews {
		l.renews = false
		if err := l.server.RenewSession(ctx); err != nil {
			return session{}, err
		}
	}
	conn, err := l.server.DB().Conn(ctx)
	if err != nil {
		return session{}, err
	}
	if _, err := conn.ExecContext(ctx, setTimeouts(lockWaitSeconds, lockIdleSeconds)); err != nil {
		server.Discard(conn)
		return session{}, err
	}
	usual := l.server.PoolConfig().Params
	return session{Conn: conn, restore: setTimeouts(usual["lock_wait_timeout"], usual["wait_timeout"])}, nil
}

func setTimeouts(lockWait, idle string) string {
	return fmt.Sprintf("SET SESSION lock_wait_timeout = %s, wait_timeout = %s", lockWait, idle)
}

// release gives the connection back to its pool. A borrowed one goes back as it came, or not at all.
func (s session) release() {
	defer s.Close()
	if !s.isBorrowed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, statement := range []string{"UNLOCK TABLES", s.restore} {
		if _, err := s.ExecContext(ctx, statement); err != nil {
			server.Discard(s.Conn)
			return
		}
	}
}
