package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"rowrelay/internal/connlimit"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

const (
	// retryAfter is how long the stream runs before a busy table is tried again.
	retryAfter = 100 * time.Millisecond
	warnAfter  = 10 * time.Second
	// refusedPause is how long it runs after the server has had no connection for a copy.
	refusedPause = 3 * time.Second
	refusedKey   = "copy refused"
)

// copier decides when to copy the wanted tables, and which ones together.
type copier struct {
	*capture
	locker locker
	// viewers share each snapshot. Only the first is needed.
	viewers      []*viewer
	refusedUntil time.Time

	// goal is a head to reach first, so that a snapshot isn't open for long.
	goal binlog.Point
	// waits are for the tables that have been tried in vain.
	waits map[schema.TableID]wait
	// begun says that rows have been copied since no table was last wanted.
	begun bool
}

type wait struct {
	since, until time.Time
	attempts     int
}

func newCopier(c *capture) *copier {
	return &copier{capture: c, locker: locker{server: c.server, readers: c.readers, denied: map[string]bool{}}, waits: map[schema.TableID]wait{}}
}

func (c *copier) close() {
	c.closeViewers()
	c.begun, c.goal = false, binlog.Point{}
}

func (c *copier) closeViewers() {
	c.locker.close()
	for _, v := range c.viewers {
		v.Close()
	}
	c.viewers = nil
	c.readers.Release()
}

// openViewers opens those for a copy of so many tables, or as many as the server has to spare. It
// opens none while a slice has the turn, or while the server is full: the stream goes on meanwhile.
func (c *copier) openViewers(ctx context.Context, tables int) error {
	if time.Now().Before(c.refusedUntil) || !c.readers.Reserve(ctx) {
		return nil
	}
	for len(c.viewers) == 0 || len(c.viewers) < min(replicator.Readers(tables), c.readers.Spare()) {
		v, err := openViewer(ctx, c.server)
		if err == nil {
			c.viewers = append(c.viewers, v)
			continue
		}
		c.readers.Failed(err)
		if len(c.viewers) > 0 {
			break
		}
		if !connlimit.IsRefusal(err) {
			return err
		}
		c.readers.Release()
		c.refusedUntil = time.Now().Add(refusedPause)
		c.log.Warn(refusedKey, "a copy can't start, and is tried again: "+err.Error())
		return nil
	}
	c.log.Warn(refusedKey, "")
	return nil
}

// attend makes one attempt at a copy if one is due, and reports whether it copied.
func (c *copier) attend(ctx context.Context) (copied bool, err error) {
	wanted := slices.Sorted(slices.Values(c.log.Wanted()))
	for id := range c.waits {
		if !slices.Contains(wanted, id) {
			delete(c.waits, id)
			c.log.Warn(waitKey(id), "")
		}
	}
	if len(c.log.uncopied) > 0 {
		maps.DeleteFunc(c.log.uncopied, func(id schema.TableID, _ bool) bool {
			_, found := slices.BinarySearch(wanted, id)
			return !found
		})
	}
	if len(wanted) == 0 {
		if !c.refusedUntil.IsZero() {
			c.refusedUntil = time.Time{}
			c.log.Warn(refusedKey, "")
		}
		c.close()
		return false, nil
	}
	// A snapshot that is between two attempts gives way to the slices.
	if c.viewers != nil && c.readers.IsAwaited() {
		c.closeViewers()
	}
	due := c.due(wanted)
	if len(due) == 0 {
		if c.viewers == nil {
			c.readers.Release()
		}
		return false, nil
	}
	if c.goal.File == "" {
		if c.goal, err = c.head(ctx); err != nil {
			return false, err
		}
	}
	if !c.reached(&c.goal) {
		return false, nil
	}
	r, err := c.choose(ctx, due)
	if err != nil {
		return false, err
	}
	defer r.close()
	if c.viewers == nil && r.how != bySlices {
		if err := c.openViewers(ctx, len(due)); err != nil || c.viewers == nil {
			return false, err
		}
	}
	if err := r.run(ctx); err != nil {
		return false, err
	}
	for _, table := range r.chosen {
		if id := table.Definition.ID; !slices.Contains(r.copied, id) {
			c.postpone(table)
		}
	}
	for _, v := range c.viewers {
		if err := v.Exec("ROLLBACK"); err != nil {
			return false, err
		}
	}
	return len(r.copied) > 0, nil
}

func (c *copier) due(wanted []schema.TableID) (due []*history.Table) {
	now := time.Now()
	for _, id := range wanted {
		if table := c.history.ByID(id); table != nil && !now.Before(c.waits[id].until) {
			due = append(due, table)
		}
	}
	// Those that have been tried go last, so that they don't hold up the others.
	slices.SortStableFunc(due, func(a, b *history.Table) int {
		return c.waits[a.Definition.ID].until.Compare(c.waits[b.Definition.ID].until)
	})
	return due
}

func waitKey(id schema.TableID) string { return fmt.Sprint("copy ", id) }

func (c *copier) postpone(table *history.Table) {
	id, now := table.Definition.ID, time.Now()
	waited, tried := c.waits[id]
	if !tried {
		waited.since = now
	}
	waited.until = now.Add(retryAfter)
	waited.attempts++
	if c.waits[id] = waited; now.Sub(waited.since) < warnAfter {
		return
	}
	c.log.Warn(waitKey(id), c.describeWait(table))
	if waited.attempts%32 == 0 {
		c.locker.forgetDenials()
	}
}
