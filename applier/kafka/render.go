package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// renderer turns Debezium's messages into the client's records, and opens the topics that they go to.
type renderer struct {
	format          *debezium.Format
	isConnector     bool
	maxMessageBytes int
	topics          *openTopics
	// buffer is where the next keys and values go. The client keeps them until they are acknowledged.
	buffer []byte
}

// isTruncation reports whether a record's message has to reach every partition. A connector's goes to the first, as Debezium's does.
func (r *renderer) isTruncation(record *schema.Record) bool {
	return record.Op == schema.Truncate && !r.isConnector
}

// rendering is a record's messages as the client takes them.
type rendering struct {
	records []kgo.Record
	size    int
	// oversize says that one of them is larger than its topic's batches. The broker may take it all the same.
	oversize bool
}

func (r *renderer) render(ctx context.Context, record *schema.Record, messages []debezium.Message) (rendered rendering, err error) {
	if !r.isConnector {
		messages, err = r.address(ctx, record, messages)
		if err != nil {
			return rendered, err
		}
	}
	rendered.records = make([]kgo.Record, len(messages))
	for i := range messages {
		m := &messages[i]
		out := &rendered.records[i]
		if err := r.serialize(out, m); err != nil {
			return rendered, err
		}
		switch {
		case r.isTruncation(record):
			out.Partition = pinned(i)
		case m.FirstPartition:
			out.Partition = pinned(0)
		}
		size := sizeOf(out)
		if size > r.maxMessageBytes {
			cause := fmt.Errorf("%s is over the limit of %d", describeMessage(out), r.maxMessageBytes)
			return rendered, events.Refusal(record, fault.Refused(cause, raiseLimit))
		}
		topic, err := r.topics.open(ctx, m.Topic)
		if err != nil {
			return rendered, err
		}
		rendered.size += size
		rendered.oversize = rendered.oversize || size > topic.batchBytes
	}
	if record.Origin == nil || record.Table == nil {
		return rendered, nil
	}
	// The change's own event is the last with a value. A connector may put
	// a transaction's start before it, and route a tombstone elsewhere.
	for _, out := range slices.Backward(rendered.records) {
		if out.Value != nil {
			return rendered, r.topics.catalog.Assign(record.Table.ID, out.Topic)
		}
	}
	return rendered, nil
}

// address gives the messages of one of rowrelay's own pipelines their topic. It repeats a truncation for each partition,
// since partitions have no order among each other.
func (r *renderer) address(ctx context.Context, record *schema.Record, messages []debezium.Message) ([]debezium.Message, error) {
	name, err := r.topics.catalog.TopicOf(ctx, record.Table)
	if err != nil {
		return nil, err
	}
	for i := range messages {
		messages[i].Topic = name
	}
	if !r.isTruncation(record) {
		return messages, nil
	}
	partitions, compacted, err := r.topics.layout(ctx, name)
	if err != nil {
		return nil, err
	}
	truncation := messages[0]
	if compacted {
		truncation.Key = debezium.TruncationKey()
	}
	return slices.Repeat([]debezium.Message{truncation}, partitions), nil
}

// sizeOf returns the most bytes that a batch of one message takes.
func sizeOf(r *kgo.Record) int {
	const (
		framing       = 200
		headerFraming = 6
	)
	size := framing + len(r.Topic) + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += headerFraming + len(header.Key) + len(header.Value)
	}
	return size
}

// describeMessage shows the end of the key, which is where its values are.
func describeMessage(r *kgo.Record) string {
	return fmt.Sprintf("the message of %d bytes for %s with the key %s", sizeOf(r), r.Topic, r.Key[max(0, len(r.Key)-80):])
}

// serialize fills a record with the bytes of a message.
func (r *renderer) serialize(out *kgo.Record, m *debezium.Message) (err error) {
	out.Topic = m.Topic
	out.Key, err = r.keep(r.format.Key, m.Topic, m.Key)
	if err != nil {
		return err
	}
	out.Value, err = r.keep(r.format.Value, m.Topic, m.Value)
	if err != nil {
		return err
	}
	out.Headers = make([]kgo.RecordHeader, len(m.Headers))
	for i, header := range m.Headers {
		value, err := r.keep(r.format.Header, m.Topic, header.Value)
		if err != nil {
			return err
		}
		out.Headers[i] = kgo.RecordHeader{Key: header.Name, Value: value}
	}
	return nil
}

// keep serializes a datum into bytes that are never written again.
func (r *renderer) keep(serializer debezium.Serializer, topic string, d debezium.Datum) ([]byte, error) {
	const (
		chunkBytes = 256 << 10
		// minFreeBytes is enough for most values. A larger one makes its own allocation.
		minFreeBytes = 16 << 10
	)
	if serializer.IsNull(d) {
		return nil, nil
	}
	if cap(r.buffer) < minFreeBytes {
		r.buffer = make([]byte, 0, chunkBytes)
	}
	kept, err := serializer.Append(r.buffer, topic, d)
	if err != nil {
		return nil, err
	}
	r.buffer = kept[len(kept):]
	return kept[:len(kept):len(kept)], nil
}
