package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// decodeYAML refuses unknown keys, a second document, and aliases that would make the document too large.
func decodeYAML(content []byte) (Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return Node{}, explainYAML(err)
	}
	expanded := expansion{open: map[*yaml.Node]bool{}}
	if err := expanded.add(&document); err != nil {
		return Node{}, err
	}
	var node Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&node); err != nil {
		return Node{}, explainYAML(err)
	}
	if hasMore(decoder) {
		return Node{}, errors.New(`a second document follows a "---" line; put all settings in one`)
	}
	return node, nil
}

// hasMore reports whether another document follows, other than an empty one.
func hasMore(decoder *yaml.Decoder) bool {
	var next yaml.Node
	err := decoder.Decode(&next)
	if errors.Is(err, io.EOF) {
		return false
	}
	return err != nil || next.Content[0].Tag != "!!null"
}

// expansion adds up the size that a document has with its aliases written out.
type expansion struct {
	size int
	// open has the aliases that are being written out, to find one that contains itself.
	open map[*yaml.Node]bool
}

// nodeSize is about what the smallest value takes, once it is decoded.
const nodeSize = 16

// add stops at the limit, so it takes no longer than a document of that size.
func (e *expansion) add(node *yaml.Node) error {
	e.size += nodeSize + len(node.Value)
	if e.size > maxTotalSize || e.open[node] {
		return fmt.Errorf("line %d: with its aliases written out, the file is too large: %w %s; use fewer values or aliases",
			node.Line, ErrLimit, humanize.IBytes(maxTotalSize))
	}
	if node.Kind == yaml.AliasNode {
		e.open[node] = true
		defer delete(e.open, node)
		return e.add(node.Alias)
	}
	if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
		// The decoder compares each key with every other, once for each alias.
		e.size += len(node.Content) * len(node.Content) / 128
	}
	for _, child := range node.Content {
		if err := e.add(child); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys finds a repeated key first, since the decoder would list every pair of them.
func checkKeys(mapping *yaml.Node) error {
	if err := atMost(len(mapping.Content)/2, maxEntries, "keys in one mapping", "use fewer"); err != nil {
		return fmt.Errorf("line %d: %w", mapping.Line, err)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if first, seen := lines[key.Value]; seen {
			return fmt.Errorf("line %d: mapping key %q already defined at line %d", key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

// These match the decoder's errors, which name Go's types.
var (
	unknownKey = regexp.MustCompile(`^(line \d+): field (.*) not found in type config\.(\w+)$`)
	wrongShape = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)
)

// sections are the mappings of a file, by the names of their types.
var sections = map[string]reflect.Type{
	"Node":     reflect.TypeFor[Node](),
	"TLS":      reflect.TypeFor[TLS](),
	"Cluster":  reflect.TypeFor[Cluster](),
	"Broker":   reflect.TypeFor[Broker](),
	"Connect":  reflect.TypeFor[Connect](),
	"Pipeline": reflect.TypeFor[Pipeline](),
	"Schedule": reflect.TypeFor[Schedule](),
	"Source":   reflect.TypeFor[Source](),
	"Target":   reflect.TypeFor[Target](),
}

// explainYAML puts the parser's first error in the user's terms, without the value, which may be a password.
func explainYAML(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New(`the file is empty; it needs at least "data_dir" or "pipelines"`)
	}
	if typeErr, is := errors.AsType[*yaml.TypeError](err); is {
		return explainMismatch(typeErr.Errors[0])
	}
	if syntax, found := strings.CutPrefix(err.Error(), "yaml: "); found {
		const cure = `use plain spaces, not tabs or no-break ones, and quote a value that has any of * { } [ ] , # or ": "`
		return fmt.Errorf("%s; %s", syntax, cure)
	}
	return err
}

func explainMismatch(message string) error {
	if found := unknownKey.FindStringSubmatch(message); found != nil {
		keys := strings.Join(keysOf(sections[found[3]]), ", ")
		return fmt.Errorf("%s: unknown key %q; the keys here are %s", found[1], found[2], keys)
	}
	if found := wrongShape.FindStringSubmatch(message); found != nil {
		return fmt.Errorf("%s: the value must be %s", found[1], shapeOf(found[2]))
	}
	return errors.New(message)
}

// keysOf returns the keys of a section's struct, in order.
func keysOf(section reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(section) {
		if field.IsExported() && !field.Anonymous && field.Tag.Get("yaml") != "-" {
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	return keys
}

// shapeOf says what a value of a Go type looks like in YAML.
func shapeOf(goType string) string {
	if strings.HasPrefix(goType, "[]") {
		return "a list, like [a, b]"
	}
	switch goType {
	case "bool":
		return "true or false"
	case "int":
		return "a whole number"
	case "time.Duration":
		return `a duration, like "30s"`
	case "string", "applier.Existing":
		return "text"
	case "config.OnRefusal":
		return "hold or park"
	case "config.OnGap":
		return "resend or report"
	}
	return "a mapping, like {key: value}"
}
