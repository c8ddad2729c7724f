package debezium

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/transform"
	"rowrelay/schema"
)

// Options are an encoder's settings.
type Options struct {
	Format *Format
	// NoKeys saves the work on keys and headers, for a target that sends neither.
	NoKeys bool
	// Strict makes it fail at a value that has no equal in the format, instead of writing a substitute.
	Strict bool
	// Substituted, if set, is told of each value that was written inexactly,
	// for lack of an equal in the format. The reasons are a fixed set of texts.
	Substituted func(table *schema.Table, column, reason string)
}

// Encoder turns the records of one log into messages. It serves one goroutine.
type Encoder struct {
	format  *Format
	options Options
	// tables has the last version seen of each.
	tables      map[schema.TableID]*table
	values      fields.Writer
	transforms  *transform.Chain
	common      commonSchemas
	context     []Header
	transaction transaction

	// What one call returns lies in these.
	messages []Message
	headers  []Header
	buffer   []byte
	// Scratch space.
	before, after []schema.Value
	departures    []byte
}

// NewEncoder returns an encoder that has seen no table yet.
func NewEncoder(options Options) *Encoder {
	return &Encoder{
		format:     options.Format,
		options:    options,
		tables:     map[schema.TableID]*table{},
		values:     fields.Writer{Modes: options.Format.modes},
		transforms: transform.NewChain(options.Format.steps),
		common:     newCommonSchemas(),
	}
}

// The values of "op".
const (
	opRead     = 'r'
	opCreate   = 'c'
	opUpdate   = 'u'
	opDelete   = 'd'
	opTruncate = 't'
)

var operations = [schema.Commit + 1]byte{
	schema.Read: opRead, schema.Insert: opCreate, schema.Update: opUpdate, schema.Delete: opDelete, schema.Truncate: opTruncate,
}

// Encode returns the messages that a record stands for, which are valid until the next call. A Cascade has
// none, since it doesn't tell which rows it changed. The same record always gives the same keys and values.
// It fails on a value that isn't in its type's form, or a message that a transform can't take.
func (e *Encoder) Encode(record *schema.Record) ([]Message, error) {
	e.reset()
	switch op := operations[record.Op]; {
	case op != 0:
		if err := e.encodeRow(op, record); err != nil {
			return nil, err
		}
	case record.Op == schema.Commit:
		e.endTransaction()
	case record.Op == schema.Define || record.Op == schema.CopyBegin:
		delete(e.tables, record.Table.ID)
		if e.format.schemaChanges {
			e.addSchemaChange(record)
		}
	}
	return e.transforms.Apply(e.messages)
}

// maxKeptBuffer keeps one huge row from pinning its memory for good.
const maxKeptBuffer = 4 << 20

func (e *Encoder) reset() {
	if cap(e.buffer) > maxKeptBuffer {
		e.buffer = nil
	}
	e.messages = e.messages[:0]
	e.headers = e.headers[:0]
	e.buffer = e.buffer[:0]
	e.departures = e.departures[:0]
}

// since returns what has been written to the buffer from some point on.
func (e *Encoder) since(start int) []byte { return slices.Clip(e.buffer[start:]) }

func (e *Encoder) skips(op byte, t *table) bool {
	if op == opRead {
		return !t.sendsCopy
	}
	return e.format.copiesOnly || strings.IndexByte(e.format.skipped, op) >= 0
}

func (e *Encoder) encodeRow(op byte, record *schema.Record) error {
	t, err := e.compiled(record.Table)
	if err != nil {
		return err
	}
	mayBecomeOthers := op == opUpdate && t.connector.SkipsEvents
	if e.skips(op, t) && !mayBecomeOthers {
		return nil
	}
	e.values.InCopy = op == opRead
	e.before = record.Before.Values(e.before[:0])
	e.after = record.After.Values(e.after[:0])
	before, after := e.before, e.after
	// An unchanged value is known if the old row has it.
	for i := range min(len(before), len(after)) {
		if after[i].State == schema.Absent {
			after[i] = before[i]
		}
	}
	oldKey, err := e.keyOf(t, before)
	if err != nil {
		return err
	}
	newKey, err := e.keyOf(t, after)
	switch {
	case err != nil:
		return err
	case op == opDelete:
		return e.addRow(t, record, opDelete, oldKey, before, nil, Header{})
	case op == opUpdate && differ(t.key, before, after):
		if err := e.addRow(t, record, opDelete, oldKey, before, nil, Header{Name: "__debezium.newkey", Value: newKey}); err != nil {
			return err
		}
		return e.addRow(t, record, opCreate, newKey, nil, after, Header{Name: "__debezium.oldkey", Value: oldKey})
	case op == opUpdate && e.format.skipUnchanged && isWhole(before) && !differ(t.columns, before, after):
		return nil
	}
	return e.addRow(t, record, op, newKey, before, after, Header{})
}

