package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/property"
)

// part picks the key or the value of a message.
type part func(*connect.Message) *connect.Datum

func theKey(m *connect.Message) *connect.Datum { return &m.Key }

func theValue(m *connect.Message) *connect.Datum { return &m.Value }

// readValueToKey lets a tombstone pass, where Kafka's own would fail. Its key
// then takes the fields from the old one, so that it still ends the same row.
func readValueToKey(r property.Reader) transform {
	r.Required("fields")
	names := r.List("fields")
	return func(ed editor, m *connect.Message) (bool, error) {
		from := m.Value
		lacks := func(name string) bool { return from.Schema.Index(name) < 0 }
		if from.JSON == nil {
			from = m.Key
			if from.JSON == nil || slices.ContainsFunc(names, lacks) {
				return true, nil
			}
		}
		all, err := ed.split(from)
		if err != nil {
			return false, err
		}
		if at := slices.IndexFunc(names, lacks); at >= 0 {
			return false, fmt.Errorf("it has no field %q", names[at])
		}
		fields := make([][]byte, len(names))
		for i, name := range names {
			fields[i] = all[from.Schema.Index(name)]
		}
		keySchema := ed.derive(from.Schema, "", func() *connect.Schema {
			key := connect.Struct("", 0)
			for _, name := range names {
				key.Fields = append(key.Fields, from.Schema.Fields[from.Schema.Index(name)])
			}
			return key
		})
		m.Key = ed.join(keySchema, fields)
		return true, nil
	}
}

func readExtractField(of part) func(property.Reader) transform {
	return func(r property.Reader) transform {
		path := []string{r.Required("field")}
		if r.Choice("field.syntax.version", "v1", "v2") == "v2" {
			path = strings.Split(path[0], ".")
		}
		return func(ed editor, m *connect.Message) (keep bool, err error) {
			d := of(m)
			for _, name := range path {
				if d.JSON == nil {
					break
				}
				*d, err = ed.field(*d, name)
				if err != nil {
					return false, err
				}
			}
			return true, nil
		}
	}
}

func readReplaceField(of part) func(property.Reader) transform {
	return func(r property.Reader) transform {
		include := r.List("include", "whitelist")
		exclude := r.List("exclude", "blacklist")
		renames := map[string]string{}
		for _, rename := range r.List("renames") {
			old, name, found := strings.Cut(rename, ":")
			renames[old] = name
			if !found {
				r.Fail("renames", "write it like old:new,other:newer")
			}
		}
		drops := func(field connect.Schema) bool {
			return slices.Contains(exclude, field.Field) || include != nil && !slices.Contains(include, field.Field)
		}
		return func(ed editor, m *connect.Message) (bool, error) {
			d := of(m)
			if d.JSON == nil {
				return true, nil
			}
			all, err := ed.split(*d)
			if err != nil {
				return false, err
			}
			kept := all[:0]
			for i, field := range all {
				if !drops(d.Schema.Fields[i]) {
					kept = append(kept, field)
				}
			}
			replaced := ed.derive(d.Schema, "", func() *connect.Schema {
				next := d.Schema.Bare()
				next.Optional = false
				next.Fields = slices.DeleteFunc(next.Fields, drops)
				for i, field := range next.Fields {
					next.Fields[i] = field.As(cmp.Or(renames[field.Field], field.Field))
				}
				return next
			})
			*d = ed.join(replaced, kept)
			return true, nil
		}
	}
}
