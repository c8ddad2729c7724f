package wal

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Apply makes one of a Write's Steps, and stores stamp atomically with it. An
// empty step stores only the stamp. A Write shows at its last step, and one
// that lacks steps is forgotten when the next begins.
//
// A refusal still stores the stamp, except for ErrFormat and ErrClosed. A
// storage failure is fatal.
func (s *Store) Apply(encoded, stamp []byte) error {
	if len(encoded) == 0 {
		return s.change(stamp, func(*change) error { return nil })
	}
	st, err := decodeStep(encoded)
	if err != nil {
		return err
	}
	return s.change(stamp, func(c *change) error { return c.step(st) })
}

// Fork starts a later epoch. It drops each log's uncommitted tail, and records
// that what follows is of that epoch.
func (s *Store) Fork(epoch uint32, stamp []byte) error {
	return s.change(stamp, func(c *change) error {
		c.forgetPartial()
		c.state.epoch = epoch
		c.visible = true
		for name := range c.from.logs {
			c.dropTail(name)
			l := c.log(name)
			l.forks = append(slices.Clone(l.forks), fork{after: l.committed.seq, epoch: epoch})
			c.logs[name] = &l
		}
		return nil
	})
}

// change gathers one step's effects on Pebble and on the state in memory.
type change struct {
	from  *generation
	batch *pebble.Batch
	state storeState
	// logs has the logs that were touched, with nil for a dropped one.
	logs map[string]*logState
	// visible says that readers can see a difference, and are to be woken.
	visible bool
	// failed is a failure of the storage, as opposed to a refusal.
	failed error
}

func (s *Store) change(stamp []byte, prepare func(*change) error) error {
	g, err := s.use()
	if err != nil {
		return err
	}
	defer g.users.Done()
	c := change{from: g, batch: g.db.NewBatch(), state: g.state, logs: map[string]*logState{}}
	defer c.batch.Close()
	refusal := prepare(&c)
	if c.failed == nil && errors.Is(refusal, ErrFormat) {
		return refusal
	}
	c.state.stamp = slices.Clone(stamp)
	c.set([]byte{spaceState}, c.state.encode())
	for name, l := range c.logs {
		if l == nil {
			c.check(c.batch.Delete(namedKey(spaceLogs, name), nil))
		} else {
			c.set(namedKey(spaceLogs, name), l.encode())
		}
	}
	if c.failed == nil {
		c.failed = s.commit(&c)
	}
	if c.failed != nil {
		s.disk.Fail(g.dir, c.failed)
	}
	return refusal
}

func (s *Store) commit(c *change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := c.batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	c.from.state = c.state
	for name, l := range c.logs {
		if l == nil {
			delete(c.from.logs, name)
		} else {
			c.from.logs[name] = *l
		}
	}
	if c.visible {
		s.announce()
	}
	return nil
}

// check remembers the first failure of the storage.
func (c *change) check(err error) {
	if c.failed == nil {
		c.failed = err
	}
}

func (c *change) set(key, value []byte) { c.check(c.batch.Set(key, value, nil)) }

func (c *change) deleteRange(from, to []byte) { c.check(c.batch.DeleteRange(from, to, nil)) }

func (c *change) log(name string) logState {
	if l := c.logs[name]; l != nil {
		return *l
	}
	return c.from.log(name)
}

func (c *change) step(st step) error {
	if st.number == 0 {
		c.forgetPartial()
	}
	p := &c.state.partial
	if st.number != p.steps() {
		return ErrFormat
	}
	switch st.kind {
	case stepData:
		if p.dataPieces == 0 {
			c.state.blob++
			p.log = string(st.head)
		}
		key := logKey(spaceBlobs, p.log, c.state.blob, p.dataPieces)
		c.set(key, st.body)
		p.dataPieces++
		p.bytes += uint64(len(st.body))
		p.exported += exportedSize(len(key), len(st.body))
		return nil
	case stepPlan:
		c.set(planKey(p.planPieces), st.body)
		p.planPieces++
		return nil
	}
	defer c.forgetPartial()
	w, err := decodePlan(c.wholePlan(st.head))
	if err != nil {
		return err
	}
	if w.Append != nil {
		w.Append.Data = st.body
	}
	return c.write(w)
}

func (c *change) wholePlan(last []byte) []byte {
	pieces := int(c.state.partial.planPieces)
	if pieces == 0 {
		return last
	}
	plan := make([]byte, 0, pieces*pieceBytes+len(last))
	c.check(scan(c.from.db, []byte{spacePlan}, func(_, piece []byte) error {
		plan = append(plan, piece...)
		return nil
	}))
	return append(plan, last...)
}

func (c *change) forgetPartial() {
	p := c.state.partial
	if p.dataPieces > 0 {
		c.deleteRange(logKey(spaceBlobs, p.log, c.state.blob), logKey(spaceBlobs, p.log, c.state.blob+1))
	}
	if p.planPieces > 0 {
		c.deleteRange(planKey(0), planKey(p.planPieces))
	}
	c.state.partial = partial{}
}
