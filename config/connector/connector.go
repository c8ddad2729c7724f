// Package connector reads Debezium's configurations, for Kafka Connect or for Debezium Server. What only one engine or one
// sink has is in a package under internal. docs/debezium.md lists the properties that count, that are ignored and that are refused.
package connector

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/config"
	"rowrelay/config/connector/internal/jdbc"
	"rowrelay/internal/property"
)

// Connector is what a configuration asks for, with its references resolved.
type Connector struct {
	Source Source
	Format *debezium.Format
	// Mask hides in messages what the properties' references stand for.
	Mask config.Mask

	engine jdbc.Engine
	sink   sink
	prefix string
	// storageMask also hides the values that messages may show.
	storageMask config.Mask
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
	c.Mask = resolved.mask
	c.storageMask = resolved.storageMask
	return c, nil
}

func read(r property.Reader, settings *config.Connector, broker string) (*Connector, error) {
	class := r.Required("connector.class")
	engine, known := engineOf(class)
	if !known {
		if class != "" {
			r.Fail("connector.class", "the class %q is not supported; use %s", class, strings.Join(Classes(), " or "))
		}
		return nil, r.Err()
	}
	allowance := settings.Allowance()
	c := &Connector{engine: engine, prefix: r.Text("topic.prefix")}
	c.Source = readSource(r, engine, settings)
	c.sink = readSink(r, broker, allowance != nil)

	var err error
	c.Source.Options.URL, err = allowance.CheckURL(c.Source.Options.URL)
	if err != nil {
		r.Fail("database.hostname", "%v", err)
	}
	if _, err := allowance.CheckURL(c.sink.URL()); err != nil {
		r.Fail("producer.override.bootstrap.servers", "%v", err)
	}
	c.Format, err = debezium.Parse(engine.Name, r.Values())
	return c, r.Join(err)
}

// Target opens the target. It tells topicUsed, unless that is nil, of each topic that it writes to.
func (c *Connector) Target(topicUsed func(topic string)) (applier.Target, error) {
	return c.sink.Open(c.Format, topicUsed)
}

// Execute runs SQL in the source, on a connection of its own.
func (c *Connector) Execute(ctx context.Context, sql string) error {
	return c.engine.Execute(ctx, c.Source.Options.URL, sql)
}

// Pipeline returns the settings to store for a connector. Their URLs are only for show: they have no password and no resolved value.
func (c *Connector) Pipeline(settings *config.Connector) config.Pipeline {
	// The target's identity is taken from its URL, so one that the user wrote out keeps its path.
	sinkURL := c.sink.URL()
	address := config.WithoutCredentials(sinkURL)
	hasReference := providerReference.MatchString(settings.Properties[sinkURLProperty])
	if hasReference || config.Redacted(address) != config.Redacted(sinkURL) {
		address = config.Redacted(sinkURL)
	}
	return config.Pipeline{
		Name:      PipelineName(settings.Name),
		Source:    config.Source{URL: c.forStorage(config.Redacted(c.Source.Options.URL))},
		Targets:   []config.Target{{Name: string(config.KindOf(sinkURL)), URL: c.forStorage(address)}},
		Connector: settings,
	}
}

// forStorage puts the references back in a URL, in a form that no pipeline would resolve.
func (c *Connector) forStorage(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	return scheme + "://" + config.Inert(c.storageMask.Text(rest))
}

// Shown returns one of the URLs of [Connector.Pipeline] with its references as the user wrote them.
func Shown(url string) string { return strings.ReplaceAll(config.Redacted(url), "{file:", "${file:") }

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// PipelineName returns a connector's own name if that can be a pipeline's. Otherwise it makes one of the name and its digest.
func PipelineName(connector string) string {
	if config.CheckName(connector) == nil {
		return connector
	}
	stem := notInName.ReplaceAllString(connector, "_")
	digest := sha256.Sum256([]byte(connector))
	return fmt.Sprintf("%s-%x", stem[:min(len(stem), 30)], digest[:4])
}
