package kafka

import (
	"rowrelay/applier"
	"rowrelay/internal/urlkind"
)

// Driver describes a Kafka cluster as a target.
var Driver = applier.Driver{
	URL:   urlkind.Kind{Name: "kafka", Title: "Kafka", Schemes: []string{"kafka"}, Form: urlkind.Brokers},
	Takes: applier.EventSettings,
	Open: func(s applier.Settings) (applier.Target, error) {
		return New(Options{URL: s.URL, Names: s.Names, OmitSchema: s.OmitSchema})
	},
}
