// Package debezium writes a log's records as Debezium's change events in JSON,
// in that project's default modes. Where those lose data, it keeps the data:
// docs/http.md lists the differences. It does no I/O.
package debezium

import (
	"bytes"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Options are an encoder's settings.
type Options struct {
	// TopicPrefix starts the names of schemas, and is source.name.
	TopicPrefix string
	// OmitSchema leaves out the {"schema","payload"} wrapper.
	OmitSchema bool
	Names      applier.Names
	// Substituted, if set, is told of each value that was written inexactly,
	// for lack of an equal in the format. The reasons are a fixed set of texts.
	Substituted func(table *schema.Table, column, reason string)
}

// Encoder turns the records of one log into events. It serves one goroutine.
type Encoder struct {
	options Options
	// tables has the last version seen of each.
	tables map[schema.TableID]*table
	types  converter
	// before and after are scratch space for a record's values.
	before, after []schema.Value
}

// NewEncoder returns an encoder that has seen no table yet.
func NewEncoder(options Options) *Encoder {
	return &Encoder{options: options, tables: map[schema.TableID]*table{}}
}

// Event is one change event. It refers to its record.
type Event struct {
	op     byte
	record *schema.Record
}

// The values of "op".
const (
	opRead     = 'r'
	opCreate   = 'c'
	opUpdate   = 'u'
	opDelete   = 'd'
	opTruncate = 't'
)

// Events appends the events that a record stands for: none unless it changes
// rows, and a delete and a create if it changes a key. A Cascade has none, since
// it doesn't tell which rows it changed.
func (e *Encoder) Events(dst []Event, record *schema.Record) []Event {
	switch record.Op {
	case schema.Read:
		return append(dst, Event{opRead, record})
	case schema.Insert:
		return append(dst, Event{opCreate, record})
	case schema.Update:
		if e.changesKey(record) {
			return append(dst, Event{opDelete, record}, Event{opCreate, record})
		}
		return append(dst, Event{opUpdate, record})
	case schema.Delete:
		return append(dst, Event{opDelete, record})
	case schema.Truncate:
		return append(dst, Event{opTruncate, record})
	case schema.Define:
		delete(e.tables, record.Table.ID)
	}
	return dst
}

func (e *Encoder) changesKey(record *schema.Record) bool {
	key := record.Table.PrimaryKey
	if len(key) == 0 {
		key = record.Table.Key
	}
	if record.Before == nil {
		return false
	}
	e.split(record)
	for _, i := range key {
		old, now := e.before[i], e.after[i]
		if old.State == schema.Present && now.State == schema.Present && !bytes.Equal(old.Data, now.Data) {
			return true
		}
	}
	return false
}

func (e *Encoder) split(record *schema.Record) {
	e.before, e.after = record.Before.Values(e.before[:0]), record.After.Values(e.after[:0])
}

// AppendValue appends an event as one JSON object. The same event always gives
// the same bytes. It fails on a value that isn't in its type's form.
func (e *Encoder) AppendValue(dst []byte, event Event) ([]byte, error) {
	record := event.record
	t := e.compiled(record.Table)
	e.split(record)
	before, after := e.before, e.after
	switch event.op {
	case opRead, opCreate:
		before = nil
	case opDelete:
		after = nil
	}
	// An unchanged value is known if the old row has it.
	for i := range min(len(e.before), len(after)) {
		if after[i].State == schema.Absent {
			after[i] = e.before[i]
		}
	}

	dst, err := e.appendRow(append(append(dst, t.opening...), `{"before":`...), t, before, (*column).omitted)
	if err != nil {
		return dst, err
	}
	if dst, err = e.appendRow(append(dst, `,"after":`...), t, after, (*column).unchanged); err != nil {
		return dst, err
	}
	dst = t.source.append(append(dst, `,"source":`...), record)
	dst = append(append(dst, `,"transaction":null,"op":"`...), event.op, '"')
	// Debezium writes its own clock here. The source's keeps a repeat identical,
	// which a receiver that checks a key against its body insists on.
	micros := record.Origin.Time.UnixMicro()
	dst = appendFinerTimes(appendMillis(dst, micros), micros)
	return append(append(dst, '}'), t.closing...), nil
}

// appendRow writes a row as an object. absent gives the JSON for an absent
// value, and the reason if that is a substitute.
func (e *Encoder) appendRow(dst []byte, t *table, values []schema.Value, absent func(*column) (text, reason string)) ([]byte, error) {
	if len(values) == 0 {
		return append(dst, null...), nil
	}
	for i := range t.columns {
		c := &t.columns[i]
		dst = append(dst, c.label...)
		var text, reason string
		switch values[i].State {
		case schema.Null:
			text = null
		case schema.Absent:
			text, reason = absent(c)
		default:
			var err error
			if dst, reason, err = e.types.append(dst, &c.codec, values[i].Data, c.substitute); err != nil {
				return dst, fault.Refused(
					fmt.Errorf("can't make an event of column %q of table %q: %w", c.name, t.definition.Name, err),
					"report this fault with the column's type")
			}
		}
		dst = append(dst, text...)
		if reason != "" && e.options.Substituted != nil {
			e.options.Substituted(t.definition, c.name, reason)
		}
	}
	return append(dst, '}'), nil
}

func (e *Encoder) compiled(definition *schema.Table) *table {
	t := e.tables[definition.ID]
	if t == nil || t.definition.Version != definition.Version {
		t = e.compile(definition)
		e.tables[definition.ID] = t
	}
	return t
}
