package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/warning"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/stored"
)

// OldestVersion is the first major version of PostgreSQL that can be a source.
const OldestVersion = 14

// ErrStandby is an outage, since the server may be promoted in a moment.
var ErrStandby = fault.Outage(errors.New("the source is a standby"), "promote it, or give the primary's URL")

// CheckServer refuses a server that can have no logical slot.
func CheckServer(ctx context.Context, conn *pgx.Conn) error {
	if version := pgdb.Version(conn); version < OldestVersion {
		return fault.Setup(fmt.Errorf("the source is PostgreSQL %d", version), "upgrade it to 14 or later")
	}
	var level string
	var standby bool
	if err := conn.QueryRow(ctx, `SELECT current_setting('wal_level'), pg_is_in_recovery()`).Scan(&level, &standby); err != nil {
		return fmt.Errorf("read the source's settings: %w", err)
	}
	if standby {
		return ErrStandby
	}
	if level != "logical" {
		return fault.Setup(fmt.Errorf("the source has wal_level = %s", level), advice.HostingOf(ctx, conn).EnableDecoding())
	}
	return nil
}

// CheckCanCreate refuses a server that has no free slot, unless this one exists and so would be replaced.
func (s Slot) CheckCanCreate(ctx context.Context, conn pgdb.Querier) error {
	var most, used int
	const query = `SELECT current_setting('max_replication_slots')::int, count(*) FROM pg_replication_slots`
	if err := conn.QueryRow(ctx, query).Scan(&most, &used); err != nil {
		return fmt.Errorf("read the source's settings: %w", err)
	}
	if used < most || s.exists {
		return nil
	}
	raise := advice.HostingOf(ctx, conn).SetAndRestart("max_replication_slots", fmt.Sprint(most+10))
	return fault.Setup(errors.New("the source has no free replication slot"), "drop one that is unused, or "+raise)
}

// SenderShortage says that a server has fewer free WAL senders than [pgdb.Senders].
type SenderShortage struct {
	// Fault has the cure.
	Fault error
	// CanStream says that one is free, so that only copies in a snapshot would fail.
	CanStream bool
}

// CountSenders returns nil if enough WAL senders are free for a slot's pipeline.
func CountSenders(ctx context.Context, conn pgdb.Querier, slot string) (*SenderShortage, error) {
	const query = `SELECT current_setting('max_wal_senders')::int, count(*) FROM pg_stat_replication
		WHERE NOT starts_with(application_name, $1) OR pid IN (SELECT active_pid FROM pg_replication_slots WHERE slot_name <> $2)`
	var most, foreign int
	err := conn.QueryRow(ctx, query, stored.MarkPrefix, slot).Scan(&most, &foreign)
	if pgdb.Code(err) == pgdb.InsufficientPrivilege {
		return nil, nil // the server hides its senders, and names the limit when it refuses one
	}
	if err != nil {
		return nil, fmt.Errorf("count the source's WAL senders: %w", err)
	}
	if most-foreign >= pgdb.Senders {
		return nil, nil
	}
	cause := fmt.Errorf("max_wal_senders allows %d, others use %d, and rowrelay needs %d: one for the stream, "+
		"and one to copy a table without a key again", most, foreign, pgdb.Senders)
	cure := advice.HostingOf(ctx, conn).SetAndRestart("max_wal_senders", fmt.Sprint(most+10))
	return &SenderShortage{Fault: fault.Setup(cause, cure), CanStream: most > foreign}, nil
}

// WarnOfUnlimitedWAL warns if nothing limits the WAL that a slot holds.
func WarnOfUnlimitedWAL(ctx context.Context, conn pgdb.Querier, monitor warning.Monitor) error {
	var limit string
	if err := conn.QueryRow(ctx, `SELECT current_setting('max_slot_wal_keep_size')`).Scan(&limit); err != nil || limit != "-1" {
		return err
	}
	monitor.Warn("wal", "max_slot_wal_keep_size is unlimited, so a stopped pipeline's slot can fill the source's disk; "+
		"to risk a new copy instead, "+advice.HostingOf(ctx, conn).LimitSlots())
	return nil
}

// WarnOfIdleTimeout warns if the server would give up the slot of a stopped pipeline.
func WarnOfIdleTimeout(ctx context.Context, conn pgdb.Querier, monitor warning.Monitor) error {
	var limit string
	if err := conn.QueryRow(ctx, `SELECT coalesce(current_setting($1, true), '0')`, idleTimeout).Scan(&limit); err != nil || limit == "0" {
		return err
	}
	monitor.Warn("idle slot", fmt.Sprintf("%s is %s, so a pipeline that is stopped for longer needs a new copy; to keep its slot, %s",
		idleTimeout, limit, advice.HostingOf(ctx, conn).SetAndReload(idleTimeout, "0")))
	return nil
}
