package debezium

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

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

func (c *converter) stringCodec(schema node, write writer) mapping {
	return mapping{schema: schema, write: write, zero: `""`, placeholder: quote(c.unavailable)}
}

func (c *converter) binaryCodec(schema node, write writer) mapping {
	return mapping{schema: schema, write: write, zero: `""`, placeholder: string(appendBase64(nil, []byte(c.unavailable)))}
}

func (c *converter) appendText(dst, text []byte) []byte {
	dst, exact := appendString(dst, text)
	if !exact {
		c.inexact = unknownCharacter
	}
	return dst
}

func (c *converter) writeText(dst, raw []byte) ([]byte, error) { return c.appendText(dst, raw), nil }

// textCodec also serves every type that the format doesn't know.
func (c *converter) textCodec(t schema.Type) mapping {
	if t.Charset == "" || t.Charset == "utf8mb4" {
		return c.stringCodec(node{Type: "string"}, c.writeText)
	}
	charset, err := charsets.Named(t.Charset)
	return c.stringCodec(node{Type: "string"}, func(dst, raw []byte) ([]byte, error) {
		if err != nil {
			return dst, err
		}
		var exact bool
		if c.first, exact = charset.AppendUTF8(c.first[:0], raw); !exact {
			c.inexact = unknownCharacter
		}
		return c.appendText(dst, c.first), nil
	})
}

// jsonCodec writes MySQL's changes without spaces, as Debezium's binlog reader does.
func (c *converter) jsonCodec(engine schema.Engine) mapping {
	return c.stringCodec(logical("string", dataTypes+"Json"), func(dst, raw []byte) ([]byte, error) {
		if c.faithful && engine == schema.MySQL && !c.inCopy {
			if compact := bytes.NewBuffer(c.first[:0]); json.Compact(compact, raw) == nil {
				raw, c.first = compact.Bytes(), compact.Bytes()
			}
		}
		return c.appendText(dst, raw), nil
	})
}

func (c *converter) uuidCodec() mapping {
	uuid := c.stringCodec(logical("string", dataTypes+"Uuid"), c.writeText)
	uuid.zero = `"00000000-0000-0000-0000-000000000000"`
	return uuid
}

func (c *converter) labelCodec(engine schema.Engine, t schema.Type) mapping {
	labels, spell := logical("string", dataTypes+"Enum"), value.AppendEnum
	if t.Kind == schema.Set {
		labels, spell = logical("string", dataTypes+"EnumSet"), value.AppendSet
	}
	allowed := make([]string, len(t.Labels))
	for i, label := range t.Labels {
		if allowed[i] = label; engine == schema.MySQL {
			allowed[i] = strings.ReplaceAll(label, ",", `\,`)
		}
	}
	labels.Parameters.Allowed = strings.Join(allowed, ",")
	if engine == schema.Postgres {
		return c.stringCodec(labels, c.writeText)
	}
	return c.stringCodec(labels, func(dst, raw []byte) (_ []byte, err error) {
		c.first, err = spell(c.first[:0], raw, t.Labels)
		if !c.faithful && value.HidesLabel(raw, t) {
			c.inexact = hiddenLabel
		}
		return c.appendText(dst, c.first), err
	})
}

func (c *converter) hstoreCodec() mapping {
	pair := "{" + quote(c.unavailable) + ":" + quote(c.unavailable) + "}"
	hstore := mapping{schema: logical("string", dataTypes+"Json"), zero: `"{}"`, placeholder: quote(pair)}
	if c.hstoreMaps {
		hstore = mapping{schema: node{Type: "map", Keys: &node{Type: "string"}, Values: &node{Type: "string", Optional: true}}, zero: "{}", placeholder: pair}
	}
	hstore.write = func(dst, raw []byte) ([]byte, error) {
		c.first = append(c.first[:0], '{')
		err := value.WalkHstore(raw, func(key, text []byte, isNull bool) {
			if len(c.first) > 1 {
				c.first = append(c.first, ',')
			}
			if c.first = append(c.appendText(c.first, key), ':'); isNull {
				c.first = append(c.first, null...)
			} else {
				c.first = c.appendText(c.first, text)
			}
		})
		if c.first = append(c.first, '}'); c.hstoreMaps {
			return append(dst, c.first...), err
		}
		return c.appendText(dst, c.first), err
	}
	return hstore
}

func (c *converter) bytesCodec(engine schema.Engine) mapping {
	kind, spell := "string", base64.StdEncoding.AppendEncode
	switch c.binary {
	case "base64":
	case "base64-url-safe":
		spell = base64.URLEncoding.AppendEncode
	case "hex":
		spell = hex.AppendEncode
	default:
		kind = "bytes"
	}
	spelled := c.binaryCodec(node{Type: kind}, func(dst, raw []byte) (_ []byte, err error) {
		if engine == schema.Postgres {
			c.first, err = value.AppendBytea(c.first[:0], raw)
			raw = c.first
		}
		return append(spell(append(dst, '"'), raw), '"'), err
	})
	if c.binary == "hex" {
		spelled.placeholder = quote(c.unavailable)
	}
	return spelled
}

func (c *converter) bitsCodec(engine schema.Engine, t schema.Type) mapping {
	one := byte('1')
	if engine == schema.MySQL {
		one = 1
	}
	if t.Length == 1 && t.Base != "varbit" { // which may also be empty
		return booleanCodec(one)
	}
	bits := logical("bytes", dataTypes+"Bits")
	bits.Parameters.Length = strconv.Itoa(cmp.Or(t.Length, math.MaxInt32))
	return c.binaryCodec(bits, func(dst, raw []byte) (_ []byte, err error) {
		if engine == schema.MySQL {
			c.first = append(c.first[:0], raw...)
		} else {
			c.first, err = value.AppendPackedBits(c.first[:0], raw)
		}
		if t.Base == "varbit" && bytes.HasPrefix(raw, []byte("0")) {
			c.inexact = lostZeros
		}
		slices.Reverse(c.first) // to little-endian
		if engine == schema.Postgres {
			c.first = bytes.TrimRight(c.first, "\x00") // as Java's BitSet does
		}
		return appendBase64(dst, c.first), err
	})
}
