package deadletter

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// storedRecord is a dead letter's change. It has its own definition, since the log may forget that.
type storedRecord struct {
	Op     schema.Op      `json:"op"`
	Index  uint32         `json:"index"`
	Offset uint64         `json:"offset"`
	Table  *schema.Table  `json:"table"`
	Before schema.Row     `json:"before,omitempty"`
	After  schema.Row     `json:"after,omitempty"`
	Origin *schema.Origin `json:"origin"`
}

func (q *Queue) park(e *state.Edit, r *schema.Record, reply string) {
	parked := state.DeadLetter{
		Target:     q.options.ID,
		Seq:        r.Seq,
		Part:       r.Part,
		Table:      r.Table.ID,
		Rows:       rowDigests(r),
		KeyColumns: keyColumnsOf(r.Table),
		Error:      reply,
	}
	stored := storedRecord{Op: r.Op, Index: r.Index, Offset: r.Offset, Table: r.Table, Before: r.Before, After: r.After, Origin: r.Origin}
	e.PutDeadLetter(parked)
	e.Put(q.state.Keys().DeadLetterRecord(parked.Key()), kv.Encode(stored))
}

func (q *Queue) record(key state.DeadLetterKey) (schema.Record, error) {
	found, err := kv.List[storedRecord](q.state.Store(), q.state.Keys().DeadLetterRecord(key))
	if err != nil {
		return schema.Record{}, err
	}
	if len(found) != 1 {
		return schema.Record{}, fmt.Errorf("%w dead letter %d", state.ErrNotFound, key.Seq)
	}
	r := found[0]
	return schema.Record{
		Op:     r.Op,
		Index:  r.Index,
		Offset: r.Offset,
		Seq:    key.Seq,
		Table:  r.Table,
		Before: r.Before,
		After:  r.After,
		Origin: r.Origin,
	}, nil
}

// keyColumnsOf sums up what a row's digest is made from.
func keyColumnsOf(table *schema.Table) string {
	var columns []string
	for _, position := range table.Key {
		column := table.Columns[position]
		columns = append(columns, fmt.Sprint(column.ID, " ", column.Type.Native))
	}
	return fmt.Sprintf("%q", columns)
}

// rowDigests identify the row before and after a change: by its key, or by all its values if there is none.
func rowDigests(r *schema.Record) (digests []string) {
	for _, row := range []schema.Row{r.Before, r.After} {
		if row == nil {
			continue
		}
		if len(r.Table.Key) > 0 {
			row = schema.Row(nil).AppendKey(r.Table, row.Values(nil))
		}
		digests = append(digests, fmt.Sprintf("%.16x", sha256.Sum256(row)))
	}
	return slices.Compact(digests)
}
