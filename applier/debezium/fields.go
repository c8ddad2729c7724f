package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/property"
)

// part picks the key or the value of a message.
type part func(*Message) *Datum

func theKey(m *Message) *Datum { return &m.Key }

func theValue(m *Message) *Datum { return &m.Value }

// readValueToKey lets a tombstone pass, where Kafka's own would fail. Its key
// then takes the fields from the old one, so that it still ends the same row.
func readValueToKey(r property.Reader) transform {
	r.Required("fields")
	names := r.List("fields")
	return func(w workshop, m *Message) (bool, error) {
		from := m.Value
		lacks := func(name string) bool { return from.schema.index(name) < 0 }
		if from.json == nil {
			if from = m.Key; from.json == nil || slices.ContainsFunc(names, lacks) {
				return true, nil
			}
		}
		all, err := w.split(from)
		if err != nil {
			return false, err
		}
		if at := slices.IndexFunc(names, lacks); at >= 0 {
			return false, fmt.Errorf("it has no field %q", names[at])
		}
		fields := make([][]byte, len(names))
		for i, name := range names {
			fields[i] = all[from.schema.index(name)]
		}
		m.Key = w.join(w.derive(from.schema, "", func() *node {
			key := structOf("", 0)
			for _, name := range names {
				key.Fields = append(key.Fields, from.schema.Fields[from.schema.index(name)])
			}
			return key
		}), fields)
		return true, nil
	}
}

func readExtractField(of part) func(property.Reader) transform {
	return func(r property.Reader) transform {
		path := []string{r.Required("field")}
		if r.Choice("field.syntax.version", "v1", "v2") == "v2" {
			path = strings.Split(path[0], ".")
		}
		return func(w workshop, m *Message) (keep bool, err error) {
			d := of(m)
			for i := 0; i < len(path) && d.json != nil && err == nil; i++ {
				*d, err = w.field(*d, path[i])
			}
			return true, err
		}
	}
}

func readReplaceField(of part) func(property.Reader) transform {
	return func(r property.Reader) transform {
		include, exclude, renames := r.List("include", "whitelist"), r.List("exclude", "blacklist"), map[string]string{}
		for _, rename := range r.List("renames") {
			old, name, found := strings.Cut(rename, ":")
			if renames[old] = name; !found {
				r.Fail("renames", "write it like old:new,other:newer")
			}
		}
		drops := func(field node) bool {
			return slices.Contains(exclude, field.Field) || include != nil && !slices.Contains(include, field.Field)
		}
		return func(w workshop, m *Message) (bool, error) {
			d := of(m)
			if d.json == nil {
				return true, nil
			}
			all, err := w.split(*d)
			kept := all[:0]
			for i, field := range all {
				if !drops(d.schema.Fields[i]) {
					kept = append(kept, field)
				}
			}
			*d = w.join(w.derive(d.schema, "", func() *node {
				next := d.schema.bare()
				next.Optional, next.Fields = false, slices.DeleteFunc(next.Fields, drops)
				for i, field := range next.Fields {
					next.Fields[i] = field.as(cmp.Or(renames[field.Field], field.Field))
				}
				return next
			}), kept)
			return true, err
		}
	}
}
