package debezium

import (
	"strconv"

	"rowrelay/schema"
)

// Version is the Debezium release whose events these follow.
const Version = "3.7.1.Final"

// source writes an event's "source" block. Its texts are the parts that one table's events share.
type source struct {
	engine                schema.Engine
	head, database, table string
	// streamed is the snapshot marker of what was not copied.
	streamed string
}

func connectorOf(engine schema.Engine) string {
	if engine == schema.Postgres {
		return "postgresql"
	}
	return "mysql"
}

func (e *Encoder) newSource(definition *schema.Table, name schema.Name) source {
	s := source{
		streamed: `"false"`,
		engine:   definition.Engine,
		head:     `{"version":"` + Version + `","connector":"` + connectorOf(definition.Engine) + `","name":` + quote(e.prefix),
		database: `,"db":` + quote(name.Namespace),
		table:    `,"table":` + quote(name.Local),
	}
	if e.faithful && !e.nullAsDefault { // "false" is only the field's default
		s.streamed = null
	}
	if s.engine == schema.Postgres {
		s.database, s.table = `,"db":`+quote(definition.Database), `,"schema":`+quote(name.Namespace)+s.table
	}
	return s
}

func sourceSchema(engine schema.Engine) node {
	snapshot := logical("string", dataTypes+"Enum")
	snapshot.Optional, snapshot.Default = true, []byte(`"false"`)
	snapshot.Parameters.Allowed = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
	fields := []node{
		required("string", "version"), required("string", "connector"), required("string", "name"),
		required("int64", "ts_ms"), snapshot.as("snapshot"), required("string", "db"),
		optional("string", "sequence"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	}
	if engine == schema.Postgres {
		fields = append(fields, required("string", "schema"), required("string", "table"),
			optional("int64", "txId"), optional("int64", "lsn"), optional("int64", "xmin"),
			optional("string", "origin"), optional("int64", "origin_lsn"))
	} else {
		fields = append(fields, optional("string", "table"), required("int64", "server_id"), optional("string", "gtid"),
			required("string", "file"), required("int64", "pos"), required("int32", "row"),
			optional("int64", "thread"), optional("string", "query"))
	}
	return node{Type: "struct", Fields: fields, Name: "io.debezium.connector." + connectorOf(engine) + ".Source", Version: 1}
}

func (s *source) append(dst []byte, record *schema.Record) []byte {
	micros := record.Origin.Time.UnixMicro()
	dst = appendMillis(append(dst, s.head...), micros)
	dst = append(append(dst, `,"snapshot":`...), s.snapshotMarker(record)...)
	dst = append(append(dst, s.database...), `,"sequence":`...)
	if s.engine == schema.Postgres {
		dst = appendFinerTimes(appendSequence(dst, record), micros)
		return appendPostgresPlace(append(dst, s.table...), record)
	}
	dst = appendFinerTimes(append(dst, null...), micros)
	return appendMySQLPlace(append(dst, s.table...), record)
}

func (s *source) snapshotMarker(record *schema.Record) string {
	switch {
	case record.Op != schema.Read:
		return s.streamed
	case record.Edge&schema.LastOfSnapshot != 0:
		return `"last"`
	case record.Edge&schema.FirstOfSnapshot != 0:
		return `"first"`
	case record.Edge&schema.LastOfTable != 0:
		return `"last_in_data_collection"`
	case record.Edge&schema.FirstOfTable != 0:
		return `"first_in_data_collection"`
	default:
		return `"true"`
	}
}

// appendSequence writes a string that holds a JSON array of two LSNs, themselves strings.
func appendSequence(dst []byte, record *schema.Record) []byte {
	dst = append(dst, `"[`...)
	if previous := record.Origin.PreviousCommit; previous == 0 {
		dst = append(dst, null...)
	} else {
		dst = append(strconv.AppendUint(append(dst, `\"`...), previous, 10), `\"`...)
	}
	return append(strconv.AppendUint(append(dst, `,\"`...), record.Offset, 10), `\"]"`...)
}

func appendPostgresPlace(dst []byte, record *schema.Record) []byte {
	dst = appendIfKnown(append(dst, `,"txId":`...), record.Origin.Transaction)
	dst = appendIfKnown(append(dst, `,"lsn":`...), record.Offset)
	return append(dst, `,"xmin":null,"origin":null,"origin_lsn":null}`...)
}

func appendMySQLPlace(dst []byte, record *schema.Record) []byte {
	origin := record.Origin
	server, thread := origin.Server, origin.Thread
	switch record.Op {
	case schema.Read:
		server = 0
	case schema.Truncate:
		thread = 0
	}
	dst = append(strconv.AppendUint(append(dst, `,"server_id":`...), uint64(server), 10), `,"gtid":`...)
	if origin.GTID == "" {
		dst = append(dst, null...)
	} else {
		dst, _ = appendString(dst, []byte(origin.GTID))
	}
	dst, _ = appendString(append(dst, `,"file":`...), []byte(origin.File))
	dst = strconv.AppendUint(append(dst, `,"pos":`...), record.Offset, 10)
	dst = strconv.AppendUint(append(dst, `,"row":`...), uint64(record.Index), 10)
	dst = appendIfKnown(append(dst, `,"thread":`...), uint64(thread))
	return append(dst, `,"query":null}`...)
}

func appendIfKnown(dst []byte, number uint64) []byte {
	if number == 0 {
		return append(dst, null...)
	}
	return strconv.AppendUint(dst, number, 10)
}

func appendMillis(dst []byte, micros int64) []byte {
	return strconv.AppendInt(append(dst, `,"ts_ms":`...), micros/1000, 10)
}

func appendFinerTimes(dst []byte, micros int64) []byte {
	dst = strconv.AppendInt(append(dst, `,"ts_us":`...), micros, 10)
	return strconv.AppendInt(append(dst, `,"ts_ns":`...), micros*1000, 10)
}
