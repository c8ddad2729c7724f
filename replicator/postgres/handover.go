package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// choosePublication decides, once for a position, whether a publication that may be created is rowrelay's own.
func (c *capture) choosePublication(ctx context.Context, state replicator.State) error {
	name := c.memo.Publication
	if !c.options.CreatesPublication {
		return nil
	}
	if state.Position != nil {
		earlier, err := parseMemo(state.Metadata)
		if earlier.Publication == "" {
			c.memo.Publication, c.memo.Own = "", earlier.Own
		}
		return err
	}
	var comment string
	err := c.keeper.conn.QueryRow(ctx, `SELECT coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication WHERE pubname = $1`, name).Scan(&comment)
	switch {
	case errors.Is(err, pgx.ErrNoRows) || comment == c.memo.mark():
		c.memo.Publication, c.memo.Own = "", name
	case err != nil:
		return fmt.Errorf("look for the publication %s: %w", name, err)
	case strings.HasPrefix(comment, markPrefix): // it has only another pipeline's tables
		c.memo.Publication = ""
	}
	return nil
}

// takesSlot reports whether to go on from a slot. One that this log made itself, and never got a position from, has no use.
func (c *capture) takesSlot(h *replicator.Handover, s slot, recorded bool, earlier memo) (bool, error) {
	switch {
	case h == nil || !h.TakesSlot || !s.exists && h.From.LSN == 0 || recorded && !earlier.Taken && h.From.LSN == 0:
		return false, nil
	case s.isAnothers(c.memo): // its position is no offset's
		return false, nil
	case !s.exists || s.invalid:
		return false, lost(fmt.Errorf("the replication slot %s is gone or invalid, and with it the changes since the offset", c.memo.Slot), c.resyncCure())
	case s.unfit:
		return false, fault.Setup(fmt.Errorf("the replication slot %s is for another database or plug-in", c.memo.Slot),
			"only a slot for pgoutput can be taken over; name a new slot to start with a snapshot")
	}
	return true, nil
}

// takeOver starts at a slot's position, or at the later one that its last reader had reached.
func (c *capture) takeOver(ctx context.Context, h *replicator.Handover, s slot) error {
	v, err := c.watcher.look(ctx)
	if err != nil {
		return err
	}
	if c.at.lsn = max(s.confirmed, lsn(h.From.LSN)); c.at.lsn > max(v.head, s.confirmed) {
		return fault.Setup(fmt.Errorf("the offset %s lies past the source's WAL, which ends at %s", c.at.lsn, v.head), "correct the offset")
	}
	c.at.last = witness{commit: c.at.lsn}
	return c.defineAll(v, v.catalog, h.Copies(true))
}

// defineAll defines the tables with no snapshot. Unless they are to be copied later, they count as copied.
func (c *capture) defineAll(v *view, cat *catalog, copies bool) error {
	if err := c.settle(cat); err != nil {
		return err
	}
	for _, u := range cat.units {
		if t := c.tables[u.oid]; t != nil && !copies {
			if err := replicator.Empty(c.log, t.def); err != nil {
				return err
			}
		}
	}
	c.schemas.clean, c.schemas.oldest = false, v.serial
	return c.commit()
}
