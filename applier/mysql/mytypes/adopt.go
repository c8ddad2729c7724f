package mytypes

import (
	"slices"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/schema"
)

// constraint is what a column of MySQL or MariaDB asks of its values, and its type doesn't show.
type constraint struct {
	srid int
	// isJSON is for MariaDB, whose JSON is a longtext with a check.
	isJSON bool
}

// DetailsQuery asks MySQL for the SRIDs of columns, and MariaDB for the columns that hold JSON.
func (t Target) DetailsQuery(table schema.Name, columns []typemap.Existing) string {
	if !slices.ContainsFunc(columns, t.mayHaveConstraint) {
		return ""
	}
	isTable := string(appendString(nil, []byte(table.Namespace))) + " AND table_name = " + string(appendString(nil, []byte(table.Local)))
	if t.MariaDB {
		return "SELECT REPLACE(SUBSTRING(check_clause, 13, CHAR_LENGTH(check_clause) - 14), '``', '`') " +
			"FROM information_schema.check_constraints WHERE check_clause LIKE 'json\\_valid(`%`)' AND constraint_schema = " + isTable
	}
	return "SELECT column_name, srs_id FROM information_schema.columns WHERE srs_id IS NOT NULL AND table_schema = " + isTable
}

func (t Target) mayHaveConstraint(existing typemap.Existing) bool {
	if t.MariaDB {
		return existing.Type == "longtext"
	}
	return ParseType(existing).Kind == schema.Geometry
}

// WithDetails notes the constraints.
func (t Target) WithDetails(rows [][]string) typemap.Target {
	t.constraints = map[string]constraint{}
	for _, row := range rows {
		found := constraint{isJSON: t.MariaDB}
		if !t.MariaDB {
			found.srid, _ = strconv.Atoi(row[1]) // the view's column holds numbers
		}
		t.constraints[row[0]] = found
	}
	return t
}

// WithStrict notes whether substitutes are refused.
func (t Target) WithStrict(strict bool) typemap.Target {
	t.strict = strict
	return t
}

func (t Target) usersType(existing typemap.Existing) *family.Type {
	of := ParseType(existing)
	of.Unsigned = typemap.IsNumber(of.Kind) && isUnsigned(existing.Type)
	s := family.New(of, of.Base)
	if t.constraints[existing.Name].isJSON {
		s.Family = family.Documents
	}
	return s
}

// Adopt keeps rowrelay's own mapping for a column of the source's very type.
func (t Target) Adopt(table *schema.Table, position int, existing typemap.Existing) (typemap.Column, error) {
	c, err := t.mapColumn(table, position, existing.Name)
	if err != nil {
		return typemap.Column{}, err
	}
	err = t.adopt(&c, t.usersType(existing))
	c.declared = existing.Type
	c.NotNull = isDocumentID(table, position)
	return translate.Result(c.done(), existing, err)
}

func (t Target) adopt(c *column, into *family.Type) error {
	from := translate.Source(&c.Column)
	constraints := t.constraints[c.Name]
	keepsApart := into.Collation == "" || into.Collation == c.source.Collation || into.Collation == t.exactCollation()
	loose := into.Kind == schema.Text && !keepsApart
	if c.native && into.Native == from.Native && into.Charset == from.Charset && constraints == (constraint{}) {
		c.LooseKey = loose
		c.kept.Collation = into.Collation
		return nil
	}
	c.Column = translate.Restart(&c.Column, from, into)
	c.storage = storage{source: c.source, mariaDB: t.MariaDB, kept: into.Type, family: into.Family, form: formOf(into.Kind)}
	// The text of these has no two values that a collation takes for one.
	const collatedApart = family.Numerals | family.UUIDs | family.Addresses | family.MACs | family.Dates | family.Times
	c.LooseKey = loose && !from.Is(collatedApart) || translate.Respells(from, into)
	if takesSameBytes(from, into) {
		c.Convert = coerce.ByteLength(largeTypeBytes[into.Base])
		return nil
	}
	rules := translate.Rules{Strict: t.strict, SRID: constraints.srid}
	if err := rules.Start(&c.Column, from, into); err != nil {
		return err
	}
	if into.Is(family.Dates) && from.Is(family.Dates) && c.source.Engine != schema.MySQL {
		c.boundedDates(into.Kind)
	}
	fit, err := t.fit(&c.source.Type, &into.Type)
	if err != nil {
		return err
	}
	translate.Then(&c.Column, fit)
	return rules.Finish(&c.Column, from, into)
}

// takesSameBytes reports whether text can stay in its character set, and so keep the characters that Unicode lacks.
func takesSameBytes(from, into *family.Type) bool {
	sameCharset := into.Is(family.Texts) && from.Is(family.Texts) && into.Charset == from.Charset
	isLongEnough := typemap.DeclaredBytes(&from.Type, 1) <= typemap.DeclaredBytes(&into.Type, 1)
	return sameCharset && into.Charset != "utf8mb4" && into.Base != "char" && isLongEnough
}

// KeepsRows follows the common rules.
func (t Target) KeepsRows(from, to *typemap.Column, existing typemap.Existing) bool {
	into := t.usersType(existing)
	return translate.KeepsRows(from, to, into, into.Is(translate.Normalizing))
}

// WasSpelled follows the common rules.
func (t Target) WasSpelled(own *typemap.Column, existing typemap.Existing) bool {
	return translate.Rules{}.WasSpelled(translate.Source(own), t.usersType(existing), translate.SpelledEarlier)
}

// HoldAlike allows for the several ways in which the catalog may spell one type.
func (Target) HoldAlike(a, b typemap.Existing) bool {
	x, y := ParseType(a), ParseType(b)
	sameSign := isUnsigned(a.Type) == isUnsigned(b.Type)
	return x.Base == y.Base && typemap.SameSize(&x, &y) && sameSign && x.Charset == y.Charset && slices.Equal(x.Labels, y.Labels)
}
