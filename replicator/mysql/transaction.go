package mysql

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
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

func (c *capture) isUndone() bool {
	return slices.ContainsFunc(c.undone, func(s span) bool { return s.from < c.txn.steps && c.txn.steps <= s.to })
}

func (c *capture) origin() *schema.Origin {
	if t := &c.txn; t.origin == nil {
		var room [96]byte
		t.origin = &schema.Origin{Time: t.Time, GTID: string(t.GTID.Append(room[:0])), File: c.at.File, Server: t.server, Thread: t.thread, Transaction: t.begunAt}
	}
	return c.txn.origin
}

func (c *capture) handle(ctx context.Context, event *binlog.Event) error {
	c.txn.offset = event.Offset
	if event.Change() != 0 {
		return c.rows(ctx, event)
	}
	switch event.Type {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return c.begin(ctx, event)
	case replication.TABLE_MAP_EVENT:
		return c.tables.note(event)
	case replication.XID_EVENT:
		return c.commit(ctx)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return c.query(ctx, event)
	case replication.XA_PREPARE_LOG_EVENT:
		return c.prepare(ctx, event.OnePhase())
	case replication.FORMAT_DESCRIPTION_EVENT:
		c.gaps.restarted = c.gaps.restarted || event.FollowsRestart()
		return c.abandon(ctx)
	case replication.HEARTBEAT_EVENT, replication.ROTATE_EVENT, replication.STOP_EVENT, replication.PREVIOUS_GTIDS_EVENT,
		replication.ROWS_QUERY_EVENT, replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_GTID_LIST_EVENT,
		replication.MARIADB_START_ENCRYPTION_EVENT,
		// These only prepare for a statement.
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT:
		return nil
	case replication.INCIDENT_EVENT:
		c.staleAll("the source reports that changes are missing from its binlog")
		return c.commit(ctx)
	}
	if event.Ignorable {
		return nil
	}
	if c.staleAll(fmt.Sprintf("the binlog has an event of the unknown type %d", event.Type)); c.txn.open {
		return nil
	}
	return c.commit(ctx)
}

func (c *capture) staleAll(reason string) {
	for _, table := range c.history.Tables() {
		c.log.Stale(table.Definition.ID, reason)
	}
}

func (c *capture) begin(ctx context.Context, event *binlog.Event) error {
	if err := c.abandon(ctx); err != nil {
		return err
	}
	group, err := event.Group()
	if err != nil {
		return err
	}
	c.txn = transaction{Group: group, open: true, server: event.Server}
	c.tables.trim()
	if group.XA != "" {
		return c.log.Hold(group.XA)
	}
	return nil
}

// abandon drops a transaction that a crash of the server cut short.
func (c *capture) abandon(ctx context.Context) error {
	if !c.txn.open {
		return nil
	}
	c.undone = nil
	return c.rollBack(ctx)
}

func (c *capture) rollBack(ctx context.Context) error {
	c.txn = transaction{}
	redefined := c.log.gap || len(c.log.defined) > 0 || c.log.exclusions != nil
	if err := c.log.Rollback(); err != nil || !redefined {
		return err
	}
	if err := c.restoreHistory(ctx); err != nil {
		return err
	}
	return c.log.Commit(nil)
}

func (c *capture) commit(ctx context.Context) error {
	if undone := c.txn.undone; undone != nil {
		if err := c.rollBack(ctx); err != nil {
			return err
		}
		c.undone = undone
		return c.open(ctx)
	}
	if c.txn.GTID.Number != 0 {
		c.at.gtids.Add(c.txn.GTID)
	}
	if c.txn.open {
		c.at.anonymous = c.txn.GTID.Number == 0
	}
	c.at.Place = c.stream.Place()
	c.lastCommit, c.txn, c.undone = c.at.Point, transaction{}, nil
	if !c.log.dirty {
		c.log.gap = false
		return nil
	}
	return c.save()
}

