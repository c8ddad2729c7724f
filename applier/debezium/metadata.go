package debezium

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/schema"
)

// commonSchemas are the schemas of the messages that belong to no table.
type commonSchemas struct {
	serverKey, heartbeat        *connect.Schema
	transactionKey, transaction *connect.Schema
	// changeKey and change are made for the first schema change.
	changeKey, change *connect.Schema
}

func newCommonSchemas() commonSchemas {
	const common = "io.debezium.connector.common."
	required := connect.Required
	counts := connect.Struct("event.collection", 1, required("string", "data_collection"), required("int64", "event_count"))
	return commonSchemas{
		serverKey:      connect.Struct(common+"ServerNameKey", 1, required("string", "serverName")),
		heartbeat:      connect.Struct(common+"Heartbeat", 1, required("int64", "ts_ms")),
		transactionKey: connect.Struct(common+"TransactionMetadataKey", 1, required("string", "id")),
		transaction: connect.Struct(common+"TransactionMetadataValue", 1,
			required("string", "status"), required("string", "id"), connect.Optional("int64", "event_count"),
			connect.Array(counts.OrNull()).OrNull().As("data_collections"), required("int64", "ts_ms")),
	}
}

// contextOf returns the headers that say which connector sent a message.
func (e *Encoder) contextOf(from *connector.Connector) []Header {
	if e.context != nil {
		return e.context
	}
	header := func(name, text string) Header {
		value := connect.Text(text)
		value.Schema = value.Schema.OrNull().Bare()
		return Header{Name: "__debezium.context." + name, Value: value}
	}
	e.context = []Header{
		header("connectorLogicalName", e.format.prefix), header("taskId", "0"),
		header("connectorName", from.Name), header("runId", uuid.NewString()),
	}
	return e.context
}

// Beat returns a heartbeat, as Encode would.
func (e *Encoder) Beat(now time.Time) ([]Message, error) {
	e.reset()
	e.messages = append(e.messages, Message{
		Topic: e.format.topic(e.format.heartbeatPrefix, e.format.prefix), FirstPartition: true,
		Key:   Datum{Schema: e.common.serverKey, JSON: []byte(`{"serverName":` + javajson.Quote(e.format.prefix) + `}`)},
		Value: Datum{Schema: e.common.heartbeat, JSON: fmt.Appendf(nil, `{"ts_ms":%d}`, now.UnixMilli())},
	})
	return e.transforms.Apply(e.messages)
}

// addSchemaChange adds the message for a Define or a CopyBegin, if the connector sends one.
func (e *Encoder) addSchemaChange(record *schema.Record) {
	definition := record.Table
	from := connectors[definition.Engine]
	if from == nil || from.SchemaChanges == nil {
		return
	}
	members, shown := from.SchemaChanges.Describe(record, e.format.copiesOnly)
	if shown == nil {
		return
	}
	if e.common.change == nil {
		prefix := "io.debezium.connector." + from.Name
		e.common.changeKey = connect.Struct(prefix+".SchemaChangeKey", 1, connect.Required("string", "databaseName"))
		common := []connect.Schema{sourceSchema(from).As("source"), connect.Required("int64", "ts_ms")}
		e.common.change = connect.Struct(prefix+".SchemaChangeValue", 1, append(common, from.SchemaChanges.Fields...)...)
	}
	key := `{"databaseName":` + javajson.Quote(definition.Name.Namespace) + `}`
	block := e.format.newSource(from, definition, definition.Name)
	value := block.append([]byte(`{"source":`), shown)
	value = fmt.Appendf(value, `,"ts_ms":%d,%s}`, shown.Origin.Time.UnixMilli(), members)
	e.messages = append(e.messages, Message{
		Topic:          e.format.prefix,
		FirstPartition: true,
		Headers:        e.headersWith(Header{}, from),
		Key:            Datum{Schema: e.common.changeKey, JSON: []byte(key)},
		Value:          Datum{Schema: e.common.change, JSON: value},
	})
}
