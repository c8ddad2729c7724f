package debezium

import (
	"cmp"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/schema"
)

// LongestTopic is Kafka's limit on a topic's name.
const LongestTopic = 249

// NameOf returns what the events call a table.
func (f *Format) NameOf(table *schema.Table) schema.Name {
	name := f.names.Of(table)
	name.Namespace = cmp.Or(name.Namespace, table.Name.Namespace)
	return name
}

// TopicOf returns Debezium's topic for a name from [Format.NameOf], before any transform. It is exact if no character was replaced or cut.
func (f *Format) TopicOf(name schema.Name) (topic string, exact bool) {
	topic = f.topic(f.prefix, name.Namespace, name.Local)
	return topic, topic == f.prefix+f.delimiter+name.Namespace+f.delimiter+name.Local
}

// TruncationKey returns a key for a truncation that has to have one. It has no fields, so it is no row's.
func TruncationKey() Datum {
	return Datum{Schema: connect.Struct("rowrelay.Truncation", 0), JSON: []byte("{}")}
}

// topic joins the parts of a topic's name, by Kafka's rules.
func (f *Format) topic(parts ...string) string {
	name := connect.TopicName(strings.Join(parts, f.delimiter))
	return name[:min(len(name), LongestTopic)]
}
