package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"

	"rowrelay/replicator"
)

const (
	heldWarning = "held WAL"
	// muchWAL is worth a warning if the slot is stalled. One that moves holds half a minute's
	// WAL, so it gets a warning only past tooMuchWAL, and twice what the server keeps anyway.
	muchWAL, tooMuchWAL = 64 << 20, 1 << 30
	// A slot is stalled if its stream hasn't been read for unreadPatience, as while the log
	// is full, or if the log's position has stood for stillPatience, which a large transaction may take.
	unreadPatience, stillPatience = 2 * time.Second, time.Minute
)

// retention tells a slot that is stalled from one that is busy.
type retention struct {
	// heard counts the stream's reads.
	heard *atomic.Int64

	reads           int64
	position        lsn
	readAt, movedAt time.Time
	warning         string
}

func (r *retention) isStalled(seen replicator.LagSample, durable lsn, now time.Time) bool {
	// There is no stream during the first copy.
	if reads := r.heard.Load(); reads != r.reads || reads == 0 {
		r.reads, r.readAt = reads, now
	}
	if durable != r.position || r.movedAt.IsZero() || durable != 0 && seen.Behind < muchWAL {
		r.position, r.movedAt = durable, now
	}
	return now.Sub(r.readAt) >= unreadPatience || now.Sub(r.movedAt) >= stillPatience
}

// warnOfHeldWAL shows a slot that is filling the source's disk, unless the source has a limit for it.
func (l *lookout) warnOfHeldWAL(ctx context.Context, held int64, stalled bool) error {
	var warning string
	if held >= tooMuchWAL || held >= muchWAL && stalled {
		err := l.watcher.with(func(conn *pgx.Conn) error {
			var unlimited bool
			var usual int64
			err := conn.QueryRow(ctx, `SELECT current_setting('max_slot_wal_keep_size') = '-1',
				pg_size_bytes(current_setting('max_wal_size'))`).Scan(&unlimited, &usual)
			if err == nil && unlimited && (stalled || held > 2*usual) {
				warning = fmt.Sprintf("the slot %s holds %s of WAL, and can fill the source's disk, "+
					"since max_slot_wal_keep_size is unlimited; cure what holds the pipeline back, "+
					"and to risk a new copy rather than the disk, %s",
					l.watcher.memo.Slot, humanize.IBytes(uint64(held)), slotLimitCure(ctx, conn))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if warning != l.retention.warning {
		l.retention.warning = warning
		l.log.Warn(heldWarning, warning)
	}
	return nil
}

// warnOfStoppedSlot is for a capture that has been refused, whose slot stands still until somebody acts.
func (l *lookout) warnOfStoppedSlot(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var held int64
	err := l.watcher.with(func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT (pg_current_wal_flush_lsn() - restart_lsn)::int8 FROM pg_replication_slots WHERE slot_name = $1`,
			l.watcher.memo.Slot).Scan(&held)
	})
	if err == nil {
		_ = l.warnOfHeldWAL(ctx, held, true) // the refusal is what must be shown
	}
}

func slotLimitCure(ctx context.Context, conn *pgx.Conn) string {
	return hostOf(ctx, conn).set("max_slot_wal_keep_size", "51200", "SELECT pg_reload_conf()")
}

// Footprint implements [replicator.Source].
func (s *source) Footprint(data []byte) string {
	m, err := parseMemo(data)
	if err != nil {
		return ""
	}
	text := fmt.Sprintf("the source keeps WAL for the replication slot %s until rowrelay has read it, so a stopped or held pipeline "+
		"can fill its disk unless max_slot_wal_keep_size is set", m.Slot)
	if m.Publication != "" {
		return text + fmt.Sprintf("; `rowrelay remove %s` drops the slot", s.options.Pipeline)
	}
	return text + fmt.Sprintf("; a table in the publication %s that loses its key refuses updates and deletes "+
		"until rowrelay has seen that; `rowrelay remove %s` drops both", m.allOperations(), s.options.Pipeline)
}
