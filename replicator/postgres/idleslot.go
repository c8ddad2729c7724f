package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// idleTimeout is the setting, since PostgreSQL 18, after which the server gives up a slot that nothing has used.
const idleTimeout = "idle_replication_slot_timeout"

// touchSlot keeps the slot from counting as idle during the first copy, when nothing reads it. It stays where it is.
func (l *lookout) touchSlot(ctx context.Context) error {
	err := l.watcher.with(func(conn *pgx.Conn) error {
		if pgdb.Version(conn) < 18 {
			return nil
		}
		return asLogin(ctx, conn, func() error {
			_, err := conn.Exec(ctx, `SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots
				WHERE slot_name = $1 AND invalidation_reason IS NULL AND confirmed_flush_lsn IS NOT NULL
					AND current_setting($2) <> '0' AND inactive_since < now() - current_setting($2)::interval / 4`, l.watcher.memo.Slot, idleTimeout)
			return err
		})
	})
	if err != nil && pgdb.Code(err) != pgdb.ObjectInUse { // by the stream, which has just begun
		return fmt.Errorf("keep the slot in use: %w", err)
	}
	return nil
}

func (c *capture) checkIdleTimeout(ctx context.Context) error {
	return c.watcher.with(func(conn *pgx.Conn) error {
		var limit string
		err := conn.QueryRow(ctx, `SELECT coalesce(current_setting($1, true), '0')`, idleTimeout).Scan(&limit)
		if err == nil && limit != "0" {
			c.log.Warn("idle slot", fmt.Sprintf("%s is %s, so a pipeline that is stopped for longer needs a new copy; to keep its slot, %s",
				idleTimeout, limit, hostOf(ctx, conn).set(idleTimeout, "0", "SELECT pg_reload_conf()")))
		}
		return err
	})
}
