package http

import (
	"bytes"
	"hash/crc32"
	"slices"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// spansKeys reports whether a record must keep its place among the events of all keys.
func spansKeys(record *schema.Record, eventCount int) bool {
	switch record.Op {
	case schema.Truncate:
		return true
	case schema.Define, schema.CopyBegin: // the key, or the table that a name stands for, may change
		return true
	case schema.Read: // receivers take the marks as a copy's bounds
		return record.Edge != 0
	default: // a key change, whose new row may inherit values from the old one
		return eventCount > 1
	}
}

// hashKey is equal for rows that the source takes for the same, and the same in every run.
func hashKey(table *schema.Table, row []schema.Value) uint32 {
	hash := uint32(table.ID)
	// A receiver goes by the primary key, which old rows may lack if the stream goes by another.
	if len(table.PrimaryKey) > 0 && !slices.Equal(table.PrimaryKey, table.Key) {
		return hash
	}
	for _, i := range table.Key {
		if hasOneSpelling(table.Engine, &table.Columns[i].Type) {
			// Padding doesn't count, and that of UTF-16 has zero bytes.
			hash = crc32.Update(hash, crc32.IEEETable, bytes.TrimRight(row[i].Data, " \x00"))
		}
	}
	return hash
}

// hasOneSpelling reports whether equal values are equal bytes, unlike 1.0 and 1.00, or 'a' and 'A' in most collations.
func hasOneSpelling(engine schema.Engine, t *schema.Type) bool {
	switch t.Kind {
	case schema.Int, schema.Year, schema.Bool, schema.UUID, schema.Bytes, schema.Bits, schema.Enum,
		schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ:
		return true
	case schema.Decimal:
		return t.Precision > 0
	case schema.Text:
		return codec.For(engine).ComparesTextByBytes(t)
	default:
		return false
	}
}
