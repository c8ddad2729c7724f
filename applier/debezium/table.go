package debezium

import (
	"cmp"
	"encoding/json"

	"rowrelay/schema"
)

// table is all that the events of one version of a table have in common.
type table struct {
	definition          *schema.Table
	topic               string
	envelope, keySchema *node
	columns, key        []column
	source              source
	sendsCopy           bool
	// variants has the schemas that depart from envelope and keySchema, by their departures.
	variants map[string]*node
}

type column struct {
	mapping
	name     string
	position int
	// label is the JSON up to the value: any comma, and the name.
	label string
	// null stands for NULL, substitute for a value with no equal, and filler for a value that an old row lacks.
	null, substitute, filler string
}

func (e *Encoder) compile(definition *schema.Table) *table {
	name := e.NameOf(definition)
	t := &table{
		definition: definition, topic: e.topic(e.prefix, name.Namespace, name.Local), source: e.newSource(definition, name),
		sendsCopy: e.copied == nil || e.copied.Match(definition.Name.String()),
	}
	named := func(suffix string) string { return e.adjustSchemaName(t.topic + suffix) }
	row := structOf(named(".Value"), 0)
	t.keySchema = structOf(named(".Key"), 0)
	for position, declared := range definition.Columns {
		full := definition.Name.String() + "." + declared.Name
		if c, known := e.compileColumn(definition, position); known && e.includes(full) && !declared.Withheld {
			e.mask(&c, full, declared)
			t.columns = e.addField(t.columns, row, c)
		}
	}
	for _, position := range e.keyPositions(definition) {
		if c, known := e.compileColumn(definition, position); known {
			t.key = e.addField(t.key, t.keySchema, c)
		}
	}
	block := structOf("event.block", 1, required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order"))
	t.envelope = structOf(named(".Envelope"), 2,
		row.orNull().as("before"), row.orNull().as("after"), sourceSchema(definition.Engine).as("source"), block.orNull().as("transaction"),
		required("string", "op"), optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"))
	return t
}

func (e *Encoder) addField(columns []column, to *node, c column) []column {
	field := e.adjustFieldName(c.name)
	if c.label = quote(field) + ":"; len(columns) > 0 {
		c.label = "," + c.label
	}
	to.Fields = append(to.Fields, c.schema.as(field))
	return append(columns, c)
}

// compileColumn reports false for a column of a type that the format leaves out.
func (e *Encoder) compileColumn(definition *schema.Table, position int) (c column, known bool) {
	declared := definition.Columns[position]
	c = column{mapping: e.types.codecForColumn(definition, declared), name: declared.Name, position: position, null: null}
	if c.write == nil {
		return c, false
	}
	byDefault := e.defaultOf(definition.Engine, declared, &c.mapping)
	c.schema.Optional, c.schema.Default = declared.Nullable, json.RawMessage(byDefault)
	if e.nullAsDefault {
		c.null = cmp.Or(byDefault, null)
	}
	switch {
	case declared.Nullable:
		c.substitute, c.filler = c.null, c.null
	case e.faithful:
		c.substitute, c.filler = cmp.Or(byDefault, c.zero), cmp.Or(byDefault, c.zero)
	case declared.Type.Kind == schema.Date || declared.Type.Kind == schema.Timestamp || declared.Type.Kind == schema.TimestampTZ:
		c.substitute, c.filler = null, cmp.Or(byDefault, c.zero) // a zero would be a day in 1970
	default:
		c.substitute, c.filler = c.zero, cmp.Or(byDefault, c.zero)
	}
	return c, true
}

// defaultOf returns the JSON of the default that a column's schema shows, or nothing.
func (e *Encoder) defaultOf(engine schema.Engine, declared schema.Column, c *mapping) string {
	kind := declared.Type.Kind
	switch {
	case c.schema.Type == "struct" || c.schema.Type == "array" || c.schema.Type == "map":
		return ""
	case declared.ComputedDefault && (engine == schema.Postgres || kind == schema.Timestamp || kind == schema.TimestampTZ):
		return c.zero
	case declared.Default == nil || declared.Default.State != schema.Present:
		return ""
	}
	text, reason, err := e.types.append(nil, c, declared.Default.Data, "")
	if err != nil || reason != "" || string(text) == null {
		return "" // rows carry their own values, so no data depends on it
	}
	return string(text)
}
