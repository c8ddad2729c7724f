package kafka

import "github.com/twmb/franz-go/pkg/kgo"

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
