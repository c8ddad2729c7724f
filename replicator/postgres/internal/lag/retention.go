package lag

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/session"
)

const (
	// muchWAL is worth a warning if the slot is stalled.
	muchWAL = 64 << 20
	// A slot that moves holds half a minute's WAL, so it gets a warning only past tooMuchWAL, and twice what the server keeps anyway.
	tooMuchWAL = 1 << 30
	// A slot is stalled if its stream hasn't been read for unreadTimeout, as while the log is full.
	unreadTimeout = 2 * time.Second
	// It is also stalled if the log's position has stood for stillTimeout, which a large transaction may take.
	stillTimeout = time.Minute
)

// progress tells a slot that is stalled from one that is busy. It has the last values that were seen, and when they changed.
type progress struct {
	activity int64
	activeAt time.Time
	durable  pglogrepl.LSN
	movedAt  time.Time
}

func (p *progress) isStalled(activity int64, durable pglogrepl.LSN, behind int64, now time.Time) bool {
	// There is no stream during the first copy.
	if activity != p.activity || activity == 0 {
		p.activity = activity
		p.activeAt = now
	}
	if durable != p.durable || p.movedAt.IsZero() || durable != 0 && behind < muchWAL {
		p.durable = durable
		p.movedAt = now
	}
	return now.Sub(p.activeAt) >= unreadTimeout || now.Sub(p.movedAt) >= stillTimeout
}

// warnOfHeldWAL shows a slot that is filling the source's disk, unless the source has a limit for it.
func (r *Reporter) warnOfHeldWAL(ctx context.Context, held int64, stalled bool) error {
	var unlimited bool
	var usualSize int64
	if held >= tooMuchWAL || held >= muchWAL && stalled {
		const query = `SELECT current_setting('max_slot_wal_keep_size') = '-1', pg_size_bytes(current_setting('max_wal_size'))`
		if err := r.shared.QueryRow(ctx, query).Scan(&unlimited, &usualSize); err != nil {
			return err
		}
	}
	var text string
	if unlimited && (stalled || held > 2*usualSize) {
		text = fmt.Sprintf("the slot %s holds %s of WAL, and can fill the source's disk, "+
			"since max_slot_wal_keep_size is unlimited; cure what holds the pipeline back, "+
			"and to risk a new copy rather than the disk, %s",
			r.slot, humanize.IBytes(uint64(held)), advice.HostingOf(ctx, r.shared).LimitSlots())
	}
	r.heldWarning.Replace(r.host, map[string]string{"held WAL": text})
	return nil
}

// WarnOfStoppedSlot is for a capture that has been refused, whose slot stands still until somebody acts. Run must have ended.
func (r *Reporter) WarnOfStoppedSlot(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, session.ProbeTimeout)
	defer cancel()
	const query = `SELECT (pg_current_wal_flush_lsn() - restart_lsn)::int8 FROM pg_replication_slots WHERE slot_name = $1`
	var held int64
	// Failures are dropped, since the refusal is what must be shown.
	if r.shared.QueryRow(ctx, query, r.slot).Scan(&held) == nil {
		_ = r.warnOfHeldWAL(ctx, held, true)
	}
}
