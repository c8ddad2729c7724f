package debezium

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/codec"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// image is one of the rows in a message. Those in the envelope are the positions of their fields.
type image byte

const (
	inBefore image = iota
	inAfter
	inKey
)

// appendRow writes a row as an object, and adds to the encoder's departures.
func (e *Encoder) appendRow(dst []byte, t *table, at image, values []schema.Value) ([]byte, error) {
	if len(values) == 0 {
		return append(dst, javajson.Null...), nil
	}
	columns := t.columns
	if at == inKey {
		columns = t.key
	}
	dst = append(dst, '{')
	for i := range columns {
		c := &columns[i]
		dst = append(dst, c.label...)
		start := len(dst)
		var reason string
		var err error
		switch v := &values[c.position]; {
		case v.State == schema.Null:
			dst = append(dst, c.null...)
		case v.State == schema.Absent && at != inAfter:
			dst = append(dst, c.filler...)
		case v.State == schema.Absent && (c.Placeholder != "" || !e.values.Faithful):
			dst = e.appendUnavailable(dst, c, at, i)
		case v.State == schema.Absent:
			dst = append(dst, c.substitute...)
			reason = fields.UnavailableValue
		default:
			dst, reason, err = e.values.Append(dst, &c.Mapping, v.Data, c.substitute)
		}
		if err != nil {
			cause := fmt.Errorf("can't make an event of column %q of table %q: %w", c.name, t.definition.Name, err)
			return dst, fault.Refused(cause, "report this fault with the column's type")
		}
		if reason != "" && e.options.Strict {
			if at != inBefore || !t.isFoundWithout(c) {
				return dst, t.refuse(c, values, reason)
			}
			// A refusal here would hold the very change that takes the value away.
			dst = e.appendUnavailable(dst[:start], c, at, i)
		} else if reason != "" && at != inKey && e.options.Substituted != nil {
			e.options.Substituted(t.definition, c.name, reason)
		}
		if !c.Schema.Optional && !e.values.Faithful && string(dst[start:]) == javajson.Null {
			e.depart(at, i, allowsNull)
		}
	}
	return append(dst, '}'), nil
}

// appendUnavailable writes the mark for a value that isn't sent. In a type that has none, null or zero would pass for the value.
func (e *Encoder) appendUnavailable(dst []byte, c *column, at image, field int) []byte {
	if c.Placeholder != "" {
		return append(dst, c.Placeholder...)
	}
	e.depart(at, field, isString)
	dst, _ = javajson.AppendString(dst, []byte(e.values.Unavailable))
	return dst
}

// isFoundWithout reports whether a receiver can tell which row changed without a column's old value.
func (t *table) isFoundWithout(c *column) bool {
	return len(t.key) > 0 && !slices.ContainsFunc(t.key, func(part column) bool { return part.position == c.position })
}

var conditional = strings.NewReplacer(" was sent", " would be sent", " were sent", " would be sent")

func (t *table) refuse(c *column, values []schema.Value, reason string) error {
	var row schema.Row
	for _, v := range values {
		row = row.Append(v)
	}
	cause := fmt.Errorf("can't make an event of table %s, row %s: column %s: the value has no equal in the format",
		t.definition.Name, codec.ShowKey(t.definition, row), c.name)
	return fault.Refused(cause, SubstituteCure(reason))
}

// Foreseen returns a reason of [Options.Substituted] for a value that hasn't been sent.
func Foreseen(reason string) string { return conditional.Replace(reason) }

// SubstituteCure returns the way past a value that a strict encoder refuses for such a reason.
func SubstituteCure(reason string) string {
	return applier.AllowSubstitutes + " (" + Foreseen(reason) + ")"
}

// departure is how one message's schema for a field differs from the column's, so that it describes what was written.
// Messages with ordinary values keep the column's own.
type departure byte

const (
	allowsNull departure = iota
	isString
)

// A departure is noted as its image, its kind, and two bytes for its field.
const departureSize = 4

func (e *Encoder) depart(at image, field int, how departure) {
	e.departures = binary.BigEndian.AppendUint16(append(e.departures, byte(at), byte(how)), uint16(field))
}

// maxVariants bounds a table's schemas, of which there can be one for each set of columns.
const maxVariants = 64

// variantOf returns the schema of a table's key or envelope, with the departures since the last call.
func (e *Encoder) variantOf(t *table, usual *connect.Schema) *connect.Schema {
	departures := e.departures
	e.departures = departures[:0]
	if len(departures) == 0 {
		return usual
	}
	if known := t.variants[string(departures)]; known != nil {
		return known
	}
	variant := usual.Bare()
	for i := range variant.Fields {
		variant.Fields[i].Fields = slices.Clone(variant.Fields[i].Fields)
	}
	for d := range slices.Chunk(departures, departureSize) {
		row := variant
		if at := image(d[0]); at != inKey {
			row = &variant.Fields[at]
		}
		field := &row.Fields[binary.BigEndian.Uint16(d[2:])]
		if departure(d[1]) == isString {
			*field = connect.Schema{Type: "string", Optional: field.Optional, Field: field.Field}
		} else {
			field.Optional = true
			field.Default = nil // Connect would read null as the default
		}
	}
	if t.variants == nil || len(t.variants) == maxVariants {
		t.variants = map[string]*connect.Schema{}
	}
	t.variants[string(departures)] = variant
	return variant
}
