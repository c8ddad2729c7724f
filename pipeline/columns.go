package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// undefinedColumns returns the columns that the source's server shows of a table, and that its definition lacks.
// They count only if the definition is still the same afterwards.
func (v *verification) undefinedColumns(ctx context.Context, table *schema.Table) ([]string, error) {
	look := func() ([]string, error) {
		shown, err := v.capture.slicer.Columns(ctx, table)
		if err != nil {
			return nil, fmt.Errorf("read the source: %w", err)
		}
		return slices.DeleteFunc(shown, func(name string) bool { return isDefined(table, name) }), nil
	}
	before, err := look()
	if err != nil || len(before) == 0 {
		return nil, err
	}
	// The log may be yet to learn of such a column, or that it is excluded.
	if _, err := v.pipeline.awaitHead(ctx); err != nil {
		return nil, err
	}
	after, err := look()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(before, after) && len(after) > 0 {
		return nil, errRedefined
	}
	return after, nil
}

func isDefined(table *schema.Table, name string) bool {
	return slices.ContainsFunc(table.Columns, func(column schema.Column) bool {
		return column.Name == name || codec.For(table.Engine).FoldsColumnNames() && strings.EqualFold(column.Name, name)
	})
}

// lackColumns notes columns of the source's that the target doesn't get.
func (c *comparison) lackColumns(reason string, names []string) {
	c.missingColumns, c.lacking = names, reason+": "+strings.Join(names, ", ")
}
