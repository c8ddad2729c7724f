package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/binlog"
)

// Head is where the binlog ends.
type Head struct {
	binlog.Point
	// only and ignored are the lists of databases by which the binlog is filtered.
	only, ignored string
	// executed are MySQL's GTIDs, which may lag behind Point.
	executed string
}

// Head returns where the binlog ends now.
func (s *Server) Head(ctx context.Context) (Head, error) {
	const before82 = "SHOW MASTER STATUS"
	rows, err := s.Query(ctx, s.headQuery)
	if mydb.IsError(err, mydb.ErrSyntax) && s.headQuery != before82 {
		s.headQuery = before82
		return s.Head(ctx)
	}
	switch {
	case mydb.IsError(err, mydb.ErrPrivilegeDenied):
		return Head{}, s.needsReplication(errors.New("the user may not read the binlog's position"))
	case err != nil:
		return Head{}, fmt.Errorf("read the binlog's position: %w", err)
	case len(rows) == 0 || len(rows[0]) < 4:
		cause := errors.New("the source has closed its binlog, as it does when it can't write to it")
		return Head{}, incompleteBinlog(cause, "mend what the server's error log names, and restart it")
	}
	row := append(slices.Clip(rows[0]), "") // MariaDB has no fifth column
	offset, err := strconv.ParseUint(row[1], 10, 64)
	return Head{Point: binlog.Point{File: row[0], Offset: offset}, only: row[2], ignored: row[3], executed: row[4]}, err
}

// HeadQuery returns the statement by which [Server.Head] has asked, for use on another session.
func (s *Server) HeadQuery() string { return s.headQuery }

var errBinlogDenied = errors.New("the user may not read the binlog")

// OpenBinlog starts a dump, which ends with ctx.
func (s *Server) OpenBinlog(ctx context.Context, request binlog.Request) (*binlog.Stream, error) {
	stream, err := binlog.Open(ctx, s.config, request)
	if mydb.IsError(err, mydb.ErrPrivilegeDenied, mydb.ErrLoginDenied) {
		return nil, s.needsReplication(errBinlogDenied)
	}
	if err != nil {
		return nil, fmt.Errorf("open the binlog: %w", err)
	}
	return stream, nil
}

// BinlogFiles returns the end of each file that the server still has, oldest first.
func (s *Server) BinlogFiles(ctx context.Context) ([]binlog.Point, error) {
	rows, err := s.Query(ctx, "SHOW BINARY LOGS")
	ends := make([]binlog.Point, len(rows))
	for i, row := range rows {
		size, _ := strconv.ParseUint(row[1], 10, 64)
		ends[i] = binlog.Point{File: row[0], Offset: size}
	}
	return ends, err
}

// Distance returns how many bytes of the binlog lie between two points.
func (s *Server) Distance(ctx context.Context, from, to binlog.Point) (int64, error) {
	if !from.Before(to) {
		return 0, nil
	}
	bytes := int64(to.Offset) - int64(from.Offset)
	if from.File == to.File {
		return bytes, nil
	}
	ends, err := s.BinlogFiles(ctx)
	if err != nil {
		return 0, err
	}
	for _, end := range ends {
		start := binlog.Point{File: end.File}
		if start.File == from.File || from.Before(start) && start.Before(binlog.Point{File: to.File}) {
			bytes += int64(end.Offset)
		}
	}
	return max(0, bytes), nil
}

// GTIDsAt returns the GTIDs of the transactions before a head. MySQL's may lack the last few.
func (s *Server) GTIDsAt(ctx context.Context, head Head) (binlog.GTIDSet, error) {
	if !s.info.MariaDB {
		return binlog.ParseGTIDSet(head.executed, false)
	}
	var gtids string
	err := s.db.QueryRowContext(ctx, "SELECT COALESCE(BINLOG_GTID_POS(?, ?), @@gtid_binlog_pos)", head.File, head.Offset).Scan(&gtids)
	if mydb.IsError(err, mydb.ErrPrivilegeDenied) {
		return nil, s.needsReplication(errBinlogDenied)
	}
	if err != nil {
		return nil, fmt.Errorf("read the binlog's GTIDs: %w", err)
	}
	return binlog.ParseGTIDSet(gtids, true)
}

// HasPurged reports whether all of the transactions came before the binlog's first file.
func (s *Server) HasPurged(ctx context.Context, gtids binlog.GTIDSet, firstFile string) (has bool, err error) {
	ours := string(gtids.Append(nil))
	if !s.info.MariaDB {
		err = s.db.QueryRowContext(ctx, "SELECT GTID_SUBSET(?, @@GLOBAL.gtid_purged)", ours).Scan(&has)
		return has, err
	}
	var before string
	if err := s.db.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, 4)", firstFile).Scan(&before); err != nil {
		return false, err
	}
	ahead, err := binlog.IsAhead(ours, before)
	return !ahead, err
}

// HasGTIDs makes a check that MySQL leaves out when a dump starts, and that MariaDB leaves out for a domain that it has never seen.
// On MySQL it reports whether the transactions are committed, and on MariaDB only whether their domains are known.
func (s *Server) HasGTIDs(ctx context.Context, gtids binlog.GTIDSet) (has bool, err error) {
	ours := string(gtids.Append(nil))
	if !s.info.MariaDB {
		err = s.db.QueryRowContext(ctx, "SELECT GTID_SUBSET(?, @@GLOBAL.gtid_executed)", ours).Scan(&has)
		return has, err
	}
	var theirs string
	if err := s.db.QueryRowContext(ctx, "SELECT @@gtid_binlog_pos").Scan(&theirs); err != nil {
		return false, err
	}
	for gtid := range strings.SplitSeq(ours, ",") {
		if domain, _, ok := strings.Cut(gtid, "-"); ok && !strings.Contains(","+theirs, ","+domain+"-") {
			return false, nil
		}
	}
	return true, nil
}
