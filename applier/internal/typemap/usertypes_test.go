package typemap_test

import (
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/schema"
)

func defined(kind schema.Kind, namespace, local, suffix string) schema.Type {
	quote := pgtypes.Target{}.Quote
	return schema.Type{Kind: kind, Native: quote(namespace) + "." + quote(local) + suffix, Base: local,
		Defined: &schema.Name{Namespace: namespace, Local: local}}
}

// provide runs a table's type statements, and checks that none are left.
func (s *server) provide(t *testing.T, table, previous *schema.Table) []typemap.TypeStatement {
	t.Helper()
	plan := func() []typemap.TypeStatement {
		statements, err := s.TypeStatements(table, previous, []byte(s.rows(t, s.TypesQuery(table))[0]))
		must(t, err)
		return statements
	}
	statements := plan()
	for _, statement := range statements {
		s.exec(t, statement.SQL)
	}
	if left := plan(); len(left) > 0 {
		t.Fatalf("after %v there is still %v", statements, left)
	}
	return statements
}

func TestUserTypesAreCreated(t *testing.T) {
	s := connect(t, onPostgres)
	target := s.Target.(pgtypes.Target)
	target.Names = applier.Names{Default: "Mirror", Namespaces: map[string]string{"kinds": `so "odd"`}}
	s.Target = target
	mood := defined(schema.Enum, "kinds", "Mood's", "")
	moods := defined(schema.Array, "kinds", "Mood's", "[]")
	code := defined(schema.Text, "public", "code", "")
	parcel := defined(schema.Other, "public", "parcel", "")
	span := defined(schema.Other, "public", "span", "")
	spans := defined(schema.Other, "other", "spans", "")
	pairs := defined(schema.Other, "public", "hstore", "")
	letters := pg("character(2)")
	letters.Collation = "C"
	table := tableOf(schema.Postgres, parcel, spans, pairs)
	table.Types = []schema.UserType{
		{Name: *mood.Defined, Form: schema.EnumForm, Labels: []string{"", `it's \`}},
		{Name: *code.Defined, Form: schema.DomainForm, Of: &letters},
		{Name: *parcel.Defined, Form: schema.CompositeForm,
			Fields: []schema.Column{{Name: "a b", Type: moods}, {Name: "c", Type: code}, {Name: "d", Type: pg("bpchar")}}},
		{Name: *span.Defined, Form: schema.RangeForm, Of: new(pg("bpchar"))},
		{Name: *spans.Defined, Form: schema.MultirangeForm, Of: &span},
		{Name: *pairs.Defined, Form: schema.ExtensionForm, Extension: "hstore"},
	}
	withoutMultirange := table.Clone()
	withoutMultirange.Types = table.Types[:4]
	s.provide(t, withoutMultirange, nil)
	s.provide(t, table, nil)
	m := s.mapped(t, table)
	s.create(t, s.declare(m)...)
	s.exec(t, "INSERT INTO t (id) VALUES (1)")
	for i, raw := range []string{"(,,)", "{[a,b)}", `"k"=>NULL`} {
		c := &m.Columns[i+1]
		s.exec(t, "UPDATE t SET "+c.Name+" = "+c.Cast("$1::text"), raw)
		s.expect(t, "SELECT "+c.Name+"::text FROM t WHERE NOT "+c.Match(c.Name, "NULL")+" AND "+c.Match(c.Name,
			c.Cast(typemap.QuoteString(raw))), raw)
	}
	s.expect(t, `SELECT '{""}'::"so ""odd"""."Mood's"[]::text || pg_collation_for('a'::"Mirror".code)`, `{""}"C"`)
}

func TestUserTypesFollowChanges(t *testing.T) {
	s := connect(t, onPostgres)
	of := defined(schema.Other, "public", "kind", "")
	enum := func(labels ...string) schema.UserType { return schema.UserType{Form: schema.EnumForm, Labels: labels} }
	composite := func(fields ...schema.Column) schema.UserType {
		return schema.UserType{Form: schema.CompositeForm, Fields: fields}
	}
	a := schema.Column{ID: 1, Name: "a", Type: pg("integer")}
	b := schema.Column{ID: 2, Name: "b", Type: pg("text")}
	const (
		labels = `SELECT enumlabel::text FROM pg_enum WHERE enumtypid = 'kind'::regtype ORDER BY enumsortorder`
		fields = `SELECT attname::text FROM pg_attribute WHERE attrelid = 'kind'::regclass AND NOT attisdropped ORDER BY attnum`
	)
	var previous *schema.Table
	for i, step := range []struct {
		user        schema.UserType
		how         typemap.Retype
		commitFirst bool
		query       string
		want        []string
	}{
		{enum(), typemap.Unchanged, false, labels, nil},
		{enum("b", "d"), typemap.Unchanged, true, labels, []string{"b", "d"}},
		{enum("a", "b", "c", "d", "e"), typemap.Unchanged, true, labels, []string{"a", "b", "c", "d", "e"}},
		{enum("a", "B", "c", "d", "e"), typemap.Recopy, false, labels, []string{"a", "B", "c", "d", "e"}},
		{composite(a), typemap.Recopy, false, fields, []string{"a"}},
		{composite(a, b), typemap.Unchanged, false, fields, []string{"a", "b"}},
		{composite(schema.Column{ID: 1, Name: "c", Type: a.Type}, b), typemap.Recopy, false, fields, []string{"c", "b"}},
		{composite(b, a), typemap.Recopy, false, fields, []string{"b", "a"}},
		{schema.UserType{Form: schema.DomainForm, Of: &a.Type}, typemap.Recopy, false, `SELECT '01'::kind::text`, []string{"1"}},
		{schema.UserType{Form: schema.DomainForm, Of: &b.Type}, typemap.Alter, false, `SELECT '01'::kind::text`, []string{"01"}},
	} {
		table := tableOf(schema.Postgres, of)
		step.user.Name = *of.Defined
		table.Types = []schema.UserType{step.user}
		statements := s.provide(t, table, previous)
		s.expect(t, step.query, step.want...)
		if slices.ContainsFunc(statements, func(s typemap.TypeStatement) bool { return s.CommitFirst }) != step.commitFirst {
			t.Errorf("step %d: %v", i, statements)
		}
		if previous != nil {
			if how, _ := s.Retype(&s.mapped(t, previous).Columns[1], &s.mapped(t, table).Columns[1]); how != step.how {
				t.Errorf("step %d: the way is %d, want %d", i, how, step.how)
			}
		}
		previous = table
	}
}
