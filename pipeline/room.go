package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"rowrelay/wal"
)

// diskFloor is the free disk that capture leaves for Raft, trimming and compaction.
const diskFloor = 256 << 20

// room holds capture back while the log is at its limit or the disk is nearly full.
type room struct {
	store  *wal.Store
	log    string
	limit  func() int64
	health *health
	// makeRoom is called for as long as the log is at its limit.
	makeRoom func(context.Context) error

	full, diskLow, waiting atomic.Bool
}

func (r *room) measure() {
	bounds := r.store.Bounds(r.log)
	// Only trimming makes room, so a log with nothing to trim is never full.
	r.full.Store(bounds.Bytes >= r.limit() && bounds.Committed > bounds.Trimmed)
	free, err := r.store.FreeDisk()
	r.diskLow.Store(err == nil && free < diskFloor)
}

// awaitLog is called between transactions: a single one may pass the limit.
func (r *room) awaitLog(ctx context.Context) error {
	if r.full.Load() {
		warning := fmt.Sprintf("the log is at its limit of %s, so capture waits for the slowest target; bring that back or remove it, or raise log_limit", humanize.IBytes(uint64(r.limit())))
		if err := r.await(ctx, &r.full, warning); err != nil {
			return err
		}
	}
	return r.awaitDisk(ctx)
}

func (r *room) awaitDisk(ctx context.Context) error {
	if !r.diskLow.Load() {
		return nil
	}
	return r.await(ctx, &r.diskLow, fmt.Sprintf("the data folder's disk has under %s free, so capture waits; free some space", humanize.IBytes(diskFloor)))
}

func (r *room) await(ctx context.Context, lacking *atomic.Bool, warning string) error {
	defer r.health.warn("room", "")
	defer r.waiting.Store(false)
	r.waiting.Store(true)
	for start := time.Now(); ; {
		if r.measure(); !lacking.Load() {
			return nil
		}
		// A short wait is ordinary back-pressure.
		if time.Since(start) > time.Second {
			r.health.warn("room", warning)
			if err := r.makeRoom(ctx); err != nil {
				return err
			}
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// checkDisk is for other users of the disk, which give up before capture has to wait.
func (r *room) checkDisk() error {
	free, err := r.store.FreeDisk()
	if err == nil && free < 2*diskFloor {
		return fmt.Errorf("the data folder's disk has under %s free; free some space", humanize.IBytes(2*diskFloor))
	}
	return err
}
