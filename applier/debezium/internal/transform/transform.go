// Package transform runs the single message transforms and predicates of Kafka Connect and Debezium that a connector names.
package transform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/fault"
	"rowrelay/internal/property"
)

// Step is one of a connector's transforms. It is never modified.
type Step struct {
	name string
	// applies is its predicate.
	applies func(m *connect.Message) bool
	apply   transform
}

// transform changes a message, and reports whether to keep it.
type transform func(ed editor, m *connect.Message) (keep bool, err error)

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
		return func(editor, *connect.Message) (bool, error) { return false, nil }
	},
}

var predicates = map[string]func(property.Reader) func(*connect.Message) bool{
	kafkaTransforms + "predicates.TopicNameMatches": func(r property.Reader) func(*connect.Message) bool {
		pattern := r.Compile("pattern", r.Required("pattern"))
		return func(m *connect.Message) bool { return pattern.MatchString(m.Topic) }
	},
	kafkaTransforms + "predicates.HasHeaderKey": func(r property.Reader) func(*connect.Message) bool {
		name := r.Required("name")
		return func(m *connect.Message) bool {
			return slices.ContainsFunc(m.Headers, func(h connect.Header) bool { return h.Name == name })
		}
	},
	kafkaTransforms + "predicates.RecordIsTombstone": func(property.Reader) func(*connect.Message) bool {
		return func(m *connect.Message) bool { return m.Value.JSON == nil }
	},
}

// Classes returns the Java classes of the transforms and of the predicates, sorted.
func Classes() (ofTransforms, ofPredicates []string) {
	return slices.Sorted(maps.Keys(transforms)), slices.Sorted(maps.Keys(predicates))
}

// readClass builds the part that a "type" names, in full or by the part after its last dot.
func readClass[T transform | func(*connect.Message) bool](r property.Reader, classes map[string]func(property.Reader) T) T {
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

// Read returns the steps that a connector's properties describe.
func Read(r property.Reader) (steps []Step) {
	for _, name := range r.List("transforms") {
		own := r.Under("transforms." + name + ".")
		s := Step{name: name, apply: readClass(own, transforms), applies: func(*connect.Message) bool { return true }}
		if predicate := own.Text("predicate"); slices.Contains(r.List("predicates"), predicate) {
			holds := readClass(r.Under("predicates."+predicate+"."), predicates)
			negated := own.Bool("negate", false)
			s.applies = func(m *connect.Message) bool { return holds(m) != negated }
		} else if predicate != "" {
			own.Fail("predicate", `%q is not listed under "predicates"`, predicate)
		}
		steps = append(steps, s)
	}
	return steps
}

// Chain applies steps to messages. It serves one goroutine.
type Chain struct {
	steps  []Step
	memory memory
}

// memory is what the steps of one chain share.
type memory struct {
	derived map[derivation]*connect.Schema
	// buffer holds the JSON that the steps have made since Apply was called.
	buffer []byte
	// parts is scratch space.
	parts [][]byte
}

// NewChain returns a chain that has derived no schema yet.
func NewChain(steps []Step) *Chain {
	return &Chain{steps: steps, memory: memory{derived: map[derivation]*connect.Schema{}}}
}

// maxKeptBuffer keeps one huge message from pinning its memory for good.
const maxKeptBuffer = 4 << 20

// Apply changes messages in place, and returns those that are kept. They are valid until the next call.
func (c *Chain) Apply(messages []connect.Message) ([]connect.Message, error) {
	if cap(c.memory.buffer) > maxKeptBuffer {
		c.memory.buffer = nil
	}
	c.memory.buffer = c.memory.buffer[:0]
	for i, step := range c.steps {
		kept := messages[:0]
		for at := range messages {
			m := &messages[at]
			keep, err := step.run(editor{&c.memory, i}, m)
			if err != nil {
				cause := fmt.Errorf("the transform %s can't take a message for %s: %w", step.name, m.Topic, err)
				return nil, fault.Refused(cause, "correct its settings, or give it a predicate that leaves such messages out")
			}
			if keep {
				kept = append(kept, *m)
			}
		}
		messages = kept
	}
	return messages, nil
}

func (s Step) run(ed editor, m *connect.Message) (keep bool, err error) {
	if !s.applies(m) {
		return true, nil
	}
	return s.apply(ed, m)
}
