// Package kafka is the target that writes a log's changes to Kafka as Debezium's messages,
// in order for each key and at least once. docs/kafka.md says what it gets.
//
// Each connection has a producer, which sends what the renderer makes of the feed's messages. When a write fails,
// recover.go decides whether another connection may get further. The topics are managed in internal/catalog.
package kafka

import (
	"context"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/kafka/internal/catalog"
	"rowrelay/schema"
)

type target struct {
	options Options
	brokers *brokers
	// maxMessageBytes is the most that a message may have, whatever its topic allows.
	maxMessageBytes int
}

// isConnector reports whether the messages and their topics have to be Debezium's.
func (t *target) isConnector() bool { return t.options.Format != nil }

func (t *target) format(pipeline string) *debezium.Format {
	if t.isConnector() {
		return t.options.Format
	}
	return debezium.Native(pipeline, t.options.OmitSchema, t.options.Names)
}

func (t *target) Check(ctx context.Context, _ string, tables []*schema.Table) (warnings []string, err error) {
	if t.isConnector() {
		warnings = catalog.Overlaps(t.options.Format, tables)
	}
	client, err := t.brokers.connect(ctx, nil)
	if err != nil {
		return warnings, err
	}
	client.Close()
	return warnings, nil
}

// Apply waits out a broker's outage by itself once it is connected.
//
// A broker refuses a whole batch for one message in it, or for its size. The feed is then
// sent again in smaller runs, until those pass or a change is refused by itself.
func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	registry, err := catalog.LoadRegistry(feed)
	if err != nil {
		return err
	}
	learned := &learned{batchBytes: map[string]int{}, compacted: map[string]bool{}}
	for {
		topics := &openTopics{
			learned: learned, maxMessageBytes: t.maxMessageBytes, onOpen: t.options.Using, byName: map[string]*openTopic{},
		}
		p := &producer{
			brokers: t.brokers, newTopic: t.options.Topics, registry: registry, learned: learned, topics: topics,
			renderer: renderer{
				format: t.format(feed.Owner().Pipeline), isConnector: t.isConnector(), maxMessageBytes: t.maxMessageBytes, topics: topics,
			},
		}
		failure := p.run(ctx, feed)
		if err := p.recoverFrom(failure); err != nil {
			return err
		}
	}
}
