package rowimage

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// TooLarge returns the fault of a row that has more than [replicator.MaxRowSize] bytes.
func TooLarge(table *schema.Table, row schema.Row) error {
	values := row.Values(nil)
	key := make([]string, len(table.Key))
	for i, at := range table.Key {
		key[i] = fmt.Sprintf("%s=%.100q", table.Columns[at].Name, values[at].Data)
	}
	which := "a row of " + table.Name.String()
	if len(key) > 0 {
		which = fmt.Sprintf("the row of %s with %s", table.Name, strings.Join(key, ", "))
	}
	return fault.Refused(
		fmt.Errorf("%s has %s, over the limit of %s", which, humanize.IBytes(uint64(len(row))), humanize.IBytes(replicator.MaxRowSize)),
		"exclude the table or its large column")
}
