// Package connector turns Debezium's configurations, for Kafka Connect or for Debezium Server, into
// pipelines. docs/debezium.md lists the properties that count, those that are ignored and those that are refused.
package connector

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/applier/debezium"
	"rowrelay/config"
	"rowrelay/internal/property"
	"rowrelay/schema"
)

// Classes are the connectors' Java classes, by engine.
var Classes = map[schema.Engine]string{
	schema.MySQL: "io.debezium.connector.mysql.MySqlConnector", schema.Postgres: "io.debezium.connector.postgresql.PostgresConnector",
}

// EngineOf returns the engine of a class, which may be given by its last word. It is empty for any other.
func EngineOf(class string) schema.Engine {
	for engine, known := range Classes {
		if class != "" && (class == known || strings.HasSuffix(known, "."+class) || strings.HasSuffix(known, "."+class+"Connector")) {
			return engine
		}
	}
	return ""
}

// Connector is what a configuration asks for.
type Connector struct {
	Engine schema.Engine
	Prefix string
	Format *debezium.Format
	// Mask hides what the properties' references stand for.
	Mask config.Mask
	// unstored hides the values that messages may show too.
	unstored config.Mask
	source
	sink
}

// Read returns the connector that some properties describe. Its error is [property.Problems].
// The broker is the URL of the node's own, if it has one.
func Read(settings *config.Connector, broker string) (*Connector, error) {
	resolved := resolve(settings, broker)
	if resolved.problems != nil {
		return nil, resolved.problems
	}
	c, err := read(property.NewReader(resolved.values), settings, broker)
	if err != nil {
		return nil, resolved.hide(err)
	}
	c.Mask, c.unstored = resolved.mask, resolved.all
	return c, nil
}

func read(r property.Reader, settings *config.Connector, broker string) (*Connector, error) {
	c := &Connector{Engine: EngineOf(r.Required("connector.class")), Prefix: r.Text("topic.prefix")}
	if c.Engine == "" {
		if class := r.Text("connector.class"); class != "" {
			r.Fail("connector.class", "the class %q is not supported; use %s or %s", class, Classes[schema.MySQL], Classes[schema.Postgres])
		}
		return nil, r.Err()
	}
	allowance := settings.Allowance()
	c.source, c.sink = readSource(r, c.Engine, settings), readSink(r, brokerFor(r, allowance, broker))
	var err error
	c.SourceURL, err = allowance.CheckURL(c.SourceURL)
	c.Options.URL = c.SourceURL
	if err != nil {
		r.Fail("database.hostname", "%v", err)
	}
	if _, err := allowance.CheckURL(c.TargetURL); err != nil {
		r.Fail("producer.override.bootstrap.servers", "%v", err)
	}
	c.Format, err = debezium.Parse(c.Engine, r.Values())
	return c, r.Join(err)
}

// Pipeline returns the pipeline that runs a connector. Its URLs are only for show: they have no password and no resolved value.
func (c *Connector) Pipeline(settings *config.Connector) config.Pipeline {
	// The target's identity is taken from its URL, so one that is written out keeps its path.
	address := config.WithoutCredentials(c.TargetURL)
	if provided.MatchString(settings.Properties["sink.http.url"]) || config.Redacted(address) != config.Redacted(c.TargetURL) {
		address = config.Redacted(c.TargetURL)
	}
	source := config.Source{URL: c.forShow(config.Redacted(c.SourceURL))}
	target := config.Target{Name: string(config.KindOf(c.TargetURL)), URL: c.forShow(address)}
	return config.Pipeline{Name: PipelineName(settings.Name), Source: source, Targets: []config.Target{target}, Connector: settings}
}

func (c *Connector) forShow(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	return scheme + "://" + config.Inert(c.unstored.Text(rest))
}

// Shown returns one of the URLs of [Connector.Pipeline] with its references as the user wrote them.
func Shown(url string) string { return strings.ReplaceAll(config.Redacted(url), "{file:", "${file:") }

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// PipelineName returns a connector's own name if that can be a pipeline's.
func PipelineName(connector string) string {
	if config.CheckName(connector) == nil {
		return connector
	}
	stem, sum := notInName.ReplaceAllString(connector, "_"), sha256.Sum256([]byte(connector))
	return fmt.Sprintf("%s-%x", stem[:min(len(stem), 30)], sum[:4])
}
