package cascade

import (
	"bytes"
	"fmt"

	"rowrelay/schema"
)

// partsSize is how many bytes of an expansion make a batch.
const partsSize = 64 << 10

// addPart adds a row's change to the expansion of the record that is being applied. Without new values it is a deletion.
func (x *Index) addPart(cause *schema.Record, table *schema.Table, before, after []schema.Value) {
	record := *cause
	record.Table = table
	record.Before, record.After = rowOf(before), rowOf(after)
	record.Op = schema.Update
	if after == nil {
		record.Op = schema.Delete
	}
	x.parts.Append(&record)
	x.state.Parts++
	x.expanded = max(x.expanded, cause.Seq)
	if x.parts.Size() >= partsSize {
		x.cutParts()
	}
}

// cutParts stores the parts that have gathered, under the number of the last.
func (x *Index) cutParts() {
	if x.parts.Size() > 0 {
		batch, _ := x.parts.Cut(nil)
		x.buffer.put(x.host.Keys.expansion(x.state.Position+1)+number(x.state.Parts), batch)
	}
}

func rowOf(values []schema.Value) (r schema.Row) {
	for _, value := range values {
		r = r.Append(value)
	}
	return r
}

// Expansion visits the changes that a Cascade record stands for, from the one after a part on, until visit returns false.
func (x *Index) Expansion(seq, afterPart uint64, definitions schema.Definitions, visit func(schema.Record) bool) error {
	var damage error
	prefix := x.host.Keys.expansion(seq)
	err := x.host.Store.Scan(prefix, prefix+number(afterPart+1), func(key string, batch []byte) bool {
		records, err := schema.Decode(nil, bytes.Clone(batch), seq, definitions)
		if err != nil {
			damage = err
			return false
		}
		before := numberAt(key[len(prefix):]) - uint64(len(records))
		for i, record := range records {
			record.Seq = seq
			record.Part = before + uint64(i) + 1
			if record.Part > afterPart && !visit(record) {
				return false
			}
		}
		return true
	})
	if err == nil {
		err = damage
	}
	if err != nil {
		return fmt.Errorf("read the cascade of record %d: %w", seq, err)
	}
	return nil
}

// NeedsSweep reports whether there may be expansions of the records up to one.
func (x *Index) NeedsSweep(through uint64) bool { return x.swept < min(through, x.expanded) }

// Sweep deletes the expansions of the records up to one, which the log has forgotten.
func (x *Index) Sweep(through uint64) error {
	if !x.NeedsSweep(through) {
		return nil
	}
	keys := x.host.Keys
	err := x.buffer.each(keys.expansions(), keys.expansion(x.swept+1), keys.expansion(through+1), func(batch item) error {
		x.buffer.delete(batch.key)
		return x.spill()
	})
	x.swept = through
	return err
}
