package postgres

import (
	"fmt"
	"sync/atomic"
	"time"
)

// witness is the last transaction with published changes before a position. No
// other history has one with the same place, id and microsecond.
type witness struct {
	// commit is where its commit record starts. If xid is 0 there is no such transaction, and none since commit.
	commit lsn
	xid    uint32
	micros int64
}

// retracing reads again what the slot still has before the log's position, to see that it is what the log was given.
//
// A source that was restored has a slot from before its history forked, however far it has grown since. So has a healthy
// one after a restart, since a slot is saved only now and then. Only the stream tells them apart: in the healthy one, the
// position's witness is still the last transaction. Until that is seen, nothing is logged and nothing is confirmed.
type retracing struct {
	from, to lsn
	// awaited is the witness if it is yet to come. open is the transaction that is being read.
	awaited, open witness
	done          atomic.Bool
}

// newRetracing takes the position that the slot has confirmed, before which nothing can be read.
func newRetracing(at position, confirmed lsn) *retracing {
	t := &retracing{from: max(at.last.commit, confirmed), to: at.lsn}
	if at.last.commit >= confirmed {
		t.awaited = at.last
	}
	t.done.Store(t.from >= t.to)
	return t
}

// confirmable is the position that the source may be told of.
func (c *capture) confirmable() []byte {
	if !c.retracing.done.Load() {
		return nil
	}
	return c.log.Durable()
}

// retrace takes a message of the stream, or nil. It leaves the one that ends the retracing to [capture.handle].
func (c *capture) retrace(message []byte) error {
	if message == nil {
		return c.wire.Load().conn.SetReadDeadline(time.Now().Add(tick))
	}
	t, r := c.retracing, reader{rest: message}
	var passed lsn
	switch r.byte() {
	case 'k':
		if t.open.xid == 0 {
			passed = lsn(r.uint64())
		}
	case 'w':
		r.skipPlaces()
		switch r.byte() {
		case 'B':
			t.open = r.begin()
			passed = t.open.commit
		case 'C':
			t.open, t.awaited = witness{}, t.awaited.unless(t.open)
		case 'R':
			// It isn't sent again, and the log may know a later name.
			rel := r.relation()
			rel.named, c.relations[rel.oid] = true, rel
		case 'I', 'U', 'D', 'T':
			if t.open != t.awaited {
				return c.wentBack(fmt.Sprintf("its transaction %d at %s isn't one that the log has, though the log has reached %s",
					t.open.xid, t.open.commit, t.to))
			}
		}
	}
	if r.err() != nil || passed < t.to {
		return r.err()
	}
	if t.awaited.xid != 0 {
		return c.wentBack(fmt.Sprintf("it lacks the transaction %d at %s, which the log has", t.awaited.xid, t.awaited.commit))
	}
	t.done.Store(true)
	return nil
}

// unless returns no witness once it has been seen.
func (w witness) unless(seen witness) witness {
	if w == seen {
		return witness{}
	}
	return w
}
