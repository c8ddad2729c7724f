package debezium

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/property"
)

func isEnvelope(d Datum) bool { return d.json != nil && strings.HasSuffix(d.schema.Name, ".Envelope") }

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
			a.block, a.field = block, field
		case slices.Contains([]string{"op", "ts_ms", "ts_us", "ts_ns"}, path):
			a.field = path
		case slices.Contains([]string{"id", "total_order", "data_collection_order"}, path):
			a.block, a.field = "transaction", path
		default:
			a.block, a.field = "source", path
		}
		additions = append(additions, a)
	}
	return additions
}

func (a addition) from(w workshop, envelope Datum) (d Datum, err error) {
	if d = envelope; a.block != "" {
		if d, err = w.field(envelope, a.block); err != nil {
			return d, err
		}
	}
	if at := d.schema.index(a.field); d.json == nil && at >= 0 {
		return Datum{schema: d.schema.Fields[at].bare()}, nil
	}
	return w.field(d, a.field)
}

func (u *unwrap) apply(w workshop, m *Message) (bool, error) {
	if m.Value.json == nil {
		if u.keepsTombstones && slices.ContainsFunc(u.headers, func(a addition) bool { return a.field == "op" }) {
			at := slices.IndexFunc(u.headers, func(a addition) bool { return a.field == "op" })
			m.Headers = append(slices.Clip(m.Headers), Header{u.headers[at].name, Datum{w.common.text, []byte(`"d"`)}})
		}
		return u.keepsTombstones, nil
	}
	if !isEnvelope(m.Value) {
		return true, nil
	}
	envelope := m.Value
	op, err := w.field(envelope, "op")
	deleted := string(op.json) == `"d"`
	if err != nil || string(op.json) == `"t"` || deleted && u.deletes == "drop" {
		return false, err
	}
	image := "after"
	if deleted {
		image = "before"
	}
	if m.Value, err = w.field(envelope, image); err != nil {
		return false, err
	}
	if u.routeBy != "" {
		if topic, err := w.field(m.Value, u.routeBy); err == nil && topic.json != nil {
			_ = json.Unmarshal(topic.json, &m.Topic) // anything but a string leaves the topic alone
		}
	}
	for _, a := range u.headers {
		value, err := a.from(w, envelope)
		if err != nil {
			return false, err
		}
		m.Headers = append(slices.Clip(m.Headers), Header{a.name, value})
	}
	switch {
	case deleted && u.deletes == "tombstone":
		m.Value.json = nil
	case deleted && u.deletes == "delete-to-tombstone":
		m.Value = Datum{}
	default:
		m.Value, err = u.extend(w, envelope, m.Value, deleted)
	}
	return true, err
}

// extend returns a row with the fields that are to be added.
func (u *unwrap) extend(w workshop, envelope, row Datum, deleted bool) (Datum, error) {
	var added []Datum
	var names []string
	if u.deletes == "rewrite" {
		added, names = append(added, Datum{w.common.text, []byte(quote(strconv.FormatBool(deleted)))}), append(names, "__deleted")
	}
	for _, a := range u.fields {
		value, err := a.from(w, envelope)
		if err != nil {
			return row, err
		}
		added, names = append(added, value), append(names, a.name)
	}
	schema := w.derive(row.schema, "row", func() *node {
		extended := row.schema.bare()
		extended.Optional = false
		for i, value := range added {
			extended.Fields = append(extended.Fields, value.schema.orNull().as(names[i]))
		}
		return extended
	})
	if added == nil {
		return Datum{schema, row.json}, nil
	}
	fields, err := w.split(row)
	for _, value := range added {
		fields = append(fields, value.json)
	}
	return w.join(schema, fields), err
}
