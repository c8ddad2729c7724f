package litetypes

import (
	"regexp"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/schema"
)

// DetailsQuery asks whether the table is STRICT.
func (Target) DetailsQuery(table schema.Name, columns []typemap.Existing) string {
	if len(columns) == 0 {
		return ""
	}
	return "SELECT 1 FROM pragma_table_list(" + typemap.QuoteString(table.Local) + ") WHERE strict"
}

// WithDetails notes whether the table is STRICT.
func (t Target) WithDetails(rows [][]string) typemap.Target {
	t.strictTable = len(rows) > 0
	return t
}

// WithStrict notes whether substitutes are refused.
func (t Target) WithStrict(strict bool) typemap.Target {
	t.strict = strict
	return t
}

func (t Target) rules() translate.Rules {
	return translate.Rules{Strict: t.strict, IgnoresLengths: true}
}

var binaryName = regexp.MustCompile(`BLOB|BINARY|BYTEA`)

// usersType goes by what a declared type says that the column is for. Its affinity says only what the engine does to a value.
func usersType(declared string) *family.Type {
	name, length, _ := typemap.SplitType(strings.ToUpper(declared))
	of := schema.Type{Kind: schema.Decimal, Length: max(length, 0)}
	switch {
	case binaryName.MatchString(name):
		of.Kind = schema.Bytes
	case strings.Contains(name, "JSON"):
		of.Kind = schema.JSON
	case affinityOf(name) == textAffinity:
		of.Kind = schema.Text
	case name == "" || name == "ANY":
		of.Kind = schema.Other
	}
	return family.New(of, "")
}

// translations has the sources whose text isn't their value in a column of some family.
// Any other value is stored as in a column that rowrelay makes, since SQLite's columns hold all.
var translations = map[family.Set]family.Set{
	family.Numbers:   family.BitStrings,
	family.Texts:     family.UUIDs,
	family.Binaries:  family.BitStrings | family.UUIDs | family.Addresses | family.MACs | family.Vectors | family.Shapes,
	family.Documents: family.Booleans | family.BitStrings | family.Sets | family.Arrays | family.Hstores,
}

// Adopt starts from rowrelay's own mapping, and allows for the column's affinity.
func (t Target) Adopt(table *schema.Table, position int, existing typemap.Existing) (typemap.Column, error) {
	c, err := mapColumn(table, position, existing.Name)
	if err != nil {
		return typemap.Column{}, err
	}
	err = t.adopt(&c, existing.Type)
	c.declared = existing.Type
	return translate.Result(c.done(), existing, err)
}

func (t Target) adopt(c *column, declared string) error {
	from, into := translate.Source(&c.Column), usersType(declared)
	if t.strictTable && into.Is(family.Opaque) {
		return nil
	}
	keepsText := from.Is(family.Shapes) && from.Kind != schema.Geometry && translate.IsGeometric(from.Name)
	if from.Is(translations[into.Family]) && !keepsText || t.strictTable {
		if err := t.translate(c, from, into); err != nil {
			return err
		}
	}
	if c.form != bytesForm {
		t.allowForAffinity(c, from, into, affinityOf(declared))
	}
	return t.rules().Finish(&c.Column, from, into)
}

func (t Target) translate(c *column, from, into *family.Type) error {
	c.Convert = nil
	c.Substitute = ""
	isBytes := from.Is(family.Binaries) || from.Kind == schema.Geometry || from.Kind == schema.Vector
	if into.Is(family.Texts) && !from.Is(family.UUIDs) && !isBytes {
		return c.decode()
	}
	c.Identity = false
	err := t.rules().Start(&c.Column, from, into)
	c.Translated = from.Family != into.Family
	switch {
	case into.Is(family.Binaries) && (!from.Is(family.UUIDs) || into.Length != translate.UUIDLength || t.strictTable):
		c.form = bytesForm
	case into.Is(family.Numbers) && from.Is(family.BitStrings):
		c.form = numberForm
	case into.Is(family.Texts | family.Documents):
		c.form = textForm
	}
	return err
}

// allowForAffinity adds the steps that mark or refuse what the column would alter. c.declared is still rowrelay's own type.
func (t Target) allowForAffinity(c *column, from, into *family.Type, affinity affinity) {
	if affinity == noAffinity {
		return
	}
	if affinity == textAffinity {
		c.form = textForm // SQLite would print a REAL with 15 digits
		return
	}
	source := &c.source.Type
	if affinity == numericAffinity && t.strictTable {
		c.form = numberForm
		c.LooseKey = from.Is(family.Texts)
		translate.Then(&c.Column, typemap.Chain(coerce.Digits(source), coerce.Integer(source, &schema.Type{Base: "bigint"})))
		return
	}
	if affinity == numericAffinity && c.declared == "INTEGER" {
		return
	}
	if t.strictTable {
		translate.Then(&c.Column, typemap.Chain(coerce.Number(coerce.Untyped), typemap.Checked(isNotNaN, coerce.ErrNotNumber)))
	}
	kind := source.Kind
	if from.Is(family.BitStrings) && into.Is(family.Numbers) || from.Is(family.Numbers) && kind == schema.Other {
		kind = schema.Int
	}
	translate.Then(&c.Column, fitAffinity(affinity, kind))
	// The JSON of a list or a boolean never reads as a number.
	becomesJSON := into.Is(family.Documents) && c.Translated
	c.LooseKey = !typemap.IsNumber(kind) && !becomesJSON
	if affinity == realAffinity && !c.LooseKey {
		c.form = floatForm
	}
}

func isNotNaN(raw []byte) bool { return string(raw) != "NaN" }

// KeepsRows counts only on a numeric affinity to make one value of two spellings.
func (Target) KeepsRows(from, to *typemap.Column, existing typemap.Existing) bool {
	into := usersType(existing.Type)
	return translate.KeepsRows(from, to, into, into.Is(family.Numbers) && typemap.IsNumber(from.Source.Kind))
}

// WasSpelled allows for an earlier release that translated nothing here.
func (t Target) WasSpelled(own *typemap.Column, existing typemap.Existing) bool {
	return t.rules().WasSpelled(translate.Source(own), usersType(existing.Type), translations)
}

// HoldAlike compares the declared types.
func (Target) HoldAlike(a, b typemap.Existing) bool { return a.Type == b.Type }

// Wider is rowrelay's own type, since a column holds any value that it has already.
func (Target) Wider(own *typemap.Column, _ typemap.Existing) string { return own.Type }

// InUnicode changes nothing, since no column has a character set of its own.
func (Target) InUnicode(existing typemap.Existing) (_ typemap.Existing, differs bool) {
	return existing, false
}

// Replacement has no clauses: no statement changes a column's type.
func (Target) Replacement(*typemap.Column, typemap.Existing, bool) (columnType string, clauses []string) {
	return "ANY", nil
}
