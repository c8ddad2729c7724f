package kafka

import (
	"context"
	"fmt"
	"sync"

	"rowrelay/applier/kafka/internal/catalog"
)

// openTopics are those that one connection writes to.
type openTopics struct {
	// catalog is set once the client has connected.
	catalog *catalog.Catalog
	learned *learned
	// maxMessageBytes is the target's own limit.
	maxMessageBytes int
	// onOpen may be nil.
	onOpen func(name string)

	byName map[string]*openTopic
	// batchBytes repeats each topic's batch size, for the client's goroutines.
	batchBytes sync.Map
}

type openTopic struct {
	catalog.Topic
	// batchBytes is the size of the batches that it is sent.
	batchBytes int
}

// open makes a topic ready for messages.
func (o *openTopics) open(ctx context.Context, name string) (*openTopic, error) {
	if topic := o.byName[name]; topic != nil {
		return topic, nil
	}
	opened, err := o.catalog.Open(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", name, err)
	}
	batchBytes, known := o.learned.batchBytes[name]
	if !known {
		batchBytes = min(defaultBatchBytes, o.maxMessageBytes)
	}
	topic := &openTopic{Topic: opened, batchBytes: min(batchBytes, opened.MaxMessageBytes)}
	o.byName[name] = topic
	o.batchBytes.Store(name, topic.batchBytes)
	if o.onOpen != nil {
		o.onOpen(name)
	}
	return topic, nil
}

// batchSize returns the bytes that an open topic is sent in one batch.
func (o *openTopics) batchSize(name string) int { return o.byName[name].batchBytes }

// layout opens a topic, and returns what the broker says now of its partitions and its compaction.
func (o *openTopics) layout(ctx context.Context, name string) (partitions int, compacted bool, err error) {
	wasOpen := o.byName[name] != nil
	topic, err := o.open(ctx, name)
	if err != nil {
		return 0, false, err
	}
	config := topic.Config
	if wasOpen {
		config, err = o.catalog.Refresh(ctx, name, topic.Topic)
	}
	if err != nil {
		return 0, false, fmt.Errorf("topic %s: %w", name, err)
	}
	return topic.Partitions, config.Compacted || o.learned.compacted[name], nil
}

// batchLimit is how the client asks for a topic's batchBytes.
func (o *openTopics) batchLimit(name string) int32 {
	limit, known := o.batchBytes.Load(name)
	if !known {
		return defaultBatchBytes
	}
	return int32(max(limit.(int), minBatchBytes))
}
