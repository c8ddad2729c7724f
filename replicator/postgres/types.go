package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

type pgType struct {
	name schema.Name
	// form is pg_type.typtype.
	form byte
	// element is set for arrays, and class for composites.
	element, class uint32
	// of is a domain's base type, a range's subtype or a multirange's range.
	of        typed
	labels    []string
	labelOIDs []uint32
	extension string
}

func (cat *catalog) readTypes(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `
		SELECT t.oid, n.nspname, t.typname, t.typtype, CASE WHEN e.typarray = t.oid THEN t.typelem ELSE 0 END, t.typrelid,
			o.oid, t.typtypmod, format_type(o.oid, t.typtypmod), l.labels, l.oids, coalesce(x.extname, '')
		FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
			LEFT JOIN pg_type e ON e.oid = t.typelem
			LEFT JOIN pg_range r ON r.rngtypid = t.oid
			LEFT JOIN pg_range m ON m.rngmultitypid = t.oid
			CROSS JOIN LATERAL (SELECT coalesce(r.rngsubtype, m.rngtypid, t.typbasetype) AS oid) o
			LEFT JOIN (SELECT enumtypid, array_agg(enumlabel::text ORDER BY enumsortorder) AS labels, array_agg(oid ORDER BY enumsortorder) AS oids
				FROM pg_enum GROUP BY 1) l ON l.enumtypid = t.oid
			LEFT JOIN (pg_depend d JOIN pg_extension x ON x.oid = d.refobjid)
				ON d.classid = 'pg_type'::regclass AND d.objid = t.oid AND d.deptype = 'e'`)
	var oid uint32
	var t pgType
	_, err := pgx.ForEachRow(rows, []any{&oid, &t.name.Namespace, &t.name.Local, &t.form, &t.element, &t.class,
		&t.of.oid, &t.of.modifier, &t.of.spelling, &t.labels, &t.labelOIDs, &t.extension}, func() error {
		own := t
		if c := cat.classes[t.class]; c != nil && !c.composite {
			own.name.Local = rowTypeName(c)
		}
		cat.types[oid], t = &own, pgType{}
		return nil
	})
	return err
}

// rowTypeName tells a table's row type from the table, since a target makes the two apart, in one namespace.
func rowTypeName(c *class) string {
	const longestName = 63
	if name := c.name.Local + " row"; len(name) <= longestName {
		return name
	}
	return fmt.Sprint("row ", c.oid)
}

// lookUpType gives nil for a type that has been dropped, and for a view's row type, whose fields aren't read.
func (cat *catalog) lookUpType(oid uint32) *pgType {
	t := cat.types[oid]
	if t != nil && t.class != 0 && !t.builtIn() && cat.classes[t.class] == nil {
		return nil
	}
	return t
}

func (t *pgType) builtIn() bool {
	return t.name.Namespace == "pg_catalog" && t.extension == "" || t.name.Namespace == "information_schema"
}

var kinds = map[string]schema.Kind{
	"bool": schema.Bool, "int2": schema.Int, "int4": schema.Int, "int8": schema.Int, "oid": schema.Int,
	"numeric": schema.Decimal, "money": schema.Money, "float4": schema.Float32, "float8": schema.Float64,
	"text": schema.Text, "varchar": schema.Text, "bpchar": schema.Text, "name": schema.Text,
	"bytea": schema.Bytes, "bit": schema.Bits, "varbit": schema.Bits, "json": schema.JSON, "jsonb": schema.JSON, "uuid": schema.UUID,
	"date": schema.Date, "time": schema.Time, "timetz": schema.TimeTZ,
	"timestamp": schema.Timestamp, "timestamptz": schema.TimestampTZ, "interval": schema.Interval,
}

// describeType calls an unknown type text, which holds any value.
func (cat *catalog) describeType(of typed) schema.Type {
	t := cat.lookUpType(of.oid)
	if t == nil {
		return schema.Type{Kind: schema.Text, Native: "text", Base: "text"}
	}
	described := schema.Type{Kind: schema.Other, Base: t.name.Local}
	switch {
	case t.element != 0:
		element := cat.describeType(typed{t.element, of.modifier, strings.TrimSuffix(of.spelling, "[]")})
		return schema.Type{Kind: schema.Array, Native: element.Native + "[]", Base: t.name.Local, Defined: element.Defined, Element: &element}
	case t.form == 'd':
		described = cat.describeType(t.of)
	case t.form == 'e':
		described.Kind, described.Labels = schema.Enum, t.labels
	case t.extension == "citext":
		described.Kind = schema.Text
	case t.builtIn() && kinds[t.name.Local] != "":
		described.Kind = kinds[t.name.Local]
		measure(&described, of.modifier)
	}
	described.Native, described.Defined = of.spelling, nil
	if !t.builtIn() {
		described.Native, described.Defined = pgdb.QuoteName(t.name), &t.name
		if open := strings.LastIndexByte(of.spelling, '('); of.modifier >= 0 && open >= 0 {
			described.Native += of.spelling[open:]
		}
	}
	return described
}

