package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/rows"
	"rowrelay/schema"
)

// transaction is the group of events that is being read.
type transaction struct {
	binlog.Group
	open           bool
	server, thread uint32
	offset         uint64 // of the latest event
	begunAt        uint64
	origin         *schema.Origin

	// steps counts the rows events so far, and lastLogged is the count at the
	// last one that mattered.
	steps, lastLogged int
	savepoints        map[string]int
	// undone are the steps that were rolled back after they were logged. Once
	// there are any, the transaction is only skimmed, and then read again.
	undone []span
}

// span is the steps after from, up to and with to.
type span struct{ from, to int }

func (f *follower) isUndone() bool {
	return slices.ContainsFunc(f.undone, func(s span) bool { return s.from < f.txn.steps && f.txn.steps <= s.to })
}

// origin returns the transaction's, which is made when its first record needs it, and the offset of the latest event.
func (f *follower) origin() (*schema.Origin, uint64) {
	t := &f.txn
	if t.origin == nil {
		var buffer [96]byte
		gtid := string(t.GTID.Append(buffer[:0]))
		t.origin = &schema.Origin{Time: t.Time, GTID: gtid, File: f.at.File, Server: t.server, Thread: t.thread, Transaction: t.begunAt}
	}
	return t.origin, t.offset
}

func (f *follower) handle(ctx context.Context, event *binlog.Event) error {
	f.txn.offset = event.Offset
	if event.Change() != 0 {
		return f.rowsEvent(ctx, event)
	}
	switch event.Type {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return f.begin(ctx, event)
	case replication.TABLE_MAP_EVENT:
		tableMap, err := event.TableMap()
		if err == nil {
			f.rows.AddTableMap(tableMap)
		}
		return err
	case replication.XID_EVENT:
		return f.commit(ctx)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return f.query(ctx, event)
	case replication.XA_PREPARE_LOG_EVENT:
		return f.prepare(ctx, event.OnePhase())
	case replication.FORMAT_DESCRIPTION_EVENT:
		f.gaps.restarted = f.gaps.restarted || event.FollowsRestart()
		return f.abandon(ctx)
	case replication.HEARTBEAT_EVENT, replication.ROTATE_EVENT, replication.STOP_EVENT, replication.PREVIOUS_GTIDS_EVENT,
		replication.ROWS_QUERY_EVENT, replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_GTID_LIST_EVENT,
		replication.MARIADB_START_ENCRYPTION_EVENT,
		// These only prepare for a statement.
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT:
		return nil
	case replication.INCIDENT_EVENT:
		f.staleAll("the source reports that changes are missing from its binlog")
		return f.commit(ctx)
	}
	if event.Ignorable {
		return nil
	}
	f.staleAll(fmt.Sprintf("the binlog has an event of the unknown type %d", event.Type))
	if f.txn.open {
		return nil
	}
	return f.commit(ctx)
}

func (f *follower) rowsEvent(ctx context.Context, event *binlog.Event) error {
	changes, err := event.Rows()
	if err != nil {
		return err
	}
	f.txn.steps++
	if !f.rows.Knows(changes.Table) {
		if len(changes.Images) == 0 { // it only ends a statement
			return nil
		}
		return errors.New("a rows event has no table map")
	}
	if f.txn.undone != nil {
		f.txn.lastLogged = f.txn.steps
		return nil
	}
	given := rows.Circumstances{RolledBack: f.isUndone(), Prepared: f.txn.XA != ""}
	if f.gaps.pending { // after DDL that the binlog lacks, values would go to the wrong columns
		given.Distrust = reasonGap
	}
	matters, err := f.rows.Write(ctx, &changes, given)
	if matters {
		f.txn.lastLogged = f.txn.steps
	}
	return err
}

func (f *follower) staleAll(reason string) {
	for _, table := range f.history.Tables() {
		f.log.Stale(table.Definition.ID, reason)
	}
}

func (f *follower) begin(ctx context.Context, event *binlog.Event) error {
	if err := f.abandon(ctx); err != nil {
		return err
	}
	group, err := event.Group()
	if err != nil {
		return err
	}
	f.txn = transaction{Group: group, open: true, server: event.Server}
	f.rows.Begin()
	if group.XA != "" {
		return f.prepared.Hold(group.XA)
	}
	return nil
}

// abandon drops a transaction that a crash of the server cut short.
func (f *follower) abandon(ctx context.Context) error {
	if !f.txn.open {
		return nil
	}
	f.undone = nil
	return f.rollBack(ctx)
}

func (f *follower) rollBack(ctx context.Context) error {
	f.txn = transaction{}
	redefined := f.log.MayHaveChangedHistory()
	if err := f.log.Rollback(); err != nil || !redefined {
		return err
	}
	if err := f.restoreHistory(ctx); err != nil {
		return err
	}
	return f.log.Commit(nil)
}

