package cascade

import (
	"fmt"
	"slices"

	"rowrelay/schema"
)

// reported is which targets have been told of a table's gap.
type reported int

const (
	// toOthers are those that don't get the copy under way.
	toOthers reported = iota + 1
	toAll
)

// giveUp reports all that an action may change, and forgets it.
func (w *walk) giveUp(a action, why string) error {
	return w.lose(append(a.below(), a.child.ID), w.reason(a, why))
}

// reportUnread is for an action on a table that is being copied into the index. The targets that get
// this copy have the same rows as the index. Others have more, and so do the tables below it.
func (w *walk) reportUnread(a action, copyBegin uint64) error {
	reason := w.reason(a, "it was being copied")
	if w.reported[a.child.ID] < toOthers {
		if err := w.host.Report(Gap{Tables: []schema.TableID{a.child.ID}, Since: copyBegin, Reason: reason}); err != nil {
			return err
		}
		w.reported[a.child.ID] = toOthers
	}
	return w.lose(a.below(), reason)
}

func (w *walk) reason(a action, why string) string {
	return fmt.Sprintf("the rows that a foreign key's cascade changed in %s can't be told, since %s", a.child.Name, why)
}

// lose reports before it forgets, so that a crash in between loses no gap.
func (w *walk) lose(tables []schema.TableID, reason string) error {
	news := slices.DeleteFunc(slices.Clone(tables), func(id schema.TableID) bool { return w.reported[id] == toAll })
	if len(news) > 0 {
		if err := w.host.Report(Gap{Tables: news, Since: w.cause.Seq, Reason: reason}); err != nil {
			return err
		}
	}
	for _, id := range tables {
		w.reported[id] = toAll
		if err := w.forget(id); err != nil {
			return err
		}
	}
	return nil
}

// below returns the tables that an action may go on to.
func (a action) below() (tables []schema.TableID) {
	type way struct {
		link    *link
		deletes bool
	}
	seen := map[way]bool{}
	for queue := []action{a}; len(queue) > 0; queue = queue[1:] {
		for _, l := range queue[0].child.children {
			next, acts := l.follow(queue[0].set)
			if !acts || seen[way{l, next.set == nil}] {
				continue
			}
			seen[way{l, next.set == nil}] = true
			// Another way to the same foreign key may change its other columns.
			for _, at := range l.childColumns {
				if next.set != nil {
					next.set[at] = schema.Value{State: schema.Null}
				}
			}
			queue = append(queue, next)
			tables = append(tables, l.child.ID)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}
