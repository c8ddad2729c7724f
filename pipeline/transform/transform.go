// Package transform filters and reshapes records between the source and whoever sees them: the log, a target, or a person.
package transform

import (
	"slices"

	"rowrelay/schema"
)

// Stage is a step of a target's feed. It may change and reuse the records that it is given, but not their tables or rows.
type Stage func(records []schema.Record) ([]schema.Record, error)

// Withhold returns a record without the values of its table's withheld columns, which must not enter the log.
func Withhold(record *schema.Record) *schema.Record {
	columns := record.Table.Columns
	if !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Withheld }) {
		return record
	}
	blank := func(row schema.Row) (blanked schema.Row) {
		for i, v := range row.Values(nil) {
			if columns[i].Withheld && v.State == schema.Present {
				v = schema.Value{State: schema.Null}
			}
			blanked = blanked.Append(v)
		}
		return blanked
	}
	bare := *record
	bare.Before = blank(record.Before)
	bare.After = blank(record.After)
	return &bare
}
