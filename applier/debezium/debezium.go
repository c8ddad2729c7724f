// Package debezium turns a log's records into the messages that Debezium's connectors would send, with
// Kafka Connect's transforms and converters. It does no I/O. docs/debezium.md lists the differences.
//
// An [Encoder] makes a record's messages in a [Format], whose serializers then give their bytes. Below internal:
//
//	connect          schemas, messages and serializers
//	fields           the mapping of a column's type, by its kind
//	connector        what differs among the source engines, each of which has a folder
//	transform        the single message transforms
//	javajson         JSON as Java writes it
package debezium

import (
	"slices"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/mysql"
	"rowrelay/applier/debezium/internal/postgres"
	"rowrelay/applier/debezium/internal/transform"
	"rowrelay/schema"
)

// Version is the Debezium release whose events these follow.
const Version = "3.7.1.Final"

// connectors has a line for each source engine.
var connectors = map[schema.Engine]*connector.Connector{
	schema.Postgres: &postgres.Connector,
	schema.MySQL:    &mysql.Connector,
}

// The parts of Kafka Connect's data model that targets handle.
type (
	// Message is one record for a topic.
	Message = connect.Message
	// Header is one of a message's headers.
	Header = connect.Header
	// Datum is a key, a value or a header's value, with its schema.
	Datum = connect.Datum
	// Serializer turns a datum into bytes.
	Serializer = connect.Serializer
)

// Plugins returns the Java classes that a connector may name, by Kafka Connect's name for their kind.
func Plugins() map[string][]string {
	transforms, predicates := transform.Classes()
	return map[string][]string{"transformation": transforms, "predicate": predicates, "converter": slices.Clone(connect.SerializerClasses)}
}
