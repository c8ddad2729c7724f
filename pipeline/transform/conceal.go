package transform

import (
	"rowrelay/internal/codec"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Concealer applies the present exclusions and masks to records that were logged before those were set.
// One goroutine at a time may use it.
type Concealer struct {
	filter replicator.Filter
	// marked has the concealed form of each definition, and excluded says of those whether the whole table is.
	marked   map[*schema.Table]*schema.Table
	excluded map[*schema.Table]bool
}

// NewConcealer goes by a filter's exclusions and its Conceal.
func NewConcealer(filter replicator.Filter) *Concealer {
	return &Concealer{filter: filter, marked: map[*schema.Table]*schema.Table{}, excluded: map[*schema.Table]bool{}}
}

// Conceal gives a record a definition in which the columns that must not be shown are marked.
func (c *Concealer) Conceal(record *schema.Record) {
	logged := record.Table
	if c.marked[logged] == nil {
		c.mark(logged)
	}
	record.Table = c.marked[logged]
}

func (c *Concealer) mark(logged *schema.Table) {
	table := logged.Clone()
	filter := c.filter
	if filter.Conceal != nil {
		filter.Conceal(table)
	}
	filter.FoldsColumns = codec.For(table.Engine).FoldsColumnNames()
	isExcluded := filter.ExcludesTable(table.Name)
	for i, column := range logged.Columns {
		shown := &table.Columns[i]
		shown.Withheld = shown.Withheld || column.Withheld || filter.Excludes(table.Name, column.Name)
		shown.Masked = shown.Masked || shown.Withheld || isExcluded
	}
	c.marked[logged] = table
	c.excluded[table] = isExcluded
}

// Exclude is the [Stage] that conceals each record, and leaves out the rows of excluded tables.
func (c *Concealer) Exclude(records []schema.Record) ([]schema.Record, error) {
	kept := records[:0]
	for _, r := range records {
		if r.Op != schema.Commit {
			c.Conceal(&r)
		}
		hasRows := r.Before != nil || r.After != nil
		if !hasRows || !c.excluded[r.Table] {
			kept = append(kept, r)
		}
	}
	return kept, nil
}
