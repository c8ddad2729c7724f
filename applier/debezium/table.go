package debezium

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf16"

	"rowrelay/schema"
)

// table is all that the events of one version of a table have in common.
type table struct {
	definition *schema.Table
	// opening and closing wrap a payload. The first holds the schema's text.
	opening, closing string
	columns          []column
	source           source
}

type column struct {
	codec
	name string
	// label is the JSON up to the value: a brace or a comma, and the name.
	label string
	// substitute stands for a value with no equal: null, or else the type's zero.
	substitute string
	// filler stands for a value that an old row lacks.
	filler string
}

// omitted is what "before" has for a column outside the replica identity.
func (c *column) omitted() (text, reason string) { return c.filler, "" }

// unchanged is what "after" has for a value that neither row holds.
func (c *column) unchanged() (text, reason string) {
	if c.placeholder == "" {
		return c.substitute, unavailableValue
	}
	return c.placeholder, ""
}

func (e *Encoder) compile(definition *schema.Table) *table {
	name := e.options.Names.Of(definition)
	name.Namespace = cmp.Or(name.Namespace, definition.Name.Namespace)
	t := &table{definition: definition, source: newSource(definition, name, e.options.TopicPrefix)}
	fields := []node{}
	separator := "{"
	for _, declared := range definition.Columns {
		c, field := e.compileColumn(definition, declared)
		c.label = separator + quote(declared.Name) + ":"
		t.columns, fields, separator = append(t.columns, c), append(fields, field), ","
	}
	if !e.options.OmitSchema {
		envelope := envelopeSchema(topicName(e.options.TopicPrefix, name), fields, definition.Engine)
		t.opening, t.closing = `{"schema":`+envelope.text()+`,"payload":`, "}"
	}
	return t
}

func (e *Encoder) compileColumn(definition *schema.Table, declared schema.Column) (column, node) {
	c := column{codec: e.types.codecFor(definition, declared.Type), name: declared.Name, substitute: null, filler: null}
	field := c.schema.as(declared.Name)
	field.Optional = declared.Nullable
	byDefault := e.defaultOf(definition.Engine, declared, &c.codec)
	field.Default = json.RawMessage(byDefault)
	if !declared.Nullable {
		c.substitute, c.filler = c.zero, cmp.Or(byDefault, c.zero)
	}
	return c, field
}

// defaultOf returns the JSON of the default that a column's schema shows, or nothing.
func (e *Encoder) defaultOf(engine schema.Engine, declared schema.Column, c *codec) string {
	kind := declared.Type.Kind
	switch {
	case c.schema.Type == "struct" || c.schema.Type == "array":
		return ""
	case declared.ComputedDefault && (engine == schema.Postgres || kind == schema.Timestamp || kind == schema.TimestampTZ):
		return c.zero
	case declared.Default == nil || declared.Default.State != schema.Present:
		return ""
	}
	text, reason, err := e.types.append(nil, c, declared.Default.Data, "")
	if err != nil || reason != "" {
		return "" // rows carry their own values, so no data depends on it
	}
	return string(text)
}

// topicName follows Kafka's rules for a topic, counting characters as Java does.
func topicName(prefix string, table schema.Name) string {
	const longest = 249
	var name strings.Builder
	for _, r := range prefix + "." + table.String() {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			name.WriteRune(r)
		} else {
			name.WriteString(strings.Repeat("_", utf16.RuneLen(r)))
		}
	}
	return name.String()[:min(name.Len(), longest)]
}

// node is a Kafka Connect schema, with its members in the order that Connect writes them.
type node struct {
	Type       string          `json:"type"`
	Fields     []node          `json:"fields,omitzero"`
	Items      *node           `json:"items,omitempty"`
	Optional   bool            `json:"optional"`
	Name       string          `json:"name,omitempty"`
	Version    int             `json:"version,omitempty"`
	Doc        string          `json:"doc,omitempty"`
	Parameters parameters      `json:"parameters,omitzero"`
	Default    json.RawMessage `json:"default,omitempty"`
	Field      string          `json:"field,omitempty"`
}

type parameters struct {
	Scale     string `json:"scale,omitempty"`
	Precision string `json:"connect.decimal.precision,omitempty"`
	Length    string `json:"length,omitempty"`
	Allowed   string `json:"allowed,omitempty"`
}

func required(kind, field string) node { return node{Type: kind, Field: field} }

func optional(kind, field string) node { return node{Type: kind, Field: field, Optional: true} }

func (n node) as(field string) node {
	n.Field = field
	return n
}

func (n node) text() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(n); err != nil {
		panic(err) // only a default could fail, and codecs write valid JSON
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func envelopeSchema(topic string, columns []node, engine schema.Engine) node {
	row := node{Type: "struct", Fields: columns, Optional: true, Name: topic + ".Value"}
	transaction := node{Type: "struct", Optional: true, Name: "event.block", Version: 1, Fields: []node{
		required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order"),
	}}
	return node{Type: "struct", Name: topic + ".Envelope", Version: 2, Fields: []node{
		row.as("before"), row.as("after"), sourceSchema(engine).as("source"), transaction.as("transaction"),
		required("string", "op"), optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	}}
}
