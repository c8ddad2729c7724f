// Package receiver is an HTTP endpoint that records the events it accepts, and fails on request.
package receiver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"rowrelay/testenv"
)

// Event is one accepted Debezium event. Numbers in rows are kept as their JSON text.
type Event struct {
	Key           string // the request's Idempotency-Key
	Op            string
	Table         string
	Before, After map[string]json.RawMessage
	Received      time.Time
}

// Receiver takes one {"schema","payload"} event per POST. It is safe for concurrent use.
type Receiver struct {
	addr string

	mu       sync.Mutex
	server   *http.Server
	status   int
	reply    string
	refusals int
	unwanted []byte
	events   []Event
	byKey    map[string]int // index in events
	problem  error
}

// New is [Listen] for a test.
func New(t testing.TB) *Receiver {
	t.Helper()
	r, err := Listen()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Down)
	return r
}

// Listen starts a receiver on a free loopback port. Down ends it.
func Listen() (*Receiver, error) {
	addr, err := testenv.ReserveAddr()
	if err != nil {
		return nil, err
	}
	r := &Receiver{addr: addr, status: http.StatusOK, byKey: map[string]int{}}
	return r, r.Up()
}

// URL is the target's URL.
func (r *Receiver) URL() string { return "http://" + r.addr + "/cdc" }

// Up listens again after Down, on the same port.
func (r *Receiver) Up() error {
	listener, err := net.Listen("tcp", r.addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(r.serve), ReadHeaderTimeout: time.Minute}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = server
	go func() { _ = server.Serve(listener) }() // until Down
	return nil
}

// Down closes the port and every connection.
func (r *Receiver) Down() {
	r.mu.Lock()
	server := r.server
	r.mu.Unlock()
	_ = server.Close()
}

// Answer sets the reply to later requests. Only 200 accepts an event.
func (r *Receiver) Answer(status int, body string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
	r.reply = body
}

// RefuseText makes the receiver answer 422 to each later request that has this text. An empty text ends that.
func (r *Receiver) RefuseText(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwanted = []byte(text)
}

// Refusals counts the requests that got another answer than 200.
func (r *Receiver) Refusals() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusals
}

// Events returns the first delivery of each event, in order of arrival. The error is the first breach
// of the protocol: a malformed request, or one key on two different changes.
func (r *Receiver) Events() ([]Event, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events), r.problem
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable) // the sender died midway
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status != http.StatusOK {
		r.refusals++
		http.Error(w, r.reply, r.status)
		return
	}
	if len(r.unwanted) > 0 && bytes.Contains(body, r.unwanted) {
		r.refusals++
		http.Error(w, "this event is unwanted", http.StatusUnprocessableEntity)
		return
	}
	err = r.record(request, body)
	if err != nil && r.problem == nil {
		r.problem = fmt.Errorf("%w: %.1000s", err, body)
	}
}

func (r *Receiver) record(request *http.Request, body []byte) error {
	var message struct {
		Schema  struct{ Type string }
		Payload struct {
			Op            string
			Before, After map[string]json.RawMessage
			Source        struct{ Table string }
		}
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return err
	}
	payload := message.Payload
	key := request.Header.Get("Idempotency-Key")
	if request.Method != http.MethodPost || key == "" || message.Schema.Type != "struct" || payload.Op == "" {
		return fmt.Errorf("%s with Idempotency-Key %q is not an event", request.Method, key)
	}
	event := Event{Key: key, Op: payload.Op, Table: payload.Source.Table, Before: payload.Before, After: payload.After}
	event.Received = time.Now()
	first, repeated := r.byKey[key]
	if !repeated {
		r.byKey[key] = len(r.events)
		r.events = append(r.events, event)
		return nil
	}
	if r.events[first].String() != event.String() {
		return fmt.Errorf("key %s was first used for %s", key, r.events[first])
	}
	return nil
}

// String is the change, without its key and time.
func (e Event) String() string { return fmt.Sprintf("%s %s %s %s", e.Op, e.Table, e.Before, e.After) }
