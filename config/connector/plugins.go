package connector

import (
	"slices"
	"strconv"
	"strings"

	"rowrelay/config/connector/internal/jdbc"
	"rowrelay/config/connector/internal/mysql"
	"rowrelay/config/connector/internal/postgres"
	"rowrelay/internal/property"
)

// engines are Debezium's connectors that rowrelay stands in for.
var engines = []jdbc.Engine{
	postgres.Engine,
	mysql.Engine,
}

// engineOf finds the engine of a class, which may be given by its last word, with or without "Connector".
func engineOf(class string) (engine jdbc.Engine, known bool) {
	if class == "" {
		return jdbc.Engine{}, false
	}
	for _, engine := range engines {
		if class == engine.Class || strings.HasSuffix(engine.Class, "."+class) || strings.HasSuffix(engine.Class, "."+class+"Connector") {
			return engine, true
		}
	}
	return jdbc.Engine{}, false
}

// Classes returns the connectors' Java classes, in order.
func Classes() []string {
	var classes []string
	for _, engine := range engines {
		classes = append(classes, engine.Class)
	}
	slices.Sort(classes)
	return classes
}

// Plugin is one of Debezium's connectors, as Kafka Connect describes it.
type Plugin struct {
	// Class is written out in full.
	Class string
	// Definitions are the properties that forms show.
	Definitions []property.Definition
}

// PluginOf returns the plugin of a class. It is zero for one that isn't supported.
func PluginOf(class string) Plugin {
	engine, known := engineOf(class)
	if !known {
		return Plugin{}
	}
	connection := []property.Definition{
		property.Mandatory("name", "The connector's name."),
		property.Mandatory("connector.class", "Debezium's class for the source's engine."),
		property.Mandatory("topic.prefix", "What the names of topics start with."),
		property.Mandatory("database.hostname", "The source's host."),
		property.Optional("database.port", "INT", strconv.Itoa(engine.DefaultPort), "The source's port."),
		property.Mandatory("database.user", "The user to connect as."),
		property.Optional("database.password", "PASSWORD", "", "That user's password."),
	}
	return Plugin{Class: engine.Class, Definitions: slices.Concat(connection, engine.Definitions, eventDefinitions)}
}

var eventDefinitions = []property.Definition{
	property.Optional("table.include.list", "LIST", "", "Regular expressions for the tables to read."),
	property.Optional("table.exclude.list", "LIST", "", "Regular expressions for the tables to leave out."),
	property.Optional("column.exclude.list", "LIST", "", "Regular expressions for the columns to leave out."),
	property.Optional("message.key.columns", "STRING", "", "Keys in place of primary keys: table:column,column;…"),
	property.Optional("snapshot.mode", "STRING", "initial", "When the tables' rows are copied."),
	property.Optional("decimal.handling.mode", "STRING", "precise", "How decimals are written."),
	property.Optional("tombstones.on.delete", "BOOLEAN", "true", "Whether a tombstone follows each delete."),
	property.Optional("heartbeat.interval.ms", "INT", "0", "The time between heartbeats, or 0 for none."),
	property.Optional("key.converter", "CLASS", "", "How keys are written."),
	property.Optional("value.converter", "CLASS", "", "How values are written."),
	property.Optional("transforms", "LIST", "", "The names of the transforms, in order."),
}
