package history

import (
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// IsPack reports whether a column is the one in which another pipeline keeps the values of a wide table's virtual columns.
// It is never mirrored: those columns have the same values, and it would carry the ones that are excluded or masked.
func IsPack(base, comment string) bool { return base == "longblob" && comment == lineage.Mark }

// omits reports whether a column is left out of its table's definition.
func (h *History) omits(table schema.Name, c *column) bool {
	return c.Pack || h.Excludes(table, c.Name)
}
