// Package rowbuf bounds the memory of a row, for the stream and for copies alike.
package rowbuf

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// largestKept is the capacity above which a buffer isn't reused.
const largestKept = 1 << 20

// Recycle empties a buffer, and lets go of one that a large row has stretched. It never returns nil.
func Recycle(buffer schema.Row) schema.Row {
	if buffer == nil || cap(buffer) > largestKept {
		return make(schema.Row, 0, 1024)
	}
	return buffer[:0]
}

// CheckSize refuses a row that is larger than [replicator.MaxRowSize], by its table and key.
func CheckSize(def *schema.Table, row schema.Row) error {
	if len(row) <= replicator.MaxRowSize {
		return nil
	}
	return tooLarge(def, row)
}

func tooLarge(def *schema.Table, row schema.Row) error {
	shown := def.Key
	if shown == nil {
		shown = []int{0}
	}
	values := row.Values(nil)
	var key []string
	for _, at := range shown {
		data := values[at].Data
		key = append(key, fmt.Sprintf("%s = %q", def.Columns[at].Name, data[:min(len(data), 100)]))
	}
	cause := fmt.Errorf("the row of %s with %s takes %s, and the limit is %s",
		def.Name, strings.Join(key, ", "), humanize.IBytes(uint64(len(row))), humanize.IBytes(replicator.MaxRowSize))
	return fault.Refused(cause, "exclude its large column, or the table")
}