func isWhole(row []schema.Value) bool {
	return len(row) > 0 && !slices.ContainsFunc(row, func(v schema.Value) bool { return v.State == schema.Absent })
}

// differ reports whether an update is known to change one of the columns.
func differ(columns []column, before, after []schema.Value) bool {
	for i := 0; i < len(columns) && len(before) > 0; i++ {
		old, now := before[columns[i].position], after[columns[i].position]
		if old.State != schema.Absent && (old.State != now.State || !bytes.Equal(old.Data, now.Data)) {
			return true
		}
	}
	return false
}

func (e *Encoder) keyOf(t *table, row []schema.Value) (key Datum, err error) {
	if len(t.key) == 0 || len(row) == 0 || e.options.NoKeys {
		return key, nil
	}
	start := len(e.buffer)
	e.buffer, err = e.appendRow(e.buffer, t, inKey, row)
	return Datum{Schema: e.variantOf(t, t.keySchema), JSON: e.since(start)}, err
}

// addRow adds a change event, and a delete's tombstone.
func (e *Encoder) addRow(t *table, record *schema.Record, op byte, key Datum, before, after []schema.Value, otherKey Header) error {
	if e.skips(op, t) {
		return nil
	}
	e.beginTransaction(t, record)
	start := len(e.buffer)
	dst, err := e.appendRow(append(e.buffer, `{"before":`...), t, inBefore, before)
	if err != nil {
		return err
	}
	dst, err = e.appendRow(append(dst, `,"after":`...), t, inAfter, after)
	if err != nil {
		return err
	}
	dst = t.source.append(append(dst, `,"source":`...), record)
	dst = e.appendOrderInTransaction(append(dst, `,"transaction":`...), t, record)
	dst = append(append(dst, `,"op":"`...), op, '"')
	// Debezium writes its own clock here. The source's keeps a repeat identical,
	// which a receiver that checks a key against its body insists on.
	micros := record.Origin.Time.UnixMicro()
	dst = appendFinerTimes(appendMillis(dst, micros), micros)
	dst = append(dst, '}')
	e.buffer = dst

	event := Datum{Schema: e.variantOf(t, t.envelope), JSON: e.since(start)}
	m := Message{Topic: t.topic, Key: key, Value: event, Headers: e.headersWith(otherKey, t.connector)}
	e.messages = append(e.messages, m)
	if op == opDelete && e.format.tombstones {
		m.Value = Datum{}
		e.messages = append(e.messages, m)
	}
	return nil
}

func (e *Encoder) headersWith(otherKey Header, from *connector.Connector) []Header {
	if e.options.NoKeys {
		return nil
	}
	start := len(e.headers)
	if otherKey.Name != "" {
		e.headers = append(e.headers, otherKey)
	}
	if e.format.contextHeaders {
		e.headers = append(e.headers, e.contextOf(from)...)
	}
	return slices.Clip(e.headers[start:])
}

func (e *Encoder) compiled(definition *schema.Table) (*table, error) {
	t := e.tables[definition.ID]
	if t != nil && t.definition.Version == definition.Version {
		return t, nil
	}
	from := connectors[definition.Engine]
	if from == nil {
		return nil, fmt.Errorf("table %s is of the engine %q, for which there are no events", definition.Name, definition.Engine)
	}
	t = e.compile(definition, from)
	e.tables[definition.ID] = t
	return t, nil
}
