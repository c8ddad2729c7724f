package connector

import (
	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/config/connector/internal/http"
	"rowrelay/config/connector/internal/kafka"
	"rowrelay/internal/property"
)

// sink is where a connector's messages go.
type sink interface {
	// URL has its secrets in it.
	URL() string
	Open(format *debezium.Format, topicUsed func(topic string)) (applier.Target, error)
}

// readSink reads the properties of the sink that sink.type names. Only Debezium Server has any but Kafka.
func readSink(r property.Reader, broker string, confined bool) sink {
	readers := map[string]func() sink{
		"kafka": func() sink { return kafka.Read(r, broker, confined) },
		"http":  func() sink { return http.Read(r) },
	}
	return readers[r.Choice("sink.type", "kafka", "http")]()
}
