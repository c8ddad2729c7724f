package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/google/uuid"

	"rowrelay/schema"
)

// commonSchemas are those of the messages that belong to no table.
type commonSchemas struct {
	text, serverKey, heartbeat, transactionKey, transaction, changeKey, change *node
}

func newCommonSchemas() commonSchemas {
	const common = "io.debezium.connector.common."
	counts := structOf("event.collection", 1, required("string", "data_collection"), required("int64", "event_count"))
	return commonSchemas{
		text:           &node{Type: "string"},
		serverKey:      structOf(common+"ServerNameKey", 1, required("string", "serverName")),
		heartbeat:      structOf(common+"Heartbeat", 1, required("int64", "ts_ms")),
		transactionKey: structOf(common+"TransactionMetadataKey", 1, required("string", "id")),
		transaction: structOf(common+"TransactionMetadataValue", 1, required("string", "status"), required("string", "id"),
			optional("int64", "event_count"), arrayOfNodes(counts.orNull()).orNull().as("data_collections"), required("int64", "ts_ms")),
		changeKey: structOf("io.debezium.connector.mysql.SchemaChangeKey", 1, required("string", "databaseName")),
		change:    schemaChangeSchema(),
	}
}

// contextOf returns the headers that say which connector sent a message.
func (e *Encoder) contextOf(engine schema.Engine) []Header {
	if e.context == nil {
		for _, pair := range [][2]string{{"connectorLogicalName", e.prefix}, {"taskId", "0"}, {"connectorName", connectorOf(engine)}, {"runId", uuid.NewString()}} {
			e.context = append(e.context, Header{"__debezium.context." + pair[0], Datum{e.common.text.orNull().bare(), []byte(quote(pair[1]))}})
		}
	}
	return e.context
}

// Beat returns a heartbeat, as Encode would.
func (e *Encoder) Beat(now time.Time) ([]Message, error) {
	e.reset()
	e.messages = append(e.messages, Message{
		Topic: e.topic(e.heartbeatPrefix, e.prefix), FirstPartition: true,
		Key:   Datum{e.common.serverKey, []byte(`{"serverName":` + quote(e.prefix) + `}`)},
		Value: Datum{e.common.heartbeat, fmt.Appendf(nil, `{"ts_ms":%d}`, now.UnixMilli())},
	})
	return e.transformAll()
}

// transaction counts the events of the open one, if the format has transaction metadata.
type transaction struct {
	// last is the latest change, without its rows. Its Origin is nil between transactions.
	last   schema.Record
	events int
	tables []tableCount
}

type tableCount struct {
	name   string
	events int
}

// InTransaction reports whether later messages depend on the records so far, so that no target could resume here.
func (e *Encoder) InTransaction() bool { return e.transaction.last.Origin != nil }

func transactionID(record *schema.Record) string {
	switch origin := record.Origin; {
	case record.Table.Engine == schema.Postgres:
		return fmt.Sprintf(`"%d:%d"`, origin.Transaction, record.Offset)
	case origin.GTID != "":
		return quote(origin.GTID)
	default:
		return quote(fmt.Sprintf("file=%s,pos=%d", origin.File, origin.Transaction))
	}
}

func (e *Encoder) counts(record *schema.Record) bool {
	return e.transactions && record.Op != schema.Read && (record.Op != schema.Truncate || record.Table.Engine == schema.Postgres)
}

func (e *Encoder) beginTransaction(record *schema.Record) {
	if !e.counts(record) {
		return
	}
	begins := !e.InTransaction()
	if e.transaction.last = (schema.Record{Table: record.Table, Origin: record.Origin, Offset: record.Offset}); begins {
		e.addBoundary("BEGIN", null, null)
	}
}

func (e *Encoder) appendPlaceInTransaction(dst []byte, t *table, record *schema.Record) []byte {
	if !e.counts(record) {
		return append(dst, null...)
	}
	open, name := &e.transaction, t.definition.Name.String()
	at := slices.IndexFunc(open.tables, func(c tableCount) bool { return c.name == name })
	if at < 0 {
		at, open.tables = len(open.tables), append(open.tables, tableCount{name: name})
	}
	open.events++
	open.tables[at].events++
	return fmt.Appendf(dst, `{"id":%s,"total_order":%d,"data_collection_order":%d}`, transactionID(record), open.events, open.tables[at].events)
}

func (e *Encoder) endTransaction() {
	if !e.InTransaction() {
		return
	}
	open, counts := &e.transaction, []byte("[")
	slices.SortStableFunc(open.tables, func(a, b tableCount) int {
		return cmp.Compare(javaBucket(a.name, len(open.tables)), javaBucket(b.name, len(open.tables)))
	})
	for _, table := range open.tables {
		counts = fmt.Appendf(counts, `{"data_collection":%s,"event_count":%d},`, quote(table.name), table.events)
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
	last := &e.transaction.last
	id := transactionID(last)
	e.messages = append(e.messages, Message{
		Topic: e.topic(e.prefix, e.transactionTopic), Key: Datum{e.common.transactionKey, []byte(`{"id":` + id + `}`)},
		Value: Datum{e.common.transaction, fmt.Appendf(nil, `{"status":"%s","id":%s,"event_count":%s,"data_collections":%s,"ts_ms":%d}`,
			status, id, events, tables, last.Origin.Time.UnixMilli())},
	})
}
