package debezium

import (
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/property"
	"rowrelay/schema"
)

// columnRules choose and mask columns, which they know as namespace.table.column. Keys are never filtered or masked.
type columnRules struct {
	includes func(column string) bool
	masks    []mask
	keys     []keyRule
}

type keyRule struct {
	table   *regexp.Regexp
	columns []*regexp.Regexp
}

func readColumnRules(r property.Reader) columnRules {
	rules := columnRules{includes: r.Selection("column"), masks: readMasks(r)}
	const keys = "message.key.columns"
	for rule := range strings.SplitSeq(r.Text(keys), ";") {
		colon := strings.LastIndexByte(rule, ':')
		if colon < 0 {
			if strings.TrimSpace(rule) != "" {
				r.Fail(keys, "write it like schema.table:column,column;schema.other:column")
			}
			continue
		}
		key := keyRule{table: r.Compile(keys, "(?i)"+strings.TrimSpace(rule[:colon]))}
		for name := range strings.SplitSeq(rule[colon+1:], ",") {
			key.columns = append(key.columns, r.Compile(keys, "(?i)"+strings.TrimSpace(name)))
		}
		rules.keys = append(rules.keys, key)
	}
	return rules
}

// keyPositions returns the columns of a table's message key: those that the rules name, or else the table's own key.
func (r *columnRules) keyPositions(definition *schema.Table) (positions []int) {
	for _, rule := range r.keys {
		if !rule.table.MatchString(definition.Name.String()) {
			continue
		}
		for _, name := range rule.columns {
			for position, column := range definition.Columns {
				if name.MatchString(column.Name) && !slices.Contains(positions, position) {
					positions = append(positions, position)
				}
			}
		}
	}
	switch {
	case positions != nil:
		return positions
	case definition.PrimaryKey != nil:
		return definition.PrimaryKey
	}
	return definition.Key
}

// Conceal marks the columns whose values no message has, and those whose values a message's row doesn't have in clear.
func (f *Format) Conceal(definition *schema.Table) {
	inKey := f.columns.keyPositions(definition)
	// Schema changes are messages too, and have every column's default.
	of := connectors[definition.Engine]
	showsDefaults := of != nil && of.SchemaChanges != nil
	for i := range definition.Columns {
		c := &definition.Columns[i]
		full := definition.Name.String() + "." + c.Name
		included := f.columns.includes(full)
		c.Withheld = !included && !slices.Contains(inKey, i)
		c.Masked = !included || f.columns.maskOf(full) != nil
		if c.Withheld && !showsDefaults {
			c.Default = nil
			c.Backfill = nil
		}
	}
}

// maskOf returns the first mask for a column, or nil.
func (r *columnRules) maskOf(column string) *mask {
	for i := range r.masks {
		if r.masks[i].columns.Match(column) {
			return &r.masks[i]
		}
	}
	return nil
}
