// Package connect is Kafka Connect's data model: schemas, values that have one, messages, and the serializers that write them.
package connect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Schema describes a value. Its members are in the order in which Connect writes them.
type Schema struct {
	Type       string          `json:"type"`
	Fields     []Schema        `json:"fields,omitzero"`
	Items      *Schema         `json:"items,omitempty"`
	Keys       *Schema         `json:"keys,omitempty"`
	Values     *Schema         `json:"values,omitempty"`
	Optional   bool            `json:"optional"`
	Name       string          `json:"name,omitempty"`
	Version    int             `json:"version,omitempty"`
	Doc        string          `json:"doc,omitempty"`
	Parameters Parameters      `json:"parameters,omitzero"`
	Default    json.RawMessage `json:"default,omitempty"`
	Field      string          `json:"field,omitempty"`

	// written is the text of a node that has been a whole key or value. Copies made by As and Bare lack it.
	written string
}

// Parameters are those that the logical types have.
type Parameters struct {
	Scale     string `json:"scale,omitempty"`
	Precision string `json:"connect.decimal.precision,omitempty"`
	Length    string `json:"length,omitempty"`
	Allowed   string `json:"allowed,omitempty"`
	Masked    string `json:"masked,omitempty"`
	Truncated string `json:"truncateLength,omitempty"`
}

// Required returns a field of a primitive type that is never null.
func Required(kind, field string) Schema { return Schema{Type: kind, Field: field} }

// Optional returns a field of a primitive type that may be null.
func Optional(kind, field string) Schema { return Schema{Type: kind, Field: field, Optional: true} }

// Logical returns a type with a name that says what its values mean.
func Logical(kind, name string) Schema { return Schema{Type: kind, Name: name, Version: 1} }

// Struct returns a struct with a list of fields of its own.
func Struct(name string, version int, fields ...Schema) *Schema {
	return &Schema{Type: "struct", Name: name, Version: version, Fields: append([]Schema{}, fields...)}
}

// Array returns an array's schema.
func Array(items Schema) Schema { return Schema{Type: "array", Items: &items} }

// As returns a copy that is a field of a struct.
func (n Schema) As(field string) Schema {
	n.Field = field
	n.written = ""
	return n
}

// Bare returns a copy that can stand alone, and whose list of fields may be changed.
func (n Schema) Bare() *Schema {
	n.Field = ""
	n.written = ""
	n.Fields = slices.Clone(n.Fields)
	return &n
}

// OrNull returns a copy that is optional.
func (n Schema) OrNull() Schema {
	n.Optional = true
	return n
}

// Index returns the position of a struct's field, or -1.
func (n *Schema) Index(field string) int {
	return slices.IndexFunc(n.Fields, func(f Schema) bool { return f.Field == field })
}

// text returns the schema as JSON, which it writes only once.
func (n *Schema) text() (string, error) {
	if n.written == "" {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(n); err != nil {
			return "", fmt.Errorf("write the schema %s: %w", n.Name, err)
		}
		n.written = strings.TrimSuffix(text.String(), "\n")
	}
	return n.written, nil
}
