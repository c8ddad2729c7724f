package cascade

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// row is one that the index has. It is stored as uvarints for copy and count, and then the id and the value of each kept column.
type row struct {
	key string
	// values has one for each of the table's columns. Those that aren't kept may be absent.
	values []schema.Value
	// copy is the table's [contents.Copy] when the row was last stored.
	copy uint64
	// count is above 1 for equal rows, or duplicates, in a table without a key.
	count uint64
}

// longestKey is the length from which a row is known by a digest.
const longestKey = 64

func keyOf(columns []int, values []schema.Value) string {
	key := make(schema.Row, 0, longestKey)
	for _, at := range columns {
		key = key.Append(values[at])
	}
	if len(key) < longestKey {
		return string(key)
	}
	// The first byte says "absent", which no key's first value is.
	digest := sha256.Sum256(key)
	return string(append(key[:0].AppendAbsent(), digest[:]...))
}

func (t *table) encode(r *row) []byte {
	encoded := make([]byte, 0, 32)
	encoded = binary.AppendUvarint(encoded, r.copy)
	encoded = binary.AppendUvarint(encoded, r.count)
	for _, at := range t.kept {
		encoded = binary.AppendUvarint(encoded, uint64(t.Columns[at].ID))
		encoded = schema.Row(encoded).Append(r.values[at])
	}
	return encoded
}

func (t *table) decode(key string, encoded []byte) *row {
	fields := binread.New(encoded)
	r := &row{key: key, values: absent(len(t.Columns))}
	r.copy = fields.Uvarint()
	r.count = fields.Uvarint()
	for _, at := range t.kept {
		r.values[at] = schema.Value{State: schema.Null}
		if backfill := t.Columns[at].Backfill; backfill != nil {
			r.values[at] = *backfill
		}
	}
	for fields.Len() > 0 {
		at, kept := t.positions[schema.ColumnID(fields.Uvarint())]
		value, rest := schema.Row(fields.Rest()).Next()
		if kept {
			r.values[at] = value
		}
		fields = binread.New(rest)
	}
	return r
}

func absent(count int) []schema.Value {
	return slices.Repeat([]schema.Value{{State: schema.Absent}}, count)
}

func isSame(a, b schema.Value) bool { return a.State == b.State && bytes.Equal(a.Data, b.Data) }

// overlay returns the values of top, and those of under where these are absent.
func overlay(under, top []schema.Value) []schema.Value {
	values := slices.Clone(top)
	for at, value := range values {
		if value.State == schema.Absent {
			values[at] = under[at]
		}
	}
	return values
}

// find returns nil if the index doesn't have the row.
func (x *Index) find(t *table, key string) (*row, error) {
	encoded, err := x.buffer.get(t.rowPrefix() + key)
	if encoded == nil || err != nil {
		return nil, err
	}
	return t.decode(key, encoded), nil
}

func (x *Index) put(t *table, r *row) {
	x.buffer.put(t.rowPrefix()+r.key, t.encode(r))
	for _, l := range t.lookups {
		if bucket, refers := l.bucket(r.values); refers {
			x.buffer.put(bucket+r.key, present)
		}
	}
}

// remove takes out a row, or one of its duplicates.
func (x *Index) remove(t *table, r *row) {
	if r.count > 1 {
		x.put(t, &row{key: r.key, values: r.values, copy: r.copy, count: r.count - 1})
		return
	}
	x.buffer.delete(t.rowPrefix() + r.key)
	for _, l := range t.lookups {
		if bucket, refers := l.bucket(r.values); refers {
			x.buffer.delete(bucket + r.key)
		}
	}
}

// add stores a row whose key no other has, or a duplicate.
func (x *Index) add(t *table, values []schema.Value) error {
	r := &row{key: keyOf(t.identity, values), values: values, copy: x.contents[t.ID].Copy, count: 1}
	if len(t.Key) == 0 {
		duplicate, err := x.find(t, r.key)
		if err != nil {
			return err
		}
		if duplicate != nil {
			r.count += duplicate.count
		}
	}
	x.put(t, r)
	return nil
}

// change applies an Insert, an Update, a Delete or a Read.
func (x *Index) change(t *table, record *schema.Record) error {
	before, after := record.Before.Values(nil), record.After.Values(nil)
	held := x.contents[t.ID]
	switch {
	// A first copy finds only rows that changes have brought since it began, and those are as it has them.
	case record.Op == schema.Insert, record.Op == schema.Read && !held.Complete:
		return x.add(t, after)
	case before == nil:
		before = after
	case after != nil && !slices.ContainsFunc(t.kept, func(at int) bool { return !isSame(before[at], after[at]) }):
		return nil
	}
	old, err := x.find(t, keyOf(t.identity, before))
	if err != nil {
		return err
	}
	if old != nil {
		x.remove(t, old)
	}
	if after == nil {
		return nil
	}
	if old != nil {
		after = overlay(old.values, after)
	}
	switch {
	case !slices.ContainsFunc(t.kept, func(at int) bool { return after[at].State == schema.Absent }):
		return x.add(t, after)
	case held.Complete: // and yet it lacked the row
		return x.forget(t.ID)
	}
	return nil // the copy has yet to bring it
}
