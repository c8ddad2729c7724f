// Package connector turns Debezium's configurations, for Kafka Connect or for Debezium Server, into
// pipelines. docs/debezium.md lists the properties that count, those that are ignored and those that are refused.
package connector

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/applier/debezium"
	"rowrelay/internal/config"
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
	source
	sink
}

// Read returns the connector that some properties describe. Its error is [property.Problems].
// The broker is the URL of the node's own, if it has one.
func Read(settings *config.Connector, broker string) (*Connector, error) {
	r := property.NewReader(resolveProviders(settings.Properties))
	c := &Connector{Engine: EngineOf(r.Required("connector.class")), Prefix: r.Text("topic.prefix")}
	if c.Engine == "" {
		if class := r.Text("connector.class"); class != "" {
			r.Fail("connector.class", "the class %q is not supported; use %s or %s", class, Classes[schema.MySQL], Classes[schema.Postgres])
		}
		return nil, r.Err()
	}
	for _, name := range r.Names() {
		if found := provided.FindString(r.Raw(name)); found != "" {
			r.Fail(name, "%s can't be resolved on this node; the providers env, file and directory are supported", found)
		}
	}
	c.source, c.sink = readSource(r, c.Engine, settings), readSink(r, broker)
	var err error
	c.Format, err = debezium.Parse(c.Engine, r.Values())
	return c, r.Join(err)
}

// Pipeline returns the pipeline that runs a connector. Its URLs are only for show: they have no password.
func (c *Connector) Pipeline(settings *config.Connector) config.Pipeline {
	target := config.Target{Name: string(config.KindOf(c.TargetURL)), URL: config.Redacted(c.TargetURL)}
	return config.Pipeline{
		Name: PipelineName(settings.Name), Source: config.Source{URL: config.Redacted(c.SourceURL)}, Targets: []config.Target{target}, Connector: settings,
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// PipelineName returns a connector's own name if that can be a pipeline's.
func PipelineName(connector string) string {
	if config.CheckName(connector) == nil {
		return connector
	}
	stem, sum := notInName.ReplaceAllString(connector, "_"), sha256.Sum256([]byte(connector))
	return fmt.Sprintf("%s-%x", stem[:min(len(stem), 30)], sum[:4])
}
