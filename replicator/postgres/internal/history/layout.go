package history

import (
	"bytes"
	"slices"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

// Layout turns a relation's tuples into the rows of one definition.
type Layout struct {
	table *Table
	def   *schema.Table
	// sources has the tuple position of each column, or -1 for one that is computed.
	sources  []int
	computed []Computed
	// required are the columns that are defined as NOT NULL, and are sent.
	required []int
	// inOldKey says for each tuple position whether an old key has its value.
	inOldKey []bool

	// A type can change with no relation message. Enums are checked value by value. With other
	// such types the layout is opaque, and each transaction's catalog is compared with the layout's.
	catalog   *catalog.Catalog
	enums     []enumColumn
	opaque    bool
	checkedIn *schema.Origin
}

type enumColumn struct {
	source int
	array  bool
	labels map[string]bool
}

func newLayout(t *Table, b *binding) *Layout {
	l := &Layout{table: t, def: t.def, catalog: b.view.Catalog}
	for at, column := range t.def.Columns {
		noted := t.note.column(int16(column.ID))
		source := slices.Index(b.numbers, noted.Number)
		l.sources = append(l.sources, source)
		if source < 0 {
			l.computed = append(l.computed, noted.Formula.bind(at, b.numbers))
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
	for j, column := range b.rel.Columns {
		inKey := slices.ContainsFunc(t.def.Key, func(at int) bool { return l.sources[at] == j })
		l.inOldKey = append(l.inOldKey, inKey || b.rel.IsInKey(column))
	}
	return l
}

// Table returns the one that the rows belong to.
func (l *Layout) Table() *Table { return l.table }

// Definition returns the one that the rows follow.
func (l *Layout) Definition() *schema.Table { return l.def }

// Computed returns the columns that [Layout.AppendRow] leaves absent, or nil.
func (l *Layout) Computed() []Computed { return l.computed }

// AppendRow appends a tuple's values, in the order of the definition.
func (l *Layout) AppendRow(row schema.Row, tuple []schema.Value) schema.Row {
	for _, source := range l.sources {
		if source < 0 {
			row = row.AppendAbsent()
		} else {
			row = row.Append(tuple[source])
		}
	}
	return row
}

// labelCheck says whether a definition has the enum labels of some values. A higher one is worse.
type labelCheck int

const (
	labelsKnown labelCheck = iota
	// labelsUnsure is for an array with quotes or bounds, which isn't parsed.
	labelsUnsure
	labelMissing
)

func (l *Layout) checkLabels(change *pgoutput.Change) labelCheck {
	worst := labelsKnown
	for _, enum := range l.enums {
		worst = max(worst, enum.check(change.New), enum.check(change.Old))
	}
	return worst
}

func (e enumColumn) check(tuple []schema.Value) labelCheck {
	if len(tuple) == 0 || tuple[e.source].State != schema.Present {
		return labelsKnown
	}
	data := tuple[e.source].Data
	if !e.array {
		if !e.labels[string(data)] {
			return labelMissing
		}
		return labelsKnown
	}
	if bytes.ContainsAny(data, `"[`) {
		return labelsUnsure
	}
	for label := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '{' || r == '}' || r == ',' }) {
		if !e.labels[string(label)] && string(label) != "NULL" {
			return labelMissing
		}
	}
	return labelsKnown
}
