package transform

import (
	"cmp"
	"regexp"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/property"
)

// renaming is a regular expression for whole names, and what they become.
type renaming struct {
	pattern  *regexp.Regexp
	template string
}

var javaReference = regexp.MustCompile(`(?s)\\.|\$\d+`)

// readRenaming turns Java's replacement into Go's. There a reference takes as many digits as still name a group.
func readRenaming(r property.Reader, pattern, replacement string) renaming {
	n := renaming{pattern: r.Compile(pattern, r.Required(pattern))}
	n.template = javaReference.ReplaceAllStringFunc(r.Required(replacement), func(found string) string {
		if found[0] == '\\' {
			return strings.ReplaceAll(found[1:], "$", "$$")
		}
		end := 2
		group := int(found[1] - '0')
		for ; end < len(found) && group*10+int(found[end]-'0') <= n.pattern.NumSubexp(); end++ {
			group = group*10 + int(found[end]-'0')
		}
		if group > n.pattern.NumSubexp() {
			r.Fail(replacement, "%s has no group %d", pattern, group)
		}
		return "${" + found[1:end] + "}" + found[end:]
	})
	return n
}

// rename returns "" for a name that doesn't match. The chain keeps it as the name of a schema, since a match is slow.
func (ed editor) rename(n renaming, purpose, name string) string {
	return ed.derive(nil, purpose+name, func() *connect.Schema {
		if groups := n.pattern.FindStringSubmatchIndex(name); groups != nil {
			return &connect.Schema{Name: string(n.pattern.ExpandString(nil, n.template, name, groups))}
		}
		return &connect.Schema{}
	}).Name
}

func readRegexRouter(r property.Reader) transform {
	topics := readRenaming(r, "regex", "replacement")
	return func(ed editor, m *connect.Message) (bool, error) {
		m.Topic = cmp.Or(ed.rename(topics, "", m.Topic), m.Topic)
		return true, nil
	}
}

// logicalRouter is ByLogicalTableRouter, which sends the events of several tables to one topic.
type logicalRouter struct {
	topics renaming
	// With unique the key gets a further field, which has the event's own topic, as origins renames it if it has a pattern.
	unique  bool
	field   string
	origins renaming
	adjust  func(schemaName string) string
}

func readLogicalRouter(usualField string) func(property.Reader) transform {
	return func(r property.Reader) transform {
		router := &logicalRouter{
			topics: readRenaming(r, "topic.regex", "topic.replacement"),
			field:  cmp.Or(r.Text("key.field.name"), usualField),
			unique: r.Bool("key.enforce.uniqueness", true),
			adjust: connect.ReadAdjustment(r, "schema.name.adjustment.mode"),
		}
		if r.Text("key.field.regex") != "" {
			router.origins = readRenaming(r, "key.field.regex", "key.field.replacement")
		}
		return router.apply
	}
}

func (l *logicalRouter) apply(ed editor, m *connect.Message) (bool, error) {
	origin := m.Topic
	topic := ed.rename(l.topics, "", origin)
	if topic == "" {
		return true, nil
	}
	if l.origins.pattern != nil {
		origin = cmp.Or(ed.rename(l.origins, "key ", origin), origin)
	}
	m.Topic = topic
	if m.Key.JSON != nil {
		fields, err := ed.split(m.Key)
		if err != nil {
			return false, err
		}
		if l.unique {
			fields = append(fields, []byte(javajson.Quote(origin)))
		}
		m.Key = ed.join(ed.derive(m.Key.Schema, topic, func() *connect.Schema { return l.keySchema(m.Key.Schema, topic) }), fields)
	}
	if isEnvelope(m.Value) {
		m.Value.Schema = ed.derive(m.Value.Schema, topic, func() *connect.Schema { return l.envelopeSchema(m.Value.Schema, topic) })
	}
	return true, nil
}

func (l *logicalRouter) keySchema(own *connect.Schema, topic string) *connect.Schema {
	key := own.Bare()
	key.Name = l.adjust(topic + ".Key")
	if l.unique {
		key.Fields = append(key.Fields, connect.Required("string", l.field))
	}
	return key
}

func (l *logicalRouter) envelopeSchema(own *connect.Schema, topic string) *connect.Schema {
	envelope := own.Bare()
	envelope.Name = l.adjust(topic + ".Envelope")
	for i, field := range envelope.Fields {
		if field.Field == "before" || field.Field == "after" {
			envelope.Fields[i].Name = l.adjust(topic + ".Value")
		}
	}
	return envelope
}
