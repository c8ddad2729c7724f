// Package display shows a log's records as people read them, and spells the commands that messages offer.
package display

import (
	"fmt"
	"strings"
	"time"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// shownValueSize is where a value is cut.
const shownValueSize = 4 << 10

// RowChange is a record as people read it.
type RowChange struct {
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	Op       string    `json:"op"`
	Table    string    `json:"table"`
	Key      string    `json:"key"`
	Columns  []string  `json:"columns"`
	// Before and After lack the values that the source left out.
	Before map[string]*string `json:"before"`
	After  map[string]*string `json:"after"`
}

var opNames = map[schema.Op]string{
	schema.Insert:   "insert",
	schema.Update:   "update",
	schema.Delete:   "delete",
	schema.Truncate: "truncate",
	schema.Cascade:  "cascade",
	schema.Read:     "copy",
	schema.Repair:   "repair",
}

// Change shows a record that has an origin, without its withheld and masked values.
func Change(r *schema.Record) RowChange {
	c := RowChange{
		Position: r.Seq,
		Time:     r.Origin.Time.UTC(),
		Op:       opNames[r.Op],
		Table:    r.Table.Name.String(),
		Key:      Key(r),
		Before:   showRow(r.Table, r.Before),
		After:    showRow(r.Table, r.After),
	}
	for _, column := range r.Table.Columns {
		if !column.Withheld {
			c.Columns = append(c.Columns, column.Name)
		}
	}
	return c
}

// Key shows the key of the row that a record changes.
func Key(r *schema.Record) string {
	switch {
	case r.After != nil:
		return codec.ShowKey(r.Table, r.After)
	case r.Before != nil:
		return codec.ShowKey(r.Table, r.Before)
	}
	return "(all rows)"
}

func showRow(table *schema.Table, row schema.Row) map[string]*string {
	if row == nil {
		return nil
	}
	shown := map[string]*string{}
	for i, v := range row.Values(nil) {
		column := table.Columns[i]
		if column.Withheld || v.State == schema.Absent {
			continue
		}
		switch {
		case column.Masked:
			shown[column.Name] = new(codec.Mask)
		case v.State == schema.Null:
			shown[column.Name] = nil
		default:
			shown[column.Name] = new(showValue(table, column, v.Data))
		}
	}
	return shown
}

func showValue(table *schema.Table, column schema.Column, data []byte) string {
	text := codec.Show(table.Engine, column.Type, data[:min(len(data), shownValueSize)])
	if len(data) <= shownValueSize {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(text, ""), len(data))
}
