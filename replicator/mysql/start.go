package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

// start opens the binlog where the log ends, or at its head if the log has no position.
func (c *capture) start(ctx context.Context) error {
	head, err := c.server.head(ctx)
	if err != nil {
		return c.server.noteGap(c.log, err)
	}
	replica, err := c.server.checkWhole(ctx, head)
	if err != nil {
		return c.server.noteGap(c.log, err)
	}
	c.findGap(replica)
	c.startHead = head.Point
	switch handover := c.state.Handover; {
	case c.state.Position != nil:
		err = c.resume(ctx)
	case handover != nil && handover.From.File != "":
		err = c.openAt(ctx, handover.From)
	default:
		err = c.openAtHead(ctx, head)
	}
	if err != nil {
		return err
	}
	if made, err := parseMemo(c.state.Metadata); err == nil && c.state.Position != nil {
		c.unread = made.Unread
	}
	if err := c.remember(); err != nil {
		return err
	}
	if err := c.restoreHistory(ctx); err != nil {
		return err
	}
	c.log.Offer(c.slicer)
	if err := c.checkTables(ctx); err != nil {
		return err
	}
	if c.state.Position == nil {
		return c.defineAll(ctx)
	}
	if !c.at.byGTID {
		c.lastCommit = c.at.Point
	}
	if c.gaps.pending {
		c.staleAll(reasonGap)
	}
	return c.save()
}

func (c *capture) remember() error {
	next := memo{
		Version: formatVersion, Identity: c.server.identity, Database: c.server.config.DBName, Unread: c.unread, Replica: c.gaps.replica,
	}
	if c.gaps.pending {
		next.Gaps = []uint64{c.server.key()}
	}
	current, err := json.Marshal(next)
	if err != nil || slices.Equal(current, c.state.Metadata) {
		return err
	}
	c.state.Metadata = current
	return c.log.Remember(current)
}

func (c *capture) restoreHistory(ctx context.Context) (err error) {
	options := history.Options{Database: c.server.config.DBName, Filter: c.options.Filter, Unread: c.unread}
	c.history, err = history.Restore(ctx, c.server.db, c.log, options, c.log.lastState())
	if err == nil {
		c.slicer.history.Store(c.history)
	}
	c.tables.outdate()
	return err
}

func (c *capture) checkTables(ctx context.Context) error {
	names, err := c.history.List(ctx, c.server.db)
	if err != nil {
		return err
	}
	patterns := c.options.Filter.Tables
	databases := map[string][]schema.Name{}
	if len(patterns) == 0 && c.options.Filter.Pick == nil {
		databases[c.server.config.DBName] = nil
	}
	for _, name := range names {
		databases[name.Namespace] = append(databases[name.Namespace], name)
	}
	// A hidden table that is asked for by name shows as a pattern that matches nothing.
	byName := len(patterns) > 0 && !strings.ContainsAny(strings.Join(patterns, ""), "*?[")
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		if err := c.server.checkVisible(ctx, c.log, database, databases[database], byName); err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) adoptCatalog(ctx context.Context) error {
	catalog, err := c.history.Read(ctx, c.server.db, nil)
	if err != nil {
		return err
	}
	return c.history.Adopt(catalog)
}

// defineAll defines the tables as they are now, a little after the position. The
// stream brings any that are made meanwhile, and each copy reads its definition again.
func (c *capture) defineAll(ctx context.Context) error {
	if err := c.adoptCatalog(ctx); err != nil {
		return err
	}
	if err := c.refuseAtFirst(); err != nil && c.state.Handover == nil && len(c.state.Tables) == 0 {
		return err
	}
	// Slices take no lock, but any table may come to need one, and the start is the time to say so.
	if c.state.Handover == nil && !c.server.mariaDB {
		if err := c.checkLocks(ctx); err != nil {
			return err
		}
	}
	if h := c.state.Handover; h != nil && !h.Copies(h.From.File != "") {
		for _, table := range c.history.Tables() {
			if err := replicator.Empty(c.log, table.Definition); err != nil {
				return err
			}
		}
	}
	if err := c.save(); err != nil || c.state.Handover != nil && c.state.Handover.From.File != "" || len(c.state.Tables) > 0 {
		return err
	}
	for _, id := range c.log.Wanted() {
		if !c.log.Chunked(id) {
			c.log.uncopied[id] = true
		}
	}
	return nil
}

func (c *capture) openAtHead(ctx context.Context, head status) (err error) {
	s := c.server
	if s.mariaDB {
		if err := s.db.QueryRowContext(ctx, "SELECT COALESCE(BINLOG_GTID_POS(?, ?), @@gtid_binlog_pos)", head.File, head.Offset).Scan(&head.executed); isError(err, errPrivilegeDenied) {
			return s.needsReplication(errors.New("the user may not read the binlog"))
		} else if err != nil {
			return fmt.Errorf("read the binlog's GTIDs: %w", err)
		}
	}
	// MySQL's GTIDs and its offset aren't read at one instant. The GTIDs must be
	// the exact ones, as only they count after a failover.
	c.at = position{Place: binlog.PlaceAt(head.Point), mariaDB: s.mariaDB, anonymous: !s.gtids, byGTID: s.gtids && !s.mariaDB}
	if c.at.gtids, err = binlog.ParseGTIDSet(head.executed, s.mariaDB); err != nil {
		return err
	}
	return c.open(ctx)
}

// openAt starts where another reader has stopped.
func (c *capture) openAt(ctx context.Context, from replicator.Place) (err error) {
	s := c.server
	point := binlog.Point{File: from.File, Offset: from.Offset}
	c.at = position{Place: binlog.PlaceAt(point), mariaDB: s.mariaDB, anonymous: from.GTIDs == "", byGTID: s.gtids && from.GTIDs != ""}
	if c.at.gtids, err = binlog.ParseGTIDSet(from.GTIDs, s.mariaDB); err != nil {
		return fault.Setup(fmt.Errorf("the offset's GTIDs: %w", err), "correct the offset")
	}
	if c.at.byGTID {
		c.at.Place = binlog.PlaceAt(c.startHead)
	}
	if err = c.open(ctx); isGone(err) {
		return c.lost(fmt.Errorf("at the offset %s, %w", point, err))
	}
	return err
}

// open starts the stream at the position.
func (c *capture) open(ctx context.Context) error {
	if c.stream != nil {
		c.stream.Close()
	}
	request := binlog.Request{Reader: c.reader, From: c.at.Place}
	if c.at.byGTID {
		request.After = c.at.gtids
	}
	var err error
	if c.stream, err = binlog.Open(ctx, c.server.config, request); isError(err, errPrivilegeDenied, errLoginDenied) {
		return c.server.needsReplication(errors.New("the user may not read the binlog"))
	} else if err != nil {
		return fmt.Errorf("open the binlog: %w", err)
	}
	c.at.server, c.at.serverID, c.at.Place = hashIdentity(c.server.identity), c.server.id, c.stream.Place()
	return nil
}
