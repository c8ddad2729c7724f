package history

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

// describe drafts a table's definition from the catalog alone. old is nil for a new table.
func (h *History) describe(cat *catalog.Catalog, current *catalog.Table, old *Table) (*Table, error) {
	t := h.newDraft(current.OID, current.Name)
	t.describeStorage(current)
	t.note.Attributes = int16(len(current.Attributes))
	if old != nil {
		t.note.Complete = old.note.Complete
	}
	if old != nil && t.def.InsertsOnly {
		t.note.Changes = old.note.Changes
	}
	if h.first != nil && h.first.catalog == cat {
		if earlier := h.first.earlier.Table(current.OID); earlier != nil {
			t.note.Complete = earlier.Published.ID
		}
	}
	for i := range current.Attributes {
		a := &current.Attributes[i]
		if a.Dropped {
			continue
		}
		noted := noteColumn{Number: a.Number, Name: a.Name, Type: a.Type.OID, Stamp: a.Stamp, Unsent: !current.Published.Sends(a)}
		noted.Excluded = h.exclusionOf(old, current.Class, a.Number, exclusion.Origin{Table: current.Name, Column: a.Name})
		if noted.Excluded == nil && current.Published.Lists(a.Number) {
			noted.Facts = columnFacts(cat, a)
			noted.Formula = formulaOf(current, a)
			t.def.Columns = append(t.def.Columns, describeColumn(cat, current.Class, a, old))
			t.def.Types = cat.AppendUserTypes(t.def.Types, a.Type.OID)
		}
		t.note.Columns = append(t.note.Columns, noted)
	}
	// Unless updates and deletes are streamed, a key's value may come twice.
	if current.Published.NeedsIdentity() {
		if err := t.setKey(current.Key, h.rules); err != nil {
			return nil, err
		}
	}
	t.def.PrimaryKey = t.positions(current.PrimaryKey().Columns)
	for _, i := range current.Indexes {
		described := schema.Index{Name: i.Name}
		for _, number := range i.Columns {
			described.Columns = append(described.Columns, schema.ColumnID(number))
		}
		t.addIndex(described)
	}
	return t, nil
}

// describeStorage gives a draft all that isn't about its columns.
func (t *Table) describeStorage(current *catalog.Table) {
	t.def.InsertsOnly = current.Published.IsPartial()
	t.note.Published = current.Published.ID
	t.note.Partitioned = current.Partitioned
	t.note.Full = current.Full
	t.note.PrimaryIndex = current.PrimaryKey().OID
	t.note.Members = map[uint32]noteMember{}
	for _, member := range current.Members {
		t.note.Members[member.OID] = noteMember{File: member.File, AttachedBy: member.AttachedBy}
	}
}

// exclusionOf returns why an attribute is kept out, or nil. Its name is from a relation message or from its class.
// Both the old table and the class may be nil.
func (h *History) exclusionOf(old *Table, now *catalog.Class, number int16, name exclusion.Origin) *exclusion.Origin {
	if origin := now.Exclusion(number); origin != nil {
		return origin
	}
	if a := now.Live(number); a != nil && h.rules.Spares(now.Name, a.Name) {
		return nil
	}
	// It may have had a name that was excluded only between two catalogs.
	if old != nil {
		known := old.note.column(number)
		if known != nil && known.Excluded != nil && !known.Doubted && h.rules.Holds(*known.Excluded) {
			return known.Excluded
		}
	}
	return h.rules.OriginOf(nil, name.Table, name.Column)
}

// columnFacts is [catalog.Catalog.Facts] for a column. A virtual one's values also depend on its expression.
func columnFacts(cat *catalog.Catalog, a *catalog.Attribute) []string {
	facts := cat.Facts(a.Type.OID)
	if a.Virtual {
		facts = append(facts, fmt.Sprint("expression ", a.ExpressionOID))
	}
	return facts
}

func describeColumn(cat *catalog.Catalog, c *catalog.Class, a *catalog.Attribute, old *Table) schema.Column {
	column := schema.Column{ID: schema.ColumnID(a.Number), Name: a.Name, Type: cat.Describe(a.Type), Nullable: !a.NotNull}
	column.Type.Collation = a.Collation.String()
	if a.Collation.Namespace == "pg_catalog" {
		column.Type.Collation = a.Collation.Local
	}
	hasDefault := !a.IsGenerated() && a.Expression != "" && !strings.HasPrefix(a.Expression, "NULL::")
	if hasDefault {
		column.Default = constantDefault(a, column.Type.Kind)
	}
	column.ComputedDefault = hasDefault && column.Default == nil || a.Identity
	if known := old.column(a.Number); known != nil {
		column.Backfill = known.Backfill
	} else if old != nil {
		column.Backfill, _ = backfill(c, a.Name, &old.note)
	}
	return column
}

// backfill is what a new column holds in the rows that were there before it, and whether all partitions agree on that.
func backfill(c *catalog.Class, name string, old *note) (value *schema.Value, agreed bool) {
	var values []*string
	for _, member := range c.Family() {
		_, wasMember := old.Members[member.OID]
		if a := member.Named(name); a != nil && wasMember && !member.Partitioned {
			values = append(values, a.Missing)
		}
	}
	values = slices.CompactFunc(values, func(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b })
	if len(values) == 1 && values[0] != nil {
		value = &schema.Value{Data: []byte(*values[0])}
	}
	return value, len(values) <= 1
}

var (
	quotedConstant = regexp.MustCompile(`(?s)^'((?:[^']|'')*)'::((?:[\w .\[\]]|"[^"]*"|\([\d,]+\))+)$`)
	plainNumber    = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	typeModifier   = regexp.MustCompile(`\([\d,]+\)`)
)

// bareType returns a type's spelling without its modifier and its outer quotes.
func bareType(spelling string) string {
	return strings.Trim(typeModifier.ReplaceAllString(spelling, ""), `"`)
}

// constantDefault returns the value of a default that is a literal of the column's own type, or else nil.
func constantDefault(a *catalog.Attribute, kind schema.Kind) *schema.Value {
	text := a.Expression
	var literalType string
	if match := quotedConstant.FindStringSubmatch(text); match != nil {
		text = strings.ReplaceAll(match[1], "''", "'")
		literalType = bareType(match[2])
	}
	var fits bool
	switch kind {
	case schema.Bool:
		if text == "true" || text == "false" {
			return &schema.Value{Data: []byte(text[:1])}
		}
	case schema.Int:
		fits = plainNumber.MatchString(text) && !strings.Contains(text, ".")
	case schema.Decimal, schema.Float32, schema.Float64:
		fits = plainNumber.MatchString(text)
	case schema.Text:
		fits = slices.Contains([]string{"text", "character varying", "bpchar"}, literalType)
	}
	if fits || literalType != "" && literalType == bareType(a.Type.Spelling) {
		return &schema.Value{Data: []byte(text)}
	}
	return nil
}
