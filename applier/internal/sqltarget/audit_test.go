package sqltarget_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/schema"
)

func (r *rig) audited(t *schema.Table) (applier.TargetTable, error) {
	r.Helper()
	r.catchUp()
	auditor, err := r.target().Audit(r.Context(), r.Owner)
	r.must(err)
	r.Cleanup(auditor.Close)
	return auditor.Table(t)
}

func TestAuditNamesTheColumnsThatTheTargetLacks(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "a int", "b int")
		r.copy(items, "1|2|3")
		_, err := r.audited(altered(items, "id int key", "c int", "a int", "b int", "d int"))
		if missing, _ := errors.AsType[applier.MissingColumns](err); !slices.Equal(missing, []string{"c", "d"}) {
			r.Fatal(err)
		}
	})
}

func TestAuditAllowsForTheSourcesEncoding(t *testing.T) {
	conform(t, func(r *rig) {
		pair := schema.Name{Namespace: "public", Local: "pair"}
		store := schema.Name{Namespace: "public", Local: "hstore"}
		four := characters("character(4)", "bpchar", 4)
		jsonb := schema.Type{Kind: schema.JSON, Native: "jsonb", Base: "jsonb"}
		// SQL_ASCII pads to bytes, LATIN1 finds "ää" shorter than "abc", and WIN1251 has ё before а.
		cases := []struct {
			of            schema.Type
			source, other string
		}{
			{four, "é  ", "e   "},
			{schema.Type{Kind: schema.Array, Native: "character(4)[]", Base: "_bpchar", Element: &four}, `{"é  ",NULL}`, `{"é  ","NULL"}`},
			{jsonb, `[{"ää": 1.0, "abc": "\":"}]`, `[{"ää": 1, "abc": "\":"}]`},
			{schema.Type{Kind: schema.Other, Native: "tsvector", Base: "tsvector"}, "'ё':1 'а б':2", "'ё':2 'а б':1"},
			{
				schema.Type{Kind: schema.Other, Native: `"public"."hstore"`, Base: "hstore", Defined: &store},
				`"ää"=>NULL, "abc"=>"1"`, `"ää"=>"", "abc"=>"1"`,
			},
			{schema.Type{Kind: schema.Other, Native: `"public"."pair"`, Base: "pair", Defined: &pair}, `("é  ",)`, `("é  ","")`},
		}
		var columns, values []string
		for i, c := range cases {
			columns = append(columns, fmt.Sprintf("c%d text", i))
			values = append(values, c.source)
		}
		items := table(1, "items", columns...)
		for i, c := range cases {
			items.Columns[i].Type = c.of
		}
		fields := []schema.Column{{ID: 1, Name: "a", Type: four}, {ID: 2, Name: "b", Type: four}}
		items.Types = []schema.UserType{
			{Name: store, Form: schema.ExtensionForm, Extension: "hstore"},
			{Name: pair, Form: schema.CompositeForm, Fields: fields},
		}
		r.copy(items, strings.Join(values, "|"))
		audited, err := r.audited(items)
		r.must(err)
		for i, c := range cases {
			stored := audited.Stored(nil, i, []byte(r.value(fmt.Sprintf("SELECT c%d FROM items", i))))
			for _, text := range []string{c.source, c.other} {
				expected, _, err := audited.Expected(nil, i, []byte(text))
				r.must(err)
				if slices.Equal(stored, expected) != (text == c.source) {
					r.Errorf("for %s it holds %q, and %q is expected", text, stored, expected)
				}
			}
		}
	}, onPostgres)
}
