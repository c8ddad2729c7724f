package kafka

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// rendering is a record's messages as the client takes them.
type rendering struct {
	records []kgo.Record
	size    int
	// oversize says that one of them is larger than its topic's batches. The broker may take it all the same.
	oversize bool
}

func (p *producer) render(record *schema.Record, messages []debezium.Message) (rendered rendering, err error) {
	if !p.isConnector() {
		messages, err = p.address(record, messages)
		if err != nil {
			return rendered, err
		}
	}
	rendered.records = make([]kgo.Record, len(messages))
	for i := range messages {
		m, r := &messages[i], &rendered.records[i]
		if err := p.serialize(r, m); err != nil {
			return rendered, err
		}
		switch {
		case p.isTruncation(record):
			r.Partition = pinned(i)
		case m.FirstPartition:
			r.Partition = pinned(0)
		}
		size := sizeOf(r)
		if size > p.largest {
			cause := fmt.Errorf("%s is over the limit of %d", describeMessage(r), p.largest)
			return rendered, &applier.Refusal{Err: fault.Refused(cause, raiseLimit), Seq: record.Seq, Part: record.Part}
		}
		topic, err := p.open(m.Topic)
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
	for _, r := range slices.Backward(rendered.records) {
		if r.Value != nil {
			return rendered, p.house(record.Table.ID, r.Topic)
		}
	}
	return rendered, nil
}

// address gives the messages of one of rowrelay's own pipelines their topic. It repeats a truncation for each partition,
// since partitions have no order among each other.
func (p *producer) address(record *schema.Record, messages []debezium.Message) ([]debezium.Message, error) {
	name, err := p.topicOf(record.Table)
	if err != nil {
		return nil, err
	}
	for i := range messages {
		messages[i].Topic = name
	}
	if !p.isTruncation(record) {
		return messages, nil
	}
	topic, err := p.reopen(name)
	if err != nil {
		return nil, err
	}
	truncation := messages[0]
	if topic.compacted {
		truncation.Key = debezium.TruncationKey()
	}
	repeats := make([]debezium.Message, topic.partitions)
	for i := range repeats {
		repeats[i] = truncation
	}
	return repeats, nil
}

// sizeOf returns the most bytes that a batch of one message takes.
func sizeOf(r *kgo.Record) int {
	const framing, headerFraming = 200, 6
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
func (p *producer) serialize(r *kgo.Record, m *debezium.Message) (err error) {
	r.Topic = m.Topic
	r.Key, err = p.keep(p.format.Key, m.Topic, m.Key)
	if err != nil {
		return err
	}
	r.Value, err = p.keep(p.format.Value, m.Topic, m.Value)
	if err != nil {
		return err
	}
	r.Headers = make([]kgo.RecordHeader, len(m.Headers))
	for i, header := range m.Headers {
		value, err := p.keep(p.format.Header, m.Topic, header.Value)
		if err != nil {
			return err
		}
		r.Headers[i] = kgo.RecordHeader{Key: header.Name, Value: value}
	}
	return nil
}

func (p *producer) keep(serializer debezium.Serializer, topic string, d debezium.Datum) ([]byte, error) {
	const roomBytes, usual = 256 << 10, 16 << 10
	if serializer.IsNull(d) {
		return nil, nil
	}
	if cap(p.room) < usual {
		p.room = make([]byte, 0, roomBytes)
	}
	kept, err := serializer.Append(p.room, topic, d)
	if err != nil {
		return nil, err
	}
	p.room = kept[len(kept):]
	return kept[:len(kept):len(kept)], nil
}

// pinned returns the Partition of a record that has to go to a certain one. It is negative, and its own inverse.
func pinned(partition int) int32 { return int32(-1 - partition) }

// partitioner is Java's, but for the messages that are pinned.
type partitioner struct{ kgo.Partitioner }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.Partitioner.ForTopic(topic)}
}

// topicPartitioner also hides OnNewBatch, so that messages without a key stay in one partition, and so in order.
type topicPartitioner struct{ kgo.TopicPartitioner }

func (topicPartitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (p topicPartitioner) Partition(r *kgo.Record, partitions int) int {
	switch {
	case r.Partition < 0:
		return int(pinned(int(r.Partition)))
	case r.Key == nil:
		return 0
	}
	return p.TopicPartitioner.Partition(r, partitions)
}
