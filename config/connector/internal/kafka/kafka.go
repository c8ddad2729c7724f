// Package kafka reads the properties that say how a connector writes to Kafka: those of its producer, and of the topics it creates.
package kafka

import (
	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/kafka"
	"rowrelay/internal/property"
)

// Sink is a Kafka cluster that gets a connector's messages.
type Sink struct {
	url    string
	topics func(name string) kafka.Topic
}

// Read puts a connector's properties on top of the URL of the node's own cluster, which may be empty.
// Confined says that the properties came over the API.
func Read(r property.Reader, nodeURL string, confined bool) Sink {
	return Sink{
		url:    readProducer(r.Under("producer.override."), nodeURL, confined),
		topics: readTopics(r.Under("topic.creation.")),
	}
}

// URL returns the cluster's, with its secrets.
func (s Sink) URL() string { return s.url }

// Open returns the target, which tells topicUsed of each topic that it writes to.
func (s Sink) Open(format *debezium.Format, topicUsed func(topic string)) (applier.Target, error) {
	return kafka.New(kafka.Options{URL: s.url, Format: format, Topics: s.topics, Using: topicUsed})
}
