package transform

import (
	"fmt"
	"slices"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
)

// editor takes values apart and puts them together, for one step.
type editor struct {
	*memory
	step int
}

// derivation names a schema that a step has made from another.
type derivation struct {
	step    int
	from    *connect.Schema
	variant string
}

// derive returns the schema that build makes, which it calls once.
func (ed editor) derive(from *connect.Schema, variant string, build func() *connect.Schema) *connect.Schema {
	const most = 100_000 // which keeps those of old definitions from piling up
	key := derivation{ed.step, from, variant}
	if ed.derived[key] == nil {
		if len(ed.derived) >= most {
			clear(ed.derived)
		}
		ed.derived[key] = build()
	}
	return ed.derived[key]
}

// split returns the JSON of a struct's fields. It is valid until the next call.
func (ed editor) split(d connect.Datum) ([][]byte, error) {
	if d.Schema.Type != "struct" {
		return nil, fmt.Errorf("it needs a struct, and gets %s", d.Schema.Type)
	}
	ed.parts = d.Fields(ed.parts[:0])
	return ed.parts, nil
}

// field returns one of a struct's fields.
func (ed editor) field(d connect.Datum, name string) (connect.Datum, error) {
	fields, err := ed.split(d)
	if err != nil {
		return d, err
	}
	at := d.Schema.Index(name)
	if at < 0 {
		return d, fmt.Errorf("it has no field %q", name)
	}
	field := connect.Datum{Schema: ed.derive(&d.Schema.Fields[at], "alone", d.Schema.Fields[at].Bare)}
	if string(fields[at]) != javajson.Null {
		field.JSON = fields[at]
	}
	return field, nil
}

// join makes a struct of the JSON of its fields.
func (ed editor) join(schema *connect.Schema, fields [][]byte) connect.Datum {
	start := len(ed.buffer)
	ed.buffer = append(ed.buffer, '{')
	for i, field := range fields {
		if i > 0 {
			ed.buffer = append(ed.buffer, ',')
		}
		ed.buffer, _ = javajson.AppendString(ed.buffer, []byte(schema.Fields[i].Field))
		ed.buffer = append(append(ed.buffer, ':'), field...)
		if field == nil {
			ed.buffer = append(ed.buffer, javajson.Null...)
		}
	}
	ed.buffer = append(ed.buffer, '}')
	return connect.Datum{Schema: schema, JSON: slices.Clip(ed.buffer[start:])}
}
