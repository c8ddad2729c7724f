package pgtypes

import (
	"cmp"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/schema"
)

// compound is a domain, an enum, a composite, a range or a multirange of the target's.
type compound struct {
	// form is pg_type's typtype.
	form string
	// parts are a domain's base, a composite's fields, a range's subtype or a multirange's range. An enum has its labels.
	parts []string
}

// DetailsQuery asks for the compounds that the table's columns are made of.
func (t Target) DetailsQuery(table schema.Name, columns []typemap.Existing) string {
	if !slices.ContainsFunc(columns, mayBeCompound) {
		return ""
	}
	return compoundsQuery(t.qualified(table))
}

func mayBeCompound(existing typemap.Existing) bool {
	of := typeOf(existing)
	if of.Element != nil {
		of = *of.Element
	}
	return of.Kind == schema.Other
}

// compoundsQuery takes a table's quoted name. It gives a row for each part of each compound: its name, its form and the part.
func compoundsQuery(table string) string {
	const live = "attnum > 0 AND NOT attisdropped"
	// pg_range has rngmultitypid only from version 14 on.
	return `WITH RECURSIVE part(whole, n, type, mod) AS (
		SELECT 0::oid, attnum::int, atttypid, atttypmod FROM pg_attribute
		WHERE attrelid = to_regclass(` + typemap.QuoteString(table) + `) AND ` + live + `
		UNION SELECT t.oid, below.* FROM part JOIN pg_type t ON t.oid = part.type, LATERAL (
			SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
			UNION ALL SELECT 0, t.typelem, -1 WHERE t.typtype = 'b' AND t.typcategory = 'A'
			UNION ALL SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND ` + live + `
			UNION ALL SELECT 0, rngsubtype, -1 FROM pg_range WHERE rngtypid = t.oid
			UNION ALL SELECT 0, rngtypid, -1 FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text) AS below)
		SELECT name, form, part FROM (
			SELECT format_type(whole, NULL), typtype::text, format_type(type, mod), n::real
			FROM part JOIN pg_type ON oid = whole WHERE typtype <> 'b'
			UNION ALL SELECT format_type(enumtypid, NULL), 'e', enumlabel::text, enumsortorder
			FROM pg_enum WHERE enumtypid IN (SELECT type FROM part)) AS parts(name, form, part, n) ORDER BY name, n`
}

// WithDetails notes the compounds.
func (t Target) WithDetails(rows [][]string) typemap.Target {
	t.compounds = map[string]compound{}
	for _, row := range rows {
		name := row[0]
		t.compounds[name] = compound{form: row[1], parts: append(t.compounds[name].parts, row[2])}
	}
	return t
}

// WithStrict notes whether substitutes are refused.
func (t Target) WithStrict(strict bool) typemap.Target {
	t.strict = strict
	return t
}

func (t Target) rules() translate.Rules {
	return translate.Rules{Strict: t.strict, ReadsTextAsBits: true}
}

// usersType looks below domains, and gives their kinds to the types that only the catalog or their names tell.
func (t Target) usersType(of schema.Type) *family.Type {
	compound := t.compounds[of.Native]
	s := family.New(of, localTypeOf(of.Native).name)
	switch {
	case compound.form == "d":
		return t.usersType(ParseType(compound.parts[0]))
	case compound.form == "e":
		s.Kind = schema.Enum
		s.Family = family.Enums
		s.Labels = compound.parts
	case compound.form == "m":
		s.Family = family.Multiranges
		s.Parts = t.usersType(ParseType(compound.parts[0])).Parts
	case compound.form == "r":
		s.Family = family.Ranges
		s.Parts = []family.Set{t.usersType(ParseType(compound.parts[0])).Family}
	case compound.form == "c":
		s.Family = family.Composites
		for _, part := range compound.parts {
			s.Parts = append(s.Parts, t.usersType(ParseType(part)).Family)
		}
	case of.Kind == schema.Other && s.Name == "citext":
		s.Kind = schema.Text
		s.Family = family.Texts
	case of.Kind == schema.Other && s.Is(family.Numbers):
		s.Kind = schema.Int
		s.Unsigned = true
	}
	return s
}

// Adopt keeps rowrelay's own mapping for a column of that very type.
func (t Target) Adopt(table *schema.Table, position int, existing typemap.Existing) (typemap.Column, error) {
	c, err := t.mapColumn(table, position, existing.Name)
	if err != nil {
		return typemap.Column{}, err
	}
	if into := typeOf(existing); into.Native != c.cast {
		err = t.adopt(&c, into)
	}
	c.Type = existing.Type
	return translate.Result(c.done(), existing, err)
}

