package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
)

// start checks the source, and then resumes or makes the slot and the first
// copy. It returns the connection to stream on.
func (c *capture) start(ctx context.Context, state replicator.State) (*pgx.Conn, error) {
	conn := c.keeper.conn
	if err := checkServer(ctx, conn); err != nil {
		return nil, err
	}
	var err error
	if c.memo.Identity, err = pgdb.Identity(ctx, conn); err != nil {
		return nil, err
	}
	var earlier memo
	if state.Metadata != nil {
		if earlier, err = parseMemo(state.Metadata); err != nil {
			return nil, err
		}
	}
	if state.Position != nil {
		if err := c.checkUnchanged(earlier); err != nil {
			return nil, err
		}
	}
	if err := c.identify(ctx); err != nil {
		return nil, err
	}
	sender, err := connectForReplication(ctx, c.config)
	if err != nil {
		return nil, err
	}
	server, err := pglogrepl.IdentifySystem(ctx, sender.PgConn())
	if err == nil && state.Position == nil {
		c.at.timeline = uint32(server.Timeline)
		err = c.begin(ctx, sender, earlier, state)
		c.retracing = newRetracing(c.at, c.at.lsn)
	} else if err == nil {
		err = c.resume(ctx, sender, server, state.Position)
	}
	if err != nil {
		hangUp(sender)
		return nil, err
	}
	return sender, nil
}

const oldestVersion = 14

// errStandby is an outage, since the server may be promoted in a moment.
var errStandby = fault.Outage(errors.New("the source is a standby"), "promote it, or give the primary's URL")

func checkServer(ctx context.Context, conn *pgx.Conn) error {
	if version := pgdb.Version(conn); version < oldestVersion {
		return fault.Setup(fmt.Errorf("the source is PostgreSQL %d", version), "upgrade it to 14 or later")
	}
	var level string
	var standby bool
	if err := conn.QueryRow(ctx, `SELECT current_setting('wal_level'), pg_is_in_recovery()`).Scan(&level, &standby); err != nil {
		return fmt.Errorf("read the source's settings: %w", err)
	}
	if standby {
		return errStandby
	}
	if level != "logical" {
		return fault.Setup(fmt.Errorf("the source has wal_level = %s", level), hostOf(ctx, conn).enableDecoding())
	}
	return nil
}

