package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/schema"
)

// Besides its WAL senders a capture needs two connections: the watcher's, which
// all short queries can share, and one that reads tables. Any other is for speed.

// open connects the watcher, and notes the search path that the database and the role would give it.
func (w *watcher) open(ctx context.Context, config *pgx.ConnConfig) (err error) {
	config = config.Copy()
	pinned := config.RuntimeParams["search_path"]
	delete(config.RuntimeParams, "search_path")
	w.conn, err = pgdb.Connect(ctx, config)
	if err != nil {
		return err
	}
	const swap = `SELECT pg_catalog.current_setting('search_path'), pg_catalog.set_config('search_path', $1, false)`
	if err := w.conn.QueryRow(ctx, swap, pinned).Scan(&w.usualPath, nil); err != nil {
		return fmt.Errorf("set the search path: %w", err)
	}
	w.encoding = w.conn.PgConn().ParameterStatus("server_encoding")
	return pgdb.RequireCatalogs(ctx, w.conn.PgConn(), neededCatalogs...)
}

var neededCatalogs = []string{
	"pg_am", "pg_attrdef", "pg_attribute", "pg_class", "pg_collation", "pg_depend", "pg_enum", "pg_extension", "pg_index", "pg_inherits",
	"pg_locks", "pg_namespace", "pg_publication", "pg_publication_rel", "pg_range", "pg_replication_slots", "pg_stat_activity", "pg_type",
}

// connectInPlaceOfEarlier ends the connections of a node that froze or vanished if they use up the limit. A WAL sender still gets in.
func (c *capture) connectInPlaceOfEarlier(ctx context.Context, state replicator.State) error {
	err := c.connect(ctx, state)
	if !connlimit.IsRefusal(err) || state.Metadata == nil {
		return err
	}
	config := c.config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // the only one that a WAL sender speaks
	sender, refusal := connectForReplication(ctx, config)
	if refusal != nil {
		return err
	}
	defer hangUp(sender)
	if err := evict(ctx, sender, c.memo); err != nil {
		return err
	}
	return c.connect(ctx, state)
}

func (w *watcher) demand(ctx context.Context) (demand connlimit.Demand, err error) {
	err = w.with(func(conn *pgx.Conn) (err error) {
		demand, err = pgdb.SourceDemand(ctx, conn)
		return err
	})
	return demand, err
}

// checkLimits adds to a check's report what the source needs, and returns what it lacks of that.
func (c *capture) checkLimits(ctx context.Context, report *replicator.Report) (err error) {
	conn := c.watcher.conn
	report.Demand, err = c.watcher.demand(ctx)
	if err != nil {
		return err
	}
	shortage := connlimit.Tally{}.Add(report.Demand)
	var most, foreign int
	err = conn.QueryRow(ctx, `SELECT current_setting('max_wal_senders')::int, count(*) FROM pg_stat_replication
		WHERE NOT starts_with(application_name, $1) OR pid IN (SELECT active_pid FROM pg_replication_slots WHERE slot_name <> $2)`,
		markPrefix, c.memo.Slot).Scan(&most, &foreign)
	if pgdb.Code(err) == pgdb.InsufficientPrivilege {
		return shortage // the server hides its senders, and names the limit when it refuses one
	}
	if err != nil {
		return fmt.Errorf("count the source's WAL senders: %w", err)
	}
	if most-foreign >= pgdb.Senders {
		return shortage
	}
	cause := fmt.Errorf("max_wal_senders allows %d, others use %d, and rowrelay needs %d: one for the stream, "+
		"and one to copy a table without a key again", most, foreign, pgdb.Senders)
	few := fault.Setup(cause, hostOf(ctx, conn).set("max_wal_senders", fmt.Sprint(most+10), ""))
	needsSnapshot := func(table *schema.Table) bool { return !c.slicer.Sorts(table) }
	if most > foreign && !slices.ContainsFunc(report.Tables, needsSnapshot) {
		report.Warnings = append(report.Warnings, few.Error())
		return shortage
	}
	return errors.Join(shortage, few)
}

// extra is a connection that spares the watcher's some slow work, for as long as the source has one to spare.
type extra struct {
	config  *pgx.ConnConfig
	readers *readers.Pool
	conn    *pgx.Conn
}

// fit leaves conn nil if the watcher's must do.
func (e *extra) fit(ctx context.Context) (err error) {
	e.shed()
	if e.conn != nil || e.readers.Spare() == 0 {
		return nil
	}
	e.conn, err = pgdb.Connect(ctx, e.config)
	e.readers.Failed(err)
	if connlimit.IsRefusal(err) {
		return nil
	}
	return err
}

// shed closes the connection if the source no longer has it to spare.
func (e *extra) shed() {
	if e.readers.Spare() == 0 {
		hangUp(e.conn)
		e.conn = nil
	}
}
