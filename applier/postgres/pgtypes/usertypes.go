package pgtypes

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// catalog is the answer to TypesQuery.
type catalog struct {
	Schemas    []string          `json:"schemas"`
	Extensions map[string]string `json:"extensions"`
	Types      []catalogType     `json:"types"`
}

type catalogType struct {
	schema.Name
	OID    string      `json:"oid"`
	Form   schema.Form `json:"form"`
	Labels []string    `json:"labels"`
	// Of is a domain's base type or a range's subtype.
	Of         string         `json:"of"`
	Fields     []catalogField `json:"fields"`
	Multirange schema.Name    `json:"multirange"`
	// IsTable marks a table's row type.
	IsTable bool `json:"is_table"`
}

type catalogField struct{ Name, Type string }

const typesQuery = `WITH wanted (namespace, local) AS (VALUES %s)
SELECT json_build_object(
 'schemas', (SELECT json_agg(nspname) FROM pg_namespace WHERE nspname IN (SELECT namespace FROM wanted)),
 'extensions', (SELECT coalesce(json_object_agg(extname, nspname), '{}') FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace),
 'types', (SELECT json_agg(json_build_object(
  'namespace', n.nspname, 'local', t.typname, 'oid', t.oid::text,
  'form', CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN 'domain' WHEN 'c' THEN 'composite'
   WHEN 'r' THEN 'range' WHEN 'm' THEN 'multirange' ELSE 'extension' END,
  'labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
  'of', format_type(coalesce(r.rngsubtype, t.typbasetype), t.typtypmod),
  'fields', (SELECT json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod)) ORDER BY attnum)
   FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped),
  'multirange', (SELECT json_build_object('namespace', nspname, 'local', typname)
   FROM pg_type m JOIN pg_namespace mn ON mn.oid = m.typnamespace WHERE m.oid = r.rngmultitypid),
  'is_table', EXISTS (SELECT FROM pg_class WHERE oid = t.typrelid AND relkind <> 'c')))
  FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace LEFT JOIN pg_range r ON r.rngtypid = t.oid
  WHERE (n.nspname, t.typname) IN (SELECT namespace::name, local::name FROM wanted)
   AND NOT EXISTS (SELECT FROM pg_type element WHERE element.oid = t.typelem AND element.typarray = t.oid)))::text`

// TypeNames maps the namespaces as those of tables.
func (t Target) TypeNames(table *schema.Table) (names []schema.Name) {
	for _, user := range table.Types {
		names = append(names, t.typeName(table, user.Name))
	}
	return names
}

// TypesQuery gives JSON.
func (t Target) TypesQuery(table *schema.Table) string {
	if len(table.Types) == 0 {
		return ""
	}
	var names []string
	for _, user := range table.Types {
		name := t.typeName(table, user.Name)
		names = append(names, "("+typemap.QuoteString(name.Namespace)+", "+typemap.QuoteString(name.Local)+")")
	}
	return fmt.Sprintf(typesQuery, strings.Join(names, ", "))
}

// TypeStatements creates what is missing, and alters or replaces what differs.
func (t Target) TypeStatements(table, previous *schema.Table, answer []byte) ([]typemap.TypeStatement, error) {
	if t.TypesQuery(table) == "" {
		return nil, nil
	}
	p := typePlan{Target: t, table: table, previous: previous}
	if err := json.Unmarshal(answer, &p.has); err != nil {
		return nil, fmt.Errorf("read the target's types: %w", err)
	}
	for _, user := range table.Types {
		if err := p.provide(user); err != nil {
			return nil, fmt.Errorf("type %s: %w", user.Name, err)
		}
	}
	return p.statements, nil
}

// typePlan gathers the statements for one table's types.
type typePlan struct {
	Target
	table, previous *schema.Table
	has             catalog
	statements      []typemap.TypeStatement
	// setAside are the types that this plan replaces.
	setAside []string
}

func (p *typePlan) add(format string, args ...any) {
	p.statements = append(p.statements, typemap.TypeStatement{SQL: fmt.Sprintf(format, args...)})
}

func (p *typePlan) find(name schema.Name) *catalogType {
	if i := slices.IndexFunc(p.has.Types, func(c catalogType) bool { return c.Name == name }); i >= 0 {
		return &p.has.Types[i]
	}
	return nil
}

