package translate

import (
	"errors"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/schema"
)

// The sources have no engine, so their values are in the forms of package value.
func TestStartGivesThePlainFormOfTheColumnsFamily(t *testing.T) {
	const id = "30313233-3435-3637-3839-616263646566"
	integer := schema.Type{Kind: schema.Int}
	for _, c := range []struct {
		from, into schema.Type
		// want is empty if the column takes no value.
		raw, want string
	}{
		{schema.Type{Kind: schema.UUID}, schema.Type{Kind: schema.Bytes}, id, "0123456789abcdef"},
		{schema.Type{Kind: schema.Bits}, integer, "101", "5"},
		{schema.Type{Kind: schema.Array, Element: &integer}, schema.Type{Kind: schema.JSON}, "{1,NULL}", "[1,null]"},
		{schema.Type{Kind: schema.Text}, schema.Type{Kind: schema.Other, Base: "point"}, "POINT(1 2)", "(1,2)"},
		{schema.Type{Kind: schema.UUID}, schema.Type{Kind: schema.Text, Length: 8}, id, ""},
		{integer, schema.Type{Kind: schema.Date}, "20240229", ""},
	} {
		column := &typemap.Column{Source: &typemap.Source{Type: c.from}}
		err := Rules{}.Start(column, Source(column), family.New(c.into, c.into.Base))
		if errors.Is(err, ErrNoValue) && c.want == "" {
			continue
		}
		if err != nil {
			t.Fatalf("%s into %s: %v", c.from.Kind, c.into.Kind, err)
		}
		column.Finish()
		if got, _, err := column.Convert(nil, []byte(c.raw)); string(got) != c.want || err != nil {
			t.Errorf("%q into %s gives %q, %v; want %q", c.raw, c.into.Kind, got, err, c.want)
		}
	}
}
