package pipeline

import (
	"slices"
	"time"

	"rowrelay/schema"
)

// snapshotPatience is how long a first copy waits for one snapshot of its tables before it goes by slices.
const snapshotPatience = 15 * time.Second

// Wanted leaves out the tables whose turn hasn't come.
func (c *capture) Wanted() (wanted []schema.TableID) {
	l := c.ledger
	l.read(func() { wanted = slices.Clone(l.wanted) })
	return slices.DeleteFunc(wanted, func(id schema.TableID) bool {
		// A new copy would start again for the targets that are getting one.
		if c.bookmarks[id] != nil && l.isUnderWay(id) {
			return true
		}
		// A target can't pass a cascade on through a table of which it has only a part.
		return !c.inOneSnapshot && slices.ContainsFunc(c.ancestorsOf(c.latest(id)), func(id schema.TableID) (awaited bool) {
			l.read(func() { awaited = l.awaitsRows(id) })
			ancestor := c.latest(id)
			return awaited && ancestor.ForeignKeys != nil && c.canSlice(ancestor)
		})
	})
}

func (c *capture) Chunked(id schema.TableID) bool {
	return !c.inOneSnapshot && c.canSlice(c.latest(id))
}

func (c *capture) canSlice(table *schema.Table) bool {
	return table != nil && !table.Dropped && c.slicer != nil && !c.unsliced[table.ID] && c.slicer.Sorts(table) && !slices.Contains(c.ancestorsOf(table), table.ID)
}

// noteStreaming ends the wait for one snapshot, once that is over or seems not to come.
func (c *capture) noteStreaming() {
	if !c.inOneSnapshot {
		return
	}
	if c.streamingSince.IsZero() {
		c.streamingSince = time.Now()
	}
	c.inOneSnapshot = len(c.Wanted()) > 0 && time.Since(c.streamingSince) < snapshotPatience
}

// isUnderWay reports whether some target is getting a copy of a table.
func (l *ledger) isUnderWay(table schema.TableID) (underWay bool) {
	l.read(func() {
		for name := range l.targets {
			underWay = underWay || l.replicas[replicaKey{name, table}].underWay()
		}
	})
	return underWay
}

// isCopying reports whether the source has tables left to read.
func (l *ledger) isCopying() (copying bool) {
	l.read(func() { copying = l.copying })
	return copying
}
