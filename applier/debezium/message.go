package debezium

import (
	"encoding/json"
	"strings"

	"rowrelay/internal/property"
)

// Message is one record for a topic.
type Message struct {
	Topic string
	// FirstPartition says that it goes to partition 0, whatever its key.
	FirstPartition bool
	Key, Value     Datum
	Headers        []Header
}

// Header is one of a message's headers.
type Header struct {
	Name  string
	Value Datum
}

// Datum is a value with its schema. Its zero value is no value at all, as in a tombstone.
type Datum struct {
	schema *node
	// json is nil for a null. A struct's members are in the order of the schema's fields.
	json []byte
}

func datum(schema *node, text []byte) Datum {
	if string(text) == null {
		text = nil
	}
	return Datum{schema, text}
}

// fields appends the JSON of each of a struct's fields.
func (d Datum) fields(dst [][]byte) [][]byte {
	start := len(dst)
	dst = members(dst, d.json)
	count := (len(dst) - start) / 2
	for i := range count {
		dst[start+i] = dst[start+2*i+1]
	}
	return dst[:start+count]
}

// Converter turns a key, a value or a header into bytes.
type Converter struct {
	// asText is Java's toString. Without it the bytes are JSON, but with bareStrings not for a string.
	asText, omitSchema, bareStrings bool
}

const (
	jsonConverter   = "JsonConverter"
	headerConverter = "SimpleHeaderConverter"
)

func readConverter(r property.Reader, name, byDefault string) Converter {
	class := r.Text(name)
	if class == "" { // the worker's, which the connector's settings don't reach
		return Converter{omitSchema: byDefault == headerConverter, bareStrings: byDefault == headerConverter}
	}
	switch strings.TrimPrefix(strings.TrimPrefix(class, "org.apache.kafka.connect.json."), "org.apache.kafka.connect.storage.") {
	case jsonConverter:
		return Converter{omitSchema: !r.Bool(name+".schemas.enable", true)}
	case "StringConverter":
		r.Refuse(name+".converter.encoding", "leave it out", "utf-8", "utf8")
		return Converter{asText: true}
	case headerConverter:
		return Converter{omitSchema: true, bareStrings: true}
	}
	r.Fail(name, "the converter %q is not supported; use org.apache.kafka.connect.json.JsonConverter or org.apache.kafka.connect.storage.StringConverter", class)
	return Converter{}
}

// IsNull reports whether a datum has no bytes at all, as opposed to the JSON for null.
func (c Converter) IsNull(d Datum) bool {
	return d.json == nil && (d.schema == nil || c.asText || c.bareStrings)
}

// Append writes a datum that isn't null.
func (c Converter) Append(dst []byte, _ string, d Datum) ([]byte, error) {
	if c.asText || c.bareStrings && d.json[0] == '"' {
		return appendAsJava(dst, d.schema, d.json), nil
	}
	if !c.omitSchema {
		text, err := d.schema.text()
		if err != nil {
			return dst, err
		}
		dst = append(append(append(dst, `{"schema":`...), text...), `,"payload":`...)
	}
	if dst = append(dst, d.json...); d.json == nil {
		dst = append(dst, null...)
	}
	if !c.omitSchema {
		dst = append(dst, '}')
	}
	return dst, nil
}

// appendAsJava writes what toString gives. For bytes that is an address in memory, so they are in base64 instead.
func appendAsJava(dst []byte, schema *node, text []byte) []byte {
	switch {
	case text[0] == '"':
		var unquoted string
		_ = json.Unmarshal(text, &unquoted) // this package wrote it
		return append(dst, unquoted...)
	case text[0] == '[':
		dst = append(dst, '[')
		for i, item := range members(nil, text) {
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
		for i, item := range members(nil, text) {
			if i > 0 {
				dst = append(dst, [...]string{", ", "="}[i%2]...)
			}
			dst = appendAsJava(dst, schema.Values, item)
		}
		return append(dst, '}')
	}
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, field := range (Datum{schema, text}).fields(nil) {
		if string(field) == null {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = appendAsJava(append(append(dst, schema.Fields[i].Field...), '='), &schema.Fields[i], field)
	}
	return append(dst, '}')
}
