//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"rowrelay/testenv"
)

// tally says how many events a target has had.
type tally func() int64

func (t tally) atLeast(want int64) func() error {
	return func() error {
		if got := t(); got < want {
			return fmt.Errorf("the target has %d events, want %d", got, want)
		}
		return nil
	}
}

func (t tally) expect(b *testing.B, want int64) {
	if got := t(); got != want {
		b.Fatalf("the target has %d events, want %d", got, want)
	}
}

// startReceiver starts an endpoint that only counts events.
func startReceiver(b *testing.B) (url string, _ tally) {
	var events atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counter := eventCounter{}
		if _, err := io.Copy(&counter, r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		events.Add(counter.events)
	}))
	b.Cleanup(receiver.Close)
	return receiver.URL, events.Load
}

// intoEndpoint posts whole envelopes, schema included.
var intoEndpoint = contender{"HTTP in batches", func(b *testing.B, source *testenv.Database, level bool) consumer {
	url, events := startReceiver(b)
	node := mirror(b, level, source.URL(), url, "--batch-size", "500")
	want := int64(0)
	return consumer{
		drain: func(changes int) {
			want = events() + int64(changes)
			node.Start(b)
			drained(b, node, events.atLeast(want))
		},
		stop:  func() (_, _ float64) { return stopAll(b, node) },
		check: func() { events.expect(b, want) },
	}
}}

// eventCounter counts a word that each event has once, and that a write may end within.
type eventCounter struct {
	events int64
	tail   []byte
}

var oncePerEvent = []byte(`yload":`)

func (c *eventCounter) Write(p []byte) (int, error) {
	overlap := len(oncePerEvent) - 1
	seam := append(c.tail, p[:min(len(p), overlap)]...) //nolint:gocritic // the tail is replaced below
	c.events += int64(bytes.Count(seam, oncePerEvent) + bytes.Count(p, oncePerEvent))
	if len(p) > overlap {
		seam = p
	}
	c.tail = bytes.Clone(seam[max(0, len(seam)-overlap):])
	return len(p), nil
}
