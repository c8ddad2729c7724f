package postgres

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
)

const (
	sightInterval = time.Second
	// standbyPatience is how long the stream may wait for a standby without a warning.
	standbyPatience = 3 * time.Second
	standbyWarning  = "standby"
)

// lookout reports the source's head on its own goroutine, so also while the log is full or a table is copied.
type lookout struct {
	log     replicator.Host
	watcher *watcher
	readers *readers.Pool
	// read is how far the stream has been read. The stream's goroutine sets it.
	read atomic.Uint64

	// awaited is a head that the stream hadn't reached when it was sighted, at awaitedSince.
	awaited      lsn
	awaitedSince time.Time
	warning      string

	retention retention
}

func (l *lookout) run(ctx context.Context) error {
	ticker := time.NewTicker(sightInterval)
	defer ticker.Stop()
	for fitted := time.Now(); ; {
		if err := l.sight(ctx); err != nil {
			return err
		}
		if time.Since(fitted) >= readers.LookEvery {
			fitted = time.Now()
			demand, err := l.watcher.demand(ctx)
			if err != nil {
				return err
			}
			l.readers.Note(demand)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

func (l *lookout) sight(ctx context.Context) error {
	var head, kept, page lsn
	err := l.watcher.with(func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT head::text, coalesce((SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = $1), head)::text,
				current_setting('wal_block_size')::int8
			FROM pg_current_wal_flush_lsn() head`, l.watcher.memo.Slot).Scan(&head, &kept, (*uint64)(&page))
	})
	if err != nil {
		return fmt.Errorf("read the source's position: %w", err)
	}
	read := lsn(l.read.Load())
	seen := replicator.LagSample{
		Head: replicator.Place{LSN: uint64(head)},
		Read: replicator.Place{LSN: uint64(read)},
		Held: int64(head - min(head, kept)),
	}
	at, err := parsePosition(l.log.Durable())
	if err == nil {
		seen.Behind = int64(head - min(head, at.lsn))
	}
	l.log.ReportLag(seen)
	if err := l.touchSlot(ctx); err != nil {
		return err
	}
	if err := l.warnOfHeldWAL(ctx, seen.Held, l.retention.isStalled(seen, at.lsn, time.Now())); err != nil {
		return fmt.Errorf("read the source's limit for slots: %w", err)
	}
	// The source flushes whole pages of an open transaction's WAL, so a head may lie inside a record, where the stream can't stop.
	if read < head && head%page == 0 {
		if err := l.watcher.flushTo(ctx, head+1); err != nil {
			return fmt.Errorf("have the source flush its WAL: %w", err)
		}
	}
	if read >= l.awaited || l.awaitedSince.IsZero() {
		l.awaited, l.awaitedSince = head, time.Now()
	}
	return l.warnOfStandbys(ctx)
}

// warnOfStandbys names the slots of synchronized_standby_slots that keep the awaited head from the stream.
func (l *lookout) warnOfStandbys(ctx context.Context) error {
	var warning string
	if time.Since(l.awaitedSince) >= standbyPatience {
		err := l.watcher.with(func(conn *pgx.Conn) (err error) {
			warning, err = describeStandbys(ctx, conn, l.watcher.memo.Slot, l.awaited)
			return err
		})
		if err != nil {
			return fmt.Errorf("read the slots of the source's standbys: %w", err)
		}
	}
	if warning != l.warning {
		l.warning = warning
		l.log.Warn(standbyWarning, warning)
	}
	return nil
}

// describeStandbys is empty unless a standby that must precede the slot lacks the WAL up to head.
func describeStandbys(ctx context.Context, conn *pgx.Conn, slot string, head lsn) (string, error) {
	const setting = "synchronized_standby_slots"
	if pgdb.Version(conn) < 17 {
		return "", nil
	}
	var late, others []string
	err := conn.QueryRow(ctx, `
		SELECT array_agg(name) FILTER (WHERE late), array_agg(name) FILTER (WHERE NOT late)
		FROM regexp_split_to_table(lower(current_setting($1)), '[\s,"]+') name,
			LATERAL (SELECT NOT EXISTS (SELECT FROM pg_replication_slots
				WHERE slot_name = name AND slot_type = 'physical' AND invalidation_reason IS NULL
					AND restart_lsn >= $3::text::pg_lsn)) s (late)
		WHERE name <> '' AND EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $2 AND failover)`,
		setting, slot, head.String()).Scan(&late, &others)
	if err != nil || len(late) == 0 {
		return "", err
	}
	cure := hostOf(ctx, conn).set(setting, pgdb.Literal(strings.Join(others, ",")), "SELECT pg_reload_conf()")
	return fmt.Sprintf("the source holds back its changes until the standby on the slot %s has them, as %s asks; "+
		"bring that standby back, or to go on without it, %s", strings.Join(late, " and "), setting, cure), nil
}
