package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/stored"
)

// Export is a new slot's snapshot. It lasts until the next command on the slot's connection.
type Export struct {
	Snapshot string
	// At is the slot's position. The snapshot sees exactly the commits before it.
	At pglogrepl.LSN
}

// Create makes a log's slot. It returns once every transaction that was writing has ended.
func Create(ctx context.Context, sender *pgx.Conn, name string) (Export, error) {
	action := "EXPORT_SNAPSHOT"
	if pgdb.Version(sender) >= 17 {
		action = "(SNAPSHOT 'export', FAILOVER)"
	}
	return create(ctx, sender, name, pglogrepl.CreateReplicationSlotOptions{SnapshotAction: action})
}

// CreateTemporary is [Create] for a slot that ends with its connection.
func CreateTemporary(ctx context.Context, sender *pgx.Conn, name string) (Export, error) {
	return create(ctx, sender, name, pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT", Temporary: true})
}

func create(ctx context.Context, sender *pgx.Conn, name string, options pglogrepl.CreateReplicationSlotOptions) (Export, error) {
	options.Mode = pglogrepl.LogicalReplication
	made, err := pglogrepl.CreateReplicationSlot(ctx, sender.PgConn(), pgdb.Quote(name), "pgoutput", options)
	if err != nil {
		return Export{}, fmt.Errorf("create the slot %s: %w", name, err)
	}
	at, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	return Export{Snapshot: made.SnapshotName, At: at}, err
}

// Evict ends the connections of a log's earlier captures, and waits until they are gone.
func Evict(ctx context.Context, conn *pgx.Conn, meta stored.Metadata) error {
	const terminate = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
		WHERE starts_with(application_name, $1) AND application_name <> current_setting('application_name')`
	err := session.AwaitExit(ctx, 10*time.Millisecond, errors.New("they are still running"), func() (bool, error) {
		var left int
		err := session.AsLogin(ctx, conn, func() error { return conn.QueryRow(ctx, terminate, meta.Mark()+" ").Scan(&left) })
		return left > 0, err
	})
	if err != nil {
		return fmt.Errorf("end the source's connections from an earlier run: %w", err)
	}
	return nil
}

// Drop drops a log's slot, unless the name has passed to somebody else.
func Drop(ctx context.Context, conn *pgx.Conn, meta stored.Metadata) error {
	if err := Evict(ctx, conn, meta); err != nil {
		return err
	}
	s, err := Read(ctx, conn, meta)
	if err != nil || !s.exists || s.unfit || s.isAnothers() {
		return err
	}
	return DropAny(ctx, conn, meta.Slot)
}

// DropAny drops a slot, whoever made it. It fails if the slot is being read.
func DropAny(ctx context.Context, conn *pgx.Conn, name string) error {
	err := session.AsLogin(ctx, conn, func() error {
		_, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, name)
		return err
	})
	if err != nil {
		return fmt.Errorf("drop the slot %s: %w", name, err)
	}
	return nil
}

// idleTimeout is the setting, since PostgreSQL 18, after which the server gives up a slot that nothing has used.
const idleTimeout = "idle_replication_slot_timeout"

// Touch keeps a slot from counting as idle during the first copy, when nothing reads it. The slot stays where it is.
func Touch(ctx context.Context, shared *session.Shared, name string) error {
	if shared.Version() < 18 {
		return nil
	}
	const advance = `SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots
		WHERE slot_name = $1 AND invalidation_reason IS NULL AND confirmed_flush_lsn IS NOT NULL
			AND current_setting($2) <> '0' AND inactive_since < now() - current_setting($2)::interval / 4`
	err := shared.With(func(conn *pgx.Conn) error {
		return session.AsLogin(ctx, conn, func() error {
			_, err := conn.Exec(ctx, advance, name, idleTimeout)
			return err
		})
	})
	if err != nil && pgdb.Code(err) != pgdb.ObjectInUse { // by the stream, which has just begun
		return fmt.Errorf("keep the slot in use: %w", err)
	}
	return nil
}
