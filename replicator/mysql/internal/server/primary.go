package server

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/mydb"
)

// isMariaDB asks the server, since a connection that hasn't been checked doesn't know.
func (s *Server) isMariaDB(ctx context.Context) (bool, error) {
	rows, err := s.Query(ctx, "SELECT VERSION()")
	return err == nil && strings.Contains(rows[0][0], "MariaDB"), err
}

// IsReplica reports whether the server is set up to apply another's changes.
func (s *Server) IsReplica(ctx context.Context) (bool, error) {
	mariaDB, err := s.isMariaDB(ctx)
	if err != nil {
		return false, err
	}
	if !mariaDB {
		primaries, err := s.primaries(ctx)
		return len(primaries) > 0, err
	}
	// MariaDB's list of primaries takes a grant that rowrelay doesn't ask for.
	rows, err := s.Query(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'")
	return len(rows) > 0 && rows[0][1] != "0", err
}

// primaries returns the server_uuid of each server that MySQL replicates from.
func (s *Server) primaries(ctx context.Context) (uuids []string, err error) {
	columns, rows, err := s.queryWithColumns(ctx, "SHOW REPLICA STATUS")
	if mydb.IsError(err, mydb.ErrSyntax) { // before MySQL 8.0.22
		columns, rows, err = s.queryWithColumns(ctx, "SHOW SLAVE STATUS")
	}
	if mydb.IsError(err, mydb.ErrPrivilegeDenied) { // which the capture refuses, with the cure
		return nil, nil
	}
	at := slices.IndexFunc(columns, func(name string) bool { return name == "Source_UUID" || name == "Master_UUID" })
	if err != nil || at < 0 {
		return nil, err
	}
	for _, row := range rows {
		uuids = append(uuids, row[at])
	}
	return uuids, nil
}

// Replicates reports whether what is written to the other server reaches this one.
func (s *Server) Replicates(ctx context.Context, other *Server) (bool, error) {
	isReplica, err := s.IsReplica(ctx)
	if err != nil || !isReplica {
		return false, err
	}
	mariaDB, err := s.isMariaDB(ctx)
	if err != nil {
		return false, err
	}
	otherIsMariaDB, err := other.isMariaDB(ctx)
	switch {
	case err != nil || mariaDB != otherIsMariaDB:
		return false, err
	case mariaDB:
		return s.followsGTIDsOf(ctx, other)
	}
	theirs, err := other.Query(ctx, "SELECT @@server_uuid")
	if err != nil {
		return false, err
	}
	primaries, err := s.primaries(ctx)
	if err != nil || slices.Contains(primaries, theirs[0][0]) {
		return err == nil, err
	}
	return s.followsThroughOthers(ctx, other, theirs[0][0])
}

// followsThroughOthers is for the primary of a primary. A former primary has GTIDs here too, but lacks those of its successor.
func (s *Server) followsThroughOthers(ctx context.Context, other *Server, uuid string) (bool, error) {
	ours, err := s.Query(ctx, "SELECT @@GLOBAL.gtid_executed, @@server_uuid")
	if err != nil || !strings.Contains(ours[0][0], uuid) {
		return false, err
	}
	sets := slices.DeleteFunc(strings.Split(ours[0][0], ","), func(set string) bool { return strings.Contains(set, ours[0][1]) })
	has, err := other.Query(ctx, "SELECT GTID_SUBSET(?, @@GLOBAL.gtid_executed)", strings.Join(sets, ","))
	return err == nil && has[0][0] == "1", err
}

// followsGTIDsOf is MariaDB's test. Its server ids needn't be unique, so the other's
// last GTID must also lie between two that this server applies one after the other.
func (s *Server) followsGTIDsOf(ctx context.Context, other *Server) (bool, error) {
	applied, err := s.Query(ctx, "SELECT @@gtid_slave_pos")
	if err != nil {
		return false, err
	}
	theirs, err := other.Query(ctx, "SELECT @@gtid_binlog_pos, CONCAT(@@gtid_domain_id, '-', @@server_id, '-')")
	if err != nil {
		return false, err
	}
	origin := theirs[0][1]
	ours := sequenceIn(applied[0][0], origin)
	last := sequenceIn(theirs[0][0], origin)
	if ours == 0 || last < ours {
		return false, nil
	}
	reached, err := s.Query(ctx, "SELECT MASTER_GTID_WAIT(?, 2)", origin+strconv.FormatUint(last, 10))
	return err == nil && reached[0][0] == "0", err
}

// sequenceIn returns the number of the GTID that starts with a domain and a server id, or 0.
func sequenceIn(position, origin string) uint64 {
	for gtid := range strings.SplitSeq(position, ",") {
		if number, found := strings.CutPrefix(gtid, origin); found {
			sequence, _ := strconv.ParseUint(number, 10, 64)
			return sequence
		}
	}
	return 0
}

// SharesLocksWith reports whether the other is the same server. It takes a random user lock, and looks for it there.
// It uses transactions, which keep a proxy from sending the queries to a replica.
func (s *Server) SharesLocksWith(ctx context.Context, other *Server) (_ bool, err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	// A capture's session must not be left with the lock.
	defer func() {
		if err != nil {
			Discard(conn)
		}
	}()
	holder, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = holder.Rollback() }()
	seeker, err := other.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = seeker.Rollback() }()
	name := "rowrelay " + rand.Text()
	if _, err := holder.ExecContext(ctx, "DO GET_LOCK(?, 0)", name); err != nil {
		return false, err
	}
	var seen bool
	if err := seeker.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", name).Scan(&seen); err != nil {
		return false, err
	}
	// That the session lasts to release the lock shows that it was held throughout.
	if _, err := holder.ExecContext(ctx, "DO RELEASE_LOCK(?)", name); err != nil {
		return false, err
	}
	return seen, holder.Commit()
}
