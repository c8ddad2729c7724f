package debezium

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// node is a Kafka Connect schema, with its members in the order that Connect writes them.
type node struct {
	Type       string          `json:"type"`
	Fields     []node          `json:"fields,omitzero"`
	Items      *node           `json:"items,omitempty"`
	Keys       *node           `json:"keys,omitempty"`
	Values     *node           `json:"values,omitempty"`
	Optional   bool            `json:"optional"`
	Name       string          `json:"name,omitempty"`
	Version    int             `json:"version,omitempty"`
	Doc        string          `json:"doc,omitempty"`
	Parameters parameters      `json:"parameters,omitzero"`
	Default    json.RawMessage `json:"default,omitempty"`
	Field      string          `json:"field,omitempty"`

	// written is the text of a node that has been a whole key or value. Copies made by as and bare lack it.
	written string
}

type parameters struct {
	Scale     string `json:"scale,omitempty"`
	Precision string `json:"connect.decimal.precision,omitempty"`
	Length    string `json:"length,omitempty"`
	Allowed   string `json:"allowed,omitempty"`
	Masked    string `json:"masked,omitempty"`
	Truncated string `json:"truncateLength,omitempty"`
}

func required(kind, field string) node { return node{Type: kind, Field: field} }

func optional(kind, field string) node { return node{Type: kind, Field: field, Optional: true} }

func logical(kind, name string) node { return node{Type: kind, Name: name, Version: 1} }

func structOf(name string, version int, fields ...node) *node {
	return &node{Type: "struct", Name: name, Version: version, Fields: append([]node{}, fields...)}
}

func arrayOfNodes(items node) node { return node{Type: "array", Items: &items} }

func (n node) as(field string) node {
	n.Field, n.written = field, ""
	return n
}

// bare returns a copy that can stand alone, and whose list of fields may be changed.
func (n node) bare() *node {
	n.Field, n.written, n.Fields = "", "", slices.Clone(n.Fields)
	return &n
}

func (n node) orNull() node {
	n.Optional = true
	return n
}

func (n *node) index(field string) int {
	return slices.IndexFunc(n.Fields, func(f node) bool { return f.Field == field })
}

func (n *node) text() (string, error) {
	if n.written == "" {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(n); err != nil {
			return "", err
		}
		n.written = strings.TrimSuffix(text.String(), "\n")
	}
	return n.written, nil
}

// members appends the JSON of each member of an object or an array that this package wrote.
// An object's come as name and value in turn.
func members(dst [][]byte, text []byte) [][]byte {
	depth, start := 0, 1
	for i := 1; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case b == '{' || b == '[':
			depth++
		case depth > 0 && (b == '}' || b == ']'):
			depth--
		case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']') && i > start:
			dst, start = append(dst, text[start:i]), i+1
		}
	}
	return dst
}
