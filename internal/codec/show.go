package codec

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// Mask is shown in place of the value of a masked column.
const Mask = "(masked)"

// Show returns a raw value as people would write it. It is for display, and need not be exact.
func Show(engine schema.Engine, t schema.Type, raw []byte) string { return For(engine).Show(&t, raw) }

// ShowKey names a source's row by its key, or by its first values if it has none.
func ShowKey(table *schema.Table, row schema.Row) string {
	return showKey(For(table.Engine), table, row)
}

// ShowTargetKey is ShowKey for a row that was read from a target, whose values are the target's text or bytes.
func ShowTargetKey(table *schema.Table, row schema.Row) string { return showKey(decoded{}, table, row) }

func showKey(codec Codec, table *schema.Table, row schema.Row) string {
	positions := table.Key
	if len(positions) == 0 {
		positions = []int{0, 1, 2}[:min(3, len(table.Columns))]
	}
	values := row.Values(nil)
	var parts []string
	for _, position := range positions {
		column := &table.Columns[position]
		parts = append(parts, column.Name+"="+showKeyPart(codec, column, values[position]))
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func showKeyPart(codec Codec, column *schema.Column, v schema.Value) string {
	const maxCharacters = 60
	if column.Masked {
		return Mask
	}
	if v.State != schema.Present {
		return "NULL"
	}
	text := codec.Show(&column.Type, v.Data[:min(len(v.Data), 4*maxCharacters)])
	if column.Type.Kind == schema.Int {
		return text
	}
	return fmt.Sprintf("%.*q", maxCharacters, text)
}
