package postgres

import (
	"testing"

	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/internal/property"
	"rowrelay/schema"
)

func TestFaithfulFormatHasDebeziumsOwnTypes(t *testing.T) {
	w := fields.Writer{Modes: fields.ReadModes(property.NewReader(nil), Connector.TemporalModes)}
	mapper := w.Mapper(&schema.Table{Engine: schema.Postgres}, Connector.Types)
	other := func(base string) schema.Type { return schema.Type{Kind: schema.Other, Base: base} }
	for _, c := range []struct {
		of schema.Type
		// want is empty for a type that is left out.
		raw, want string
	}{
		{other("line"), "{1,2,3}", `{"a":1.0,"b":2.0,"c":3.0}`},
		{other("inet"), "::1", `"::1"`},
		{other("pg_lsn"), "", ""},
		{schema.Type{Kind: schema.Array, Element: new(other("point"))}, "", ""},
	} {
		var got []byte
		var err error
		if mapping := mapper.Map(schema.Column{Type: c.of}); mapping.Write != nil {
			got, err = mapping.Write(nil, []byte(c.raw))
		}
		if string(got) != c.want || err != nil {
			t.Errorf("%s %q gives %s, %v; want %s", c.of.Base, c.raw, got, err, c.want)
		}
	}
}
