package rowbatch

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// Upgrade restates a record in a later definition. It is for the rows that came
// before a Define in their transaction, where the Define had to be applied first.
func Upgrade(record *schema.Record, to *schema.Table) (*schema.Record, error) {
	if !carriesOver(record.Table, to) {
		return nil, failure.NeedsCopy("a transaction changed both its rows and their key or types", to.ID)
	}
	upgraded := *record
	upgraded.Table = to
	upgraded.Before = restate(record, record.Before, to)
	upgraded.After = restate(record, record.After, to)
	return &upgraded, nil
}

// carriesOver reports whether a later definition has the same key, and writes the values of each old column the same.
func carriesOver(from, to *schema.Table) bool {
	isRetyped := func(column schema.Column) bool {
		p := from.Position(column.ID)
		return p >= 0 && !sameForm(from.Columns[p].Type, column.Type)
	}
	return from.Version < to.Version && slices.Equal(layout.KeyIDs(from), layout.KeyIDs(to)) && !slices.ContainsFunc(to.Columns, isRetyped)
}

// sameForm reports whether a value of one type is written the same in the other.
func sameForm(a, b schema.Type) bool {
	widened := a.Kind == b.Kind && (a.Kind == schema.Int || a.Kind == schema.Text && a.Base != "bpchar" && b.Base != "bpchar")
	return a.Charset == b.Charset && (a.Native == b.Native || widened)
}

func restate(record *schema.Record, row schema.Row, to *schema.Table) (restated schema.Row) {
	if row == nil {
		return nil
	}
	values := row.Values(nil)
	for _, column := range to.Columns {
		p := record.Table.Position(column.ID)
		switch {
		case p >= 0:
			restated = restated.Append(values[p])
		case record.Op == schema.Cascade:
			restated = restated.AppendAbsent()
		case column.Backfill != nil:
			restated = restated.Append(*column.Backfill)
		default:
			restated = restated.AppendNull()
		}
	}
	return restated
}
