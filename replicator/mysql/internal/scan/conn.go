// Package scan reads the rows of a source's tables: whole within a snapshot, in chunks beside the stream, or as samples for a check.
package scan

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// Conn is a session that reads tables. Only Close may be called during another call.
type Conn struct {
	session *wire.Conn
	server  *server.Server
}

// Open connects, for as long as ctx lasts.
func Open(ctx context.Context, s *server.Server) (*Conn, error) {
	session, err := s.Dial(ctx)
	if err != nil {
		return nil, err
	}
	// A scan may find no row for a long time, as behind many deleted ones.
	session.Working = func() bool {
		rows, err := s.Query(ctx, `SELECT 1 FROM information_schema.PROCESSLIST
			WHERE ID = ? AND COMMAND = 'Query' AND COALESCE(STATE, '') NOT IN ('Sending to client', 'Writing to net')`, session.ID)
		return err == nil && len(rows) > 0
	}
	// The long timeouts let a copy wait while the log is full. A key with an invalid date must still compare as its index has it.
	err = session.Exec(
		rowimage.Session+", net_write_timeout = 31536000, wait_timeout = 31536000, lock_wait_timeout = 5",
		"SET sql_mode = 'ALLOW_INVALID_DATES'",
	)
	if err != nil {
		session.Close()
		return nil, fmt.Errorf("prepare the session for a copy: %w", err)
	}
	return &Conn{session: session, server: s}, nil
}

// waitWithoutAsking makes reads wait through any silence. Asking whether the server still works on one would take a second connection.
func (c *Conn) waitWithoutAsking() {
	c.session.Working = func() bool { return true }
}

// Close ends the session, and any read that waits for the server.
func (c *Conn) Close() { c.session.Close() }

// Exec runs a statement, and ignores its rows.
func (c *Conn) Exec(statement string) error { return c.session.Exec(statement) }

// Begin opens a snapshot.
func (c *Conn) Begin() error { return c.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY") }

// Read emits a table's rows, and reuses each afterwards. The modifier follows SELECT, and the clauses the table.
func (c *Conn) Read(table *schema.Table, modifier, clauses string, emit func(schema.Row) error) error {
	query := "SELECT " + modifier + rowimage.SelectList(table) + " FROM " + mydb.QuoteName(table.Name) + clauses
	var row schema.Row
	err := c.session.Query(query, func(values binread.Reader) (err error) {
		row, err = rowimage.FromQuery(row[:0], values, table)
		if err != nil {
			return err
		}
		if len(row) > replicator.MaxRowSize {
			return rowimage.TooLarge(table, row)
		}
		return emit(row)
	})
	return c.server.ExplainRead(err, table.Name)
}

// IsAltered reports whether an error says that a table is not what it was at the snapshot.
func IsAltered(err error) bool {
	return mydb.IsMissing(err) || mydb.IsError(err, mydb.ErrNoColumn, mydb.ErrDefinitionChanged, mydb.ErrLockTimeout)
}

// pairs returns the first two columns of a query's rows.
func (c *Conn) pairs(query string) (map[string]string, error) {
	pairs := map[string]string{}
	return pairs, c.session.Query(query, func(row binread.Reader) error {
		name, _ := wire.ReadValue(&row)
		value, _ := wire.ReadValue(&row)
		pairs[string(name)] = string(value)
		return row.Err(wire.ErrMalformed)
	})
}

// readSnapshotPoint returns the position of the session's snapshot, or outside one the position that a new one would have.
func (c *Conn) readSnapshotPoint() (binlog.Point, error) {
	status, err := c.pairs("SHOW STATUS LIKE 'Binlog_snapshot_%'")
	if err != nil {
		return binlog.Point{}, err
	}
	offset, err := strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64)
	return binlog.Point{File: status["Binlog_snapshot_file"], Offset: offset}, err
}

// SnapshotPoint returns an open snapshot's own position, which only MariaDB knows. It passes that through a variable that all
// sessions share, so another's SHOW STATUS at the same instant can put its own there. That doesn't happen many times in a row.
func (c *Conn) SnapshotPoint() (steady binlog.Point, err error) {
	const readings = 5
	for alike := 0; alike < readings; alike++ {
		point, err := c.readSnapshotPoint()
		if err != nil {
			return point, err
		}
		if point != steady {
			steady = point
			alike = 0
		}
	}
	return steady, nil
}

// Head returns where the binlog ends. It is for while writes wait, when a short query mustn't queue behind others.
func (c *Conn) Head() (head binlog.Point, err error) {
	status, err := c.pairs(c.server.HeadQuery())
	if err != nil {
		return head, fmt.Errorf("read the binlog's position: %w", err)
	}
	for file, offset := range status {
		head.File = file
		head.Offset, err = strconv.ParseUint(offset, 10, 64)
		return head, err
	}
	return head, errors.New("the source's binlog is closed")
}

// SeesCommitUnderWay reports whether MySQL's binlog may have a transaction that its tables don't show yet. Each
// owns a GTID, or counts as anonymous, from before it is written to the binlog until it is committed.
func (c *Conn) SeesCommitUnderWay() (bool, error) {
	committing, err := c.seesAnonymousCommit()
	if err != nil || committing {
		return true, err
	}
	gtids, err := c.pairs("SELECT 'owned', @@GLOBAL.gtid_owned")
	return gtids["owned"] != "", err
}

func (c *Conn) seesAnonymousCommit() (bool, error) {
	const counter = "Ongoing_anonymous_transaction_count"
	status, err := c.pairs("SHOW GLOBAL STATUS LIKE '" + counter + "'")
	return status[counter] != "0", err
}

// Now returns the time on the server's clock.
func (c *Conn) Now() (time.Time, error) {
	clock, err := c.pairs("SELECT 'now', NOW(6)")
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.DateTime, clock["now"])
}
