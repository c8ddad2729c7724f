package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

// viewer is the session that reads tables.
type viewer struct {
	*wire.Conn
	server *server
	row    schema.Row
}

func openViewer(ctx context.Context, s *server) (*viewer, error) {
	conn, err := wire.Dial(ctx, s.config)
	if err != nil {
		return nil, err
	}
	// A scan may find no row for a long time, as behind many deleted ones.
	conn.Working = func() bool {
		rows, err := s.query(ctx, `SELECT 1 FROM information_schema.PROCESSLIST
			WHERE ID = ? AND COMMAND = 'Query' AND COALESCE(STATE, '') NOT IN ('Sending to client', 'Writing to net')`, conn.ID)
		return err == nil && len(rows) > 0
	}
	// The long time-outs let a copy wait while the log is full. A key with an invalid date must still compare as its index has it.
	err = conn.Exec(
		rowimage.Session+", net_write_timeout = 31536000, wait_timeout = 31536000, lock_wait_timeout = 5",
		"SET sql_mode = 'ALLOW_INVALID_DATES'",
	)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("prepare the session for a copy: %w", err)
	}
	return &viewer{Conn: conn, server: s}, nil
}

// begin opens a snapshot.
func (v *viewer) begin() error {
	return v.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
}

// pairs returns the rows of a query with two columns.
func (v *viewer) pairs(query string) (map[string]string, error) {
	pairs := map[string]string{}
	return pairs, v.Query(query, func(row wire.Cursor) error {
		name, _ := row.Value()
		value, _ := row.Value()
		pairs[string(name)] = string(value)
		return row.Err()
	})
}

// point returns the snapshot's own position, which only MariaDB knows.
func (v *viewer) point() (binlog.Point, error) {
	status, err := v.pairs("SHOW STATUS LIKE 'Binlog_snapshot_%'")
	if err != nil {
		return binlog.Point{}, err
	}
	offset, err := strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64)
	return binlog.Point{File: status["Binlog_snapshot_file"], Offset: offset}, err
}

// steadyPoint is point for an open snapshot. MariaDB passes the position through a variable that all sessions
// share, so another's SHOW STATUS at the same instant can put its own there. That doesn't happen many times in a row.
func (v *viewer) steadyPoint() (steady binlog.Point, err error) {
	const readings = 5
	for alike := 0; alike < readings; alike++ {
		point, err := v.point()
		if err != nil {
			return point, err
		}
		if point != steady {
			steady, alike = point, 0
		}
	}
	return steady, nil
}

// head returns where the binlog ends. It is for while writes wait, when a short query mustn't queue behind others.
func (v *viewer) head() (head binlog.Point, err error) {
	status, err := v.pairs(v.server.headQuery)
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

// seesCommitUnderWay reports whether MySQL's binlog may have a transaction that its tables don't show yet. Each
// owns a GTID, or counts as anonymous, from before it is written to the binlog until it is committed.
func (v *viewer) seesCommitUnderWay() (bool, error) {
	const counter = "Ongoing_anonymous_transaction_count"
	status, err := v.pairs("SHOW GLOBAL STATUS LIKE '" + counter + "'")
	if err != nil || status[counter] != "0" {
		return true, err
	}
	gtids, err := v.pairs("SELECT 'owned', @@GLOBAL.gtid_owned")
	return gtids["owned"] != "", err
}

func (v *viewer) now() (time.Time, error) {
	clock, err := v.pairs("SELECT 'now', NOW(6)")
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.DateTime, clock["now"])
}

// isAltered reports whether an error says that a table is not what it was at the snapshot.
func isAltered(err error) bool {
	return isError(err, errNoTable, errNoDatabase, errNoColumn, errDefinitionChanged, errLockTimeout)
}

// scan reads a table's rows. The modifier follows SELECT, and the clauses the table.
func (v *viewer) scan(table *schema.Table, modifier, clauses string, emit func(schema.Row) error) error {
	query := "SELECT " + modifier + rowimage.SelectList(table) + " FROM " + mydb.QuoteName(table.Name) + clauses
	err := v.Query(query, func(row wire.Cursor) (err error) {
		if v.row, err = rowimage.FromQuery(v.row[:0], row, table); err != nil {
			return err
		}
		if len(v.row) > replicator.MaxRowSize {
			return tooLarge(table, v.row)
		}
		return emit(v.row)
	})
	v.row = nil
	return v.server.explainRead(err, table.Name)
}

// estimate is only for showing progress, so a failure gives 0.
func (s *server) estimate(ctx context.Context, name schema.Name) (count int64) {
	rows, err := s.query(ctx, "SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Namespace, name.Local)
	if err == nil && len(rows) > 0 {
		count, _ = strconv.ParseInt(rows[0][0], 10, 64)
	}
	return count
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// signature returns a text that changes with a table's definition. It is empty if there is no such table.
func (s *server) signature(ctx context.Context, name schema.Name) (string, error) {
	rows, err := s.query(ctx, "SHOW CREATE TABLE "+mydb.QuoteName(name))
	if isError(err, errNoTable, errNoDatabase) {
		return "", nil
	} else if err != nil {
		return "", s.explainRead(err, name)
	}
	return autoIncrement.ReplaceAllLiteralString(rows[0][1], ""), nil
}

// spool holds the rows of a table whose engine has no snapshots. Writers wait
// while such a table is read, so it is read at the pace of a file, not of the log.
type spool struct {
	table *schema.Table
	file  *os.File
}

// spool reads a locked table into a file in the scratch folder. It calls unlock once the query holds the table itself.
func (v *viewer) spool(table *schema.Table, scratch string, unlock func() error) (*spool, error) {
	file, err := os.CreateTemp(scratch, "rowrelay-copy-")
	if err != nil {
		return nil, fmt.Errorf("make a file for the rows of %s: %w", table.Name, err)
	}
	out, locked := bufio.NewWriter(file), true
	if err = os.Remove(file.Name()); err == nil {
		// HIGH_PRIORITY passes the writers that wait for our lock.
		err = v.scan(table, "HIGH_PRIORITY ", "", func(row schema.Row) error {
			if locked {
				if err := unlock(); err != nil {
					return err
				}
				locked = false
			}
			_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(row))))
			_, err := out.Write(row)
			return err
		})
	}
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &spool{table: table, file: file}, nil
}

func (s *spool) scan(emit func(schema.Row) error) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	in := bufio.NewReader(s.file)
	var row schema.Row
	for {
		size, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		row = slices.Grow(row[:0], int(size))[:size]
		if _, err := io.ReadFull(in, row); err != nil {
			return err
		}
		if err := emit(row); err != nil {
			return err
		}
	}
}
