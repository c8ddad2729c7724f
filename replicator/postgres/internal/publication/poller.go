package publication

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/stored"
)

const (
	countInterval = 2 * time.Second
	// statisticsDelay is how long an idle session may keep its counts to itself.
	statisticsDelay = 11 * time.Second
)

// Barrier is a request for a view of the source's head.
type Barrier struct {
	// Number comes from [rowrelay/replicator.Barriers], and Noted is when the capture first saw it.
	Number uint64
	Noted  time.Time
	// NeedsCounts asks to wait until the statistics have all that was committed by then.
	NeedsCounts bool
}

// Answer is a view, taken after a barrier, in which all tables are published. The counts are as late.
type Answer struct {
	Barrier
	View   *catalog.View
	Counts *Counts
}

// Poller polls the source on its own goroutine, so that the publications stay harmless
// to the application even while the log is full. Any goroutine may call its methods.
type Poller struct {
	manager *Manager
	// wrote says that the source has written WAL.
	wrote  chan struct{}
	asked  chan Barrier
	answer atomic.Pointer[Answer]
	counts atomic.Pointer[Counts]
}

// NewPoller returns one that doesn't run yet.
func NewPoller(manager *Manager) *Poller {
	return &Poller{manager: manager, wrote: make(chan struct{}, 1), asked: make(chan Barrier, 1)}
}

// NoteWrite says that the source has written WAL, which may bring the next poll forward.
func (p *Poller) NoteWrite() {
	select {
	case p.wrote <- struct{}{}:
	default:
	}
}

// Ask reports whether the poller has taken a barrier. That replaces any which it hasn't answered.
func (p *Poller) Ask(b Barrier) bool {
	select {
	case p.asked <- b:
		return true
	default:
		return false
	}
}

// Answer returns the latest one, or nil if that has been cleared.
func (p *Poller) Answer() *Answer { return p.answer.Load() }

// Clear drops an answer, unless a later one has replaced it.
func (p *Poller) Clear(a *Answer) { p.answer.CompareAndSwap(a, nil) }

// Counts returns the latest ones, or nil.
func (p *Poller) Counts() *Counts { return p.counts.Load() }

// Run polls until ctx ends. It calls notify when there is a new catalog, and when there may be a new answer.
func (p *Poller) Run(ctx context.Context, notify func()) error {
	var open *Barrier
	var pace pacer
	// wrote is nil, which blocks, from an early poll's scheduling until that poll.
	var wrote <-chan struct{}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case asked := <-p.asked:
			open = &asked
		case <-wrote:
			wrote = nil
			timer.Reset(time.Until(pace.early(time.Now())))
			continue
		case <-timer.C:
		}
		published, err := p.poll(ctx, &pace, notify)
		if err != nil {
			return err
		}
		wrote = p.wrote
		timer.Reset(time.Until(pace.due))
		if open == nil || !published {
			if err := p.countIfDue(ctx); err != nil {
				return err
			}
			continue
		}
		answered, err := p.tryAnswer(ctx, *open)
		if err != nil {
			return err
		}
		if answered {
			open = nil
		}
		notify()
	}
}

func (p *Poller) poll(ctx context.Context, pace *pacer, notify func()) (published bool, err error) {
	m := p.manager
	if err := m.conn.OpenIfSpare(ctx); err != nil {
		return false, err
	}
	started := time.Now()
	before := m.catalogs.Latest()
	published, err = m.Publish(ctx)
	if err != nil {
		return false, err
	}
	after := m.catalogs.Latest()
	cost := time.Since(started)
	if after.Catalog != before.Catalog {
		// DDL comes in runs, so the cost of reading it doesn't put off the next poll.
		cost = 0
		notify()
	}
	pace.polled(time.Now(), cost, after != before)
	return published, nil
}

// tryAnswer reports false if the barrier must wait longer for the statistics.
func (p *Poller) tryAnswer(ctx context.Context, b Barrier) (answered bool, err error) {
	incomplete, err := p.countsMayLag(ctx, b)
	if err != nil {
		return false, err
	}
	if err := p.count(ctx); err != nil || incomplete {
		return false, err
	}
	p.answer.Store(&Answer{Barrier: b, View: p.manager.catalogs.Latest(), Counts: p.Counts()})
	return true, nil
}

// recentSessionsQuery looks for a session that may still have counts to report. Another user's shows no state, and so counts as one.
const recentSessionsQuery = `SELECT EXISTS (SELECT FROM pg_stat_activity
	WHERE datname = current_database() AND usesysid IS NOT NULL AND NOT starts_with(application_name, $2)
		AND backend_type IS DISTINCT FROM 'walsender' AND (state <> 'idle' OR state_change > now() - $1::interval) IS NOT FALSE)`

// countsMayLag reports whether the statistics may still lack a change that a barrier needs them to have.
func (p *Poller) countsMayLag(ctx context.Context, b Barrier) (bool, error) {
	if !b.NeedsCounts || time.Since(b.Noted) >= statisticsDelay {
		return false, nil
	}
	var busy bool
	err := p.manager.conn.With(func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, recentSessionsQuery, statisticsDelay, stored.MarkPrefix).Scan(&busy)
	})
	if err != nil {
		return false, fmt.Errorf("read the source's sessions: %w", err)
	}
	// PostgreSQL 14 passes counts through a collector, which writes them out twice a second.
	return busy || p.manager.catalogs.Latest().Version < 15 && time.Since(b.Noted) < time.Second, nil
}

func (p *Poller) countIfDue(ctx context.Context) error {
	if last := p.Counts(); last != nil && time.Since(last.Taken) < countInterval {
		return nil
	}
	return p.count(ctx)
}

func (p *Poller) count(ctx context.Context) error {
	m := p.manager
	var counts *Counts
	err := m.conn.With(func(conn *pgx.Conn) (err error) {
		counts, err = ReadCounts(ctx, conn, m.catalogs.Latest().Catalog)
		return err
	})
	if err != nil {
		return err
	}
	if counts.untracked {
		m.monitor.Warn("track_counts", "track_counts is off, so tables whose changes aren't all published are "+copiedBlindly+
			"; run: ALTER SYSTEM SET track_counts = on, and then: SELECT pg_reload_conf()")
	} else if last := p.Counts(); last != nil && last.untracked {
		m.monitor.Warn("track_counts", "")
	}
	p.counts.Store(counts)
	return nil
}