// provideSchema asks first, since even IF NOT EXISTS needs the right to create one.
func (p *typePlan) provideSchema(namespace string) {
	if !slices.Contains(p.has.Schemas, namespace) {
		p.add("CREATE SCHEMA IF NOT EXISTS %s", p.Quote(namespace))
		p.has.Schemas = append(p.has.Schemas, namespace)
	}
}

func (p *typePlan) provide(user schema.UserType) error {
	name := p.typeName(p.table, user.Name)
	has := p.find(name)
	if user.Extension != "" {
		return p.provideExtension(user.Extension, name, has != nil)
	}
	// A name that fits in the source's encoding may be too long in the target's.
	user.Fields = slices.Clone(user.Fields)
	for i := range user.Fields {
		user.Fields[i].Name = p.Name(user.Fields[i].Name)
	}
	for _, label := range user.Labels {
		if len(label) > nameBytes && !p.Recodes() {
			return fmt.Errorf("its label %q has %d bytes in the target's encoding, and PostgreSQL allows %d",
				label, len(label), nameBytes)
		}
	}
	isOfOneType := user.Form == schema.DomainForm || user.Form == schema.RangeForm
	if has != nil && (has.Form != user.Form || isOfOneType && !p.isType(has.Of, user.Of)) {
		if has.IsTable || has.Form == schema.ExtensionForm {
			return fmt.Errorf("the target has a table or base type named %s", name)
		}
		// The source dropped the type and made another. Columns may still have the old one.
		p.moveAside(has.Name, has.OID)
		if has.Form == schema.RangeForm {
			p.moveAside(has.Multirange, has.OID)
		}
		has = nil
	}
	switch {
	case has == nil:
		p.provideSchema(name.Namespace)
		p.create(name, user)
	case user.Form == schema.EnumForm:
		p.alterEnum(has, user)
	case user.Form == schema.CompositeForm && !has.IsTable:
		p.alterComposite(has, user)
	}
	return nil
}

func (p *typePlan) moveAside(name schema.Name, oid string) {
	p.add("ALTER TYPE %s RENAME TO %s", p.qualified(name), p.Quote(p.Name(name.Local+"_"+oid)))
	p.setAside = append(p.setAside, p.qualified(name))
	p.has.Types = slices.DeleteFunc(slices.Clone(p.has.Types), func(c catalogType) bool { return c.Name == name })
}

func (p *typePlan) provideExtension(extension string, name schema.Name, hasType bool) error {
	if hasType {
		return nil
	}
	namespace, installed := p.has.Extensions[extension]
	switch {
	case installed && namespace != name.Namespace:
		return fmt.Errorf("the target has the extension %s in the schema %s, not in %s", extension, namespace, name.Namespace)
	case !installed:
		p.provideSchema(name.Namespace)
		p.add("CREATE EXTENSION IF NOT EXISTS %s SCHEMA %s CASCADE", p.Quote(extension), p.Quote(name.Namespace))
		p.has.Extensions[extension] = name.Namespace
	}
	return nil
}

// isType reports whether format_type's text names the target's equal of a source's
// type. That text quotes only where it must, and leaves out a schema on the search path.
func (p *typePlan) isType(formatted string, of *schema.Type) bool {
	spelled := p.spellType(p.table, of)
	if slices.ContainsFunc(p.setAside, func(name string) bool { return strings.HasPrefix(spelled, name) }) {
		return false
	}
	has, wants := strings.ReplaceAll(formatted, `"`, ""), strings.ReplaceAll(spelled, `"`, "")
	return has == wants || strings.HasSuffix(wants, "."+has)
}

func (p *typePlan) spell(of *schema.Type) string {
	return p.spellType(p.table, of) + p.collateClause(of)
}

