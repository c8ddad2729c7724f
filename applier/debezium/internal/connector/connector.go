// Package connector is the contract for what differs among Debezium's connectors.
// Each source engine fills it in, in a folder of its own beside this one.
package connector

import (
	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/schema"
)

// Connector describes the events of one of Debezium's connectors.
type Connector struct {
	// Name is the connector's own, as in io.debezium.connector.NAME.
	Name string
	// Types is how it maps columns.
	Types fields.Dialect
	// TemporalModes are the values that it allows for time.precision.mode, its default first.
	TemporalModes []string

	// SourceFields are the fields of the block "source" that follow the common ones.
	SourceFields []connect.Schema
	// Names returns the value of "db" for a table that events call name, and the JSON of the members that name the table.
	Names func(table *schema.Table, name schema.Name) (database, members string)
	// AppendSequence writes the value of "sequence".
	AppendSequence func(dst []byte, record *schema.Record) []byte
	// AppendPosition writes the remaining members, which say where a record is in the source's log.
	AppendPosition func(dst []byte, record *schema.Record) []byte
	// TransactionID returns the id of a record's transaction, as JSON.
	TransactionID func(record *schema.Record) string

	// SkipsEvents says that skipped.operations goes by events, not changes: a key change is still a delete and a create.
	SkipsEvents bool
	// TruncatesInTransactions says that a truncation counts as an event of its transaction.
	TruncatesInTransactions bool
	// ZeroForComputedDefaults says that a field shows zero for any default that is an expression. Otherwise only timestamps do.
	ZeroForComputedDefaults bool

	// SchemaChanges is nil if the connector sends none.
	SchemaChanges *SchemaChanges
}

// SchemaChanges describes the messages that tell of DDL.
type SchemaChanges struct {
	// Fields are the fields of the value that follow "source" and "ts_ms".
	Fields []connect.Schema
	// Describe returns the JSON of those members for a Define or a CopyBegin, and a record with the origin that "source" shows.
	// The record is nil if there is no message. copiesOnly says that the connector sends nothing from the stream.
	Describe func(record *schema.Record, copiesOnly bool) (members []byte, origin *schema.Record)
}
