package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"rowrelay/schema"
)

// maxRereads bounds the keys that one copy has to read again. Past it, the table is copied in one snapshot.
const maxRereads = 200_000

// bookmark is how far a copy in key order has come. It is written with the rows that it counts.
type bookmark struct {
	Table schema.TableID `json:"table"`
	// Begin is the copy's id, and Order what its order depends on.
	Begin uint64 `json:"begin"`
	Order string `json:"order"`
	// After is the key of the last row, and Through says that no row follows.
	After   schema.Row `json:"after,omitempty"`
	Through bool       `json:"through,omitempty"`
	Rows    int64      `json:"rows"`

	// rereads are the keys of rows that the targets may lack though their turn has passed, each
	// with the record that caused it. A row that moves with absent values can't be made from its change.
	rereads map[string]uint64
	// limit is the rows to ask for at once, and setbacks counts the turns in a row that came to nothing.
	limit, setbacks, failures int
}

// reread is how each of a bookmark's is stored.
type reread struct {
	Table schema.TableID `json:"table"`
	Key   schema.Row     `json:"key"`
}

func orderOf(table *schema.Table) (order string) {
	for _, at := range table.Key {
		t := table.Columns[at].Type
		// Any two integer types order the same values alike, and so do texts of any length.
		if t.Kind == schema.Int || t.Kind == schema.Text && t.Base != "char" && t.Base != "bpchar" {
			t.Native = ""
		}
		order += fmt.Sprintf("%d %q ", table.Columns[at].ID, append([]string{string(t.Kind), t.Native, t.Charset, t.Collation}, t.Labels...))
	}
	return order
}

// loadBookmarks takes up the copies that can go on, and asks for the other unfinished ones again.
func (c *capture) loadBookmarks() error {
	l := c.ledger
	bookmarks, bookmarkErr := list[bookmark](l.store, l.keys.bookmarks())
	rereads, rereadErr := list[reread](l.store, l.keys.rereads())
	if err := errors.Join(bookmarkErr, rereadErr); err != nil {
		return err
	}
	for i := range bookmarks {
		b := &bookmarks[i]
		b.rereads, c.bookmarks[b.Table] = map[string]uint64{}, b
		// The log may hold as many slices as a target should be behind.
		c.pipeline.progress.resume(b.Table, b.Rows).due.Store(c.committed.Load())
		c.turns.push(b)
	}
	for _, r := range rereads {
		c.bookmarks[r.Table].rereads[string(r.Key)] = 0
	}
	return l.update(c.ctx, func(e *edit) {
		for key, state := range l.replicas {
			if b := c.bookmarks[key.table]; state.underWay() && (b == nil || b.Begin != state.Begin) {
				e.want(l.targets[key.target], key.table, "its copy was interrupted")
			}
		}
	})
}

// beginBookmark starts one for a copy. At the commit it is dropped if the table can't be sliced.
func (c *capture) beginBookmark(begin *schema.Record, seq uint64) {
	table := begin.Table
	if c.dropBookmark(table.ID); len(table.Key) > 0 && begin.Edge&schema.Unsorted == 0 {
		b := &bookmark{Table: table.ID, Begin: seq, Order: orderOf(table), rereads: map[string]uint64{}}
		c.bookmarks[table.ID], c.begun = b, append(c.begun, b)
		c.moved[b] = true
	}
}

func (c *capture) dropBookmark(id schema.TableID) {
	b := c.bookmarks[id]
	if b == nil {
		return
	}
	for key := range b.rereads {
		c.dropReread(b, key)
	}
	c.notes[c.ledger.keys.bookmark(id)] = nil
	delete(c.bookmarks, id)
	delete(c.moved, b)
	c.spoilWindows(id)
}

func (c *capture) addReread(b *bookmark, key schema.Row, seq uint64) {
	b.rereads[string(key)] = seq
	c.notes[c.ledger.keys.reread(b.Table, string(key))], _ = json.Marshal(reread{b.Table, key})
}

func (c *capture) dropReread(b *bookmark, key string) {
	delete(b.rereads, key)
	c.notes[c.ledger.keys.reread(b.Table, key)] = nil
}

// noteBookmarks adds what has moved to the notes of the coming commit.
func (c *capture) noteBookmarks() {
	for id, reason := range c.abandoned {
		if table := c.latest(id); table != nil && !table.Dropped {
			c.pipeline.logger.Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, reason))
			c.effects = append(c.effects, func(e *edit) { e.restartCopy(id, reason) })
		}
	}
	clear(c.abandoned)
	for _, b := range c.begun {
		if c.bookmarks[b.Table] != b {
			continue
		}
		if c.canSlice(c.latest(b.Table)) {
			c.turns.push(b)
		} else {
			c.dropBookmark(b.Table)
		}
	}
	for b := range c.moved {
		c.notes[c.ledger.keys.bookmark(b.Table)], _ = json.Marshal(b)
	}
	c.begun = nil
	clear(c.moved)
}

// noteRead moves a bookmark past a copied row.
func (c *capture) noteRead(r *schema.Record) {
	if b := c.bookmarks[r.Table.ID]; b != nil && r.Edge&schema.Reread == 0 {
		b.After, b.Rows = append(b.After[:0], c.keys.of(r.Table, r.After)...), b.Rows+1
		c.moved[b] = true
	}
}

// noteChange looks for rows that move into the part of a table that has been copied.
func (c *capture) noteChange(r *schema.Record, seq uint64) {
	for _, w := range c.windows {
		w.note(r, seq)
	}
	if r.Op == schema.Cascade {
		c.noteCascade(r)
	}
	b := c.bookmarks[r.Table.ID]
	if b == nil || r.Op != schema.Update || r.Before == nil || r.After.IsWhole() {
		return
	}
	from := bytes.Clone(c.keys.of(r.Table, r.Before))
	_, lacking := b.rereads[string(from)]
	if to := c.keys.of(r.Table, r.After); !bytes.Equal(from, to) && (lacking || !b.Through) {
		if c.addReread(b, to, seq); len(b.rereads) > maxRereads {
			c.copyWhole(b, "many of its keys changed during its copy")
		}
	}
}

// noteCascade gives up the copies of tables whose keys a cascade may have changed.
func (c *capture) noteCascade(r *schema.Record) {
	if !slices.ContainsFunc(r.After.Values(nil), func(v schema.Value) bool { return v.State == schema.Present }) {
		return
	}
	for id, b := range c.bookmarks {
		table := c.latest(id)
		rekeys := table != nil && slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool {
			return key.OnUpdate != "" && slices.ContainsFunc(key.Columns, func(id schema.ColumnID) bool { return slices.Contains(table.Key, table.Position(id)) })
		})
		if rekeys && (id == r.Table.ID || slices.Contains(c.ancestorsOf(table), r.Table.ID)) {
			c.copyWhole(b, "a cascade changed its keys during its copy")
		}
	}
}

func (c *capture) copyWhole(b *bookmark, reason string) {
	c.unsliced[b.Table] = true
	c.abandon(b, reason)
}

// abandon gives a copy up at the next commit. Its targets get a new one.
func (c *capture) abandon(b *bookmark, reason string) {
	c.dropBookmark(b.Table)
	c.abandoned[b.Table] = reason
}

func (e *edit) restartCopy(table schema.TableID, reason string) {
	for name, target := range e.ledger.targets {
		if e.ledger.replicas[replicaKey{name, table}].underWay() {
			e.want(target, table, reason)
		}
	}
}
