package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/gather"
)

// slot is a replication slot as the server shows it.
type slot struct {
	exists bool
	// unfit marks one that no log of this database can have made.
	unfit     bool
	invalid   bool
	confirmed lsn
	// reason is why it is invalid, since PostgreSQL 17.
	reason string
	// mark is the comment on the publication that goes with it.
	mark string
	// holder describes a reader that isn't this log's, and heldByRowrelay says that it is another log's.
	holder         string
	heldByRowrelay bool
}

// isAnothers reports whether the slot is known to be another log's.
func (s slot) isAnothers(m memo) bool {
	return strings.HasPrefix(s.mark, markPrefix) && s.mark != m.mark()
}

// limit names the setting that an invalid slot has run into.
func (s slot) limit() string {
	if s.reason == "idle_timeout" {
		return idleTimeout
	}
	return "max_slot_wal_keep_size"
}

func readSlot(ctx context.Context, conn *pgx.Conn, m memo) (slot, error) {
	s := slot{exists: true}
	var application, user, address string
	var pid int32
	// A slot isn't active during the first copy, but the connection that made it is still there.
	err := conn.QueryRow(ctx, `
		SELECT s.database IS DISTINCT FROM current_database() OR s.plugin IS DISTINCT FROM 'pgoutput' OR s.temporary,
			s.wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
			coalesce(to_jsonb(s) ->> 'invalidation_reason', ''), coalesce(s.confirmed_flush_lsn, '0/0')::text, coalesce(p.mark, ''),
			coalesce(a.pid, 0), coalesce(a.application_name, ''), coalesce(a.usename, ''), coalesce(host(a.client_addr), '')
		FROM pg_replication_slots s
		LEFT JOIN (SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $2) p (mark) ON true
		LEFT JOIN LATERAL (SELECT * FROM pg_stat_activity a
			WHERE NOT starts_with(a.application_name, $3) AND (a.pid = s.active_pid OR starts_with(a.query, $4))
			ORDER BY a.pid = s.active_pid DESC LIMIT 1) a ON true
		WHERE s.slot_name = $1`, m.Slot, m.allOperations(), m.mark(), "CREATE_REPLICATION_SLOT "+pgdb.Quote(m.Slot)+" ").
		Scan(&s.unfit, &s.invalid, &s.reason, &s.confirmed, &s.mark, &pid, &application, &user, &address)
	if errors.Is(err, pgx.ErrNoRows) {
		return slot{}, nil
	}
	if err != nil {
		return slot{}, fmt.Errorf("look for the slot %s: %w", m.Slot, err)
	}
	if pid != 0 {
		s.holder = fmt.Sprintf("process %d (%q) of the user %s", pid, application, user)
		s.heldByRowrelay = strings.HasPrefix(application, markPrefix)
	}
	if address != "" {
		s.holder += " at " + address
	}
	return s, nil
}

const otherSlotCure = "choose another with --slot or --name"

func (c *capture) slotInUse(s slot) error {
	return fault.Setup(fmt.Errorf("the replication slot %s is in use by %s", c.memo.Slot, s.holder), "stop that reader, or "+otherSlotCure)
}

// checkSlotIsOurs takes whether the log has a record of a slot of this name.
func (c *capture) checkSlotIsOurs(s slot, recorded bool) error {
	switch {
	case s.holder != "":
		return c.slotInUse(s)
	case s.unfit:
		return fault.Setup(fmt.Errorf("the replication slot %s is for another database or plug-in, and isn't this pipeline's", c.memo.Slot),
			otherSlotCure+", or if nothing needs it run: SELECT pg_drop_replication_slot("+pgdb.Literal(c.memo.Slot)+")")
	case s.exists && (s.isAnothers(c.memo) || !recorded):
		return fault.Setup(fmt.Errorf("the replication slot %s isn't this pipeline's: it was %w", c.memo.Slot, replicator.ErrLeftBehind), "")
	}
	return nil
}

// evict ends the connections of this log's earlier captures, and waits until they are gone.
func evict(ctx context.Context, conn *pgx.Conn, m memo) error {
	_, err := backoff.Retry(ctx, func() (int, error) {
		var left int
		err := asLogin(ctx, conn, func() error {
			return conn.QueryRow(ctx, `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
				WHERE starts_with(application_name, $1) AND application_name <> current_setting('application_name')`, m.mark()+" ").Scan(&left)
		})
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
	if err != nil || !s.exists || s.unfit || s.isAnothers(m) {
		return err
	}
	return dropAnySlot(ctx, conn, m.Slot)
}

// dropAnySlot fails if the slot is being read.
func dropAnySlot(ctx context.Context, conn *pgx.Conn, name string) error {
	err := asLogin(ctx, conn, func() error {
		_, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, name)
		return err
	})
	if err != nil {
		return fmt.Errorf("drop the slot %s: %w", name, err)
	}
	return nil
}

const decodingMemory = "logical_decoding_work_mem"

// connectForReplication opens a connection that takes replication commands.
func connectForReplication(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	config = config.Copy()
	// The URL may spell the name in another case, and synchronous_standby_names may list what it gives.
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool {
		return name != "application_name" && strings.EqualFold(name, "application_name")
	})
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
