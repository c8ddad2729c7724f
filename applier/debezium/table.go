package debezium

import (
	"cmp"
	"encoding/json"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/schema"
)

// table is all that the events of one version of a table have in common.
type table struct {
	definition          *schema.Table
	connector           *connector.Connector
	topic               string
	envelope, keySchema *connect.Schema
	columns, key        []column
	source              source
	sendsCopy           bool
	// variants caches the schemas of messages whose values don't fit envelope or keySchema. A key is a list of
	// departures, each of which says that one field allows null, or is a string, unlike its column.
	variants map[string]*connect.Schema
}

// column is a field of a row or of a key.
type column struct {
	fields.Mapping
	name     string
	position int
	// label is the JSON up to the value: any comma, and the name.
	label string
	// null stands for NULL, substitute for a value with no equal, and filler for a value that an old row lacks.
	null, substitute, filler string
}

func (e *Encoder) compile(definition *schema.Table, from *connector.Connector) *table {
	f := e.format
	name := f.NameOf(definition)
	t := &table{
		definition: definition,
		connector:  from,
		topic:      f.topic(f.prefix, name.Namespace, name.Local),
		source:     f.newSource(from, definition, name),
		sendsCopy:  f.copied == nil || f.copied.Match(definition.Name.String()),
	}
	schemaName := func(suffix string) string { return f.adjustSchemaName(t.topic + suffix) }
	row := connect.Struct(schemaName(".Value"), 0)
	for position, declared := range definition.Columns {
		full := definition.Name.String() + "." + declared.Name
		c, known := e.compileColumn(t, position)
		if !known || !f.columns.includes(full) || declared.Withheld {
			continue
		}
		if m := f.columns.maskOf(full); m != nil {
			m.cover(&c, declared.Type.Length, &e.values)
		}
		t.columns = f.addField(t.columns, row, c)
	}
	t.keySchema = connect.Struct(schemaName(".Key"), 0)
	for _, position := range f.columns.keyPositions(definition) {
		if c, known := e.compileColumn(t, position); known {
			t.key = f.addField(t.key, t.keySchema, c)
		}
	}
	t.envelope = envelopeSchema(schemaName(".Envelope"), row, from)
	return t
}

func envelopeSchema(name string, row *connect.Schema, from *connector.Connector) *connect.Schema {
	order := connect.Struct("event.block", 1,
		connect.Required("string", "id"), connect.Required("int64", "total_order"), connect.Required("int64", "data_collection_order"))
	return connect.Struct(name, 2,
		row.OrNull().As("before"), row.OrNull().As("after"), sourceSchema(from).As("source"), order.OrNull().As("transaction"),
		connect.Required("string", "op"),
		connect.Optional("int64", "ts_ms"), connect.Optional("int64", "ts_us"), connect.Optional("int64", "ts_ns"))
}

func (f *Format) addField(columns []column, to *connect.Schema, c column) []column {
	field := f.adjustFieldName(c.name)
	c.label = javajson.Quote(field) + ":"
	if len(columns) > 0 {
		c.label = "," + c.label
	}
	to.Fields = append(to.Fields, c.Schema.As(field))
	return append(columns, c)
}

// compileColumn reports false for a column of a type that the format leaves out.
func (e *Encoder) compileColumn(t *table, position int) (c column, known bool) {
	declared := t.definition.Columns[position]
	mapping := e.values.Mapper(t.definition, t.connector.Types).Map(declared)
	if mapping.Write == nil {
		return c, false
	}
	c = column{Mapping: mapping, name: declared.Name, position: position, null: javajson.Null}
	byDefault := e.defaultOf(t.connector, declared, &mapping)
	c.Schema.Optional = declared.Nullable
	c.Schema.Default = json.RawMessage(byDefault)
	if e.format.nullAsDefault {
		c.null = cmp.Or(byDefault, javajson.Null)
	}
	if declared.Nullable {
		c.filler = c.null
		c.substitute = c.null
		return c, true
	}
	c.filler = cmp.Or(byDefault, c.Zero)
	switch kind := declared.Type.Kind; {
	case e.format.modes.Faithful:
		c.substitute = c.filler
	case kind == schema.Date || kind == schema.Timestamp || kind == schema.TimestampTZ:
		c.substitute = javajson.Null // a zero would be a day in 1970
	default:
		c.substitute = c.Zero
	}
	return c, true
}

// defaultOf returns the JSON of the default that a column's schema shows, or nothing.
func (e *Encoder) defaultOf(from *connector.Connector, declared schema.Column, c *fields.Mapping) string {
	kind := declared.Type.Kind
	switch {
	case c.Schema.Type == "struct" || c.Schema.Type == "array" || c.Schema.Type == "map":
		return ""
	case declared.ComputedDefault && (from.ZeroForComputedDefaults || kind == schema.Timestamp || kind == schema.TimestampTZ):
		return c.Zero
	case declared.Default == nil || declared.Default.State != schema.Present:
		return ""
	}
	text, reason, err := e.values.Append(nil, c, declared.Default.Data, "")
	if err != nil || reason != "" || string(text) == javajson.Null {
		return "" // rows carry their own values, so no data depends on it
	}
	return string(text)
}
