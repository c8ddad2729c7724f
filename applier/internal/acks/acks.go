// Package acks works out how far an event target has delivered, from acknowledgements that come in any order.
//
// A target puts the messages that it sends into groups, such as one request or one batch of the feed. A position
// counts as delivered once every group that has a message up to that position is acknowledged.
package acks

import (
	"sync"
	"sync/atomic"

	"rowrelay/schema"
)

// Feed is the part of a target's feed that a [Tracker] reports to.
type Feed interface {
	Delivered(position schema.Position)
	Stalled(err error)
}

// Tracker tells a feed how far the acknowledgements go without a gap, and what holds them up. Any goroutine may use it.
type Tracker struct {
	feed Feed

	mu sync.Mutex
	// The pending groups are a list, in the order in which they were opened. A broker's outage can make it long.
	oldest, newest *Group
	// failing counts the pending groups that have a failure.
	failing int
	// Every message up to reached is acknowledged or in a pending group. delivered is what the feed was last told.
	reached, delivered schema.Position
	closed             bool
}

// Group is some messages that count as delivered together. Its zero value is ready for [Tracker.Open].
type Group struct {
	// awaited counts the calls of Acknowledge that are still to come.
	awaited atomic.Int64

	// The tracker's mutex guards the rest.
	pending bool
	// from is the position just before its first message that isn't acknowledged.
	from schema.Position
	// partial says that from has moved since it was opened, and so may be past that of newer groups.
	partial bool
	// failure is the error of the last attempt to send it, if any.
	failure      error
	older, newer *Group
}

// Expect makes an open group wait for one more call of [Tracker.Acknowledge].
func (g *Group) Expect() { g.awaited.Add(1) }

// NewTracker returns a tracker with nothing pending.
func NewTracker(feed Feed) *Tracker { return &Tracker{feed: feed} }

// Open holds the delivered position at from, until the group has had one Acknowledge and one more for each Expect.
// Groups are opened in the order of their positions.
func (t *Tracker) Open(g *Group, from schema.Position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	*g = Group{pending: true, from: from, older: t.newest}
	g.awaited.Store(1)
	if t.newest == nil {
		t.oldest = g
	} else {
		t.newest.newer = g
	}
	t.newest = g
}

// Reach says that every message up to a position has been put into a group.
func (t *Tracker) Reach(position schema.Position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reached = position
	t.report(false)
}

// Acknowledge counts one acknowledgement. After a group's last, the tracker keeps no reference to it.
func (t *Tracker) Acknowledge(g *Group) {
	if g.awaited.Add(-1) == 0 {
		t.finish(g)
	}
}

func (t *Tracker) finish(g *Group) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.older == nil {
		t.oldest = g.newer
	} else {
		g.older.newer = g.newer
	}
	if g.newer == nil {
		t.newest = g.older
	} else {
		g.newer.older = g.older
	}
	g.pending = false
	g.older, g.newer = nil, nil
	recovered := t.clearFailure(g)
	t.report(recovered)
}

// AcknowledgeUpTo says that a group's messages are acknowledged up to a position, while the rest stays pending.
func (t *Tracker) AcknowledgeUpTo(g *Group, position schema.Position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g.from = position
	g.partial = true
	recovered := t.clearFailure(g)
	t.report(recovered)
}

// Fail shows why a group isn't getting through, until it does. It is ignored if the group has got through meanwhile.
func (t *Tracker) Fail(g *Group, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !g.pending || t.closed {
		return
	}
	if g.failure == nil {
		t.failing++
	}
	g.failure = err
	t.showFailure()
}

// Oldest returns the pending group that was opened first, or nil if there is none.
func (t *Tracker) Oldest() *Group {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.oldest
}

// Close makes sure that the feed hears nothing more, whatever acknowledgements are still on their way.
func (t *Tracker) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// clearFailure reports whether the group had one.
func (t *Tracker) clearFailure(g *Group) bool {
	if g.failure == nil {
		return false
	}
	g.failure = nil
	t.failing--
	return true
}

// report tells the feed the position if that has moved, or if there is a failure to take back.
func (t *Tracker) report(recovered bool) {
	position := t.position()
	if t.closed || position.Seq == 0 || position == t.delivered && !recovered {
		return
	}
	t.delivered = position
	t.feed.Delivered(position)
	t.showFailure() // Delivered has taken back that of any other group too
}

// position returns the lowest from of the pending groups. No group after the first that isn't partial can have a lower one.
func (t *Tracker) position() schema.Position {
	if t.oldest == nil {
		return t.reached
	}
	lowest := t.oldest.from
	for g := t.oldest; g.partial && g.newer != nil; g = g.newer {
		if isBefore(g.newer.from, lowest) {
			lowest = g.newer.from
		}
	}
	return lowest
}

func isBefore(a, b schema.Position) bool { return a.Seq < b.Seq || a.Seq == b.Seq && a.Part < b.Part }

// showFailure shows the failure of the oldest group that has one, so that the status doesn't jump between groups.
func (t *Tracker) showFailure() {
	if t.failing == 0 {
		return
	}
	g := t.oldest
	for g.failure == nil {
		g = g.newer
	}
	t.feed.Stalled(g.failure)
}
