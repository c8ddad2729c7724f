package http

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// history is a random log, and the order that its events must keep.
type history struct {
	*feedtest.Log
	events []expected
	byID   map[string]int
}

type expected struct {
	seq uint64
	// subjects are the rows that it concerns. It has none if it concerns all.
	subjects []string
}

func (e expected) conflicts(other expected) bool {
	return e.subjects == nil || other.subjects == nil ||
		slices.ContainsFunc(e.subjects, func(subject string) bool { return slices.Contains(other.subjects, subject) })
}

func randomHistory(random *rand.Rand, length int) *history {
	keyless := orders.Clone()
	keyless.ID = 2
	keyless.Key, keyless.PrimaryKey = nil, nil

	indexed := orders.Clone()
	indexed.ID = 3
	indexed.Key = []int{1}
	indexed.Columns[1].Type.Collation = "utf8mb4_bin"

	caseless := orders.Clone()
	caseless.ID = 4
	caseless.Key, caseless.PrimaryKey = []int{1}, []int{1}
	caseless.Columns[1].Type.Collation = "utf8mb4_0900_ai_ci"

	h := &history{Log: newLog(), byID: map[string]int{}}
	h.BatchSize = 60
	var records []schema.Record
	add := func(record schema.Record, events int, subjects ...string) {
		records = append(records, record)
		seq := uint64(len(records) + 1)
		for part := range events {
			h.byID[fmt.Sprintf("log-0-%d-%d", seq, part)] = len(h.events)
			h.events = append(h.events, expected{seq, subjects})
		}
	}
	for range length {
		id, other := strconv.Itoa(random.IntN(12)), strconv.Itoa(12+random.IntN(3))
		row := feedtest.Row(id, string("aAbB"[random.IntN(4)]))
		switch n := random.IntN(100); {
		case n < 2:
			add(schema.Record{Op: schema.Truncate, Table: orders}, 1)
		case n < 4:
			add(schema.Record{Op: schema.Read, Table: orders, After: row, Edge: schema.LastOfSnapshot}, 1)
		case n < 6:
			add(changeKey(id, other), 2, id, other)
		case n < 8:
			add(changeKey(other, id), 2, id, other)
		case n < 18:
			add(schema.Record{Op: schema.Insert, Table: keyless, After: row}, 1, "keyless")
		case n < 28:
			add(schema.Record{Op: schema.Insert, Table: indexed, After: row}, 1, "indexed")
		case n < 38:
			add(schema.Record{Op: schema.Insert, Table: caseless, After: row}, 1, "caseless")
		case n < 55:
			add(schema.Record{Op: schema.Delete, Table: orders, Before: feedtest.Row(id, feedtest.Absent)}, 1, id)
		default:
			add(schema.Record{Op: schema.Update, Table: orders, After: row}, 1, id)
		}
	}
	h.Commit(records...)
	return h
}

// checkingEndpoint is an endpoint that delays and fails at random, and checks each request against a history.
type checkingEndpoint struct {
	t       *testing.T
	history *history

	mu           sync.Mutex
	random       *rand.Rand
	acknowledged map[int]bool
	bodies       map[string]string
}

func (r *checkingEndpoint) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	events, delay, fate := r.arrive(request.Header.Get(keyHeader), body)
	time.Sleep(delay)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range events {
		if seq := r.history.events[i].seq; !r.acknowledged[i] && r.history.Delivered() >= seq {
			r.t.Errorf("record %d counts as delivered before its acknowledgement", seq)
		}
	}
	switch fate {
	case 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 1:
		w.WriteHeader(http.StatusBadRequest)
	case 2:
		panic(http.ErrAbortHandler)
	default:
		for _, i := range events {
			r.acknowledged[i] = true
		}
	}
}

