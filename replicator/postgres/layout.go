package postgres

import (
	"bytes"
	"slices"

	"rowrelay/schema"
)

// layout turns a relation's tuples into the rows of one definition.
type layout struct {
	table *table
	def   *schema.Table
	// sources has the tuple position of each column, or -1 for one that a formula computes.
	sources  []int
	formulas []boundFormula
	// required are the columns that are defined as NOT NULL, and are sent.
	required []int
	// inOldKey says for each tuple position whether an old key has its value.
	inOldKey []bool

	// A type can change with no relation message. Enums are checked value by
	// value. With opaque types, each transaction is checked against the catalog.
	catalog   *catalog
	enums     []enumColumn
	opaque    bool
	checkedIn *schema.Origin
}

type enumColumn struct {
	source int
	array  bool
	labels map[string]bool
}

func newLayout(t *table, b *binding) *layout {
	l := &layout{table: t, def: t.def, catalog: b.catalog}
	for at, column := range t.def.Columns {
		noted := t.note.column(int16(column.ID))
		source := slices.Index(b.numbers, noted.Number)
		l.sources = append(l.sources, source)
		if source < 0 {
			l.formulas = append(l.formulas, noted.Formula.bind(at, b.numbers))
		} else if !column.Nullable {
			l.required = append(l.required, at)
		}
		element := column.Type
		if element.Kind == schema.Array {
			element = *element.Element
		}
		if element.Kind != schema.Enum || source < 0 {
			l.opaque = l.opaque || len(noted.Facts) > 0
			continue
		}
		enum := enumColumn{source: source, array: column.Type.Kind == schema.Array, labels: map[string]bool{}}
		for _, label := range element.Labels {
			enum.labels[label] = true
		}
		l.enums = append(l.enums, enum)
	}
	for j, column := range b.rel.columns {
		inKey := slices.ContainsFunc(t.def.Key, func(at int) bool { return l.sources[at] == j })
		l.inOldKey = append(l.inOldKey, inKey || column.key && b.rel.replicaIdentity != 'f')
	}
	return l
}

// knowsLabels reports whether a tuple's enum values are all defined. An array
// with a label that needs quotes counts as unknown, and leaves certain false.
func (l *layout) knowsLabels(tuple []schema.Value) (known, certain bool) {
	known, certain = true, true
	for _, enum := range l.enums {
		if len(tuple) == 0 || tuple[enum.source].State != schema.Present {
			continue
		}
		data := tuple[enum.source].Data
		if !enum.array {
			if !enum.labels[string(data)] {
				return false, true
			}
			continue
		}
		if bytes.ContainsAny(data, `"[`) {
			known, certain = false, false
			continue
		}
		for label := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '{' || r == '}' || r == ',' }) {
			if !enum.labels[string(label)] && string(label) != "NULL" {
				return false, true
			}
		}
	}
	return known, certain
}

// appendRow leaves computed columns absent.
func (l *layout) appendRow(row schema.Row, tuple []schema.Value) schema.Row {
	for _, source := range l.sources {
		if source < 0 {
			row = row.AppendAbsent()
		} else {
			row = row.Append(tuple[source])
		}
	}
	return row
}
