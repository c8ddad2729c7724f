// Package postgres describes the events of Debezium's connector for PostgreSQL.
package postgres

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
	Name:          "postgresql",
	Types:         fields.Dialect{Special: special, MillisecondTimes: true, TrimsBits: true},
	TemporalModes: fields.TemporalModes,
	SourceFields: []connect.Schema{
		connect.Required("string", "schema"), connect.Required("string", "table"),
		connect.Optional("int64", "txId"), connect.Optional("int64", "lsn"), connect.Optional("int64", "xmin"),
		connect.Optional("string", "origin"), connect.Optional("int64", "origin_lsn"),
	},
	Names:          names,
	AppendSequence: appendSequence,
	AppendPosition: appendPosition,
	TransactionID:  transactionID,

	SkipsEvents:             true,
	TruncatesInTransactions: true,
	ZeroForComputedDefaults: true,
}

func names(table *schema.Table, name schema.Name) (database, members string) {
	return table.Database, `,"schema":` + javajson.Quote(name.Namespace) + `,"table":` + javajson.Quote(name.Local)
}

// appendSequence writes a string that holds a JSON array of two LSNs, themselves strings.
func appendSequence(dst []byte, record *schema.Record) []byte {
	dst = append(dst, `"[`...)
	if previous := record.Origin.PreviousCommit; previous == 0 {
		dst = append(dst, javajson.Null...)
	} else {
		dst = append(dst, `\"`...)
		dst = strconv.AppendUint(dst, previous, 10)
		dst = append(dst, `\"`...)
	}
	dst = append(dst, `,\"`...)
	dst = strconv.AppendUint(dst, record.Offset, 10)
	return append(dst, `\"]"`...)
}

func appendPosition(dst []byte, record *schema.Record) []byte {
	dst = javajson.AppendIfKnown(append(dst, `,"txId":`...), record.Origin.Transaction)
	dst = javajson.AppendIfKnown(append(dst, `,"lsn":`...), record.Offset)
	return append(dst, `,"xmin":null,"origin":null,"origin_lsn":null`...)
}

func transactionID(record *schema.Record) string {
	return fmt.Sprintf(`"%d:%d"`, record.Origin.Transaction, record.Offset)
}