func (r *checkingEndpoint) arrive(key string, body []byte) (events []int, delay time.Duration, fate int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, seen := r.bodies[key]; seen && earlier != string(body) {
		r.t.Errorf("the key %s has two bodies", key)
	}
	r.bodies[key] = string(body)
	batch := []payload{{EventID: key}}
	if body[0] == '[' {
		if err := json.Unmarshal(body, &batch); err != nil {
			r.t.Error(err)
		}
	}
	for _, event := range batch {
		i, known := r.history.byID[event.EventID]
		if !known {
			r.t.Errorf("%s isn't in the log", event.EventID)
		}
		for j, earlier := range r.history.events[:i] {
			if !r.acknowledged[j] && !slices.Contains(events, j) && earlier.conflicts(r.history.events[i]) {
				r.t.Errorf("%s overtook record %d", event.EventID, earlier.seq)
			}
		}
		events = append(events, i)
	}
	return events, time.Duration(r.random.IntN(2000)) * time.Microsecond, r.random.IntN(15)
}

func (r *checkingEndpoint) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.acknowledged)
}

func TestKeysKeepTheirOrderThroughFailuresAndARestart(t *testing.T) {
	for seed, options := range []Options{
		{InFlight: 2}, {InFlight: 7}, {InFlight: 64},
		{InFlight: 3, BatchSize: 2}, {InFlight: 8, BatchSize: 5}, {InFlight: 4, BatchSize: 100}, {BatchSize: 3},
	} {
		t.Run(fmt.Sprintf("flight=%d,batch=%d", options.InFlight, options.BatchSize), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			h := randomHistory(random, 500)
			r := &checkingEndpoint{t: t, history: h, random: random, acknowledged: map[int]bool{}, bodies: map[string]string{}}
			server := httptest.NewServer(r)
			t.Cleanup(server.Close)
			options.URL, options.OmitSchema = server.URL, true
			run := h.Start(t, hurried(t, options))
			testenv.Eventually(t, func() error { return atLeast(r.count(), 100) })
			run.Stop()
			h.Start(t, hurried(t, options)).CatchUp(t)
			equal(t, r.count(), len(h.events))
			equal(t, h.Stalled(), nil)
		})
	}
}

func atLeast(got, want int) error {
	if got < want {
		return fmt.Errorf("only %d of %d", got, want)
	}
	return nil
}

func inserts(count int) (records []schema.Record) {
	for id := range count {
		records = append(records, insert(strconv.Itoa(id), ""))
	}
	return records
}

func TestRequestsOverlapUpToTheLimit(t *testing.T) {
	for _, size := range []int{1, 100} {
		r, release := newReceiver(t), make(chan struct{})
		var active atomic.Int32
		r.answer(func(_ http.ResponseWriter, request *http.Request) {
			defer active.Add(-1)
			if n := active.Add(1); n > 4 {
				t.Errorf("%d requests at once", n)
			}
			select {
			case <-release:
			case <-request.Context().Done():
			}
		})
		l := newLog(inserts(60)...)
		run := l.Start(t, hurried(t, Options{URL: r.URL, InFlight: 4, BatchSize: size}))
		testenv.Eventually(t, func() error { return atLeast(int(active.Load()), 4) })
		equal(t, l.Delivered(), 0)
		close(release)
		run.CatchUp(t)
	}
}

func TestRefusalStaysShownWhileOtherLanesGoOn(t *testing.T) {
	r, l := newReceiver(t), newLog(inserts(20)...)
	refused := make(chan struct{})
	r.answer(func(w http.ResponseWriter, request *http.Request) {
		switch request.Header.Get(keyHeader) {
		case "log-0-1-0":
			select {
			case <-refused:
			case <-request.Context().Done():
			}
		case "log-0-2-0":
			w.WriteHeader(http.StatusConflict)
		}
	})
	l.Start(t, retrying(t, Options{URL: r.URL, InFlight: 64}, time.Hour))
	_ = stalledWith(t, l, "log-0-2-0")
	equal(t, l.Delivered(), 0)
	close(refused)
	testenv.Eventually(t, func() error { return atLeast(int(l.Delivered()), 1) })
	_ = stalledWith(t, l, "log-0-2-0")
	equal(t, l.Delivered(), 1)
}

