package debezium

import (
	"cmp"
	"regexp"
	"strings"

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
		end, group := 2, int(found[1]-'0')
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

// rename returns "" for a name that doesn't match. The encoder keeps it as the name of a schema, since a match is slow.
func (w workshop) rename(n renaming, purpose, name string) string {
	return w.derive(nil, purpose+name, func() *node {
		if groups := n.pattern.FindStringSubmatchIndex(name); groups != nil {
			return &node{Name: string(n.pattern.ExpandString(nil, n.template, name, groups))}
		}
		return &node{}
	}).Name
}

func readRegexRouter(r property.Reader) transform {
	topics := readRenaming(r, "regex", "replacement")
	return func(w workshop, m *Message) (bool, error) {
		m.Topic = cmp.Or(w.rename(topics, "", m.Topic), m.Topic)
		return true, nil
	}
}

func readLogicalRouter(usualField string) func(property.Reader) transform {
	return func(r property.Reader) transform {
		topics, field := readRenaming(r, "topic.regex", "topic.replacement"), cmp.Or(r.Text("key.field.name"), usualField)
		unique, adjust := r.Bool("key.enforce.uniqueness", true), readAdjustment(r, "schema.name.adjustment.mode")
		var origins renaming
		if r.Text("key.field.regex") != "" {
			origins = readRenaming(r, "key.field.regex", "key.field.replacement")
		}
		return func(w workshop, m *Message) (bool, error) {
			origin, topic := m.Topic, w.rename(topics, "", m.Topic)
			if topic == "" {
				return true, nil
			}
			if origins.pattern != nil {
				origin = cmp.Or(w.rename(origins, "key ", origin), origin)
			}
			if m.Topic = topic; m.Key.json != nil {
				fields, err := w.split(m.Key)
				if err != nil {
					return false, err
				}
				if unique {
					fields = append(fields, []byte(quote(origin)))
				}
				m.Key = w.join(w.derive(m.Key.schema, topic, func() *node {
					key := m.Key.schema.bare()
					if key.Name = adjust(topic + ".Key"); unique {
						key.Fields = append(key.Fields, required("string", field))
					}
					return key
				}), fields)
			}
			if isEnvelope(m.Value) {
				m.Value.schema = w.derive(m.Value.schema, topic, func() *node {
					envelope := m.Value.schema.bare()
					envelope.Name = adjust(topic + ".Envelope")
					for i, field := range envelope.Fields {
						if field.Field == "before" || field.Field == "after" {
							envelope.Fields[i].Name = adjust(topic + ".Value")
						}
					}
					return envelope
				})
			}
			return true, nil
		}
	}
}