func (t Target) adopt(c *column, declared schema.Type) error {
	from, into := translate.Source(&c.Column), t.usersType(declared)
	c.Column = translate.Restart(&c.Column, from, into)
	c.storage = storage{source: c.source, family: into.Family, cast: uncutType(&declared), plainEqual: hasPlainEqual(declared.Kind)}
	rules := t.rules()
	if into.Is(family.Arrays) {
		t.addElementRules(&rules, c.source, *into.Element)
	}
	if err := rules.Start(&c.Column, from, into); err != nil {
		return err
	}
	isForeign := c.source.Engine != schema.Postgres
	switch {
	case into.Is(family.Binaries):
		c.Convert = typemap.Chain(c.Convert, bytesAsBytea)
	case isForeign && from.Is(family.Dates) && into.Is(family.Dates):
		c.calendarDates()
	case c.Convert != nil && (isForeign || from.Is(family.Binaries|family.Documents)):
		c.Convert = c.withoutNUL(c.Convert)
		c.Substitute = cmp.Or(c.Substitute, nulSubstitute)
	}
	fitter := t.newFitter(c.source)
	translate.Then(&c.Column, fitter.fit(&c.source.Type, into))
	if fitter.opaque != "" {
		c.Substitute = "what the type " + fitter.opaque + " makes of a value stands for it, and may be rounded"
	}
	c.LooseKey = mayMergeValues(from, into)
	if t.strict && fitter.opaque == into.Native {
		return translate.ErrNoValue
	}
	return rules.Finish(&c.Column, from, into)
}

// addElementRules has each element of an array converted as a column of its type would be.
func (t Target) addElementRules(rules *translate.Rules, source *typemap.Source, into schema.Type) {
	wanted := t.usersType(into)
	rules.ElementFamily = wanted.Family
	rules.Element = func(element schema.Type) (typemap.Column, string, error) {
		// Whatever the source, an array's text has its elements as PostgreSQL prints them.
		each := newColumn("", &typemap.Source{Type: element, Engine: schema.Postgres, UserTypes: source.UserTypes})
		err := t.adopt(&each, into)
		return each.Column, wanted.Name, err
	}
}

// mayMergeValues reports whether a column may take two of a source's values for one.
func mayMergeValues(from, into *family.Type) bool {
	ignoresPaddingOrCase := into.Name == "character" || into.Name == "citext" && from.Name != "citext"
	// Like text, these may spell one document in two ways. Values of other types each become their own document.
	rereads := into.Name == "jsonb" && from.Is(family.Binaries|family.Documents)
	return translate.Respells(from, into) || rereads || ignoresPaddingOrCase && from.Is(family.Written|family.Sets|family.Binaries)
}

// KeepsRows follows the common rules.
func (t Target) KeepsRows(from, to *typemap.Column, existing typemap.Existing) bool {
	into := t.usersType(typeOf(existing))
	return translate.KeepsRows(from, to, into, into.Is(translate.Normalizing))
}

// WasSpelled follows the common rules.
func (t Target) WasSpelled(own *typemap.Column, existing typemap.Existing) bool {
	return t.rules().WasSpelled(translate.Source(own), t.usersType(typeOf(existing)), translate.SpelledEarlier)
}

// HoldAlike compares the catalog's spellings, of which each type has one.
func (Target) HoldAlike(a, b typemap.Existing) bool { return a.Type == b.Type }

var widening = typemap.Widening{Decimal: "numeric", MaxDigits: 1000, HoldsText: func(_, _ schema.Type) bool { return true }}

// Wider follows the common rules.
func (Target) Wider(own *typemap.Column, existing typemap.Existing) string {
	return widening.Wider(ParseType(own.Type), typeOf(existing))
}

// InUnicode changes nothing, since no column has a character set of its own.
func (Target) InUnicode(existing typemap.Existing) (_ typemap.Existing, differs bool) {
	return existing, false
}

// Replacement also drops the column's default, which the new type may not take.
func (t Target) Replacement(own *typemap.Column, existing typemap.Existing, hasRows bool) (columnType string, clauses []string) {
	name := t.Quote(existing.Name)
	using := "CAST(" + name + " AS text)"
	switch {
	case hasRows && (own.Source.Kind == schema.Bytes || own.Source.Kind == schema.Geometry):
		columnType = "bytea"
		using = "convert_to(" + using + ", 'UTF8')"
	case hasRows, len(own.Source.UserTypes) > 0 && own.Native: // the target may lack such a type
		columnType = "text"
	default:
		columnType = own.Type
		using = "NULL"
	}
	return columnType, []string{"ALTER " + name + " DROP DEFAULT", "ALTER " + name + " TYPE " + columnType + " USING " + using}
}
