// Package catalog manages a Kafka target's topics. It gives each table a topic, creates those that are missing,
// remembers how far each was written, and notices when a broker has lost messages that it had acknowledged.
//
// [Admin] asks the broker, [Registry] is what the pipeline stores, and [Catalog] makes the two agree.
package catalog

import (
	"context"
	"errors"

	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

// ErrTopicChanged ends a connection whose view of a topic is out of date. The next connection's [Catalog.Reconcile] deals with it.
var ErrTopicChanged = errors.New("a topic has changed")

// Feed is the part of a target's feed that a catalog needs.
type Feed interface {
	Tables() []*schema.Table
	Lost(tables []schema.TableID, reason string) error
	Warn(key, text string)
}

// Catalog is one connection's view of the topics. One goroutine may run Watch while another calls the rest.
type Catalog struct {
	admin    Admin
	registry *Registry
	feed     Feed
	format   *debezium.Format
	// isConnector says that the topics have to be Debezium's, so that tables can't be given one each.
	isConnector bool

	// assigned has the topic that the registry is known to have for each table.
	assigned map[schema.TableID]string
	// names caches TopicOf.
	names map[*schema.Table]string
	// overlaps is for a connector only.
	overlaps *overlaps
}

// New returns the catalog of a connection, whose first call must be Reconcile.
func New(admin Admin, registry *Registry, feed Feed, format *debezium.Format, isConnector bool) *Catalog {
	return &Catalog{
		admin: admin, registry: registry, feed: feed, format: format, isConnector: isConnector,
		assigned: map[schema.TableID]string{}, names: map[*schema.Table]string{}, overlaps: newOverlaps(format),
	}
}

// Reconcile gives the feed's tables their topics, and finds what has become of the topics while nothing was connected.
func (c *Catalog) Reconcile(ctx context.Context) error {
	tables := c.feed.Tables()
	if c.isConnector {
		for _, table := range tables {
			c.WarnOfOverlap(table)
		}
	} else if err := c.reserve(ctx, tables); err != nil {
		return err
	}
	topics, err := c.survey(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		c.warnOfReplicas(topic.stored.Name, topic.now)
		if err := c.reconcileTopic(topic.stored, topic.now); err != nil {
			return err
		}
	}
	return c.registry.save()
}

// Topic is what a producer has to know of a topic that it writes to.
type Topic struct {
	// ID is the broker's, which tells the topic from a later one of its name.
	ID         string
	Partitions int
	Config
}

// Open makes a topic ready for messages, and creates it if it is missing. Nothing may be in flight to it.
func (c *Catalog) Open(ctx context.Context, name string) (Topic, error) {
	now, err := c.admin.describeOne(ctx, name)
	if err == nil && !now.exists() {
		now, err = c.admin.create(ctx, name)
	}
	if err != nil {
		return Topic{}, err
	}
	if err := c.reconcileTopic(c.registry.get(name), now); err != nil {
		return Topic{}, err
	}
	c.warnOfReplicas(name, now)
	return Topic{ID: now.id, Partitions: now.partitions, Config: c.admin.readConfig(ctx, name)}, nil
}

// Refresh returns an open topic's present settings. It fails with [ErrTopicChanged] if the topic is no longer as it was opened.
func (c *Catalog) Refresh(ctx context.Context, name string, opened Topic) (Config, error) {
	now, err := c.admin.describeOne(ctx, name)
	if err != nil {
		return Config{}, err
	}
	if now.id != opened.ID || now.partitions != opened.Partitions {
		return Config{}, ErrTopicChanged
	}
	return c.admin.readConfig(ctx, name), nil
}

// Assign records the open topic that a table's events go to, and so which table a loss there is a gap in.
func (c *Catalog) Assign(table schema.TableID, topic string) error {
	if c.assigned[table] == topic {
		return nil
	}
	c.assigned[table] = topic
	c.registry.move(table, topic)
	return c.registry.save()
}
