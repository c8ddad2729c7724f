package connector

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rowrelay/internal/config"
	"rowrelay/internal/property"
)

// LoadServer returns the node that does the work of a Debezium Server, from its file, if any, and its
// variables. As there, relative paths start at the working directory.
func LoadServer(path string) (node config.Node, err error) {
	values := map[string]string{}
	if path != "" {
		if values, err = loadProperties(path); err != nil {
			return node, err
		}
	}
	overrideFromEnvironment(values)
	r := property.NewReader(values)
	for name, value := range values {
		if strings.HasPrefix(name, "debezium.") || strings.HasPrefix(name, "quarkus.http.") {
			values[name] = expand(r, name, value)
		}
	}
	settings := &config.Connector{Properties: connectorProperties(r)}
	listen := net.JoinHostPort(r.Text("quarkus.http.host"), strconv.Itoa(r.Int("quarkus.http.port", 8080)))
	c, err := Read(settings, "")
	if err = r.Join(inServerTerms(err)); err != nil {
		return node, err
	}
	settings.Name = c.Prefix
	node = config.Node{Listen: listen, HealthIsPublic: true}
	if file := r.Text("debezium.source.offset.storage.file.filename"); file != "" {
		if node.DataDir, err = filepath.Abs(filepath.Join(filepath.Dir(file), "rowrelay-"+PipelineName(c.Prefix))); err == nil {
			err = takeOffset(settings, file, c.Prefix)
		}
		if err != nil {
			return node, fmt.Errorf("read %s: %w; restore it, or delete it to start with a new snapshot", file, err)
		}
	}
	node.Pipelines = []config.Pipeline{c.Pipeline(settings)}
	return node, nil
}

func takeOffset(settings *config.Connector, file, prefix string) error {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	offset, err := offsetInFile(content, prefix)
	if offset == nil || err != nil {
		return err
	}
	return StartAt(settings, offset)
}

func loadProperties(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(content)
	if err != nil {
		return nil, err
	}
	return loaded.Map(), nil
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

func variableOf(name string) string {
	return notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
}

func overrideFromEnvironment(values map[string]string) {
	spellings := map[string]string{"DEBEZIUM_SINK_HTTP_BATCH_MAX_SIZE": "debezium.sink.http.batch.max-size"}
	for name := range values {
		spellings[variableOf(name)] = name
	}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "DEBEZIUM_") || strings.HasPrefix(name, "QUARKUS_HTTP_") {
			values[cmp.Or(spellings[name], strings.ReplaceAll(strings.ToLower(name), "_", "."))] = value
		}
	}
	if url := os.Getenv("K_SINK"); url != "" {
		values["debezium.sink.http.url"] = url
	}
}

var serverReference = regexp.MustCompile(`\$\{([A-Za-z_][\w.-]*)(:[^}]*)?\}`)

// expand fills in ${NAME} and ${NAME:default}, from the environment or from another property.
func expand(r property.Reader, name, value string) string {
	return serverReference.ReplaceAllStringFunc(value, func(reference string) string {
		parts := serverReference.FindStringSubmatch(reference)
		text := cmp.Or(os.Getenv(parts[1]), os.Getenv(variableOf(parts[1])), r.Text(parts[1]))
		if text == "" && parts[2] == "" {
			r.Fail(name, "the environment variable %s is not set", parts[1])
		}
		return cmp.Or(text, strings.TrimPrefix(parts[2], ":"))
	})
}

// serverPrefixes pair Debezium Server's names with a connector's. The first that fits counts.
var serverPrefixes = [][2]string{
	{"debezium.sink.kafka.producer.", "producer.override."}, {"debezium.sink.", "sink."}, {"debezium.transforms", "transforms"},
	{"debezium.predicates", "predicates"}, {"debezium.format.key.", "key.converter."}, {"debezium.format.value.", "value.converter."},
	{"debezium.format.header.", "header.converter."}, {"debezium.source.", ""},
}

func connectorProperties(r property.Reader) map[string]string {
	r.Required("debezium.sink.type")
	r.Refuse("debezium.api.enabled", `leave it out, and copy a table again with "rowrelay resync"`, "false")
	values := map[string]string{}
	for _, part := range []string{"key", "value", "header"} {
		values[part+".converter"] = "JsonConverter"
		if r.Choice("debezium.format."+part, "json", "jsonbytearray", "simplestring") == "simplestring" {
			values[part+".converter"] = "StringConverter"
		}
		values[part+".converter.schemas.enable"] = r.Text("debezium.format.schemas.enable")
	}
	formats := maps.Clone(values)
	for _, name := range r.Names() {
		for _, pair := range serverPrefixes {
			if rest, found := strings.CutPrefix(name, pair[0]); found {
				// The server sets the converters itself, whatever the source's properties say.
				if _, taken := formats[rest]; !taken || pair[1] != "" {
					values[pair[1]+rest] = r.Raw(name)
				}
				break
			}
		}
	}
	return values
}

// inServerTerms gives the problems of a connector's properties the names that they have in the file.
func inServerTerms(err error) error {
	problems, _ := errors.AsType[property.Problems](err)
	for i, problem := range problems {
		for _, pair := range serverPrefixes {
			if rest, found := strings.CutPrefix(problem.Name, pair[1]); found {
				problems[i].Name = pair[0] + rest
				break
			}
		}
	}
	return err
}
