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
func LoadServer(path string) (node config.Node, err error) {
	values, err := serverValues(path)
	if err != nil {
		return node, err
	}
	written := property.NewReader(values)
	r := property.NewReader(expandServer(written))
	if err := written.Err(); err != nil {
		return node, err
	}
	settings := &config.Connector{Properties: connectorProperties(r)}
	listen := net.JoinHostPort(r.Text("quarkus.http.host"), strconv.Itoa(r.Int("quarkus.http.port", 8080)))
	c, err := Read(settings, "")
	if err = r.Join(inServerTerms(err)); err != nil {
		return node, err
	}
	settings.Name = c.Prefix
	node = config.Node{Listen: listen, HealthIsPublic: true}
	if file := r.Text(offsetFile); file != "" {
		if node.DataDir, err = dataDirBeside(file, c.Prefix); err == nil {
			err = takeOffset(settings, file, c.Prefix)
		}
		if err != nil {
			return node, fmt.Errorf("read %s: %w; restore it, or delete it to start with a new snapshot", file, err)
		}
	}
	node.Pipelines = []config.Pipeline{c.Pipeline(settings)}
	return node, nil
}

// LocateServer returns a node with only the data folder that [LoadServer] gives it. It needs no variable but those in that folder's name.
func LocateServer(path string) (node config.Node, err error) {
	values, err := serverValues(path)
	if err != nil {
		return node, err
	}
	r := property.NewReader(values)
	now := expander{Reader: r, variable: os.Getenv}
	file := strings.TrimSpace(now.expand(offsetFile, r.Raw(offsetFile)))
	if file == "" {
		return node, r.Err()
	}
	const prefix = "debezium.source.topic.prefix"
	node.DataDir, err = dataDirBeside(file, strings.TrimSpace(now.expand(prefix, r.Required(prefix))))
	return node, errors.Join(r.Err(), err)
}

const offsetFile = "debezium.source.offset.storage.file.filename"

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
