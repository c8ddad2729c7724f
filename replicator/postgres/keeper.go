package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/warning"
)

const (
	countInterval = 2 * time.Second
	// statisticsDelay is how long an idle session may keep its counts to itself.
	statisticsDelay = 11 * time.Second
)

// keeper polls the source on its own goroutine, so that the publications stay
// harmless to the application even while the log is full.
type keeper struct {
	options replicator.Options
	memo    memo
	config  *pgx.ConnConfig
	monitor replicator.Monitor
	watcher *watcher
	// conn is the watcher's. It is used directly only before the keeper runs.
	conn *pgx.Conn
	own  extra

	// inStep is the last catalog that needed nothing done, and failures are the tables whose last step failed.
	inStep   *catalog
	failures map[uint32]error
	warnings warning.Set

	// stirred says that the source has written WAL.
	stirred  chan struct{}
	asked    chan barrier
	answered atomic.Pointer[barrier]
	counted  atomic.Pointer[counts]
}

// barrier is a request for the source's head.
type barrier struct {
	number uint64
	noted  time.Time
	// patient asks to wait until the statistics have all that was committed by then.
	patient bool
	// The answer is a view in which all tables are published, and counts that are as late.
	view   *view
	counts *counts
}

func (k *keeper) run(ctx context.Context, wake func()) error {
	var open *barrier
	var pace pacer
	var stirred <-chan struct{}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case asked := <-k.asked:
			open = &asked
		case <-stirred:
			stirred = nil
			timer.Reset(time.Until(pace.early(time.Now())))
			continue
		case <-timer.C:
		}
		if err := k.own.fit(ctx); err != nil {
			return err
		}
		started, before := time.Now(), k.watcher.latest.Load()
		done, err := k.publish(ctx)
		if err != nil {
			return err
		}
		after, cost := k.watcher.latest.Load(), time.Since(started)
		if after.catalog != before.catalog {
			// DDL comes in runs, so the cost of reading it doesn't put off the next poll.
			cost = 0
			wake()
		}
		pace.polled(time.Now(), cost, after != before)
		stirred = k.stirred
		timer.Reset(time.Until(pace.due))
		if open != nil && done {
			if open, err = k.answer(ctx, open); err != nil {
				return err
			}
			wake()
		} else if last := k.counted.Load(); last == nil || time.Since(last.taken) >= countInterval {
			if _, err := k.count(ctx); err != nil {
				return err
			}
		}
	}
}

// with lends out the keeper's own connection if it has one, and else the watcher's.
func (k *keeper) with(use func(*pgx.Conn) error) error {
	if k.own.conn != nil {
		return use(k.own.conn)
	}
	return k.watcher.with(use)
}

func (k *keeper) isDisconnected() (closed bool) {
	_ = k.with(func(conn *pgx.Conn) error {
		closed = conn.IsClosed()
		return nil
	})
	return closed
}

// stir asks for an early poll. Any goroutine may call it.
func (k *keeper) stir() {
	select {
	case k.stirred <- struct{}{}:
	default:
	}
}

// answer returns the barrier if it must wait longer.
func (k *keeper) answer(ctx context.Context, b *barrier) (*barrier, error) {
	var busy bool
	if b.patient && time.Since(b.noted) < statisticsDelay {
		// Another user's session shows no state, and may have counts too.
		err := k.with(func(conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND usesysid IS NOT NULL AND NOT starts_with(application_name, $2)
				AND backend_type IS DISTINCT FROM 'walsender' AND (state <> 'idle' OR state_change > now() - $1::interval) IS NOT FALSE)`,
				statisticsDelay, markPrefix).Scan(&busy)
		})
		if err != nil {
			return nil, fmt.Errorf("read the source's sessions: %w", err)
		}
		// PostgreSQL 14 passes counts through a collector, which writes them out twice a second.
		busy = busy || k.watcher.latest.Load().version < 15 && time.Since(b.noted) < time.Second
	}
	counted, err := k.count(ctx)
	if err != nil || busy {
		return b, err
	}
	b.view, b.counts = k.watcher.latest.Load(), counted
	k.answered.Store(b)
	return nil, nil
}

func (k *keeper) count(ctx context.Context) (*counts, error) {
	var counted *counts
	err := k.with(func(conn *pgx.Conn) (err error) {
		counted, err = countUnpublished(ctx, conn, k.watcher.latest.Load().catalog)
		return err
	})
	if err != nil {
		return nil, err
	}
	if counted.untracked {
		k.monitor.Warn("track_counts", "track_counts is off, so tables whose changes aren't all published are "+copiedBlindly+
			"; run: ALTER SYSTEM SET track_counts = on, and then: SELECT pg_reload_conf()")
	} else if last := k.counted.Load(); last != nil && last.untracked {
		k.monitor.Warn("track_counts", "")
	}
	k.counted.Store(counted)
	return counted, nil
}
