package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads and checks a configuration file. Relative paths in it start at
// the file's folder. References stay unresolved: see [Node.Resolve].
func Load(path string) (Node, error) {
	node, err := load(path)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", path, err)
	}
	return node, nil
}

func load(path string) (node Node, err error) {
	content, err := ReadLimited(path)
	if errors.Is(err, ErrLimit) {
		return node, fmt.Errorf(`%w; move some pipelines to other files, and add those with "rowrelay apply"`, err)
	}
	if err != nil {
		return node, fmt.Errorf("%w; give --config the path of a YAML file", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return node, explainYAML(err)
	}
	if err := (&expansion{open: map[*yaml.Node]bool{}}).add(&document); err != nil {
		return node, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&node); err != nil {
		return node, explainYAML(err)
	}
	var second yaml.Node
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return node, errors.New(`a second document follows a "---" line; put all settings in one`)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return node, err
	}
	node.rootReferences(folder)
	node.DataDir, node.Kafka.CAFile = rooted(node.DataDir, folder), rooted(node.Kafka.CAFile, folder)
	node.TLS = TLS{rooted(node.TLS.CertFile, folder), rooted(node.TLS.KeyFile, folder)}
	node.File, node.AllowedFolders = filepath.Join(folder, filepath.Base(path)), node.AllowedFolders.items()
	for i, allowed := range node.AllowedFolders {
		node.AllowedFolders[i] = rooted(allowed, folder)
	}
	for i := range node.Pipelines {
		node.Pipelines[i].Tidy(folder)
	}
	return node, Validate(node.Pipelines, len(node.Cluster.Peers) > 0)
}

// rooted makes a path absolute, unless it is empty or starts with a reference.
func rooted(path, folder string) string {
	rootReferences(folder, &path)
	if path = strings.TrimSpace(path); path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "${") {
		return path
	}
	return filepath.Join(folder, path)
}

// rootReferences makes the paths in ${file:PATH} absolute, so that they hold wherever the node or a command is run.
func rootReferences(folder string, texts ...*string) {
	for _, text := range texts {
		*text = reference.ReplaceAllStringFunc(*text, func(found string) string {
			path, isFile := strings.CutPrefix(found[:len(found)-1], "${file:")
			if !isFile || filepath.IsAbs(path) {
				return found
			}
			return "${file:" + filepath.Join(folder, path) + "}"
		})
	}
}

func withRootedReferences(folder string, texts map[string]string) map[string]string {
	texts = maps.Clone(texts)
	for key, text := range texts {
		rootReferences(folder, &text)
		texts[key] = text
	}
	return texts
}

// rootReferences is for the node's settings that aren't paths themselves.
func (n *Node) rootReferences(folder string) {
	rootReferences(folder, &n.Listen, &n.Token, &n.Kafka.Username, &n.Kafka.Password)
	rootReferences(folder, &n.Cluster.Node, &n.Cluster.Listen, &n.Cluster.Secret, &n.Cluster.PreviousSecret)
	for i := range n.Kafka.Brokers {
		rootReferences(folder, &n.Kafka.Brokers[i])
	}
	n.Cluster.Peers = withRootedReferences(folder, n.Cluster.Peers)
}

var (
	unknownKey = regexp.MustCompile(`^(line \d+): field (.*) not found in type config\.(\w+)$`)
	wrongShape = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)

	sections = map[string]reflect.Type{
		"Node": reflect.TypeFor[Node](), "Cluster": reflect.TypeFor[Cluster](), "Pipeline": reflect.TypeFor[Pipeline](),
		"Source": reflect.TypeFor[Source](), "Target": reflect.TypeFor[Target](), "Broker": reflect.TypeFor[Broker](), "Connect": reflect.TypeFor[Connect](),
		"TLS": reflect.TypeFor[TLS](), "Schedule": reflect.TypeFor[Schedule](),
	}
)

// explainYAML puts the parser's first complaint in the user's terms, without the value, which may be a password.
func explainYAML(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New(`the file is empty; it needs at least "data_dir" or "pipelines"`)
	}
	complaints, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		if syntax, found := strings.CutPrefix(err.Error(), "yaml: "); found {
			return fmt.Errorf(`%s; use plain spaces, not tabs or no-break ones, and quote a value that has any of * { } [ ] , # or ": "`, syntax)
		}
		return err
	}
	complaint := complaints.Errors[0]
	if m := unknownKey.FindStringSubmatch(complaint); m != nil {
		return fmt.Errorf("%s: unknown key %q; the keys here are %s", m[1], m[2], strings.Join(keysOf(sections[m[3]]), ", "))
	}
	if m := wrongShape.FindStringSubmatch(complaint); m != nil {
		return fmt.Errorf("%s: the value must be %s", m[1], shapeOf(m[2]))
	}
	return errors.New(complaint)
}

func keysOf(section reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(section) {
		if field.IsExported() && !field.Anonymous && field.Tag.Get("yaml") != "-" {
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	return keys
}

func shapeOf(goType string) string {
	if strings.HasPrefix(goType, "[]") {
		return "a list, like [a, b]"
	}
	shapes := map[string]string{
		"bool": "true or false", "int": "a whole number", "time.Duration": `a duration, like "30s"`,
		"string": "text", "applier.Existing": "text", "config.OnRefusal": "hold or park",
	}
	return cmp.Or(shapes[goType], "a mapping, like {key: value}")
}
