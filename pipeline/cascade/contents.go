package cascade

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"rowrelay/schema"
)

// contents says what the index has of a table. Every row that it has is true.
type contents struct {
	Layout layout `json:"layout"`
	// Complete says that it has all rows. Until then it has those that the copy under way has brought, or that have changed since.
	Complete bool `json:"complete,omitempty"`
	// Copy is the CopyBegin record of the copy under way, or 0. The rows that are stored meanwhile carry it.
	Copy uint64 `json:"copy,omitempty"`
}

// layout is what a table's stored rows depend on.
type layout struct {
	Identity []schema.ColumnID               `json:"identity"`
	Columns  map[schema.ColumnID]schema.Type `json:"columns"`
	Lookups  []string                        `json:"lookups"`
	// LastColumn is the table's newest. A column that is added later has its Backfill in the rows that lack it.
	LastColumn schema.ColumnID `json:"last_column"`
}

// serves reports whether rows that were stored in this layout have all that another needs, in the same form.
func (l layout) serves(next layout) bool {
	for id, now := range next.Columns {
		was, kept := l.Columns[id]
		if kept && !keepsForm(was, now) || !kept && id <= l.LastColumn {
			return false
		}
	}
	return slices.Equal(l.Identity, next.Identity)
}

// keepsForm reports whether a change of a column's type leaves the bytes of its values as they are.
func keepsForm(was, now schema.Type) bool {
	switch {
	case was.Kind != now.Kind || was.Scale != now.Scale:
		return false
	case was.Kind == schema.Text:
		widened := now.Charset == "utf8mb4" && slices.Contains([]string{"ascii", "utf8", "utf8mb3"}, was.Charset)
		return (was.Charset == now.Charset || widened) && (now.Base != "char" || was.Base == "char")
	case was.Kind == schema.Enum || was.Kind == schema.Set:
		return len(was.Labels) <= len(now.Labels) && slices.Equal(was.Labels, now.Labels[:len(was.Labels)])
	case was.Kind == schema.Bytes:
		return now.Base != "binary" || was.Native == now.Native
	case was.Kind == schema.Bits:
		return was.Length == now.Length
	}
	return true
}

func (x *Index) setContents(id schema.TableID, held contents) {
	encoded, _ := json.Marshal(held) // this type can't fail
	x.contents[id] = &held
	x.buffer.put(x.host.Keys.contents(id), encoded)
}

// forget deletes all that the index has of a table.
func (x *Index) forget(id schema.TableID) error {
	if x.contents[id] == nil {
		return nil
	}
	delete(x.contents, id)
	x.buffer.delete(x.host.Keys.contents(id))
	return x.save(x.host.Keys.table(id))
}

// adapt brings a table's rows into line with its definition, or else forgets them.
func (x *Index) adapt(id schema.TableID) error {
	t := x.tables[id]
	held := *x.contents[id]
	if t == nil {
		return x.forget(id)
	}
	was, now := held.Layout, t.layout()
	now.LastColumn = max(now.LastColumn, was.LastColumn)
	if reflect.DeepEqual(was, now) {
		return nil
	}
	empty, err := x.isEmpty(t)
	if err != nil {
		return err
	}
	// A column that is dropped or excluded must not stay behind.
	shrunk := false
	for column := range was.Columns {
		_, kept := now.Columns[column]
		shrunk = shrunk || !kept
	}
	if !empty && !was.serves(now) {
		return x.forget(id)
	}
	if !empty && (shrunk || !slices.Equal(was.Lookups, now.Lookups)) {
		if err := x.rewrite(t); err != nil {
			return err
		}
	}
	held.Layout = now
	x.setContents(id, held)
	return nil
}

var errFound = errors.New("found")

func (x *Index) isEmpty(t *table) (bool, error) {
	err := x.buffer.each(t.rowPrefix(), "", "", func(item) error { return errFound })
	if errors.Is(err, errFound) {
		return false, nil
	}
	return true, err
}

// rewrite stores a table's rows again, with the columns and lookups that it has now.
func (x *Index) rewrite(t *table) error {
	if err := x.save(t.lookupPrefix()); err != nil {
		return err
	}
	return x.eachRow(t, func(r *row) { x.put(t, r) })
}

func (x *Index) eachRow(t *table, visit func(*row)) error {
	return x.buffer.each(t.rowPrefix(), "", "", func(one item) error {
		visit(t.decode(one.key[len(t.rowPrefix()):], one.value))
		return x.spill()
	})
}

// beginCopy lets a complete table go on answering for the targets that don't get the copy. Duplicates
// can't be told from a row that is read again, but a table without a key is copied with no change in between.
func (x *Index) beginCopy(t *table, seq uint64) error {
	held := x.contents[t.ID]
	complete := held != nil && held.Complete && len(t.Key) > 0
	if !complete {
		if err := x.forget(t.ID); err != nil {
			return err
		}
	}
	delete(x.reported, t.ID)
	x.setContents(t.ID, contents{Layout: t.layout(), Complete: complete, Copy: seq})
	return nil
}

// endCopy drops the rows that the copy didn't bring. There are such only if they were deleted behind the binlog's back.
func (x *Index) endCopy(t *table) error {
	held := *x.contents[t.ID]
	if held.Copy == 0 {
		return nil
	}
	if held.Complete {
		err := x.eachRow(t, func(r *row) {
			if r.copy != held.Copy {
				x.remove(t, r)
			}
		})
		if err != nil {
			return err
		}
	}
	held.Complete = true
	held.Copy = 0
	x.setContents(t.ID, held)
	return nil
}