func TestRetryAfterHoldsEveryLane(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", ""))
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		r.answer(nil)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	run := l.Start(t, hurried(t, Options{URL: r.URL, InFlight: 4}))
	testenv.Eventually(t, func() error {
		if l.Stalled() == nil {
			return atLeast(int(l.Delivered()), 1)
		}
		return nil
	})
	l.Commit(inserts(10)...)
	run.CatchUp(t)
	requests := r.take()
	if pause := requests[1].at.Sub(requests[0].at); pause < time.Second {
		t.Errorf("%s came after %s", requests[1].key, pause)
	}
}

// watchedFeed calls watch before each Next.
type watchedFeed struct {
	*repeatingFeed
	watch func(handedOut uint64)
}

func (f watchedFeed) Next(ctx context.Context) (applier.Batch, error) {
	f.watch(f.after)
	return f.repeatingFeed.Next(ctx)
}

func TestRenderingAheadIsBoundedInBytes(t *testing.T) {
	var arrived atomic.Uint64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		time.Sleep(10 * time.Millisecond)
		arrived.Add(1)
	}))
	defer server.Close()
	large := insert("1", strings.Repeat("x", fullBuffer))
	large.Origin = &schema.Origin{}
	ctx, finish := context.WithCancel(t.Context())
	defer finish()
	feed := watchedFeed{&repeatingFeed{records: []schema.Record{large}, last: 12, finish: finish}, func(handedOut uint64) {
		if ahead := handedOut - arrived.Load(); ahead > 2 {
			t.Errorf("%d large events are held at once", ahead)
		}
	}}
	equal(t, hurried(t, Options{URL: server.URL, InFlight: 2}).Apply(ctx, feed), context.Canceled)
	equal(t, arrived.Load(), 12)
}

func TestBacklogFillsBatchesForAsManyReadsAsLanes(t *testing.T) {
	hot := slices.Repeat([]schema.Record{insert("7", "")}, 200)
	r, l := newReceiver(t), newLog(append(inserts(8), hot...)...)
	l.BatchSize = 10
	l.Start(t, hurried(t, Options{URL: r.URL, OmitSchema: true, InFlight: 4, BatchSize: 1000})).CatchUp(t)
	largest := 0
	for _, request := range r.take() {
		largest = max(largest, len(decode[[]payload](t, request.body)))
	}
	equal(t, largest, 4*l.BatchSize)
}

func TestEqualKeysShareALane(t *testing.T) {
	for _, c := range []struct {
		engine       schema.Engine
		of           schema.Type
		one, another string
		share        bool
	}{
		{schema.Postgres, schema.Type{Kind: schema.Decimal}, "1.0", "1.00", true},
		{schema.Postgres, schema.Type{Kind: schema.Float64}, "0", "-0", true},
		{schema.Postgres, schema.Type{Kind: schema.Text, Base: "citext"}, "a", "A", true},
		{schema.Postgres, schema.Type{Kind: schema.Text, Base: "bpchar"}, "a", "a ", true},
		{schema.MySQL, schema.Type{Kind: schema.Text, Collation: "utf16_bin"}, "\x00a", "\x00a\x00 ", true},
		{schema.Postgres, schema.Type{Kind: schema.Text, Base: "text"}, "a", "A", false},
		{schema.MySQL, schema.Type{Kind: schema.Text, Collation: "utf8mb4_bin"}, "a", "A", false},
	} {
		table := &schema.Table{Engine: c.engine, Key: []int{0}, Columns: []schema.Column{{Type: c.of}}}
		hash := func(key string) uint32 { return hashKey(table, feedtest.Row(key).Values(nil)) }
		if (hash(c.one) == hash(c.another)) != c.share {
			t.Errorf("%+v", c)
		}
	}
}