// begin starts at the source's head, or where another reader stopped. It changes nothing until all checks have passed.
func (c *capture) begin(ctx context.Context, sender *pgx.Conn, earlier memo, state replicator.State) error {
	conn, handover := c.keeper.conn, state.Handover
	s, err := readSlot(ctx, conn, c.memo)
	if err != nil {
		return err
	}
	v, err := c.watcher.look(ctx)
	if err != nil {
		return err
	}
	sameSource := earlier.Identity == c.memo.Identity
	recorded := earlier.Slot == c.memo.Slot && (sameSource || c.isUpgraded(v.catalog, s))
	if c.memo.Taken, err = c.takesSlot(handover, s, recorded, earlier); err != nil {
		return err
	}
	refusal := c.checkSlotIsOurs(s, recorded || c.memo.Taken)
	replaces := state.TakesOver && errors.Is(refusal, replicator.ErrLeftBehind)
	if refusal != nil && !replaces {
		return refusal
	}
	if err := c.checkCanBegin(ctx, s, v.catalog); err != nil {
		return err
	}
	c.matchTables(v.catalog, sameSource)
	switch {
	case recorded && c.memo.Taken:
		err = evict(ctx, conn, earlier)
	case recorded || sameSource:
		err = c.dropEarlier(ctx, earlier)
	}
	if err == nil && replaces {
		err = dropAnySlot(ctx, conn, c.memo.Slot)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(c.memo)
	if err != nil {
		return err
	}
	if err := c.log.Remember(data); err != nil {
		return err
	}
	// A publication that is younger than the slot would fail the stream.
	if err := c.keeper.createPublications(ctx, v.catalog); err != nil {
		return err
	}
	if _, err := c.keeper.publish(ctx); err != nil {
		return err
	}
	c.startKeeper(ctx)
	if c.memo.Taken {
		return c.takeOver(ctx, handover, s)
	}
	return c.firstCopy(ctx, sender, handover == nil || handover.Copies(false))
}

func (c *capture) checkCanBegin(ctx context.Context, s slot, cat *catalog) error {
	if err := c.checkFreeSlot(ctx, s); err != nil {
		return err
	}
	if err := c.exclusions.check(cat); err != nil {
		return err
	}
	if err := c.checkPublications(ctx, cat); err != nil {
		return err
	}
	if err := refusalOf(c.keeper.leftOut(cat)); err != nil {
		return err
	}
	return c.checkReadable(cat)
}

// dropEarlier drops the slot of a position that was given up, and the publications unless they stay in use.
func (c *capture) dropEarlier(ctx context.Context, earlier memo) error {
	if err := dropSlot(ctx, c.keeper.conn, earlier); err != nil {
		return err
	}
	if slices.Equal(earlier.publications(), c.memo.publications()) {
		return nil
	}
	return dropPublications(ctx, c.keeper.conn, earlier)
}

func (c *capture) firstCopy(ctx context.Context, sender *pgx.Conn, withRows bool) error {
	c.noteBarrier()
	slow := time.AfterFunc(5*time.Second, func() { c.log.Warn(copyWarning, waitingForWriters) })
	snap, err := c.openSnapshot(ctx, func(*pgx.Conn) (exported, error) { return createSlot(ctx, sender, c.memo.Slot, false) })
	slow.Stop()
	c.log.Warn(copyWarning, "")
	if err != nil {
		return err
	}
	c.at.lsn, c.at.slotMade, c.copies.first = snap.at, snap.at, snap
	c.at.last = witness{commit: snap.at}
	c.lookout.read.Store(uint64(c.at.lsn))
	if withRows {
		return c.copyFrom(ctx, snap)
	}
	hangUp(snap.conn)
	v, err := c.watcher.look(ctx)
	if err != nil {
		return err
	}
	return c.defineAll(v, snap.catalog, false)
}

func (c *capture) checkFreeSlot(ctx context.Context, s slot) error {
	var most, used int
	err := c.keeper.conn.QueryRow(ctx, `SELECT current_setting('max_replication_slots')::int, count(*) FROM pg_replication_slots`).Scan(&most, &used)
	if err != nil {
		return fmt.Errorf("read the source's settings: %w", err)
	}
	if used < most || s.exists {
		return nil
	}
	return fault.Setup(errors.New("the source has no free replication slot"),
		"drop one that is unused, or "+hostOf(ctx, c.keeper.conn).set("max_replication_slots", fmt.Sprint(most+10), ""))
}

// checkReadable refuses a user who can't copy the tables, with all the SQL that it takes.
func (c *capture) checkReadable(cat *catalog) error {
	var causes, cures []string
	for _, u := range cat.units {
		if u.published.ID == "" && c.memo.Publication != "" {
			continue
		}
		if cause, cure := u.unreadable(cat.role); cause != "" {
			causes, cures = append(causes, cause), append(cures, cure)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return fault.Setup(errors.New(some(causes, ", ")), "leave such tables out, or run: "+some(distinct(cures), "; "))
}

func (c *capture) checkPublications(ctx context.Context, cat *catalog) error {
	if name := c.memo.Publication; name != "" {
		if cat.publications[name] == nil {
			return fault.Setup(fmt.Errorf("the publication %s doesn't exist", name), "correct --publication, or run: "+cat.publicationSQL(name))
		}
		return nil
	}
	missing := false
	for _, name := range c.memo.publications() {
		p := cat.publications[name]
		missing = missing || p == nil
		if p != nil && strings.HasPrefix(p.Comment, markPrefix) && !p.Owned {
			return fault.Setup(fmt.Errorf("the publication %s is rowrelay's, but %s doesn't own it", name, cat.role),
				"run: ALTER PUBLICATION "+pgdb.Quote(name)+" OWNER TO "+pgdb.Quote(cat.role))
		}
		if p != nil && !strings.HasPrefix(p.Comment, markPrefix) {
			return fault.Setup(fmt.Errorf("the publication %s exists, and isn't this pipeline's", name),
				"use it as it is with --publication, or choose another name with --slot or --name")
		}
	}
	alternative := "pass --publication rowrelay after a DBA has run: " + cat.publicationSQL("rowrelay")
	var foreign []string
	for _, u := range cat.units {
		if !u.owned {
			foreign = append(foreign, u.name.String())
		}
	}
	if len(foreign) > 0 {
		cause := fmt.Errorf("%s can't publish tables that it doesn't own: %s", cat.role, some(foreign, ", "))
		return fault.Setup(cause, "connect as their owner, or "+alternative)
	}
	var mayCreate bool
	if err := c.keeper.conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE')`).Scan(&mayCreate); err != nil {
		return fmt.Errorf("read the user's rights: %w", err)
	}
	if missing && !mayCreate {
		return fault.Setup(fmt.Errorf("%s may not create publications", cat.role),
			"run: GRANT CREATE ON DATABASE "+pgdb.Quote(c.config.Database)+" TO "+pgdb.Quote(cat.role)+"; or "+alternative)
	}
	return nil
}

// some joins the first few items of a list.
func some(items []string, separator string) string {
	const most = 10
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

func distinct(items []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item], kept = true, append(kept, item)
		}
	}
	return kept
}