func (p *typePlan) create(name schema.Name, user schema.UserType) {
	var parts []string
	qualified := p.qualified(name)
	switch user.Form {
	case schema.EnumForm:
		for _, label := range user.Labels {
			parts = append(parts, typemap.QuoteString(label))
		}
		p.add("CREATE TYPE %s AS ENUM (%s)", qualified, strings.Join(parts, ", "))
	case schema.DomainForm:
		p.add("CREATE DOMAIN %s AS %s", qualified, p.spell(user.Of))
	case schema.CompositeForm:
		for _, field := range user.Fields {
			parts = append(parts, p.Quote(field.Name)+" "+p.spell(&field.Type))
		}
		p.add("CREATE TYPE %s AS (%s)", qualified, strings.Join(parts, ", "))
	case schema.RangeForm:
		p.createRange(name, user)
	case schema.MultirangeForm:
		// Every range has one. That of a range which was there already may have another name.
		ranged := p.find(p.typeName(p.table, *user.Of.Defined))
		if ranged == nil {
			return
		}
		current := ranged.Multirange
		if current.Local != name.Local {
			p.add("ALTER TYPE %s RENAME TO %s", p.qualified(current), p.Quote(name.Local))
		}
		current.Local = name.Local
		if current != name {
			p.add("ALTER TYPE %s SET SCHEMA %s", p.qualified(current), p.Quote(name.Namespace))
		}
	}
}

func (p *typePlan) createRange(name schema.Name, user schema.UserType) {
	options := "subtype = " + p.spellType(p.table, user.Of)
	if user.Of.Collation != "" && p.hasCollation(user.Of.Collation) {
		options += ", collation = " + p.Quote(user.Of.Collation)
	}
	for _, other := range p.table.Types {
		if other.Form == schema.MultirangeForm && *other.Of.Defined == user.Name {
			multirange := p.typeName(p.table, other.Name)
			p.provideSchema(multirange.Namespace)
			options += ", multirange_type_name = " + p.qualified(multirange)
		}
	}
	p.add("CREATE TYPE %s AS RANGE (%s)", p.qualified(name), options)
}

// alterEnum never removes a label: PostgreSQL can't, and another table may be behind this one.
func (p *typePlan) alterEnum(has *catalogType, user schema.UserType) {
	name := p.qualified(has.Name)
	labels := slices.Clone(has.Labels)
	if before := p.previousLabels(user.Name); len(before) == len(user.Labels) {
		for i, old := range before {
			label := user.Labels[i]
			at := slices.Index(labels, old)
			if at >= 0 && !slices.Contains(user.Labels, old) && !slices.Contains(labels, label) {
				p.add("ALTER TYPE %s RENAME VALUE %s TO %s", name, typemap.QuoteString(old), typemap.QuoteString(label))
				labels[at] = label
			}
		}
	}
	for i, label := range user.Labels {
		if slices.Contains(labels, label) {
			continue
		}
		where := ""
		if i > 0 {
			where = " AFTER " + typemap.QuoteString(user.Labels[i-1])
		} else if len(labels) > 0 {
			where = " BEFORE " + typemap.QuoteString(labels[0])
		}
		p.add("ALTER TYPE %s ADD VALUE IF NOT EXISTS %s%s", name, typemap.QuoteString(label), where)
		p.statements[len(p.statements)-1].CommitFirst = true
	}
}

func (p *typePlan) previousLabels(name schema.Name) []string {
	if p.previous != nil {
		if i := slices.IndexFunc(p.previous.Types, func(u schema.UserType) bool { return u.Name == name }); i >= 0 {
			return p.previous.Types[i].Labels
		}
	}
	return nil
}

// alterComposite gives the fields the source's order, by which values are read. It may guess wrong
// between a rename and a drop, which is harmless: after either, Retype has the tables copied again.
func (p *typePlan) alterComposite(has *catalogType, user schema.UserType) {
	name := p.qualified(has.Name)
	kept := 0
	for _, field := range has.Fields {
		stays := slices.ContainsFunc(user.Fields, func(c schema.Column) bool { return c.Name == field.Name })
		fits := kept < len(user.Fields) && p.isType(field.Type, &user.Fields[kept].Type)
		switch {
		case fits && field.Name == user.Fields[kept].Name:
			kept++
		case fits && !stays && !has.hasField(user.Fields[kept].Name):
			p.add("ALTER TYPE %s RENAME ATTRIBUTE %s TO %s", name, p.Quote(field.Name), p.Quote(user.Fields[kept].Name))
			kept++
		default:
			p.add("ALTER TYPE %s DROP ATTRIBUTE %s", name, p.Quote(field.Name))
		}
	}
	for _, field := range user.Fields[kept:] {
		p.add("ALTER TYPE %s ADD ATTRIBUTE %s %s", name, p.Quote(field.Name), p.spell(&field.Type))
	}
}

func (c *catalogType) hasField(name string) bool {
	return slices.ContainsFunc(c.Fields, func(field catalogField) bool { return field.Name == name })
}
