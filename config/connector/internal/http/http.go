// Package http reads the properties of Debezium Server's HTTP sink.
package http

import (
	"cmp"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/http"
	"rowrelay/config"
	"rowrelay/internal/property"
)

// Sink is an endpoint that gets a connector's messages.
type Sink struct{ options http.Options }

// Read reads the properties under "sink.http.".
func Read(r property.Reader) Sink {
	r = r.Under("sink.http.")
	options := http.Options{
		URL:          r.Required("url"),
		Timeout:      time.Duration(r.Int("timeout.ms", 0)) * time.Millisecond,
		HeaderPrefix: cmp.Or(r.Text("headers.prefix"), "X-DEBEZIUM-"),
		PlainHeaders: !r.Bool("headers.encode.base64", true),
	}
	if options.URL != "" && config.KindOf(options.URL) != config.Kind(http.Driver.URL.Name) {
		r.Fail("url", "it must start with http:// or https://")
	}
	if r.Bool("batch.enabled", false) {
		options.BatchSize = r.Int("batch.max-size", 200)
		options.AlwaysArrays = true
	}
	r.Refuse("authentication.type", "put a user and a password in the URL, or use a pipeline of rowrelay's own with a bearer_token")
	return Sink{options}
}

// URL returns the endpoint's, with its secrets.
func (s Sink) URL() string { return s.options.URL }

// Open returns the target. An endpoint has no topics to tell of.
func (s Sink) Open(format *debezium.Format, _ func(topic string)) (applier.Target, error) {
	options := s.options
	options.Format = format
	return http.New(options)
}
