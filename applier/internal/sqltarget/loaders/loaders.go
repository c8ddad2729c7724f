// Package loaders speeds copies up through further connections. Each loads a share of a transaction, and commits it
// just before the session commits the checkpoint. They take only upserts into a table
// that is being copied, so rows that are there before their checkpoint do no harm.
package loaders

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

const (
	// maxLoaders is how many connections may load copies beside a session's own.
	maxLoaders = 3
	// minLoad is the fewest rows that are worth a connection.
	minLoad = 1000
	// connectTimeout is how long a loader may take to connect. A pooler that is full doesn't refuse one, but lets it wait.
	connectTimeout = 3 * time.Second
)

// connections is how many load at once. This machine's size is the only hint of the target's.
func connections() int { return min(1+maxLoaders, max(2, runtime.GOMAXPROCS(0)/2)) }

// Split divides a transaction's writes into the session's own, and one for each loader. There are loads only if the
// transaction has nothing but copied rows, so that no order among its writes matters.
func Split(writes []*rowbatch.Write) (own, loads []*rowbatch.Write) {
	seen := map[schema.TableID]bool{}
	for _, w := range writes {
		if !w.IsCopy() || seen[w.Layout.Source.ID] {
			return writes, nil
		}
		seen[w.Layout.Source.ID] = true
	}
	largestFirst := func(a, b *rowbatch.Write) int { return cmp.Compare(b.Len(), a.Len()) }
	slices.SortStableFunc(writes, largestFirst)
	for len(writes) > 0 && len(writes) < connections() && writes[0].Len() >= 2*minLoad {
		first := writes[0]
		second := *first
		half := first.Len() / 2
		first.After = first.After[:half]
		second.After = second.After[half:]
		writes = append(writes, &second)
		slices.SortStableFunc(writes, largestFirst)
	}
	for len(loads) < connections()-1 && len(writes) > 1 && writes[1].Len() >= minLoad {
		loads = append(loads, writes[1])
		writes = slices.Delete(writes, 1, 2)
	}
	return writes, loads
}

// Pool has a session's loaders. It opens them as they are needed.
type Pool struct {
	target  dialect.Dialect
	session *connection.Conn
	fence   checkpoint.Fence
	conns   []dialect.Conn
	// refused says that the server had no more of them to spare.
	refused bool
	// loading has those that are writing, for Probe.
	loading atomic.Pointer[[]dialect.Conn]
}

// NewPool returns a pool that works beside a session's connection.
func NewPool(target dialect.Dialect, session *connection.Conn, fence checkpoint.Fence) *Pool {
	return &Pool{target: target, session: session, fence: fence}
}

// Close closes the loaders. The pool may be used again.
func (p *Pool) Close() {
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
	p.refused = false
}

// EvictEarlier ends the loaders of an earlier session.
func (p *Pool) EvictEarlier() error {
	if p.session.Traits().OneWriter {
		return nil
	}
	return p.session.Do(func(ctx context.Context, conn dialect.Conn) error {
		for number := range maxLoaders {
			if err := p.fence.EvictLoader(ctx, conn, number); err != nil {
				return err
			}
		}
		return nil
	})
}

// Write runs the session's own writes while loaders commit the loads. The session also takes those that get no loader.
// It is called in the session's background job.
func (p *Pool) Write(own []*rowbatch.Write, loads [][]*rowbatch.Write) error {
	for len(p.conns) < len(loads) && !p.refused {
		if err := p.open(); err != nil {
			return err
		}
	}
	count := min(len(loads), len(p.conns))
	failures := make([]error, count+1)
	p.loading.Store(new(slices.Clone(p.conns[:count])))
	defer p.loading.Store(nil)
	var begun, loading sync.WaitGroup
	begun.Add(count)
	for n, load := range loads[:count] {
		loading.Go(func() { failures[n] = p.run(p.conns[n], load, begun.Done) })
	}
	// The session keeps its connection of a pooler until the loaders are done, so they must have theirs first.
	begun.Wait()
	failures[count] = p.session.Write(append(own, slices.Concat(loads[count:]...)...)...)
	loading.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

// run sends a load only once its transaction is there for a later session to end.
func (p *Pool) run(loader dialect.Conn, load []*rowbatch.Write, begun func()) error {
	ctx := p.session.Context()
	err := loader.Write(ctx, rowbatch.Statements(p.session.Traits().Begin...))
	begun()
	if err == nil {
		err = loader.Write(ctx, slices.Concat(load, rowbatch.Statements(rowbatch.Commit)))
	}
	if err != nil {
		_ = loader.Write(ctx, rowbatch.Statements(rowbatch.Rollback)) // the session may be waiting for its connection of a pooler
	}
	return err
}

func (p *Pool) open() error {
	conn, err := p.openSpare()
	if conn == nil {
		p.refused = true
		return err
	}
	p.conns = append(p.conns, conn)
	return p.fence.AdmitLoader(p.session.Context(), conn, len(p.conns)-1)
}

// openSpare returns nil unless the server has a connection to spare.
func (p *Pool) openSpare() (dialect.Conn, error) {
	demand, err := dialect.DemandOf(p.session.Context(), p.session.Engine())
	if err != nil || demand.Spare() == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(p.session.Context(), connectTimeout)
	defer cancel()
	conn, refusal := p.target.Open(ctx)
	if refusal != nil {
		return nil, nil //nolint:nilerr // the session can do all the work
	}
	return conn, nil
}

// Probe returns the first lock that a loader waits for, if any. It may be called at any time.
func (p *Pool) Probe(ctx context.Context) (dialect.Wait, error) {
	loading := p.loading.Load()
	if loading == nil {
		return dialect.Wait{}, nil
	}
	for _, loader := range *loading {
		wait, err := loader.Probe(ctx)
		if err != nil || wait.Lock != "" {
			return wait, err
		}
	}
	return dialect.Wait{}, nil
}
