package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// classified adds one of the contract's errors to a chain, without its text.
type classified struct {
	error
	class error
}

func (e classified) Unwrap() error { return e.class }

// lost is a fault that a resync cures, unless the source comes to have the position again.
func lost(cause error, cure string) error {
	return fault.Setup(classified{cause, replicator.ErrPositionLost}, cure)
}

func (c *capture) wentBack(sign string) error {
	cause := fmt.Errorf("the source has gone back in time, as after a restore, and doesn't have the history that was mirrored: %s", sign)
	return fault.Setup(classified{cause, replicator.ErrWentBack}, c.resyncCure())
}

func (c *capture) resyncCure() string {
	return "run `rowrelay resync " + c.options.Pipeline + "` to copy everything again"
}

func (c *capture) checkUnchanged(earlier memo) error {
	switch {
	case earlier.Identity != c.memo.Identity:
		cause := fmt.Errorf("this pipeline's data folder was made for another source: %s, not %s (system identifier/database)",
			earlier.Identity, c.memo.Identity)
		return lost(cause,
			"correct the URL, or use another --name or --data-dir; if this database replaces that one, as after pg_upgrade, "+c.resyncCure())
	case earlier.Slot != c.memo.Slot:
		return lost(fmt.Errorf("this pipeline reads the slot %s, not %s", earlier.Slot, c.memo.Slot),
			"change the setting back, or "+c.resyncCure())
	case earlier.Publication != c.memo.Publication:
		return lost(fmt.Errorf("this pipeline reads the publication %s, not %s", earlier.publications()[0], c.memo.publications()[0]),
			"change the setting back, or "+c.resyncCure())
	}
	return nil
}

// resume makes sure that the slot can go on from the log's position. The stream has the last word on that: see [retracing].
func (c *capture) resume(ctx context.Context, sender *pgx.Conn, server pglogrepl.IdentifySystemResult, stored []byte) error {
	var err error
	if c.at, err = parsePosition(stored); err != nil {
		return err
	}
	if err := c.checkTimeline(ctx, sender, server); err != nil {
		return err
	}
	c.at.timeline, c.logged = uint32(server.Timeline), c.at.lsn
	if err := evict(ctx, c.keeper.conn, c.memo); err != nil {
		return err
	}
	s, err := readSlot(ctx, c.keeper.conn, c.memo)
	if err != nil {
		return err
	}
	if err := c.checkSlotHasPosition(s); err != nil {
		return err
	}
	c.retracing = newRetracing(c.at, s.confirmed)
	v, err := c.watcher.look(ctx)
	if err != nil {
		return err
	}
	for _, name := range c.memo.publications() {
		if v.publications[name] == nil {
			return c.lostPublication(name)
		}
	}
	if err := c.exclusions.check(v.catalog); err != nil {
		return err
	}
	c.startKeeper(ctx)
	return nil
}

func (c *capture) checkTimeline(ctx context.Context, sender *pgx.Conn, server pglogrepl.IdentifySystemResult) error {
	// This may be a former primary that is back for a moment, and no amount of WAL makes it pass for the right one.
	if uint32(server.Timeline) < c.at.timeline {
		cause := fmt.Errorf("the source doesn't have the history that was mirrored: "+
			"it is on timeline %d, and the log has reached timeline %d", server.Timeline, c.at.timeline)
		return lost(cause, "give the URL of a server that has, or "+c.resyncCure())
	}
	sign, err := divergence(ctx, sender.PgConn(), server, c.at)
	if err != nil || sign == "" {
		return err
	}
	return c.wentBack(sign)
}

func (c *capture) checkSlotHasPosition(s slot) error {
	name := c.memo.Slot
	switch {
	case s.holder != "":
		return c.slotInUse(s)
	case !s.exists:
		return lost(fmt.Errorf("the replication slot %s is gone, and with it the changes since %s", name, c.at.lsn), c.resyncCure())
	case s.unfit || s.isAnothers(c.memo):
		return lost(fmt.Errorf("the replication slot %s has been replaced, and isn't this pipeline's", name), c.resyncCure())
	case s.invalid:
		return lost(fmt.Errorf("the source has invalidated the replication slot %s, and lost the changes since %s", name, c.at.lsn),
			"check "+s.limit()+", and "+c.resyncCure())
	case s.confirmed > c.at.lsn:
		cause := fmt.Errorf("the replication slot %s is at %s, ahead of this log at %s: "+
			"something else has read it, or the data folder is an old copy", name, s.confirmed, c.at.lsn)
		return lost(cause, c.resyncCure())
	case s.confirmed < c.at.slotMade:
		return c.wentBack(fmt.Sprintf("its slot %s is at %s, and was made at %s", name, s.confirmed, c.at.slotMade))
	}
	return nil
}

func (c *capture) lostPublication(name string) error {
	return lost(fmt.Errorf("the publication %s was dropped, so the changes since then can't be read", name), c.resyncCure())
}