func (f *follower) commit(ctx context.Context) error {
	if f.txn.undone != nil {
		return f.readAgain(ctx)
	}
	if f.txn.GTID.Number != 0 {
		f.at.GTIDs.Add(f.txn.GTID)
	}
	if f.txn.open {
		f.at.Anonymous = f.txn.GTID.Number == 0
	}
	f.at.Place = f.stream.Place()
	f.lastCommit = f.at.Point
	f.txn = transaction{}
	f.undone = nil
	if !f.log.IsDirty() {
		f.log.SkipCommit()
		return nil
	}
	return f.save()
}

// readAgain goes back to the start of a transaction, now that it is known which of its steps are rolled back.
func (f *follower) readAgain(ctx context.Context) error {
	undone := f.txn.undone
	if err := f.rollBack(ctx); err != nil {
		return err
	}
	f.undone = undone
	f.stream.Close()
	stream, err := f.opener.Open(ctx, &f.at)
	if err != nil {
		return err
	}
	f.stream = stream
	return nil
}

func (f *follower) query(ctx context.Context, event *binlog.Event) error {
	query, err := event.Query()
	if err != nil {
		return err
	}
	f.txn.thread = query.Thread
	// The server writes these statements itself, always in the same spelling.
	after := func(prefix string) (string, bool) {
		if rest, ok := bytes.CutPrefix(query.Text, []byte(prefix)); ok {
			return strings.ToLower(string(rest)), true
		}
		return "", false
	}
	switch string(query.Text) {
	case "BEGIN":
		if !f.txn.open { // Debezium's offsets point past the GTID event
			f.txn.open = true
			f.txn.server = event.Server
			f.txn.Time = time.Unix(int64(event.Time), 0)
		}
		f.txn.Begun = true
		f.txn.begunAt = event.Offset
		return nil
	case "COMMIT":
		return f.commit(ctx)
	case "ROLLBACK":
		f.undo(0, math.MaxInt)
		return f.commit(ctx)
	}
	if name, ok := after("SAVEPOINT "); ok {
		if f.txn.savepoints == nil {
			f.txn.savepoints = map[string]int{}
		}
		f.txn.savepoints[strings.Trim(name, "`\"")] = f.txn.steps
		return nil
	}
	if name, ok := after("ROLLBACK TO "); ok {
		if from, known := f.txn.savepoints[strings.Trim(name, "`\"")]; known {
			f.undo(from, f.txn.steps)
		} else if f.txn.lastLogged > 0 {
			f.staleAll("the binlog rolls back to a savepoint that it doesn't show")
		}
		return nil
	}
	if rest, ok := after("XA "); ok {
		verb, id, _ := strings.Cut(rest, " ")
		return f.xa(ctx, verb, strings.ReplaceAll(id, "x'", "X'"))
	}
	if !f.txn.Tentative {
		if err := f.statement(ctx, query, event.Time); err != nil {
			return err
		}
	}
	if f.txn.Begun {
		return nil
	}
	return f.commit(ctx)
}

// undo notes a rollback, which the binlog has when the transaction also touched
// something that can't be rolled back.
func (f *follower) undo(from, to int) {
	if f.undone == nil && f.txn.lastLogged > from {
		f.txn.undone = append(f.txn.undone, span{from: from, to: to})
	}
}

func (f *follower) statement(ctx context.Context, query binlog.Query, seconds uint32) error {
	f.rows.Invalidate()
	_, err := f.history.Apply(ctx, f.server.DB(), history.Query{
		Database: string(query.Database), Text: query.Text, StatusVars: query.StatusVars, Time: time.Unix(int64(seconds), 0),
	})
	if err != nil {
		return err
	}
	if err := f.rememberUnread(); err != nil {
		return err
	}
	if f.at.Before(f.at.ScanHead) {
		for _, id := range f.log.Renamed() {
			f.log.Stale(id, "it was renamed during a copy")
		}
	}
	return nil
}

// xa follows a two-phase transaction, whose rows are logged before its outcome.
func (f *follower) xa(ctx context.Context, verb, id string) error {
	switch verb {
	case "start":
		f.txn.Begun = true
		f.txn.XA = id
		return f.prepared.Hold(id)
	case "commit":
		return f.release(ctx, id)
	case "rollback":
		f.prepared.Discard(id)
		f.log.MarkDirty()
		return f.commit(ctx)
	}
	return nil
}

func (f *follower) prepare(ctx context.Context, onePhase bool) error {
	id := f.txn.XA
	f.log.MarkDirty()
	if f.txn.undone != nil || !onePhase && !f.log.IsIncomplete() {
		return f.commit(ctx)
	}
	if err := f.log.Commit(nil); err != nil {
		return err
	}
	if onePhase {
		return f.release(ctx, id)
	}
	// A copy made before the outcome would lack what the records lack. Forgetting
	// the transaction makes its commit mark the tables stale again.
	return f.xa(ctx, "rollback", id)
}

func (f *follower) release(ctx context.Context, id string) error {
	known, err := f.prepared.Release(id)
	if err != nil {
		return err
	}
	f.log.MarkDirty()
	if !known {
		f.staleAll("an XA transaction was committed whose changes the log doesn't have")
	}
	return f.commit(ctx)
}
