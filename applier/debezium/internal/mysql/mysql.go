// Package mysql describes the events of Debezium's connector for MySQL.
package mysql

import (
	"fmt"
	"strconv"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/schema"
)

// Connector is never modified.
var Connector = connector.Connector{
	Name: "mysql",
	Types: fields.Dialect{
		Special: special, AdjustsYears: true, CompactsStreamedJSON: true, TrimsCopiedInstants: true, EscapesLabels: true,
	},
	TemporalModes: fields.TemporalModes[1:], // all but "adaptive"
	SourceFields: []connect.Schema{
		connect.Optional("string", "table"), connect.Required("int64", "server_id"), connect.Optional("string", "gtid"),
		connect.Required("string", "file"), connect.Required("int64", "pos"), connect.Required("int32", "row"),
		connect.Optional("int64", "thread"), connect.Optional("string", "query"),
	},
	Names:          names,
	AppendSequence: func(dst []byte, _ *schema.Record) []byte { return append(dst, javajson.Null...) },
	AppendPosition: appendPosition,
	TransactionID:  transactionID,
	SchemaChanges:  &connector.SchemaChanges{Fields: schemaChangeFields(), Describe: describeChange},
}

// special finds the integers that count as booleans.
func special(m *fields.Mapper, column schema.Column) (fields.Mapping, bool) {
	isBoolean := m.Faithful && column.Boolean || m.TinyIntOneIsBoolean && column.Type.Native == "tinyint(1)"
	return fields.Boolean(writeNotZero), isBoolean
}

func writeNotZero(dst, raw []byte) ([]byte, error) {
	return strconv.AppendBool(dst, string(raw) != "0"), nil
}

func names(_ *schema.Table, name schema.Name) (database, members string) {
	return name.Namespace, `,"table":` + javajson.Quote(name.Local)
}

func appendPosition(dst []byte, record *schema.Record) []byte {
	origin := record.Origin
	server := origin.Server
	thread := origin.Thread
	switch record.Op {
	case schema.Read:
		server = 0
	case schema.Truncate:
		thread = 0
	}
	dst = append(dst, `,"server_id":`...)
	dst = strconv.AppendUint(dst, uint64(server), 10)
	dst = append(dst, `,"gtid":`...)
	if origin.GTID == "" {
		dst = append(dst, javajson.Null...)
	} else {
		dst, _ = javajson.AppendString(dst, []byte(origin.GTID))
	}
	dst, _ = javajson.AppendString(append(dst, `,"file":`...), []byte(origin.File))
	dst = strconv.AppendUint(append(dst, `,"pos":`...), record.Offset, 10)
	dst = strconv.AppendUint(append(dst, `,"row":`...), uint64(record.Index), 10)
	dst = javajson.AppendIfKnown(append(dst, `,"thread":`...), uint64(thread))
	return append(dst, `,"query":null`...)
}

func transactionID(record *schema.Record) string {
	origin := record.Origin
	if origin.GTID != "" {
		return javajson.Quote(origin.GTID)
	}
	return javajson.Quote(fmt.Sprintf("file=%s,pos=%d", origin.File, origin.Transaction))
}
