package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/gather"
)

// slot is a replication slot as the server shows it.
type slot struct {
	exists bool
	// foreign marks one that this log can't have made.
	foreign   bool
	invalid   bool
	confirmed lsn
	// holder describes a reader that isn't this log's.
	holder string
}

func readSlot(ctx context.Context, conn *pgx.Conn, m memo) (slot, error) {
	s := slot{exists: true}
	var application, comment string
	var pid int32
	err := conn.QueryRow(ctx, `
		SELECT s.database IS DISTINCT FROM current_database() OR s.plugin IS DISTINCT FROM 'pgoutput' OR s.temporary,
			s.wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
			coalesce(s.confirmed_flush_lsn, '0/0')::text, coalesce(a.pid, 0), coalesce(a.application_name, ''),
			coalesce((SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $2), '')
		FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
		WHERE s.slot_name = $1`, m.Slot, m.allOperations()).
		Scan(&s.foreign, &s.invalid, &s.confirmed, &pid, &application, &comment)
	if errors.Is(err, pgx.ErrNoRows) {
		return slot{}, nil
	}
	if err != nil {
		return slot{}, fmt.Errorf("look for the slot %s: %w", m.Slot, err)
	}
	if pid != 0 && !strings.HasPrefix(application, m.mark()) {
		s.holder = fmt.Sprintf("process %d (%q)", pid, application)
	}
	s.foreign = s.foreign || strings.HasPrefix(comment, markPrefix) && comment != m.mark()
	return s, nil
}

// evict ends the connections of this log's earlier captures, and waits until they are gone.
func evict(ctx context.Context, conn *pgx.Conn, m memo) error {
	_, err := backoff.Retry(ctx, func() (int, error) {
		var left int
		err := conn.QueryRow(ctx, `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
			WHERE starts_with(application_name, $1) AND application_name <> current_setting('application_name')`, m.mark()+" ").Scan(&left)
		if err != nil {
			return 0, backoff.Permanent(err)
		}
		if left > 0 {
			return 0, errors.New("they are still running")
		}
		return 0, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(10*time.Second))
	if err != nil {
		return fmt.Errorf("end the source's connections from an earlier run: %w", err)
	}
	return nil
}

// dropSlot drops the memo's slot, unless the name has passed to somebody else.
func dropSlot(ctx context.Context, conn *pgx.Conn, m memo) error {
	if err := evict(ctx, conn, m); err != nil {
		return err
	}
	s, err := readSlot(ctx, conn, m)
	if err != nil || !s.exists || s.foreign {
		return err
	}
	if _, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, m.Slot); err != nil {
		return fmt.Errorf("drop the slot %s: %w", m.Slot, err)
	}
	return nil
}

const decodingMemory = "logical_decoding_work_mem"

// connectForReplication opens a connection that takes replication commands.
func connectForReplication(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	config = config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.RuntimeParams["wal_sender_timeout"] = "30s"
	// A larger transaction goes through files in the source, which takes three times as long.
	config.RuntimeParams[decodingMemory] = cmp.Or(config.RuntimeParams[decodingMemory], "256MB")
	config.DialFunc = gather.Through(config.DialFunc)
	return pgdb.Connect(ctx, config)
}

// exported is a new slot's snapshot. It lasts until the next command on the slot's connection.
type exported struct {
	name string
	at   lsn
}

// createSlot returns once every transaction that was writing has ended.
func createSlot(ctx context.Context, conn *pgx.Conn, name string, temporary bool) (exported, error) {
	action := "EXPORT_SNAPSHOT"
	if pgdb.Version(conn) >= 17 && !temporary {
		action = "(SNAPSHOT 'export', FAILOVER)"
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, conn.PgConn(), pgdb.Quote(name), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: action, Mode: pglogrepl.LogicalReplication})
	if err != nil {
		return exported{}, fmt.Errorf("create the slot %s: %w", name, err)
	}
	at, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	return exported{name: made.SnapshotName, at: at}, err
}
