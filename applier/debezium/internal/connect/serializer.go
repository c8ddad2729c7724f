package connect

import (
	"encoding/json"
	"strings"

	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/property"
)

// Serializer turns a key, a value or a header into bytes. Kafka Connect calls it a converter.
// It is never modified, so targets may share it.
type Serializer interface {
	// IsNull reports whether a datum has no bytes at all, as in a tombstone.
	IsNull(d Datum) bool
	// Append writes a datum of a message for a topic. It appends nothing for one that IsNull.
	Append(dst []byte, topic string, d Datum) ([]byte, error)
}

const (
	jsonPackage    = "org.apache.kafka.connect.json."
	storagePackage = "org.apache.kafka.connect.storage."
)

// SerializerClasses are the Java classes that a connector may name for keys and values.
var SerializerClasses = []string{jsonPackage + "JsonConverter", storagePackage + "StringConverter"}

// ReadSerializer returns the serializer that a property such as "value.converter" names.
// Without the property it is the worker's default, which the connector's settings don't reach.
func ReadSerializer(r property.Reader, name string, byDefault Serializer) Serializer {
	class := r.Text(name)
	if class == "" {
		return byDefault
	}
	switch strings.TrimPrefix(strings.TrimPrefix(class, jsonPackage), storagePackage) {
	case "JsonConverter":
		return JSON{OmitSchema: !r.Bool(name+".schemas.enable", true)}
	case "StringConverter":
		r.Refuse(name+".converter.encoding", "leave it out", "utf-8", "utf8")
		return String{}
	case "SimpleHeaderConverter":
		return SimpleHeader{}
	}
	r.Fail(name, "the converter %q is not supported; use %s", class, strings.Join(SerializerClasses, " or "))
	return JSON{}
}

// JSON is Connect's JsonConverter.
type JSON struct {
	// OmitSchema writes the payload alone.
	OmitSchema bool
}

// IsNull is false for a null that has a schema, which is written as JSON's null.
func (JSON) IsNull(d Datum) bool { return d.JSON == nil && d.Schema == nil }

// Append fails only for a schema whose default isn't JSON.
func (j JSON) Append(dst []byte, _ string, d Datum) ([]byte, error) {
	if j.IsNull(d) {
		return dst, nil
	}
	if j.OmitSchema {
		return appendPayload(dst, d), nil
	}
	text, err := d.Schema.text()
	if err != nil {
		return dst, err
	}
	dst = append(dst, `{"schema":`...)
	dst = append(dst, text...)
	dst = append(dst, `,"payload":`...)
	return append(appendPayload(dst, d), '}'), nil
}

func appendPayload(dst []byte, d Datum) []byte {
	if d.JSON == nil {
		return append(dst, javajson.Null...)
	}
	return append(dst, d.JSON...)
}

// SimpleHeader is Connect's SimpleHeaderConverter: a string without its quotes, and JSON for anything else.
type SimpleHeader struct{}

// IsNull holds for every null.
func (SimpleHeader) IsNull(d Datum) bool { return d.JSON == nil }

// Append never fails.
func (SimpleHeader) Append(dst []byte, _ string, d Datum) ([]byte, error) {
	if d.JSON != nil && d.JSON[0] == '"' {
		return appendAsJava(dst, d.Schema, d.JSON), nil
	}
	return append(dst, d.JSON...), nil
}

// String is Connect's StringConverter, which writes what Java's toString gives.
type String struct{}

// IsNull holds for every null.
func (String) IsNull(d Datum) bool { return d.JSON == nil }

// Append never fails.
func (String) Append(dst []byte, _ string, d Datum) ([]byte, error) {
	if d.JSON == nil {
		return dst, nil
	}
	return appendAsJava(dst, d.Schema, d.JSON), nil
}

// appendAsJava writes what toString gives. For bytes that is an address in memory, so they are in base64 instead.
func appendAsJava(dst []byte, schema *Schema, text []byte) []byte {
	switch {
	case text[0] == '"':
		var unquoted string
		_ = json.Unmarshal(text, &unquoted) // it is a valid string
		return append(dst, unquoted...)
	case text[0] == '[':
		dst = append(dst, '[')
		for i, item := range javajson.Members(nil, text) {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendAsJava(dst, schema.Items, item)
		}
		return append(dst, ']')
	case text[0] != '{':
		return append(dst, text...)
	case schema.Type == "map":
		dst = append(dst, '{')
		for i, item := range javajson.Members(nil, text) {
			if i%2 == 1 { // a value, after its key
				dst = append(dst, '=')
			} else if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendAsJava(dst, schema.Values, item)
		}
		return append(dst, '}')
	}
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, field := range (Datum{Schema: schema, JSON: text}).Fields(nil) {
		if string(field) == javajson.Null {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, schema.Fields[i].Field...)
		dst = append(dst, '=')
		dst = appendAsJava(dst, &schema.Fields[i], field)
	}
	return append(dst, '}')
}
