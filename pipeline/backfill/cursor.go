package backfill

import (
	"errors"
	"fmt"
	"slices"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// cursor is how far a copy in key order has come. It is stored with the rows that it counts.
type cursor struct {
	Table schema.TableID `json:"table"`
	// Begin is the copy's first record, and Order sums up what the order of its keys depends on.
	Begin uint64 `json:"begin"`
	Order string `json:"order"`
	// After is the key of the last row, and Done says that no row follows it.
	After schema.Row `json:"after,omitempty"`
	Done  bool       `json:"through,omitempty"`
	Rows  int64      `json:"rows"`

	// rereads are the keys of rows that the targets may lack though the cursor has passed them, each with the record
	// that caused it. A row that moves to another key without all its values can't be made from its change.
	rereads map[string]uint64
	// busyTurns counts the turns in a row in which the table changed too much.
	busyTurns int

	// These belong to the worker whose turn it is: the rows to ask for at once, and the turns in a row that failed.
	limit, failures int
}

// reread is how each of a cursor's rereads is stored.
type reread struct {
	Table schema.TableID `json:"table"`
	Key   schema.Row     `json:"key"`
}

// cursors has the cursors of the copies under way, and what has yet to be stored of them.
type cursors struct {
	keys    state.Keys
	byTable map[schema.TableID]*cursor
	// begun are the cursors that the open transaction began, and moved all that have to be written.
	begun []*cursor
	moved map[*cursor]bool
	// unstored are further keys to write or, with a nil value, to delete.
	unstored map[string][]byte
	keyer    keyer
}

func loadCursors(s *state.State) (*cursors, error) {
	stored, cursorErr := kv.List[cursor](s.Store(), s.Keys().Cursors())
	rereads, rereadErr := kv.List[reread](s.Store(), s.Keys().Rereads())
	if err := errors.Join(cursorErr, rereadErr); err != nil {
		return nil, err
	}
	all := &cursors{keys: s.Keys(), byTable: map[schema.TableID]*cursor{}, moved: map[*cursor]bool{}, unstored: map[string][]byte{}}
	for _, c := range stored {
		c.rereads = map[string]uint64{}
		all.byTable[c.Table] = &c
	}
	for _, r := range rereads {
		all.byTable[r.Table].rereads[string(r.Key)] = 0
	}
	return all, nil
}

func (all *cursors) begin(table *schema.Table, seq uint64) {
	c := &cursor{Table: table.ID, Begin: seq, Order: orderOf(table), rereads: map[string]uint64{}}
	all.byTable[table.ID] = c
	all.begun = append(all.begun, c)
	all.moved[c] = true
}

// drop reports whether the table had a cursor.
func (all *cursors) drop(id schema.TableID) bool {
	c := all.byTable[id]
	if c == nil {
		return false
	}
	for key := range c.rereads {
		all.dropReread(c, key)
	}
	all.unstored[all.keys.Cursor(id)] = nil
	delete(all.byTable, id)
	delete(all.moved, c)
	return true
}

// movePast moves a table's cursor, if it has one, past a copied row.
func (all *cursors) movePast(r *schema.Record) {
	c := all.byTable[r.Table.ID]
	if c == nil || r.Edge&schema.Reread != 0 {
		return
	}
	c.After = append(c.After[:0], all.keyer.of(r.Table, r.After)...)
	c.Rows++
	all.moved[c] = true
}

func (all *cursors) addReread(c *cursor, key schema.Row, seq uint64) {
	c.rereads[string(key)] = seq
	all.unstored[all.keys.Reread(c.Table, string(key))] = kv.Encode(reread{Table: c.Table, Key: key})
}

func (all *cursors) dropReread(c *cursor, key string) {
	delete(c.rereads, key)
	all.unstored[all.keys.Reread(c.Table, key)] = nil
}

// takeBegun returns those that the open transaction has begun, and hasn't dropped again.
func (all *cursors) takeBegun() []*cursor {
	begun := slices.DeleteFunc(all.begun, func(c *cursor) bool { return all.byTable[c.Table] != c })
	all.begun = nil
	return begun
}

// takeUnstored returns all keys that have changed since its last call.
func (all *cursors) takeUnstored() map[string][]byte {
	if len(all.moved)+len(all.unstored) == 0 {
		return nil
	}
	unstored := all.unstored
	for c := range all.moved {
		unstored[all.keys.Cursor(c.Table)] = kv.Encode(c)
	}
	clear(all.moved)
	all.unstored = map[string][]byte{}
	return unstored
}

func orderOf(table *schema.Table) (order string) {
	for _, at := range table.Key {
		t := table.Columns[at].Type
		// Any two integer types order the same values alike, and so do texts of any length.
		if t.Kind == schema.Int || t.Kind == schema.Text && t.Base != "char" && t.Base != "bpchar" {
			t.Native = ""
		}
		traits := append([]string{string(t.Kind), t.Native, t.Charset, t.Collation}, t.Labels...)
		order += fmt.Sprintf("%d %q ", table.Columns[at].ID, traits)
	}
	return order
}

// KeyOf returns a new row of only the values of a row's key.
func KeyOf(table *schema.Table, row schema.Row) schema.Row { return new(keyer).of(table, row) }

// keyer finds rows' keys without allocating. A key is valid until the next.
type keyer struct {
	values []schema.Value
	key    schema.Row
}

func (k *keyer) of(table *schema.Table, row schema.Row) schema.Row {
	k.values = row.Values(k.values[:0])
	k.key = k.key[:0].AppendKey(table, k.values)
	return k.key
}
