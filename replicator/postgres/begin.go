package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/replicator/postgres/internal/stored"
)

// begin is the start of a log that has no position: at the source's head, or where another
// reader stopped. It changes nothing until all checks have passed.
func (c *capture) begin(ctx context.Context, sender *pgx.Conn, earlier stored.Metadata, state replicator.State) error {
	found, err := slot.Read(ctx, c.shared, c.meta)
	if err != nil {
		return err
	}
	view, err := c.catalogs.Refresh(ctx)
	if err != nil {
		return err
	}
	sameSource := earlier.Identity == c.meta.Identity
	// pg_upgrade gives a database another identity, but keeps its slots, the publications' comments and the tables' OIDs.
	upgraded := found.HasOurMark() || c.history.SharesTableWith(view.Catalog)
	recorded := earlier.Slot == c.meta.Slot && (sameSource || upgraded)
	c.meta.Taken, err = found.IsHandedOver(state.Handover, recorded && !earlier.Taken, c.options.Pipeline)
	if err != nil {
		return err
	}
	refusal := found.CheckIsOurs(recorded || c.meta.Taken)
	replaces := state.TakesOver && errors.Is(refusal, replicator.ErrLeftBehind)
	if refusal != nil && !replaces {
		return refusal
	}
	for _, check := range c.checksToBegin(ctx, found, view.Catalog) {
		if err := check(); err != nil {
			return err
		}
	}

	c.history.Rematch(view.Catalog, sameSource)
	conn := c.shared.Unlocked()
	switch {
	case recorded && c.meta.Taken:
		err = slot.Evict(ctx, conn, earlier)
	case recorded || sameSource:
		err = dropEarlier(ctx, conn, earlier, c.meta)
	}
	if err == nil && replaces {
		err = slot.DropAny(ctx, conn, c.meta.Slot)
	}
	if err != nil {
		return err
	}
	if err := c.createPublications(ctx, view.Catalog); err != nil {
		return err
	}
	c.startPolling(ctx)
	if c.meta.Taken {
		return c.takeOver(ctx, state.Handover, found.Confirmed())
	}
	return c.createSlot(ctx, sender, state.Handover == nil || state.Handover.Copies(false))
}

// checksToBegin returns what a new pipeline must pass. A capture stops at the first fault, and a check reports all.
func (c *capture) checksToBegin(ctx context.Context, found slot.Slot, cat *catalog.Catalog) []func() error {
	return []func() error{
		func() error { return found.CheckCanCreate(ctx, c.shared) },
		func() error { return c.exclusions.Check(cat) },
		func() error { return c.publications.CheckCanPublish(ctx, cat, c.config.Database) },
		func() error { return c.publications.CheckNoneLeftOut(cat) },
		func() error { return c.publications.CheckReadable(cat) },
	}
}

// dropEarlier drops the slot of a position that was given up, and the publications unless they stay in use.
func dropEarlier(ctx context.Context, conn *pgx.Conn, earlier, now stored.Metadata) error {
	if err := slot.Drop(ctx, conn, earlier); err != nil {
		return err
	}
	if slices.Equal(earlier.Publications(), now.Publications()) {
		return nil
	}
	return publication.Drop(ctx, conn, earlier)
}

// createPublications first stores the metadata that names them. It comes before
// the slot is made, since a publication that is younger than the slot would fail the stream.
func (c *capture) createPublications(ctx context.Context, cat *catalog.Catalog) error {
	metadata, err := json.Marshal(c.meta)
	if err != nil {
		return err
	}
	if err := c.host.Remember(metadata); err != nil {
		return err
	}
	if err := c.publications.Create(ctx, cat); err != nil {
		return err
	}
	_, err = c.publications.Publish(ctx)
	return err
}

// createSlot starts at the new slot's position, with or without a copy from its snapshot.
func (c *capture) createSlot(ctx context.Context, sender *pgx.Conn, withCopy bool) error {
	c.noteBarrier()
	s, err := c.snapshots.CreateSlot(ctx, sender, c.meta.Slot)
	if err != nil {
		return err
	}
	c.at.LSN = s.At
	c.at.SlotMade = s.At
	c.at.Last = pgoutput.Transaction{Commit: s.At}
	c.history.NoteFirstSnapshot(s.Catalog, s.Earlier)
	c.lag.SetRead(c.at.LSN)
	if withCopy {
		return c.copyFrom(ctx, s)
	}
	s.Close()
	view, err := c.catalogs.Refresh(ctx)
	if err != nil {
		return err
	}
	return c.defineAll(view, s.Catalog, false)
}

// takeOver starts at the position that another reader's slot has confirmed, or at the later one that the reader had reached.
func (c *capture) takeOver(ctx context.Context, handover *replicator.Handover, confirmed pglogrepl.LSN) error {
	view, err := c.catalogs.Refresh(ctx)
	if err != nil {
		return err
	}
	c.at.LSN = max(confirmed, pglogrepl.LSN(handover.From.LSN))
	if c.at.LSN > max(view.Head, confirmed) {
		cause := fmt.Errorf("the offset %s lies past the source's WAL, which ends at %s", c.at.LSN, view.Head)
		return fault.Setup(cause, "correct the offset")
	}
	c.at.Last = pgoutput.Transaction{Commit: c.at.LSN}
	return c.defineAll(view, view.Catalog, handover.Copies(true))
}

// defineAll defines a catalog's tables with no snapshot. The view is at least as new as that catalog.
// Unless the tables are to be copied later, they count as copied.
func (c *capture) defineAll(view *catalog.View, cat *catalog.Catalog, copiesLater bool) error {
	if err := c.history.Reconcile(cat); err != nil {
		return err
	}
	for _, current := range cat.Tables {
		t := c.history.Table(current.OID)
		if t == nil || copiesLater {
			continue
		}
		if err := replicator.Empty(c.host.Log, t.Definition()); err != nil {
			return err
		}
	}
	c.history.SkipViewsBefore(view)
	return c.commit()
}
