package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/rehearsal"
)

func (s *source) Check(ctx context.Context) (replicator.Report, error) {
	log := rehearsal.New()
	c := s.newCapture(log.Host())
	defer c.close()
	err := c.connect(ctx, log.Resume())
	if err != nil {
		return log.Report(), err
	}
	faults := c.check(ctx)
	report := log.Report()
	shortage := c.checkLimits(ctx, &report)
	unread := c.completeReport(ctx, &report)
	return report, errors.Join(faults, shortage, unread)
}

func (c *capture) check(ctx context.Context) error {
	conn := c.keeper.conn
	faults := []error{checkServer(ctx, conn)}
	if pgdb.Version(conn) < oldestVersion || errors.Is(faults[0], errStandby) {
		return faults[0]
	}
	sender, err := connectForReplication(ctx, c.config)
	hangUp(sender)
	faults = append(faults, err)
	identity, identityErr := pgdb.Identity(ctx, conn)
	s, slotErr := readSlot(ctx, conn, c.memo)
	v, viewErr := c.watcher.look(ctx)
	if err := errors.Join(identityErr, slotErr, viewErr); err != nil {
		return errors.Join(append(faults, err)...)
	}
	// Without the data folder there is no telling whose a slot is, and its reader may be the pipeline that is checked.
	if s.holder != "" && !s.unfit && (s.heldByRowrelay || c.memo.Publication != "") {
		c.log.Warn("slot", fmt.Sprintf("the replication slot %s exists; unless this pipeline made it or takes it over, %s", c.memo.Slot, otherSlotCure))
	} else {
		faults = append(faults, c.checkSlotIsOurs(s, false))
	}
	return errors.Join(append(faults, c.log.Identify(identity), c.checkFreeSlot(ctx, s), c.exclusions.check(v.catalog),
		c.checkPublications(ctx, v.catalog), refusalOf(c.keeper.leftOut(v.catalog)), c.checkReadable(v.catalog),
		c.checkSlotLimit(ctx), c.checkIdleTimeout(ctx), c.foresee(v.catalog))...)
}

func (c *capture) checkSlotLimit(ctx context.Context) error {
	var limit string
	if err := c.keeper.conn.QueryRow(ctx, `SELECT current_setting('max_slot_wal_keep_size')`).Scan(&limit); err != nil || limit != "-1" {
		return err
	}
	c.log.Warn("wal", "max_slot_wal_keep_size is unlimited, so a stopped pipeline's slot can fill the source's disk; to risk a new copy instead, "+
		slotLimitCure(ctx, c.keeper.conn))
	return nil
}

// foresee defines the tables, and gives the warnings, that a capture would once it had published them.
func (c *capture) foresee(cat *catalog) (faults error) {
	for _, u := range cat.units {
		whole := u.identifiable() || c.options.FullReplicaIdentity && !slices.ContainsFunc(u.members, cat.hasColumnList)
		if c.memo.Publication == "" {
			u.full = whole && !u.identifiable() || u.full
			u.published = publishing{ID: "foreseen", Insert: true, Update: whole, Delete: whole, Truncate: true}
		}
		if u.published.ID == "" {
			continue
		}
		t, err := c.describe(cat, u, nil)
		if err == nil {
			t.def.ID = c.log.NewTableID()
			err = c.log.Define(t.def)
		}
		faults = errors.Join(faults, err)
	}
	c.keeper.warn(cat)
	for _, u := range cat.units {
		c.log.Warn("access "+u.name.String(), "") // which is a fault before the first copy
	}
	for _, table := range c.keeper.leftOut(cat) {
		if table.expected {
			c.log.Warn("left out "+table.name.String(), "") // which is a fault too
		}
	}
	return faults
}
