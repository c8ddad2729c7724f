package debezium

import (
	"strconv"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/schema"
)

// source writes an event's "source" block. Its texts are the parts that one table's events share.
type source struct {
	connector             *connector.Connector
	head, database, table string
	// streamed is the snapshot marker of what was not copied.
	streamed string
}

func (f *Format) newSource(from *connector.Connector, definition *schema.Table, name schema.Name) source {
	database, members := from.Names(definition, name)
	s := source{
		connector: from,
		head:      `{"version":"` + Version + `","connector":"` + from.Name + `","name":` + javajson.Quote(f.prefix),
		database:  `,"db":` + javajson.Quote(database),
		table:     members,
		streamed:  `"false"`,
	}
	if f.modes.Faithful && !f.nullAsDefault { // "false" is only the field's default
		s.streamed = javajson.Null
	}
	return s
}

func sourceSchema(from *connector.Connector) *connect.Schema {
	snapshot := connect.Logical("string", fields.DataTypes+"Enum").OrNull()
	snapshot.Default = []byte(`"false"`)
	snapshot.Parameters.Allowed = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
	block := connect.Struct("io.debezium.connector."+from.Name+".Source", 1,
		connect.Required("string", "version"), connect.Required("string", "connector"), connect.Required("string", "name"),
		connect.Required("int64", "ts_ms"), snapshot.As("snapshot"), connect.Required("string", "db"),
		connect.Optional("string", "sequence"), connect.Optional("int64", "ts_us"), connect.Optional("int64", "ts_ns"))
	block.Fields = append(block.Fields, from.SourceFields...)
	return block
}

func (s *source) append(dst []byte, record *schema.Record) []byte {
	micros := record.Origin.Time.UnixMicro()
	dst = append(dst, s.head...)
	dst = appendMillis(dst, micros)
	dst = append(dst, `,"snapshot":`...)
	dst = append(dst, s.snapshotMarker(record)...)
	dst = append(dst, s.database...)
	dst = append(dst, `,"sequence":`...)
	dst = s.connector.AppendSequence(dst, record)
	dst = appendFinerTimes(dst, micros)
	dst = append(dst, s.table...)
	dst = s.connector.AppendPosition(dst, record)
	return append(dst, '}')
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

func appendMillis(dst []byte, micros int64) []byte {
	return strconv.AppendInt(append(dst, `,"ts_ms":`...), micros/1000, 10)
}

func appendFinerTimes(dst []byte, micros int64) []byte {
	dst = strconv.AppendInt(append(dst, `,"ts_us":`...), micros, 10)
	return strconv.AppendInt(append(dst, `,"ts_ns":`...), micros*1000, 10)
}
