package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/rehearsal"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/schema"
)

// Check implements [replicator.Source].
func (s *source) Check(ctx context.Context) (replicator.Report, error) {
	log := rehearsal.New()
	c, err := s.connect(ctx, log.Host(), log.Resume())
	if err != nil {
		return log.Report(), err
	}
	defer c.close()
	faults := c.rehearse(ctx)
	report := log.Report()
	shortage := c.checkLimits(ctx, &report)
	incomplete := c.completeReport(ctx, &report)
	return report, errors.Join(faults, shortage, incomplete)
}

// rehearse gives the host the definitions and warnings that a new capture would, and returns all that would stop one.
func (c *capture) rehearse(ctx context.Context) error {
	conn := c.shared.Unlocked()
	serverErr := slot.CheckServer(ctx, conn)
	if c.shared.Version() < slot.OldestVersion || errors.Is(serverErr, slot.ErrStandby) {
		return serverErr
	}
	sender, senderErr := session.ConnectSender(ctx, c.config)
	pgdb.Close(sender)
	identity, identityErr := pgdb.Identity(ctx, conn)
	found, slotErr := slot.Read(ctx, conn, c.meta)
	view, catalogErr := c.catalogs.Refresh(ctx)
	if err := errors.Join(identityErr, slotErr, catalogErr); err != nil {
		return errors.Join(serverErr, senderErr, err)
	}
	faults := []error{serverErr, senderErr, found.CheckMayBeOurs(c.host), c.host.Identify(identity)}
	for _, check := range c.checksToBegin(ctx, found, view.Catalog) {
		faults = append(faults, check())
	}
	faults = append(faults, slot.WarnOfUnlimitedWAL(ctx, conn, c.host), slot.WarnOfIdleTimeout(ctx, conn, c.host))
	c.publications.Rehearse(view.Catalog)
	faults = append(faults, c.history.Rehearse(view.Catalog))
	return errors.Join(faults...)
}

// checkLimits adds to a report what the source needs, and returns what it lacks of that.
func (c *capture) checkLimits(ctx context.Context, report *replicator.Report) (err error) {
	report.Demand, err = c.shared.Demand(ctx)
	if err != nil {
		return err
	}
	connections := connlimit.Tally{}.Add(report.Demand)
	senders, err := slot.CountSenders(ctx, c.shared, c.meta.Slot)
	if err != nil {
		return err
	}
	if senders == nil {
		return connections
	}
	order := scan.Order{Encoding: c.shared.Encoding()}
	needsSnapshot := func(table *schema.Table) bool { return !order.Sorts(table) }
	if senders.CanStream && !slices.ContainsFunc(report.Tables, needsSnapshot) {
		report.Warnings = append(report.Warnings, senders.Fault.Error())
		return connections
	}
	return errors.Join(connections, senders.Fault)
}

// completeReport adds what only a check needs to know of its tables.
func (c *capture) completeReport(ctx context.Context, report *replicator.Report) error {
	if len(report.Tables) == 0 {
		return nil
	}
	cat := c.catalogs.Latest().Catalog
	report.OpenSampler = func(ctx context.Context) (replicator.Sampler, error) {
		return scan.OpenSampler(ctx, c.config, c.provider, scan.Order{Encoding: c.shared.Encoding()}, cat)
	}
	byName := cat.TablesByName()
	byOID := map[uint32]*schema.Table{}
	for _, def := range report.Tables {
		byOID[byName[def.Name].OID] = def
	}
	return readOtherIndexes(ctx, c.shared.Unlocked(), byOID)
}

// readOtherIndexes notes the indexes that no definition can have. It leaves out those on a column that isn't mirrored.
func readOtherIndexes(ctx context.Context, conn *pgx.Conn, tables map[uint32]*schema.Table) error {
	rows, _ := conn.Query(ctx, `SELECT i.indrelid, c.relname, (i.indkey::int2[])[0:i.indnkeyatts - 1]
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
		WHERE i.indisvalid AND NOT i.indisprimary AND (i.indpred IS NOT NULL OR i.indexprs IS NOT NULL OR m.amname <> 'btree') ORDER BY 2`)
	var oid uint32
	var name string
	var columns []int16
	_, err := pgx.ForEachRow(rows, []any{&oid, &name, &columns}, func() error {
		const expression = 0
		def := tables[oid]
		isLeftOut := func(number int16) bool { return number != expression && def.Position(schema.ColumnID(number)) < 0 }
		if def != nil && !slices.ContainsFunc(columns, isLeftOut) {
			def.OtherIndexes = append(def.OtherIndexes, name)
		}
		return nil
	})
	return err
}
