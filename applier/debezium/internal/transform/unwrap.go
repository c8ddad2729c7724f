package transform

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/property"
)

func isEnvelope(d connect.Datum) bool {
	return d.JSON != nil && strings.HasSuffix(d.Schema.Name, ".Envelope")
}

// unwrap is ExtractNewRecordState.
type unwrap struct {
	// deletes is "drop", "tombstone", "delete-to-tombstone" or "rewrite".
	deletes         string
	keepsTombstones bool
	fields, headers []addition
	routeBy         string
}

// addition is a part of the envelope, under a new name.
type addition struct {
	// block is "source", "transaction", or empty for the envelope itself.
	block, field, name string
}

func readUnwrap(r property.Reader) transform {
	u := &unwrap{fields: readAdditions(r, "add.fields"), headers: readAdditions(r, "add.headers"), routeBy: r.Text("route.by.field")}
	const mode = "delete.tombstone.handling.mode"
	u.deletes = r.Choice(mode, "tombstone", "drop", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone")
	u.deletes, u.keepsTombstones = strings.CutSuffix(u.deletes, "-with-tombstone")
	if r.Text(mode) == "" && r.Text("delete.handling.mode", "drop.tombstones") != "" { // as before Debezium 3.2
		u.deletes = strings.Replace(r.Choice("delete.handling.mode", "drop", "rewrite", "none"), "none", "tombstone", 1)
		u.keepsTombstones = !r.Bool("drop.tombstones", true)
	}
	r.Refuse("drop.fields.header.name", "use ReplaceField")
	return u.apply
}

func readAdditions(r property.Reader, name string) (additions []addition) {
	prefix := "__"
	if r.Has(name + ".prefix") {
		prefix = r.Text(name + ".prefix")
	}
	for _, item := range r.List(name) {
		path, renamed, _ := strings.Cut(item, ":")
		a := addition{name: prefix + cmp.Or(renamed, strings.ReplaceAll(path, ".", "_"))}
		switch block, field, nested := strings.Cut(path, "."); {
		case nested:
			a.block = block
			a.field = field
		case slices.Contains([]string{"op", "ts_ms", "ts_us", "ts_ns"}, path):
			a.field = path
		case slices.Contains([]string{"id", "total_order", "data_collection_order"}, path):
			a.block = "transaction"
			a.field = path
		default:
			a.block = "source"
			a.field = path
		}
		additions = append(additions, a)
	}
	return additions
}

func (a addition) from(ed editor, envelope connect.Datum) (d connect.Datum, err error) {
	d = envelope
	if a.block != "" {
		d, err = ed.field(envelope, a.block)
		if err != nil {
			return d, err
		}
	}
	if at := d.Schema.Index(a.field); d.JSON == nil && at >= 0 {
		return connect.Datum{Schema: d.Schema.Fields[at].Bare()}, nil
	}
	return ed.field(d, a.field)
}

func (u *unwrap) apply(ed editor, m *connect.Message) (bool, error) {
	if m.Value.JSON == nil {
		at := slices.IndexFunc(u.headers, func(a addition) bool { return a.field == "op" })
		if u.keepsTombstones && at >= 0 {
			m.Headers = append(slices.Clip(m.Headers), connect.Header{Name: u.headers[at].name, Value: connect.Text("d")})
		}
		return u.keepsTombstones, nil
	}
	if !isEnvelope(m.Value) {
		return true, nil
	}
	envelope := m.Value
	op, err := ed.field(envelope, "op")
	deleted := string(op.JSON) == `"d"`
	if err != nil || string(op.JSON) == `"t"` || deleted && u.deletes == "drop" {
		return false, err
	}
	image := "after"
	if deleted {
		image = "before"
	}
	m.Value, err = ed.field(envelope, image)
	if err != nil {
		return false, err
	}
	if u.routeBy != "" {
		if topic, err := ed.field(m.Value, u.routeBy); err == nil && topic.JSON != nil {
			_ = json.Unmarshal(topic.JSON, &m.Topic) // anything but a string leaves the topic alone
		}
	}
	for _, a := range u.headers {
		value, err := a.from(ed, envelope)
		if err != nil {
			return false, err
		}
		m.Headers = append(slices.Clip(m.Headers), connect.Header{Name: a.name, Value: value})
	}
	switch {
	case deleted && u.deletes == "tombstone":
		m.Value.JSON = nil
	case deleted && u.deletes == "delete-to-tombstone":
		m.Value = connect.Datum{}
	default:
		m.Value, err = u.extend(ed, envelope, m.Value, deleted)
	}
	return true, err
}

// extend returns a row with the fields that are to be added.
func (u *unwrap) extend(ed editor, envelope, row connect.Datum, deleted bool) (connect.Datum, error) {
	var added []connect.Datum
	var names []string
	if u.deletes == "rewrite" {
		added, names = append(added, connect.Text(strconv.FormatBool(deleted))), append(names, "__deleted")
	}
	for _, a := range u.fields {
		value, err := a.from(ed, envelope)
		if err != nil {
			return row, err
		}
		added, names = append(added, value), append(names, a.name)
	}
	schema := ed.derive(row.Schema, "row", func() *connect.Schema {
		extended := row.Schema.Bare()
		extended.Optional = false
		for i, value := range added {
			extended.Fields = append(extended.Fields, value.Schema.OrNull().As(names[i]))
		}
		return extended
	})
	if added == nil {
		return connect.Datum{Schema: schema, JSON: row.JSON}, nil
	}
	fields, err := ed.split(row)
	for _, value := range added {
		fields = append(fields, value.JSON)
	}
	return ed.join(schema, fields), err
}
