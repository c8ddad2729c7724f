// Package readers shares out the connections through which a capture reads tables. While the
// source has plenty to spare, each reader has its own. Otherwise all take turns with one.
package readers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"rowrelay/internal/connlimit"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/warning"
	"rowrelay/schema"
)

// LookEvery is how often a capture reads the source's limits.
const LookEvery = 5 * time.Second

// Pool has one capture's connections for reading tables. When they must share one, a turn lasts for one read
// or one snapshot. So a reader that waits for a copy can't keep that copy from being made.
type Pool struct {
	monitor warning.Monitor
	spare   atomic.Int64
	turn    *semaphore.Weighted
	// waiting counts the reads that wait for the turn.
	waiting atomic.Int64

	mu sync.Mutex
	// idle are connections between two reads. There are no more of them than there are leases.
	idle   []replicator.Reader
	leases int

	// reserved is the snapshot's, and belongs to the capture's goroutine.
	reserved *reservation
}

// New returns a pool that has nothing to spare until [Pool.Note] says so.
func New(monitor warning.Monitor) *Pool {
	return &Pool{monitor: monitor, turn: semaphore.NewWeighted(1)}
}

// Note records the source's present limits, and shows one that is too low.
func (p *Pool) Note(demand connlimit.Demand) {
	p.spare.Store(int64(demand.Spare()))
	text := ""
	if err := demand.TooLow(); err != nil {
		text = err.Error()
	}
	p.monitor.Warn("connections", text)
}

// Admit is the first Note. It refuses to begin under a limit that is too low. A capture that resumes streams for as long as it can.
func (p *Pool) Admit(demand connlimit.Demand, state replicator.State) error {
	if err := demand.TooLow(); err != nil && state.Position == nil {
		return err
	}
	p.Note(demand)
	return nil
}

// Spare is as [connlimit.Demand.Spare], and zero after a refusal.
func (p *Pool) Spare() int { return int(p.spare.Load()) }

// Failed is given the error of a connection that couldn't be opened.
func (p *Pool) Failed(err error) {
	if connlimit.IsRefusal(err) {
		p.spare.Store(0)
	}
}

// Lease returns a reader that connects with open when it finds no idle connection.
func (p *Pool) Lease(open func() (replicator.Reader, error)) replicator.Reader {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leases++
	return &lease{pool: p, open: open}
}

// takeIdle returns nil if there is none.
func (p *Pool) takeIdle() replicator.Reader {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	conn := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return conn
}

func (p *Pool) putBack(conn replicator.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	if p.Spare() == 0 {
		p.keepIdle(1)
	}
}

// keepIdle is called with mu held.
func (p *Pool) keepIdle(count int) {
	for len(p.idle) > count {
		p.idle[0].Close()
		p.idle = p.idle[1:]
	}
}

type lease struct {
	pool   *Pool
	open   func() (replicator.Reader, error)
	closed sync.Once
}

func (l *lease) use(ctx context.Context, read func(replicator.Reader) error) (err error) {
	p := l.pool
	if p.Spare() == 0 {
		p.waiting.Add(1)
		err := p.turn.Acquire(ctx, 1)
		p.waiting.Add(-1)
		if err != nil {
			return context.Cause(ctx)
		}
		defer p.turn.Release(1)
	}
	conn := p.takeIdle()
	if conn == nil {
		conn, err = l.open()
	}
	if err != nil {
		p.Failed(err)
		return err
	}
	err = read(conn)
	// The end of a read's context closes its connection.
	if err != nil || ctx.Err() != nil {
		conn.Close()
		return err
	}
	p.putBack(conn)
	return nil
}

func (l *lease) Read(ctx context.Context, table *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	var taken time.Time
	err := l.use(ctx, func(conn replicator.Reader) (err error) {
		taken, err = conn.Read(ctx, table, span, emit)
		return err
	})
	return taken, err
}

func (l *lease) Estimate(ctx context.Context, table *schema.Table) (rows int64) {
	_ = l.use(ctx, func(conn replicator.Reader) error { // the read will say what is wrong
		rows = conn.Estimate(ctx, table)
		return nil
	})
	return rows
}

func (l *lease) Close() {
	l.closed.Do(func() {
		p := l.pool
		p.mu.Lock()
		defer p.mu.Unlock()
		p.leases--
		p.keepIdle(p.leases)
	})
}

// reservation is a snapshot's entry in the queue for the turn.
type reservation struct {
	cancel context.CancelFunc
	// granted is set when done is closed.
	done    chan struct{}
	granted bool
}

// Reserve reports whether a snapshot may connect. It doesn't hold up the stream: if a read has
// the turn, the snapshot stays in the queue, and asks again. [Pool.Release] ends either state.
func (p *Pool) Reserve(ctx context.Context) bool {
	if p.Spare() > 0 {
		return true
	}
	if p.reserved == nil {
		p.reserved = p.enqueue(ctx)
	}
	select {
	case <-p.reserved.done:
	default:
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keepIdle(0)
	return p.reserved.granted
}

func (p *Pool) enqueue(ctx context.Context) *reservation {
	ctx, cancel := context.WithCancel(ctx)
	r := &reservation{cancel: cancel, done: make(chan struct{}), granted: p.turn.TryAcquire(1)}
	if r.granted {
		close(r.done)
		return r
	}
	go func() {
		defer close(r.done)
		r.granted = p.turn.Acquire(ctx, 1) == nil
	}()
	return r
}

// Release is called when the snapshot's connections are closed, or aren't wanted after all.
func (p *Pool) Release() {
	r := p.reserved
	if r == nil {
		return
	}
	p.reserved = nil
	r.cancel()
	<-r.done
	if r.granted {
		p.turn.Release(1)
	}
}

// IsAwaited reports whether a read needs a connection that it can't have while a snapshot's are open.
func (p *Pool) IsAwaited() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting.Load() > 0 || p.reserved == nil && p.leases > 0 && p.Spare() == 0
}
