package connector

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rowrelay/config"
	"rowrelay/internal/property"
)

// LoadServer returns the node that does the work of a Debezium Server, from its file, if any, and its
// variables. As there, relative paths start at the working directory.
func LoadServer(path string) (config.Node, error) {
	values, err := serverValues(path)
	if err != nil {
		return config.Node{}, err
	}
	written := property.NewReader(values)
	r := property.NewReader(expandServer(written))
	if err := written.Err(); err != nil {
		return config.Node{}, err
	}
	settings := &config.Connector{Properties: connectorProperties(r)}
	listen := net.JoinHostPort(r.Text("quarkus.http.host"), strconv.Itoa(r.Int("quarkus.http.port", 8080)))
	c, readErr := Read(settings, "")
	if err := r.Join(inServerTerms(readErr)); err != nil {
		return config.Node{}, err
	}
	settings.Name = c.prefix
	node := config.Node{Listen: listen, HealthIsPublic: true}
	if file := r.Text(offsetFileProperty); file != "" {
		node.DataDir, err = dataDirBeside(file, c.prefix)
		if err == nil {
			err = takeOffset(settings, file, c.prefix)
		}
		if err != nil {
			return node, fmt.Errorf("read %s: %w; restore it, or delete it to start with a new snapshot", file, err)
		}
	}
	node.Pipelines = []config.Pipeline{c.Pipeline(settings)}
	return node, nil
}

// LocateServer returns a node with only the data folder that [LoadServer] gives it. It needs no variable but those in that folder's name.
func LocateServer(path string) (config.Node, error) {
	values, err := serverValues(path)
	if err != nil {
		return config.Node{}, err
	}
	r := property.NewReader(values)
	now := expander{Reader: r, variable: os.Getenv}
	file := strings.TrimSpace(now.expand(offsetFileProperty, r.Raw(offsetFileProperty)))
	if file == "" {
		return config.Node{}, r.Err()
	}
	prefix := strings.TrimSpace(now.expand(prefixProperty, r.Required(prefixProperty)))
	dataDir, err := dataDirBeside(file, prefix)
	return config.Node{DataDir: dataDir}, errors.Join(r.Err(), err)
}

const (
	offsetFileProperty = "debezium.source.offset.storage.file.filename"
	prefixProperty     = "debezium.source.topic.prefix"
)

func dataDirBeside(file, prefix string) (string, error) {
	return filepath.Abs(filepath.Join(filepath.Dir(file), "rowrelay-"+PipelineName(prefix)))
}

// serverValues returns the file's properties, if there is a file, with the variables over them.
func serverValues(path string) (values map[string]string, err error) {
	values = map[string]string{}
	if path != "" {
		values, err = loadProperties(path)
		if err != nil {
			return nil, err
		}
	}
	overrideFromEnvironment(values)
	return values, (&config.Connector{Properties: values}).CheckLimits()
}

// takeOffset makes the connector start where Debezium Server stopped, if its file says so.
func takeOffset(settings *config.Connector, file, prefix string) error {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	offset, err := offsetInFile(content, prefix)
	if offset == nil || err != nil {
		return err
	}
	return StartAt(settings, offset)
}

func loadProperties(path string) (map[string]string, error) {
	content, err := config.ReadLimited(path)
	if err != nil {
		return nil, err
	}
	return parseProperties(content)
}

func parseProperties(content []byte) (map[string]string, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(content)
	if err != nil {
		return nil, err
	}
	return loaded.Map(), nil
}

// serverPrefixes pair Debezium Server's names with a connector's. The first that fits counts.
var serverPrefixes = []struct{ server, connector string }{
	{"debezium.sink.kafka.producer.", "producer.override."},
	{"debezium.sink.", "sink."},
	{"debezium.transforms", "transforms"},
	{"debezium.predicates", "predicates"},
	{"debezium.format.key.", "key.converter."},
	{"debezium.format.value.", "value.converter."},
	{"debezium.format.header.", "header.converter."},
	{"debezium.source.", ""},
}

// connectorProperties returns Debezium Server's properties under the names that a connector has for them.
func connectorProperties(r property.Reader) map[string]string {
	r.Required("debezium.sink.type")
	r.Refuse("debezium.api.enabled", useResync, "false")
	converters := converterProperties(r)
	values := maps.Clone(converters)
	for _, name := range r.Names() {
		renamed, known := connectorName(name)
		// The server sets the converters itself, whatever the source's properties say.
		_, isConverters := converters[renamed]
		isIgnored := isConverters && strings.HasPrefix(name, "debezium.source.")
		if known && !isIgnored {
			values[renamed] = r.Raw(name)
		}
	}
	return values
}

func converterProperties(r property.Reader) map[string]string {
	values := map[string]string{}
	for _, part := range []string{"key", "value", "header"} {
		values[part+".converter"] = "JsonConverter"
		if r.Choice("debezium.format."+part, "json", "jsonbytearray", "simplestring") == "simplestring" {
			values[part+".converter"] = "StringConverter"
		}
		values[part+".converter.schemas.enable"] = r.Text("debezium.format.schemas.enable")
	}
	return values
}

func connectorName(serverName string) (name string, known bool) {
	for _, prefix := range serverPrefixes {
		if rest, found := strings.CutPrefix(serverName, prefix.server); found {
			return prefix.connector + rest, true
		}
	}
	return "", false
}

// inServerTerms gives the problems of a connector's properties the names that they have in the file.
func inServerTerms(err error) error {
	problems := property.ProblemsIn(err)
	for i, problem := range problems {
		for _, prefix := range serverPrefixes {
			if rest, found := strings.CutPrefix(problem.Name, prefix.connector); found {
				problems[i].Name = prefix.server + rest
				break
			}
		}
	}
	return err
}
