package sqltarget

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"rowrelay/schema"
)

const (
	// maxLoaders is how many connections may load copies beside a session's own.
	maxLoaders = 3
	// minLoad is the fewest rows that are worth a connection.
	minLoad = 1000
	// loaderPatience is how long a loader may take to connect. A pooler that is full doesn't refuse one, but lets it wait.
	loaderPatience = 3 * time.Second
)

// connections is how many load at once. This machine's size is the only hint of the target's.
func connections() int { return min(1+maxLoaders, max(2, runtime.GOMAXPROCS(0)/2)) }

// loaders are connections that each load a share of a transaction, and commit it
// just before the session commits the checkpoint. They take only upserts into a table
// that is being copied, so rows that are there before their checkpoint do no harm.
type loaders struct {
	conns []Conn
	// refused says that the server had no more of them to spare.
	refused bool
}

func (l *loaders) close() {
	for _, conn := range l.conns {
		conn.Close()
	}
	*l = loaders{}
}

func (s *session) loaderLock(n int) string {
	return prefix + s.digest(s.traits.Namespace, "loader", strconv.Itoa(n))
}

func (s *session) isLoading() bool {
	for _, t := range s.tables {
		if t.Copy != settled {
			return true
		}
	}
	return false
}

// evictLoaders ends those of an earlier session. One that connects later finds the new fence.
func (s *session) evictLoaders() error {
	if !fenced || s.traits.OneWriter || !s.isLoading() {
		return nil
	}
	for n := range maxLoaders {
		if err := s.conn.Lock(s.ctx, s.loaderLock(n)); err != nil {
			return err
		}
		if err := s.conn.Unlock(s.ctx, s.loaderLock(n)); err != nil {
			return err
		}
	}
	return nil
}

// takeLoads takes the writes for loaders out of the queue. There are some only if the
// transaction has nothing but copied rows, so that no order among its writes matters.
func (s *session) takeLoads() (loads [][]*Write) {
	s.label(nil)
	if s.begun || s.traits.OneWriter {
		return nil
	}
	seen := map[schema.TableID]bool{}
	for _, w := range s.queue {
		if !w.copied || seen[w.Layout.Source.ID] {
			return nil
		}
		seen[w.Layout.Source.ID] = true
	}
	largestFirst := func() { slices.SortStableFunc(s.queue, func(a, b *Write) int { return cmp.Compare(b.Len(), a.Len()) }) }
	for largestFirst(); len(s.queue) > 0 && len(s.queue) < connections() && s.queue[0].Len() >= 2*minLoad; largestFirst() {
		first, second := s.queue[0], *s.queue[0]
		first.After, second.After = first.After[:first.Len()/2], first.After[first.Len()/2:]
		s.queue = append(s.queue, &second)
	}
	for len(loads) < connections()-1 && len(s.queue) > 1 && s.queue[1].Len() >= minLoad {
		loads = append(loads, s.governed(s.queue[1:2]))
		s.queue = slices.Delete(s.queue, 1, 2)
	}
	return loads
}

// writeBeside runs the session's own writes while loaders commit the loads.
func (s *session) writeBeside(own []*Write, loads [][]*Write) error {
	for len(s.loaders.conns) < len(loads) && !s.loaders.refused {
		if err := s.openLoader(); err != nil {
			return err
		}
	}
	count := min(len(loads), len(s.loaders.conns))
	failures := make([]error, count+1)
	s.loading.Store(new(slices.Clone(s.loaders.conns[:count])))
	defer s.loading.Store(nil)
	var begun, loading sync.WaitGroup
	begun.Add(count)
	for n, load := range loads[:count] {
		loading.Go(func() { failures[n] = s.runLoad(s.loaders.conns[n], load, begun.Done) })
	}
	// The session keeps its connection of a pool until the loaders are done, so they must have theirs first.
	begun.Wait()
	failures[count] = s.write(append(own, slices.Concat(loads[count:]...)...))
	loading.Wait()
	return cmp.Or(failures...)
}

// runLoad sends a load only once its transaction is there for a later session to end.
func (s *session) runLoad(loader Conn, load []*Write, begun func()) error {
	err := loader.Write(s.ctx, raw(s.traits.Begin...))
	begun()
	if err == nil {
		err = loader.Write(s.ctx, slices.Concat(load, raw(Commit)))
	}
	if err != nil {
		_ = loader.Write(s.ctx, raw("ROLLBACK")) // the session may be waiting for its connection of a pool
	}
	return err
}

// openLoader looks at the fence before and after it takes the lock, as claim does.
func (s *session) openLoader() error {
	conn, err := s.openSpare()
	if conn == nil {
		s.loaders.refused = true
		return err
	}
	name := s.loaderLock(len(s.loaders.conns))
	s.loaders.conns = append(s.loaders.conns, conn)
	if !fenced {
		return nil
	}
	checkFence := func() error {
		rows, err := conn.Query(s.ctx, s.fenceQuery())
		if err == nil && len(rows) == 0 {
			return errFenced
		}
		return cmp.Or(err, conn.Write(s.ctx, raw(Commit))) // MySQL would keep its snapshot
	}
	if err := checkFence(); err != nil {
		return err
	}
	if err := conn.Lock(s.ctx, name); err != nil {
		return err
	}
	s.fence(conn)
	return checkFence()
}
