package debezium

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/connector"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/transform"
	"rowrelay/internal/property"
	"rowrelay/schema"
)

// Format is all that shapes one target's events. It is never modified, so encoders may share it.
type Format struct {
	// Key, Value and Header write the parts of a [Message].
	Key, Value, Header Serializer
	// Heartbeat is the time between heartbeats, or 0 for none.
	Heartbeat time.Duration

	// The parts of the names of topics, and the rules for the names of schemas and fields.
	prefix, delimiter                 string
	heartbeatPrefix, transactionTopic string
	names                             applier.Names
	adjustSchemaName, adjustFieldName func(string) string

	modes fields.Modes
	// nullAsDefault writes a field's default in place of null.
	nullAsDefault bool
	columns       columnRules
	steps         []transform.Step

	// skipped has the values of "op" that are left out.
	skipped string
	// skipUnchanged leaves out an update that changes no field.
	skipUnchanged bool
	// copied picks the tables whose copied rows are sent. With nil all are.
	copied property.Patterns
	// copiesOnly leaves out all that comes from the stream.
	copiesOnly bool

	// What is sent besides the events of rows.
	tombstones, transactions, schemaChanges, contextHeaders bool
}

// Native returns Debezium's default format, but without its losses, and with truncations. It serves every engine.
func Native(prefix string, omitSchema bool, names applier.Names) *Format {
	f := read(property.NewReader(map[string]string{"topic.prefix": prefix}), nil)
	f.Key = connect.JSON{OmitSchema: omitSchema}
	f.Value = f.Key
	f.names = names
	f.modes.Faithful = false
	f.nullAsDefault = false
	f.skipped = ""
	f.contextHeaders = false
	return f
}

// Parse returns the format that a connector's properties describe. Its error is a list of them, each with its problem.
func Parse(engine schema.Engine, properties map[string]string) (*Format, error) {
	r := property.NewReader(properties)
	f := read(r, connectors[engine])
	return f, r.Err()
}

var topicCharacters = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

// read is given the connector that the properties belong to, or nil if that isn't known.
func read(r property.Reader, of *connector.Connector) *Format {
	temporalModes := fields.TemporalModes
	if of != nil {
		temporalModes = of.TemporalModes
	}
	f := &Format{
		prefix:           r.Required("topic.prefix"),
		delimiter:        cmp.Or(r.Text("topic.delimiter"), "."),
		heartbeatPrefix:  cmp.Or(r.Text("topic.heartbeat.prefix", "heartbeat.topics.prefix"), "__debezium-heartbeat"),
		transactionTopic: cmp.Or(r.Text("topic.transaction"), "transaction"),
		Heartbeat:        time.Duration(max(0, r.Int("heartbeat.interval.ms", 0))) * time.Millisecond,
		Key:              connect.ReadSerializer(r, "key.converter", connect.JSON{}),
		Value:            connect.ReadSerializer(r, "value.converter", connect.JSON{}),
		Header:           connect.ReadSerializer(r, "header.converter", connect.SimpleHeader{}),
		modes:            fields.ReadModes(r, temporalModes),
		columns:          readColumnRules(r),
		skipped:          readSkipped(r),
		steps:            transform.Read(r),
		copied:           r.Patterns("snapshot.include.collection.list"),
		adjustSchemaName: connect.ReadAdjustment(r, "schema.name.adjustment.mode"),
		adjustFieldName:  connect.ReadAdjustment(r, "field.name.adjustment.mode"),
		tombstones:       r.Bool("tombstones.on.delete", true),
		transactions:     r.Bool("provide.transaction.metadata", false),
		schemaChanges:    of != nil && of.SchemaChanges != nil && r.Bool("include.schema.changes", true),
		contextHeaders:   r.Bool("extended.headers.enabled", true),
		skipUnchanged:    r.Bool("skip.messages.without.change", false),
		copiesOnly:       strings.EqualFold(r.Text("snapshot.mode"), "initial_only"),
	}
	_, asText := f.Value.(connect.String)
	f.nullAsDefault = !asText && r.Bool("value.converter.replace.null.with.default", true)
	f.modes.PlainDecimals = asText || r.Choice("value.converter.decimal.format", "base64", "numeric") == "numeric"
	for _, name := range []string{"topic.prefix", "topic.delimiter", "topic.heartbeat.prefix", "topic.transaction"} {
		if !topicCharacters.MatchString(r.Text(name)) {
			r.Fail(name, `a topic's name may have only letters, digits, ".", "_" and "-"`)
		}
	}
	refuseUnsupported(r)
	return f
}

func refuseUnsupported(r property.Reader) {
	const omit = "leave it out"
	for _, name := range []string{
		"column.propagate.source.type", "datatype.propagate.source.type", "post.processors", "sourceinfo.struct.maker",
		"topic.heartbeat.name", "transaction.metadata.factory",
	} {
		r.Refuse(name, omit)
	}
	r.Refuse("include.query", omit, "false")
	r.Refuse("include.schema.comments", omit, "false")
	r.Refuse("sanitize.field.names", "use field.name.adjustment.mode", "false")
	r.Refuse("money.fraction.digits", omit, "2")
	r.Refuse("topic.naming.strategy", "use a RegexRouter",
		"io.debezium.schema.defaulttopicnamingstrategy", "io.debezium.schema.schematopicnamingstrategy")
}

func readSkipped(r property.Reader) string {
	operations := r.List("skipped.operations")
	switch {
	case operations == nil:
		return "t"
	case slices.Equal(operations, []string{"none"}):
		return ""
	case slices.ContainsFunc(operations, func(op string) bool { return !slices.Contains([]string{"c", "u", "d", "t"}, op) }):
		r.Fail("skipped.operations", "use any of c, u, d and t, or none")
	}
	return strings.Join(operations, "")
}
