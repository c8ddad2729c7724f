package fields

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

func (m *Mapper) asString(schema connect.Schema, write Write) Mapping {
	return Mapping{Schema: schema, Write: write, Zero: `""`, Placeholder: javajson.Quote(m.Unavailable)}
}

func (m *Mapper) asBinary(schema connect.Schema, write Write) Mapping {
	return Mapping{Schema: schema, Write: write, Zero: `""`, Placeholder: string(javajson.AppendBase64(nil, []byte(m.Unavailable)))}
}

// NamedText returns the mapping of a text with one of Debezium's logical types, such as Xml.
func (m *Mapper) NamedText(name string) Mapping {
	return m.asString(connect.Logical("string", DataTypes+name), m.writeText)
}

// text also serves every type that the format doesn't know.
func (m *Mapper) text(t schema.Type) Mapping {
	plain := connect.Schema{Type: "string"}
	if t.Charset == "" || t.Charset == "utf8mb4" { // AppendText checks UTF-8 by itself
		return m.asString(plain, m.writeText)
	}
	return m.asString(plain, m.decodedText(t, unknownCharacter))
}

// decodedText writes a type's text form. reason is noted for a substitute.
func (m *Mapper) decodedText(t schema.Type, reason string) Write {
	decoder, err := m.codec.TextDecoder(&t)
	if err != nil {
		return func(dst, _ []byte) ([]byte, error) { return dst, err }
	}
	return func(dst, raw []byte) ([]byte, error) {
		text, err := m.Decode(decoder, raw, reason)
		return m.AppendText(dst, text), err
	}
}

func (m *Mapper) document() Mapping {
	document := m.NamedText("Json")
	if !m.Faithful || !m.dialect.CompactsStreamedJSON {
		return document
	}
	document.Write = func(dst, raw []byte) ([]byte, error) {
		compact := bytes.NewBuffer(m.first[:0])
		if !m.InCopy && json.Compact(compact, raw) == nil {
			m.first = compact.Bytes()
			raw = m.first
		}
		return m.AppendText(dst, raw), nil
	}
	return document
}

func (m *Mapper) uuid() Mapping {
	id := m.NamedText("Uuid")
	id.Zero = `"00000000-0000-0000-0000-000000000000"`
	return id
}

func (m *Mapper) labels(t schema.Type) Mapping {
	labels := connect.Logical("string", DataTypes+"Enum")
	if t.Kind == schema.Set {
		labels.Name = DataTypes + "EnumSet"
	}
	allowed := slices.Clone(t.Labels)
	if m.dialect.EscapesLabels {
		for i, label := range allowed {
			allowed[i] = strings.ReplaceAll(label, ",", `\,`)
		}
	}
	labels.Parameters.Allowed = strings.Join(allowed, ",")
	reason := hiddenLabel
	if m.Faithful {
		reason = ""
	}
	return m.asString(labels, m.decodedText(t, reason))
}

// Hstore returns the mapping of pairs of texts: a map, or a JSON object within a string.
func (m *Mapper) Hstore() Mapping {
	pair := "{" + javajson.Quote(m.Unavailable) + ":" + javajson.Quote(m.Unavailable) + "}"
	hstore := Mapping{Schema: connect.Logical("string", DataTypes+"Json"), Zero: `"{}"`, Placeholder: javajson.Quote(pair)}
	if m.hstoreMaps {
		texts := connect.Schema{Type: "map", Keys: &connect.Schema{Type: "string"}, Values: &connect.Schema{Type: "string", Optional: true}}
		hstore = Mapping{Schema: texts, Zero: "{}", Placeholder: pair}
	}
	hstore.Write = func(dst, raw []byte) ([]byte, error) {
		m.first = append(m.first[:0], '{')
		err := value.WalkHstore(raw, func(key, text []byte, isNull bool) {
			if len(m.first) > 1 {
				m.first = append(m.first, ',')
			}
			m.first = append(m.AppendText(m.first, key), ':')
			if isNull {
				m.first = append(m.first, javajson.Null...)
			} else {
				m.first = m.AppendText(m.first, text)
			}
		})
		m.first = append(m.first, '}')
		if m.hstoreMaps {
			return append(dst, m.first...), err
		}
		return m.AppendText(dst, m.first), err
	}
	return hstore
}

func (m *Mapper) bytes(decoder value.Decoder) Mapping {
	kind := "string"
	encode := base64.StdEncoding.AppendEncode
	switch m.binary {
	case "bytes":
		kind = "bytes"
	case "base64-url-safe":
		encode = base64.URLEncoding.AppendEncode
	case "hex":
		encode = hex.AppendEncode
	}
	encoded := m.asBinary(connect.Schema{Type: kind}, func(dst, raw []byte) ([]byte, error) {
		data, err := m.Decode(decoder, raw, "")
		dst = encode(append(dst, '"'), data)
		return append(dst, '"'), err
	})
	if m.binary == "hex" {
		encoded.Placeholder = javajson.Quote(m.Unavailable)
	}
	return encoded
}

func (m *Mapper) bits(t schema.Type) Mapping {
	decoder := m.codec.BytesDecoder(&t)
	varies := t.Base == "varbit"
	if t.Length == 1 && !varies { // a varbit(1) may also be empty
		return m.boolean(decoder, 1)
	}
	bits := connect.Logical("bytes", DataTypes+"Bits")
	bits.Parameters.Length = strconv.Itoa(cmp.Or(t.Length, math.MaxInt32))
	return m.asBinary(bits, func(dst, raw []byte) ([]byte, error) {
		packed, err := m.Decode(decoder, raw, "")
		if varies && bytes.HasPrefix(raw, []byte("0")) {
			m.inexact = lostZeros
		}
		m.second = append(m.second[:0], packed...)
		slices.Reverse(m.second) // to little-endian
		if m.dialect.TrimsBits {
			m.second = bytes.TrimRight(m.second, "\x00")
		}
		return javajson.AppendBase64(dst, m.second), err
	})
}
