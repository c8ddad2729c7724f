package debezium

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/property"
	"rowrelay/schema"
)

// Format is all that shapes one target's events. It is never modified, so encoders may share it.
type Format struct {
	// Key, Value and Header write the parts of a [Message].
	Key, Value, Header Serializer
	// Heartbeat is the time between heartbeats, or 0 for none.
	Heartbeat time.Duration

	prefix, delimiter, heartbeatPrefix, transactionTopic string
	names                                                applier.Names
	modes
	columnRules
	// skipped has the values of "op" that are left out.
	skipped string
	// copied picks the tables whose copied rows are sent. With nil all are.
	copied property.Patterns

	adjustSchemaName, adjustFieldName func(string) string

	tombstones, transactions, schemaChanges, contextHeaders, skipUnchanged, copiesOnly bool

	steps []step
}

// modes choose the codecs.
type modes struct {
	// faithful says to lose or alter what Debezium does.
	faithful                                       bool
	decimal, temporal, binary                      string
	nullAsDefault, plainDecimals                   bool
	textIntervals, hstoreMaps, preciseUnsigned     bool
	unknownTypes, adjustYears, tinyIntOneIsBoolean bool
	// unavailable marks an unchanged value that the source left out.
	unavailable string
}

// Native returns Debezium's default format, but without its losses, and with truncations.
func Native(prefix string, omitSchema bool, names applier.Names) *Format {
	f := read(property.NewReader(map[string]string{"topic.prefix": prefix}), "")
	f.names, f.skipped, f.contextHeaders, f.faithful, f.nullAsDefault, f.adjustYears = names, "", false, false, false, false
	f.Key, f.Value = Converter{omitSchema: omitSchema}, Converter{omitSchema: omitSchema}
	return f
}

// Parse returns the format that a connector's properties describe. Its error is a list of them, each with its problem.
func Parse(engine schema.Engine, properties map[string]string) (*Format, error) {
	r := property.NewReader(properties)
	f := read(r, engine)
	return f, r.Err()
}

var topicCharacters = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

func read(r property.Reader, engine schema.Engine) *Format {
	f := &Format{
		prefix: r.Required("topic.prefix"), delimiter: cmp.Or(r.Text("topic.delimiter"), "."),
		heartbeatPrefix:  cmp.Or(r.Text("topic.heartbeat.prefix", "heartbeat.topics.prefix"), "__debezium-heartbeat"),
		transactionTopic: cmp.Or(r.Text("topic.transaction"), "transaction"),
		Heartbeat:        time.Duration(max(0, r.Int("heartbeat.interval.ms", 0))) * time.Millisecond,
		Key:              readConverter(r, "key.converter", jsonConverter), Value: readConverter(r, "value.converter", jsonConverter),
		Header: readConverter(r, "header.converter", headerConverter),
		modes:  readModes(r, engine), columnRules: readColumnRules(r), skipped: readSkipped(r), steps: readSteps(r),
		copied:           r.Patterns("snapshot.include.collection.list"),
		adjustSchemaName: readAdjustment(r, "schema.name.adjustment.mode"), adjustFieldName: readAdjustment(r, "field.name.adjustment.mode"),
		tombstones: r.Bool("tombstones.on.delete", true), transactions: r.Bool("provide.transaction.metadata", false),
		schemaChanges:  engine == schema.MySQL && r.Bool("include.schema.changes", true),
		contextHeaders: r.Bool("extended.headers.enabled", true), skipUnchanged: r.Bool("skip.messages.without.change", false),
		copiesOnly: strings.EqualFold(r.Text("snapshot.mode"), "initial_only"),
	}
	f.nullAsDefault = !f.Value.(Converter).asText && r.Bool("value.converter.replace.null.with.default", true)
	f.plainDecimals = f.Value.(Converter).asText || r.Choice("value.converter.decimal.format", "base64", "numeric") == "numeric"
	for _, name := range []string{"topic.prefix", "topic.delimiter", "topic.heartbeat.prefix", "topic.transaction"} {
		if !topicCharacters.MatchString(r.Text(name)) {
			r.Fail(name, `a topic's name may have only letters, digits, ".", "_" and "-"`)
		}
	}
	const leaveOut = "leave it out"
	for _, name := range []string{"column.propagate.source.type", "datatype.propagate.source.type", "post.processors", "sourceinfo.struct.maker",
		"topic.heartbeat.name", "transaction.metadata.factory"} {
		r.Refuse(name, leaveOut)
	}
	r.Refuse("include.query", leaveOut, "false")
	r.Refuse("include.schema.comments", leaveOut, "false")
	r.Refuse("sanitize.field.names", "use field.name.adjustment.mode", "false")
	r.Refuse("money.fraction.digits", leaveOut, "2")
	r.Refuse("topic.naming.strategy", "use a RegexRouter", "io.debezium.schema.defaulttopicnamingstrategy", "io.debezium.schema.schematopicnamingstrategy")
	return f
}

func readModes(r property.Reader, engine schema.Engine) modes {
	temporal := []string{"adaptive", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"}
	if engine == schema.MySQL {
		temporal = temporal[1:]
	}
	m := modes{
		faithful: true, temporal: r.Choice("time.precision.mode", temporal...),
		decimal:         r.Choice("decimal.handling.mode", "precise", "double", "string"),
		binary:          r.Choice("binary.handling.mode", "bytes", "base64", "base64-url-safe", "hex"),
		textIntervals:   r.Choice("interval.handling.mode", "numeric", "string") == "string",
		hstoreMaps:      r.Choice("hstore.handling.mode", "json", "map") == "map",
		preciseUnsigned: r.Choice("bigint.unsigned.handling.mode", "long", "precise") == "precise",
		unknownTypes:    r.Bool("include.unknown.datatypes", false), adjustYears: r.Bool("enable.time.adjuster", true),
		unavailable: cmp.Or(r.Text("unavailable.value.placeholder", "toasted.value.placeholder"), "__debezium_unavailable_value"),
	}
	if digits, inHex := strings.CutPrefix(m.unavailable, "hex:"); inHex {
		decoded, err := hex.DecodeString(digits)
		if m.unavailable = string(decoded); err != nil {
			r.Fail("unavailable.value.placeholder", `what follows "hex:" is no run of hex digits`)
		}
	}
	for _, name := range r.List("converters") {
		class := r.Text(name + ".type")
		if m.tinyIntOneIsBoolean = strings.HasSuffix(class, ".TinyIntOneToBooleanConverter"); !m.tinyIntOneIsBoolean {
			r.Fail("converters", "the class %q of %s is not supported; of the custom converters only TinyIntOneToBooleanConverter is", class, name)
		}
		r.Refuse(name+".selector", "leave it out, and every TINYINT(1) is a boolean")
		r.Refuse(name+".length.checker", "leave it out, and every TINYINT(1) is a boolean", "true")
	}
	return m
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
