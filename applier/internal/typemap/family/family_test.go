package family

import (
	"testing"

	"rowrelay/schema"
)

func TestPairs(t *testing.T) {
	of := func(kind schema.Kind, base string) *Type { return OfSource(schema.Type{Kind: kind, Base: base}, nil) }
	for _, c := range []struct {
		from, into *Type
		want       bool
	}{
		{of(schema.Int, "int4"), of(schema.Text, "text"), true},
		{of(schema.Int, "int4"), of(schema.Date, "date"), false},
		{of(schema.Other, "inet"), of(schema.Bytes, "bytea"), true},
		{of(schema.Other, "tsrange"), of(schema.Other, "daterange"), true},
		{of(schema.Other, "int4range"), of(schema.Other, "daterange"), false},
		{of(schema.Other, "int4range"), of(schema.Other, "int4multirange"), false},
		{of(schema.Other, "seg"), of(schema.Other, "xml"), false},
	} {
		if got := Pairs(c.from, c.into); got != c.want {
			t.Errorf("%s into %s: got %t", c.from.Name, c.into.Name, got)
		}
	}
}
