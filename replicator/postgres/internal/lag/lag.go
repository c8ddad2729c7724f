// Package lag samples how far the stream is behind the source, and warns of a slot that holds much WAL or waits for a standby.
package lag

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/internal/warning"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/replicator/postgres/internal/stored"
)

const sampleInterval = time.Second

// Host is the part of a [replicator.Host] that a reporter needs.
type Host interface {
	Durable() []byte
	ReportLag(replicator.LagSample)
	Warn(key, text string)
}

// Reporter runs on its own goroutine, so it also reports while the log is full or a table is copied.
type Reporter struct {
	host     Host
	shared   *session.Shared
	pool     *readers.Pool
	slot     string
	activity *atomic.Int64
	// read is how far the stream has been read.
	read atomic.Uint64

	// awaited is a head that the stream hadn't reached when it was sampled, at awaitedSince.
	awaited      pglogrepl.LSN
	awaitedSince time.Time
	progress     progress

	heldWarning, standbyWarning warning.Set
}

// NewReporter takes a count that rises with each sign of life from the source.
func NewReporter(host Host, shared *session.Shared, pool *readers.Pool, slot string, activity *atomic.Int64) *Reporter {
	return &Reporter{host: host, shared: shared, pool: pool, slot: slot, activity: activity}
}

// SetRead says how far the stream has been read. Any goroutine may call it.
func (r *Reporter) SetRead(read pglogrepl.LSN) { r.read.Store(uint64(read)) }

// Run takes samples until ctx ends. Now and then it also gives the pool the source's present limits.
func (r *Reporter) Run(ctx context.Context) error {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	limitsReadAt := time.Now()
	for {
		if err := r.sample(ctx); err != nil {
			return err
		}
		if time.Since(limitsReadAt) >= readers.LookEvery {
			limitsReadAt = time.Now()
			demand, err := r.shared.Demand(ctx)
			if err != nil {
				return err
			}
			r.pool.Note(demand)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

func (r *Reporter) sample(ctx context.Context) error {
	const query = `
		SELECT head::text, coalesce((SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = $1), head)::text,
			current_setting('wal_block_size')::int8
		FROM pg_current_wal_flush_lsn() head`
	var head, oldestKept pglogrepl.LSN
	var pageSize uint64
	if err := r.shared.QueryRow(ctx, query, r.slot).Scan(&head, &oldestKept, &pageSize); err != nil {
		return fmt.Errorf("read the source's position: %w", err)
	}
	read := pglogrepl.LSN(r.read.Load())
	sample := replicator.LagSample{
		Head: replicator.Place{LSN: uint64(head)},
		Read: replicator.Place{LSN: uint64(read)},
		Held: int64(head - min(head, oldestKept)),
	}
	durable, err := stored.ParsePosition(r.host.Durable())
	if err == nil {
		sample.Behind = int64(head - min(head, durable.LSN))
	}
	r.host.ReportLag(sample)
	if err := slot.Touch(ctx, r.shared, r.slot); err != nil {
		return err
	}
	stalled := r.progress.isStalled(r.activity.Load(), durable.LSN, sample.Behind, time.Now())
	if err := r.warnOfHeldWAL(ctx, sample.Held, stalled); err != nil {
		return fmt.Errorf("read the source's limit for slots: %w", err)
	}
	// The source flushes whole pages of an open transaction's WAL, so a head may lie inside a record, where the stream can't stop.
	if read < head && uint64(head)%pageSize == 0 {
		if err := r.shared.FlushWAL(ctx, head+1); err != nil {
			return fmt.Errorf("have the source flush its WAL: %w", err)
		}
	}
	if read >= r.awaited || r.awaitedSince.IsZero() {
		r.awaited = head
		r.awaitedSince = time.Now()
	}
	if err := r.warnOfStandbys(ctx); err != nil {
		return fmt.Errorf("read the slots of the source's standbys: %w", err)
	}
	return nil
}
