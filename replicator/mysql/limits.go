package mysql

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
)

// A capture needs three sessions: the binlog's, one for short queries, which also takes the locks, and one that reads tables.

const (
	// lockNames is how many named locks there are: for a snapshot's viewers, the slices' readers, a comparison's,
	// and the binlog's session, beside some that are closing.
	lockNames = 4 * replicator.MaxReaders
	// namedVariable is set as each of those starts, which takes the first lock that is free. A session for short queries
	// must have none: to a session that holds a lock, MariaDB's catalog leaves out a table that is being altered.
	namedVariable = "@rowrelay_named"
	// idleSeconds frees a session for short queries if this process freezes, so that the next leader can get in.
	idleSeconds = "15"
)

// named is the named locks by which a later capture finds the sessions of a log.
type named uuid.UUID

// each returns a call for each lock.
func (n named) each(format string) (calls []string) {
	for i := range lockNames {
		calls = append(calls, fmt.Sprintf(format, fmt.Sprint("rowrelay-copy-", uuid.UUID(n), "-", i)))
	}
	return calls
}

// connectForCapture ends the sessions of a node that froze or vanished. They would keep a snapshot open, and use up the connections.
func connectForCapture(ctx context.Context, config *mysqldriver.Config, locks named) (*server, error) {
	config = config.Clone()
	config.Params["wait_timeout"] = idleSeconds
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(1)
	s.config = s.config.Clone()
	s.config.Params[namedVariable] = strings.Join(locks.each("GET_LOCK('%s', 0)"), " OR ")
	rows, err := s.query(ctx, "SELECT "+strings.Join(locks.each("IS_USED_LOCK('%s')"), ", "))
	if err != nil {
		s.close()
		return nil, fmt.Errorf("look for the sessions of an earlier run: %w", err)
	}
	for _, holder := range rows[0] {
		if holder != "" {
			_, _ = s.query(ctx, "KILL "+holder) // it may just have left
		}
	}
	return s, nil
}

func (s *server) demand(ctx context.Context) (connlimit.Demand, error) {
	ctx, cancel := context.WithTimeout(ctx, quickQuery)
	defer cancel()
	return mydb.SourceDemand(ctx, s.db)
}

// checkLimits returns what the source needs, and what it lacks of that.
func (s *server) checkLimits(ctx context.Context) (connlimit.Demand, error) {
	demand, err := s.demand(ctx)
	if err != nil {
		return demand, err
	}
	return demand, connlimit.Tally{}.Add(demand)
}

func (c *capture) admit(ctx context.Context) error {
	demand, err := c.server.demand(ctx)
	if err == nil {
		err = c.readers.Admit(demand, c.state)
	}
	c.server.fit(c.readers.Spare())
	return err
}

// lookAtLimits leaves a failure for the stream to notice.
func (l *lookout) lookAtLimits(ctx context.Context) {
	demand, err := l.server.demand(ctx)
	if err == nil {
		l.readers.Note(demand)
		l.server.fit(l.readers.Spare())
	}
}

// fit has short queries take turns unless there are connections to spare.
func (s *server) fit(spare int) {
	s.db.SetMaxOpenConns(max(1, min(spare, 2*replicator.MaxReaders)))
	s.db.SetMaxIdleConns(2) // which the line above may have lowered
}

// hasOneSession reports whether short queries take turns.
func (s *server) hasOneSession() bool { return s.db.Stats().MaxOpenConnections == 1 }

// renew ends a session for short queries. If that is the only one, the next has the grants of the present.
func (s *server) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, quickQuery)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err == nil {
		discard(conn)
	}
	return err
}

// discard closes a connection in place of giving it back to its pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