func (c *capture) query(ctx context.Context, event *binlog.Event) error {
	query, err := event.Query()
	if err != nil {
		return err
	}
	c.txn.thread = query.Thread
	// The server writes these statements itself, always in the same spelling.
	after := func(prefix string) (string, bool) {
		if rest, ok := bytes.CutPrefix(query.Text, []byte(prefix)); ok {
			return strings.ToLower(string(rest)), true
		}
		return "", false
	}
	switch string(query.Text) {
	case "BEGIN":
		if !c.txn.open { // Debezium's offsets point past the GTID event
			c.txn.open, c.txn.server, c.txn.Time = true, event.Server, time.Unix(int64(event.Time), 0)
		}
		c.txn.Begun, c.txn.begunAt = true, event.Offset
		return nil
	case "COMMIT":
		return c.commit(ctx)
	case "ROLLBACK":
		c.undo(0, math.MaxInt)
		return c.commit(ctx)
	}
	if name, ok := after("SAVEPOINT "); ok {
		if c.txn.savepoints == nil {
			c.txn.savepoints = map[string]int{}
		}
		c.txn.savepoints[strings.Trim(name, "`\"")] = c.txn.steps
		return nil
	}
	if name, ok := after("ROLLBACK TO "); ok {
		if from, known := c.txn.savepoints[strings.Trim(name, "`\"")]; known {
			c.undo(from, c.txn.steps)
		} else if c.txn.lastLogged > 0 {
			c.staleAll("the binlog rolls back to a savepoint that it doesn't show")
		}
		return nil
	}
	if rest, ok := after("XA "); ok {
		verb, id, _ := strings.Cut(rest, " ")
		return c.xa(ctx, verb, strings.ReplaceAll(id, "x'", "X'"))
	}
	if !c.txn.Tentative {
		if err := c.statement(ctx, query, event.Time); err != nil {
			return err
		}
	}
	if c.txn.Begun {
		return nil
	}
	return c.commit(ctx)
}

// undo notes a rollback, which the binlog has when the transaction also touched
// something that can't be rolled back.
func (c *capture) undo(from, to int) {
	if c.undone == nil && c.txn.lastLogged > from {
		c.txn.undone = append(c.txn.undone, span{from, to})
	}
}

func (c *capture) statement(ctx context.Context, query binlog.Query, seconds uint32) error {
	c.tables.outdate()
	_, err := c.history.Apply(ctx, c.server.db, history.Query{
		Database: string(query.Database), Text: query.Text, StatusVars: query.StatusVars, Time: time.Unix(int64(seconds), 0),
	})
	if err == nil {
		err = c.noteUnread()
	}
	if err != nil || !c.at.Before(c.at.doubt) {
		return err
	}
	for _, table := range c.log.defined {
		if old := c.log.committed[table.ID]; old != nil && old.Name != table.Name && !table.Dropped {
			c.log.Stale(table.ID, "it was renamed during a copy")
		}
	}
	return nil
}

// xa follows a two-phase transaction, whose rows are logged before its outcome.
func (c *capture) xa(ctx context.Context, verb, id string) error {
	switch verb {
	case "start":
		c.txn.Begun, c.txn.XA = true, id
		return c.log.Hold(id)
	case "commit":
		return c.release(ctx, id)
	case "rollback":
		c.log.Discard(id)
		c.log.dirty = true
		return c.commit(ctx)
	}
	return nil
}

func (c *capture) prepare(ctx context.Context, onePhase bool) error {
	id, incomplete := c.txn.XA, c.log.gap
	c.log.dirty = true
	if c.txn.undone != nil || !onePhase && !incomplete {
		return c.commit(ctx)
	}
	if err := c.log.Commit(nil); err != nil {
		return err
	}
	if onePhase {
		return c.release(ctx, id)
	}
	// A copy made before the outcome would lack what the records lack. Forgetting
	// the transaction makes its commit mark the tables stale again.
	return c.xa(ctx, "rollback", id)
}

func (c *capture) release(ctx context.Context, id string) error {
	known, err := c.log.Release(id)
	if err != nil {
		return err
	}
	if c.log.dirty = true; !known {
		c.staleAll("an XA transaction was committed whose changes the log doesn't have")
	}
	return c.commit(ctx)
}
