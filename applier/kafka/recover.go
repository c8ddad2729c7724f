package kafka

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier/internal/events"
	"rowrelay/applier/kafka/internal/catalog"
)

// shrinkFactor is by how much a batch or the window gets smaller after each refusal.
const shrinkFactor = 8

// learned is what a broker's refusals have shown about topics whose settings can't be read, or have changed.
// It outlives a connection.
type learned struct {
	// window, if not 0, is how many bytes may be sent before all must be acknowledged.
	window     int
	batchBytes map[string]int
	compacted  map[string]bool
}

// sendError is the failure of a message, or of the batch that it was in.
type sendError struct {
	record *kgo.Record
	err    error
}

func (e *sendError) Error() string { return fmt.Sprintf("topic %s: %v", e.record.Topic, e.err) }

func (e *sendError) Unwrap() error { return e.err }

// recoverFrom learns from the error that has ended a connection, and returns nil if another connection may get further.
func (p *producer) recoverFrom(err error) error {
	if errors.Is(err, catalog.ErrTopicChanged) {
		return nil
	}
	failed, isSendError := errors.AsType[*sendError](err)
	if !isSendError {
		return p.brokers.explain(err)
	}
	topic := failed.record.Topic
	// If p.alone is set, that record's message was the only one in flight, so it is the one that failed.
	tooLarge := errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
	switch {
	case catalog.IsLoss(err):
		return p.topics.catalog.RecordLoss(topic, failed.record.Partition, failed.err)
	case !tooLarge && !errors.Is(err, kerr.InvalidRecord):
		return p.brokers.explain(err)
	case p.alone == nil && tooLarge:
		p.learned.batchBytes[topic] = p.topics.batchSize(topic) / shrinkFactor
		return nil
	case p.alone == nil: // any of the messages in flight may be the invalid one
		p.learned.window = max(1, cmp.Or(p.learned.window, defaultBatchBytes)/shrinkFactor)
		return nil
	case p.alone.Table == nil: // a heartbeat or a transaction's end, which is no change that could be skipped
		return p.brokers.explain(err)
	case !tooLarge && p.renderer.isTruncation(p.alone) && !p.learned.compacted[topic]:
		// A compacted topic refuses a message without a key.
		p.learned.compacted[topic] = true
		return nil
	}
	cause := fmt.Errorf("%s: %w", describeMessage(failed.record), failed.err)
	return events.Refusal(p.alone, p.brokers.explain(cause))
}
