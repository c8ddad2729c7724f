package http

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/events"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

var orders = &schema.Table{
	ID: 1, Engine: schema.MySQL, Database: "store", Name: schema.Name{Namespace: "store", Local: "orders"},
	Key: []int{0}, PrimaryKey: []int{0},
	Columns: []schema.Column{
		{Name: "id", Type: schema.Type{Kind: schema.Int, Length: 4}},
		{Name: "note", Type: schema.Type{Kind: schema.Text}, Nullable: true},
	},
}

func insert(id, note string) schema.Record {
	return schema.Record{Op: schema.Insert, Table: orders, After: feedtest.Row(id, note)}
}

func changeKey(from, to string) schema.Record {
	return schema.Record{Op: schema.Update, Table: orders, Before: feedtest.Row(from, ""), After: feedtest.Row(to, "")}
}

// newLog returns a log whose identity is "log", with one transaction.
func newLog(records ...schema.Record) *feedtest.Log {
	l := feedtest.New()
	l.Owner.Log = "log"
	l.Commit(records...)
	return l
}

// hurried returns a target that hardly waits between attempts.
func hurried(t *testing.T, options Options) applier.Target {
	t.Helper()
	return retrying(t, options, 5*time.Millisecond)
}

// retrying returns a target that hardly waits in an outage, and pauses for so long after a refusal.
func retrying(t *testing.T, options Options, refused time.Duration) applier.Target {
	t.Helper()
	made, err := newTarget(options, events.RetryPolicy{First: time.Millisecond, Longest: 5 * time.Millisecond, Refused: refused})
	if err != nil {
		t.Fatal(err)
	}
	return made
}

type received struct {
	*http.Request
	key, body string
	at        time.Time
}

// receiver is an endpoint that keeps its requests. It answers 200 unless told otherwise.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []received
	reply    http.HandlerFunc
}

func unstartedReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.requests = append(r.requests, received{request, request.Header.Get("Idempotency-Key"), string(body), time.Now()})
		reply := r.reply
		r.mu.Unlock()
		if reply != nil {
			reply(w, request)
		}
	}))
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(r.Close)
	return r
}

func newReceiver(t *testing.T) *receiver {
	r := unstartedReceiver(t)
	r.Start()
	return r
}

func newTLSReceiver(t *testing.T, ca *testenv.CA) *receiver {
	certificate, err := tls.LoadX509KeyPair(ca.CertFile, ca.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	r := unstartedReceiver(t)
	r.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	r.EnableHTTP2 = true
	r.StartTLS()
	return r
}

func (r *receiver) answer(reply http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reply = reply
}

// take returns the requests since the last call.
func (r *receiver) take() (requests []received) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests = r.requests
	r.requests = nil
	return requests
}

// refuse answers a status to the request with that key.
func refuse(key string, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == key {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "not\r\n\x1b now", status)
		}
	}
}

type payload struct {
	Op            string
	Before, After struct{ ID json.Number }
	EventID       string `json:"event_id"`
}

func (p payload) String() string { return p.Op + string(p.Before.ID) + string(p.After.ID) }

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

// summary lists single events as "key=op+id". Repeats in a row count once, if their bodies are equal.
func summary(t *testing.T, requests []received) string {
	t.Helper()
	var listed []string
	for _, r := range slices.CompactFunc(requests, func(a, b received) bool { return a.key == b.key && a.body == b.body }) {
		listed = append(listed, fmt.Sprint(r.key, "=", decode[struct{ Payload payload }](t, r.body).Payload))
	}
	return strings.Join(listed, " ")
}

// stalledWith waits until the target is stalled with an error that has the text.
func stalledWith(t *testing.T, l *feedtest.Log, text string) (stalled error) {
	t.Helper()
	testenv.Eventually(t, func() error {
		stalled = l.Stalled()
		if stalled == nil || !strings.Contains(stalled.Error(), text) {
			return errors.Join(fmt.Errorf("not stalled with %q", text), stalled)
		}
		return nil
	})
	return stalled
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is missing from %s", want, got)
	}
}