// measure decodes a built-in type's modifier.
func measure(t *schema.Type, modifier int32) {
	const header = 4
	switch t.Kind {
	case schema.Int:
		t.Length, t.Unsigned = map[string]int{"int2": 2, "int4": 4, "oid": 4, "int8": 8}[t.Base], t.Base == "oid"
	case schema.Text:
		t.Length = max(int(modifier)-header, 0)
	case schema.Bits:
		t.Length = max(int(modifier), 0)
	case schema.Decimal:
		if packed := int(modifier) - header; packed >= 0 {
			// The scale is a signed number of 11 bits.
			t.Precision, t.Scale = packed>>16, (packed&0x7ff^0x400)-0x400
		}
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		t.Scale = min(int(uint16(modifier)), 6)
	}
}

// walkType visits the user-defined types that a type is made of, each after those that it needs.
func (cat *catalog) walkType(oid uint32, visit func(oid uint32, t *pgType)) {
	t := cat.lookUpType(oid)
	if t == nil || t.builtIn() {
		return
	}
	if t.element != 0 {
		cat.walkType(t.element, visit)
		return
	}
	cat.walkType(t.of.oid, visit)
	for _, field := range cat.fields(t) {
		cat.walkType(field.oid, visit)
	}
	visit(oid, t)
}

func (cat *catalog) fields(t *pgType) []attribute {
	c := cat.classes[t.class]
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.attributes), func(a attribute) bool { return a.dropped })
}

var forms = map[byte]schema.Form{
	'e': schema.EnumForm, 'd': schema.DomainForm, 'c': schema.CompositeForm,
	'r': schema.RangeForm, 'm': schema.MultirangeForm, 'b': schema.ExtensionForm,
}

// appendUserTypes adds those that a type needs, unless they are there.
func (cat *catalog) appendUserTypes(types []schema.UserType, oid uint32) []schema.UserType {
	cat.walkType(oid, func(_ uint32, t *pgType) {
		if slices.ContainsFunc(types, func(known schema.UserType) bool { return known.Name == t.name }) {
			return
		}
		user := schema.UserType{Name: t.name, Form: forms[t.form], Labels: t.labels, Extension: t.extension}
		if t.of.oid != 0 {
			user.Of = new(cat.describeType(t.of))
		}
		for _, field := range cat.fields(t) {
			user.Fields = append(user.Fields, schema.Column{ID: schema.ColumnID(field.number), Name: field.name, Type: cat.describeType(field.typed), Nullable: true})
		}
		types = append(types, user)
	})
	return types
}

// facts lists what the text of a type's values depends on. If one of them stops
// being true, stored values read differently, though no row was written.
func (cat *catalog) facts(oid uint32) []string {
	var facts []string
	cat.walkType(oid, func(oid uint32, t *pgType) {
		for i, label := range t.labels {
			facts = append(facts, fmt.Sprintf("%d=%s", t.labelOIDs[i], label))
		}
		if t.form == 'c' {
			fact := fmt.Sprint(oid)
			for _, field := range cat.fields(t) {
				fact += fmt.Sprint(",", field.number)
			}
			facts = append(facts, fact)
		}
	})
	return facts
}

var (
	quotedConstant = regexp.MustCompile(`(?s)^'((?:[^']|'')*)'::((?:[\w .\[\]]|"[^"]*"|\([\d,]+\))+)$`)
	plainNumber    = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	typeModifier   = regexp.MustCompile(`\([\d,]+\)`)
)

// constant returns the value of a default that is a literal of the column's own type.
func constant(a *attribute, kind schema.Kind) *schema.Value {
	text, literalType := a.expression, ""
	if match := quotedConstant.FindStringSubmatch(text); match != nil {
		text, literalType = strings.ReplaceAll(match[1], "''", "'"), strings.Trim(typeModifier.ReplaceAllString(match[2], ""), `"`)
	}
	switch {
	case kind == schema.Bool && (text == "true" || text == "false"):
		text = text[:1]
	case kind == schema.Int && plainNumber.MatchString(text) && !strings.Contains(text, "."):
	case (kind == schema.Decimal || kind == schema.Float32 || kind == schema.Float64) && plainNumber.MatchString(text):
	case kind == schema.Text && slices.Contains([]string{"text", "character varying", "bpchar"}, literalType):
	case literalType != "" && literalType == strings.Trim(typeModifier.ReplaceAllString(a.spelling, ""), `"`):
	default:
		return nil
	}
	return &schema.Value{Data: []byte(text)}
}
