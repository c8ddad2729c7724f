package catalog

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// Type is a row of pg_type.
type Type struct {
	Name schema.Name
	// Form is pg_type.typtype.
	Form byte
	// Labels and their OIDs are an enum's.
	Labels    []string
	LabelOIDs []uint32

	// element is set for arrays, and class for composites.
	element, class uint32
	// of is a domain's base type, a range's subtype or a multirange's range.
	of        TypeRef
	extension string
}

// TypeRef is a type with its modifier, and the server's spelling of both.
type TypeRef struct {
	OID      uint32
	Modifier int32
	Spelling string
}

func (t *Type) isBuiltIn() bool {
	return t.Name.Namespace == "pg_catalog" && t.extension == "" || t.Name.Namespace == "information_schema"
}

// lookUpType gives nil for a type that has been dropped, and for a view's row type, whose fields aren't read.
func (cat *Catalog) lookUpType(oid uint32) *Type {
	t := cat.Types[oid]
	if t != nil && t.class != 0 && !t.isBuiltIn() && cat.Classes[t.class] == nil {
		return nil
	}
	return t
}

var kinds = map[string]schema.Kind{
	"bool": schema.Bool, "int2": schema.Int, "int4": schema.Int, "int8": schema.Int, "oid": schema.Int,
	"numeric": schema.Decimal, "money": schema.Money, "float4": schema.Float32, "float8": schema.Float64,
	"text": schema.Text, "varchar": schema.Text, "bpchar": schema.Text, "name": schema.Text,
	"bytea": schema.Bytes, "bit": schema.Bits, "varbit": schema.Bits, "json": schema.JSON, "jsonb": schema.JSON, "uuid": schema.UUID,
	"date": schema.Date, "time": schema.Time, "timetz": schema.TimeTZ,
	"timestamp": schema.Timestamp, "timestamptz": schema.TimestampTZ, "interval": schema.Interval,
}

// Describe returns a type as the log has it. It calls an unknown type text, which holds any value.
func (cat *Catalog) Describe(ref TypeRef) schema.Type {
	t := cat.lookUpType(ref.OID)
	if t == nil {
		return schema.Type{Kind: schema.Text, Native: "text", Base: "text"}
	}
	if t.element != 0 {
		element := cat.Describe(TypeRef{OID: t.element, Modifier: ref.Modifier, Spelling: strings.TrimSuffix(ref.Spelling, "[]")})
		native := element.Native + "[]"
		return schema.Type{Kind: schema.Array, Native: native, Base: t.Name.Local, Defined: element.Defined, Element: &element}
	}
	described := schema.Type{Kind: schema.Other, Base: t.Name.Local}
	switch {
	case t.Form == 'd':
		described = cat.Describe(t.of)
	case t.Form == 'e':
		described.Kind = schema.Enum
		described.Labels = t.Labels
	case t.extension == "citext":
		described.Kind = schema.Text
	case t.isBuiltIn() && kinds[t.Name.Local] != "":
		described.Kind = kinds[t.Name.Local]
		applyModifier(&described, ref.Modifier)
	}
	if t.isBuiltIn() {
		described.Native = ref.Spelling
		described.Defined = nil
		return described
	}
	described.Native = pgdb.QuoteName(t.Name)
	described.Defined = &t.Name
	if open := strings.LastIndexByte(ref.Spelling, '('); ref.Modifier >= 0 && open >= 0 {
		described.Native += ref.Spelling[open:]
	}
	return described
}

var intLengths = map[string]int{"int2": 2, "int4": 4, "oid": 4, "int8": 8}

// applyModifier sets a built-in type's length, precision and scale.
func applyModifier(t *schema.Type, modifier int32) {
	const header = 4
	switch t.Kind {
	case schema.Int:
		t.Length = intLengths[t.Base]
		t.Unsigned = t.Base == "oid"
	case schema.Text:
		t.Length = max(int(modifier)-header, 0)
	case schema.Bits:
		t.Length = max(int(modifier), 0)
	case schema.Decimal:
		if packed := int(modifier) - header; packed >= 0 {
			t.Precision = packed >> 16
			t.Scale = (packed&0x7ff ^ 0x400) - 0x400 // a signed number of 11 bits
		}
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		t.Scale = min(int(uint16(modifier)), 6)
	}
}

// walkType visits the user-defined types that a type is made of, each after those that it needs.
func (cat *Catalog) walkType(oid uint32, visit func(oid uint32, t *Type)) {
	t := cat.lookUpType(oid)
	if t == nil || t.isBuiltIn() {
		return
	}
	if t.element != 0 {
		cat.walkType(t.element, visit)
		return
	}
	cat.walkType(t.of.OID, visit)
	for _, field := range cat.fields(t) {
		cat.walkType(field.Type.OID, visit)
	}
	visit(oid, t)
}

func (cat *Catalog) fields(t *Type) []Attribute {
	c := cat.Classes[t.class]
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Attributes), func(a Attribute) bool { return a.Dropped })
}

var forms = map[byte]schema.Form{
	'e': schema.EnumForm, 'd': schema.DomainForm, 'c': schema.CompositeForm,
	'r': schema.RangeForm, 'm': schema.MultirangeForm, 'b': schema.ExtensionForm,
}

// AppendUserTypes adds those that a type needs, unless they are there.
func (cat *Catalog) AppendUserTypes(types []schema.UserType, oid uint32) []schema.UserType {
	cat.walkType(oid, func(_ uint32, t *Type) {
		if slices.ContainsFunc(types, func(known schema.UserType) bool { return known.Name == t.Name }) {
			return
		}
		user := schema.UserType{Name: t.Name, Form: forms[t.Form], Labels: t.Labels, Extension: t.extension}
		if t.of.OID != 0 {
			user.Of = new(cat.Describe(t.of))
		}
		for _, field := range cat.fields(t) {
			column := schema.Column{ID: schema.ColumnID(field.Number), Name: field.Name, Type: cat.Describe(field.Type), Nullable: true}
			user.Fields = append(user.Fields, column)
		}
		types = append(types, user)
	})
	return types
}

// Facts lists what the text of a type's values depends on. If one of them stops
// being true, stored values read differently, though no row was written.
func (cat *Catalog) Facts(oid uint32) []string {
	var facts []string
	cat.walkType(oid, func(oid uint32, t *Type) {
		for i, label := range t.Labels {
			facts = append(facts, fmt.Sprintf("%d=%s", t.LabelOIDs[i], label))
		}
		if t.Form == 'c' {
			fact := fmt.Sprint(oid)
			for _, field := range cat.fields(t) {
				fact += fmt.Sprint(",", field.Number)
			}
			facts = append(facts, fact)
		}
	})
	return facts
}

// ExclusionIn returns the origin of something that is kept out of the given tables, and that
// a type's values hold: a table's row type has all its columns. It returns nil if there is none.
func (cat *Catalog) ExclusionIn(typeOID uint32, tables map[uint32]*exclusion.Table) *exclusion.Origin {
	t := cat.Types[typeOID]
	if t == nil || t.isBuiltIn() {
		return nil
	}
	if table := tables[t.class]; table != nil {
		if table.Origin != nil {
			return &exclusion.Origin{Table: *table.Origin}
		}
		return table.ColumnOrigin()
	}
	inner := []uint32{t.element, t.of.OID}
	if c := cat.Classes[t.class]; c != nil && c.Composite {
		for _, field := range c.Attributes {
			inner = append(inner, field.Type.OID)
		}
	}
	for _, oid := range inner {
		if origin := cat.ExclusionIn(oid, tables); origin != nil {
			return origin
		}
	}
	return nil
}
