package pipeline

import (
	"maps"
	"slices"

	"rowrelay/applier"
	"rowrelay/internal/codec"
)

// SubstitutesCure is for a strict target that holds substitutes from the time before it was strict.
const SubstitutesCure = `change those values at the source, or widen the target's columns and run "rowrelay verify --repair", or ` +
	applier.AllowSubstitutes

// ColumnSubstitutes counts the substitutes that a target holds in one column.
type ColumnSubstitutes struct {
	Column string `json:"column"`
	Count  int64  `json:"count"`
	// Key is that of one of the rows.
	Key string `json:"key"`
}

func (c *comparison) substitutes() []ColumnSubstitutes {
	all := []ColumnSubstitutes{}
	for _, position := range slices.Sorted(maps.Keys(c.outcome.Substitutes)) {
		found := c.outcome.Substitutes[position]
		all = append(all, ColumnSubstitutes{Column: c.table.Columns[position].Name, Count: found.Count, Key: codec.ShowKey(c.table, found.Row)})
	}
	return all
}

// HasOnlySubstitutes reports whether nothing else differs, so that a repair wouldn't help.
func (v Verified) HasOnlySubstitutes() bool {
	return v.Substitutes > 0 && v.Differences == 0
}
