package debezium

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/property"
)

// step is one of a connector's transforms.
type step struct {
	name string
	// applies is its predicate.
	applies func(m *Message) bool
	apply   transform
}

// transform changes a message, and reports whether to keep it.
type transform func(w workshop, m *Message) (keep bool, err error)

const kafkaTransforms = "org.apache.kafka.connect.transforms."

var transforms = map[string]func(property.Reader) transform{
	"io.debezium.transforms.ExtractNewRecordState": readUnwrap,
	"io.debezium.transforms.ByLogicalTableRouter":  readLogicalRouter("__dbz__physicalTableIdentifier"),
	"io.debezium.transforms.ToLogicalTopicRouter":  readLogicalRouter("__dbz__sourceIdentifier"),
	kafkaTransforms + "RegexRouter":                readRegexRouter,
	kafkaTransforms + "ValueToKey":                 readValueToKey,
	kafkaTransforms + "ExtractField$Key":           readExtractField(theKey),
	kafkaTransforms + "ExtractField$Value":         readExtractField(theValue),
	kafkaTransforms + "ReplaceField$Key":           readReplaceField(theKey),
	kafkaTransforms + "ReplaceField$Value":         readReplaceField(theValue),
	kafkaTransforms + "Filter": func(property.Reader) transform {
		return func(workshop, *Message) (bool, error) { return false, nil }
	},
}

var predicates = map[string]func(property.Reader) func(*Message) bool{
	kafkaTransforms + "predicates.TopicNameMatches": func(r property.Reader) func(*Message) bool {
		pattern := r.Compile("pattern", r.Required("pattern"))
		return func(m *Message) bool { return pattern.MatchString(m.Topic) }
	},
	kafkaTransforms + "predicates.HasHeaderKey": func(r property.Reader) func(*Message) bool {
		name := r.Required("name")
		return func(m *Message) bool {
			return slices.ContainsFunc(m.Headers, func(h Header) bool { return h.Name == name })
		}
	},
	kafkaTransforms + "predicates.RecordIsTombstone": func(property.Reader) func(*Message) bool {
		return func(m *Message) bool { return m.Value.json == nil }
	},
}

// Plugins returns the Java classes that a connector may name, by Kafka Connect's word for their kind.
func Plugins() map[string][]string {
	return map[string][]string{
		"transformation": slices.Sorted(maps.Keys(transforms)), "predicate": slices.Sorted(maps.Keys(predicates)),
		"converter": {"org.apache.kafka.connect.json." + jsonConverter, "org.apache.kafka.connect.storage.StringConverter"},
	}
}

// readClass builds the part that a "type" names, in full or by its last word.
func readClass[T transform | func(*Message) bool](r property.Reader, classes map[string]func(property.Reader) T) T {
	class := r.Required("type")
	for known, read := range classes {
		if class == known || strings.HasSuffix(known, "."+class) {
			return read(r)
		}
	}
	if class != "" {
		r.Fail("type", "the class %q is not supported; rowrelay has %s", class, strings.Join(slices.Sorted(maps.Keys(classes)), ", "))
	}
	return nil
}

func readSteps(r property.Reader) (steps []step) {
	for _, name := range r.List("transforms") {
		own := r.Under("transforms." + name + ".")
		s := step{name: name, apply: readClass(own, transforms), applies: func(*Message) bool { return true }}
		if predicate := own.Text("predicate"); slices.Contains(r.List("predicates"), predicate) {
			holds, negated := readClass(r.Under("predicates."+predicate+"."), predicates), own.Bool("negate", false)
			s.applies = func(m *Message) bool { return holds(m) != negated }
		} else if predicate != "" {
			own.Fail("predicate", `%q is not listed under "predicates"`, predicate)
		}
		steps = append(steps, s)
	}
	return steps
}

func (e *Encoder) transformAll() ([]Message, error) {
	for i, s := range e.steps {
		kept := 0
		for at := range e.messages {
			if m := &e.messages[at]; s.applies(m) {
				keep, err := s.apply(workshop{e, i}, m)
				if err != nil {
					return nil, fault.Refused(fmt.Errorf("the transform %s can't take a message for %s: %w", s.name, m.Topic, err),
						"correct its settings, or give it a predicate that leaves such messages out")
				} else if !keep {
					continue
				}
			}
			e.messages[kept] = e.messages[at]
			kept++
		}
		e.messages = e.messages[:kept]
	}
	return e.messages, nil
}

// workshop is an encoder's memory, as one step uses it.
type workshop struct {
	*Encoder
	step int
}

// derivation names a schema that a step has made from another.
type derivation struct {
	step    int
	from    *node
	variant string
}

// derive returns the schema that build makes, which it calls once.
func (w workshop) derive(from *node, variant string, build func() *node) *node {
	const most = 100_000 // which keeps those of old definitions from piling up
	key := derivation{w.step, from, variant}
	if w.derived[key] == nil {
		if len(w.derived) >= most {
			clear(w.derived)
		}
		w.derived[key] = build()
	}
	return w.derived[key]
}

// split returns the JSON of a struct's fields. It is valid until the next call.
func (w workshop) split(d Datum) ([][]byte, error) {
	if d.schema.Type != "struct" {
		return nil, fmt.Errorf("it needs a struct, and gets %s", d.schema.Type)
	}
	w.parts = d.fields(w.parts[:0])
	return w.parts, nil
}

// field returns one of a struct's fields.
func (w workshop) field(d Datum, name string) (Datum, error) {
	fields, err := w.split(d)
	if err != nil {
		return d, err
	}
	at := d.schema.index(name)
	if at < 0 {
		return d, fmt.Errorf("it has no field %q", name)
	}
	return datum(w.derive(&d.schema.Fields[at], "alone", d.schema.Fields[at].bare), fields[at]), nil
}

// join makes a struct of the JSON of its fields.
func (w workshop) join(schema *node, fields [][]byte) Datum {
	start := len(w.buffer)
	w.buffer = append(w.buffer, '{')
	for i, field := range fields {
		if i > 0 {
			w.buffer = append(w.buffer, ',')
		}
		w.buffer, _ = appendString(w.buffer, []byte(schema.Fields[i].Field))
		if w.buffer = append(append(w.buffer, ':'), field...); field == nil {
			w.buffer = append(w.buffer, null...)
		}
	}
	w.buffer = append(w.buffer, '}')
	return Datum{schema, w.since(start)}
}
