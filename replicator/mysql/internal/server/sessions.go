package server

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/google/uuid"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/wire"
)

// A capture needs three sessions: the binlog's, one for short queries, which also takes the locks, and one that reads tables.
// The first and the last each hold a named lock, by which a later capture of the same log finds them.

const (
	// lockNames is how many named locks there are: for a snapshot's connections, the chunks' readers, a comparison's,
	// and the binlog's session, beside some that are closing.
	lockNames = 4 * replicator.MaxReaders
	// namedVariable is set as each of those starts, which takes the first lock that is free. A session for short queries
	// must have none: to a session that holds a lock, MariaDB's catalog leaves out a table that is being altered.
	namedVariable = "@rowrelay_named"
	// idleSeconds frees a session for short queries if this process freezes, so that the next leader can get in.
	idleSeconds = "15"
)

// forEachLock returns a call for each of a reader's named locks.
func forEachLock(reader uuid.UUID, format string) (calls []string) {
	for i := range lockNames {
		calls = append(calls, fmt.Sprintf(format, fmt.Sprint("rowrelay-copy-", reader, "-", i)))
	}
	return calls
}

// TakeOver is [Connect] for a capture. It ends the sessions that the same reader has left on a node
// that froze or vanished. They would keep a snapshot open, and use up the connections.
func TakeOver(ctx context.Context, config *mysqldriver.Config, reader uuid.UUID) (*Server, error) {
	config = config.Clone()
	config.Params["wait_timeout"] = idleSeconds
	s, err := Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(1)
	s.config = s.config.Clone()
	s.config.Params[namedVariable] = strings.Join(forEachLock(reader, "GET_LOCK('%s', 0)"), " OR ")
	rows, err := s.Query(ctx, "SELECT "+strings.Join(forEachLock(reader, "IS_USED_LOCK('%s')"), ", "))
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("look for the sessions of an earlier run: %w", err)
	}
	for _, holder := range rows[0] {
		if holder != "" {
			_, _ = s.Query(ctx, "KILL "+holder) // it may just have left
		}
	}
	return s, nil
}

// Dial opens a session for reading tables, which is closed when ctx ends.
func (s *Server) Dial(ctx context.Context) (*wire.Conn, error) { return wire.Dial(ctx, s.config) }

// PoolConfig returns a copy of the settings of the sessions for short queries.
func (s *Server) PoolConfig() *mysqldriver.Config {
	config := s.config.Clone()
	delete(config.Params, namedVariable)
	return config
}

// Demand reads the limits that the source is under.
func (s *Server) Demand(ctx context.Context) (connlimit.Demand, error) {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	return mydb.SourceDemand(ctx, s.db)
}

// ResizePool has short queries take turns unless there are connections to spare.
func (s *Server) ResizePool(spare int) {
	s.db.SetMaxOpenConns(max(1, min(spare, 2*replicator.MaxReaders)))
	s.db.SetMaxIdleConns(2) // which the line above may have lowered
}

// HasOneSession reports whether short queries take turns.
func (s *Server) HasOneSession() bool { return s.db.Stats().MaxOpenConnections == 1 }

// RenewSession ends a session for short queries. If that is the only one, the next has the grants of the present.
func (s *Server) RenewSession(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err == nil {
		Discard(conn)
	}
	return err
}

// Discard closes a connection in place of giving it back to its pool.
func Discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
