package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/schema"
)

// transaction counts the events of the open one, if the format has transaction metadata.
type transaction struct {
	// id is the JSON of the id, and time the commit's time, as the latest change has them. id is empty between transactions.
	id     string
	time   time.Time
	events int
	tables []tableCount
}

type tableCount struct {
	name   string
	events int
}

// InTransaction reports whether later messages depend on the records so far, so that no target could resume here.
func (e *Encoder) InTransaction() bool { return e.transaction.id != "" }

// isCounted reports whether a record's events are part of the transaction metadata.
func (e *Encoder) isCounted(t *table, record *schema.Record) bool {
	return e.format.transactions && record.Op != schema.Read && (record.Op != schema.Truncate || t.connector.TruncatesInTransactions)
}

// beginTransaction notes a change, and adds the message BEGIN before the first.
func (e *Encoder) beginTransaction(t *table, record *schema.Record) {
	if !e.isCounted(t, record) {
		return
	}
	begins := !e.InTransaction()
	e.transaction.id = t.connector.TransactionID(record)
	e.transaction.time = record.Origin.Time
	if begins {
		e.addBoundary("BEGIN", javajson.Null, javajson.Null)
	}
}

// appendOrderInTransaction counts an event, and writes its block "transaction".
func (e *Encoder) appendOrderInTransaction(dst []byte, t *table, record *schema.Record) []byte {
	if !e.isCounted(t, record) {
		return append(dst, javajson.Null...)
	}
	open := &e.transaction
	name := t.definition.Name.String()
	at := slices.IndexFunc(open.tables, func(c tableCount) bool { return c.name == name })
	if at < 0 {
		at = len(open.tables)
		open.tables = append(open.tables, tableCount{name: name})
	}
	open.events++
	open.tables[at].events++
	return fmt.Appendf(dst, `{"id":%s,"total_order":%d,"data_collection_order":%d}`, open.id, open.events, open.tables[at].events)
}

func (e *Encoder) endTransaction() {
	if !e.InTransaction() {
		return
	}
	open := &e.transaction
	counts := []byte("[")
	slices.SortStableFunc(open.tables, func(a, b tableCount) int {
		return cmp.Compare(javaBucket(a.name, len(open.tables)), javaBucket(b.name, len(open.tables)))
	})
	for _, table := range open.tables {
		counts = fmt.Appendf(counts, `{"data_collection":%s,"event_count":%d},`, javajson.Quote(table.name), table.events)
	}
	e.addBoundary("END", strconv.Itoa(open.events), string(counts[:len(counts)-1])+"]")
	*open = transaction{tables: open.tables[:0]}
}

// javaBucket orders keys as a HashMap of that size does.
func javaBucket(key string, size int) uint32 {
	hash, buckets := uint32(0), uint32(16)
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + uint32(unit)
	}
	for uint32(size) > buckets/4*3 {
		buckets *= 2
	}
	return (hash ^ hash>>16) % buckets
}

func (e *Encoder) addBoundary(status, events, tables string) {
	open := &e.transaction
	value := fmt.Appendf(nil, `{"status":"%s","id":%s,"event_count":%s,"data_collections":%s,"ts_ms":%d}`,
		status, open.id, events, tables, open.time.UnixMilli())
	e.messages = append(e.messages, Message{
		Topic: e.format.topic(e.format.prefix, e.format.transactionTopic),
		Key:   Datum{Schema: e.common.transactionKey, JSON: []byte(`{"id":` + open.id + `}`)},
		Value: Datum{Schema: e.common.transaction, JSON: value},
	})
}
