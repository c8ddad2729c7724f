package http

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"rowrelay/applier/internal/acks"
	"rowrelay/schema"
)

const (
	// maxBatchBytes bounds a batch's body, unless one event alone is larger. It is
	// the default limit of several web servers.
	maxBatchBytes = 1 << 20
	// fullBuffer is the most that a buffer grows to on its way to maxBatchBytes.
	fullBuffer = maxBatchBytes * 3 / 2
	// maxNamedTables is how many of a batch's tables a refusal names.
	maxNamedTables = 3
)

// request is one POST: an event, or an array of them.
type request struct {
	ack     acks.Group
	isArray bool
	body    []byte
	// ids are the events' ids, joined by commas.
	ids []byte
	// tables are the first few that its events are of.
	tables []*schema.Table
	events []event
	// header has the headers of the first event.
	header http.Header
	// key is set by seal.
	key string
	// readers counts the attempts that may still read the body, as the transport does after an early reply.
	readers atomic.Int32
}

// event is one of a request's. A heartbeat has no record.
type event struct {
	// from is the position just before its record.
	from      schema.Position
	seq, part uint64
	table     *schema.Table
	// end is where it ends in the body.
	end int
}

// split returns a sealed batch's events as batches of one.
func (r *request) split() (parts []*request) {
	start := len("[")
	for i, id := range bytes.Split(r.ids, []byte(",")) {
		e := r.events[i]
		part := &request{isArray: true, header: r.header}
		part.accept(append([]byte("["), r.body[start:e.end]...), id, e)
		part.seal()
		parts = append(parts, part)
		start = e.end + len(",")
	}
	return parts
}

// requestPool keeps buffers for reuse: new ones would cost more than rendering does.
var requestPool = sync.Pool{New: func() any { return new(request) }}

func newRequest(isArray bool) *request {
	r := requestPool.Get().(*request)
	*r = request{isArray: isArray, body: r.body[:0], ids: r.ids[:0], tables: r.tables[:0], events: r.events[:0]}
	return r
}

// release gives up an acknowledged request.
func (r *request) release() {
	if r.readers.Load() == 0 && cap(r.body) <= fullBuffer {
		requestPool.Put(r)
	}
}

// traced returns the context for an attempt, which keeps count of the readers.
func (r *request) traced(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { r.readers.Add(1) },
		WroteRequest: func(httptrace.WroteRequestInfo) { r.readers.Add(-1) },
	})
}

// appendID writes the id of one of a record's events, which are two at most. The rows of a cascade go on counting.
func appendID(dst []byte, log string, epoch uint64, record *schema.Record, event int) []byte {
	dst = append(dst, log...)
	earlierRows := max(record.Part, 1) - 1
	for _, number := range [...]uint64{epoch, record.Seq, 2*earlierRows + uint64(event)} {
		dst = strconv.AppendUint(append(dst, '-'), number, 10)
	}
	return dst
}

// bodyForNext returns the body up to one more event, which is the request's only once it is accepted.
func (r *request) bodyForNext() []byte {
	switch {
	case !r.isArray:
		return r.body
	case len(r.events) == 0:
		return append(r.body, '[')
	}
	return append(r.body, ',')
}

// accept takes a body that bodyForNext has started.
func (r *request) accept(body, id []byte, e event) {
	if len(r.events) > 0 {
		r.ids = append(r.ids, ',')
	}
	r.ids = append(r.ids, id...)
	r.body = body
	e.end = len(body)
	r.events = append(r.events, e)
	if e.table != nil && len(r.tables) <= maxNamedTables && !slices.Contains(r.tables, e.table) {
		r.tables = append(r.tables, e.table)
	}
}

// seal makes the request ready to post.
func (r *request) seal() {
	if !r.isArray {
		r.key = string(r.ids)
		return
	}
	// A range wouldn't do as the key: a repeat may lack the events of a table gone stale, or of another lane.
	digest := sha256.Sum256(r.ids)
	r.key = fmt.Sprintf("%s-%x", r.firstID(), digest[:12])
	r.body = append(r.body, ']')
}

func (r *request) firstID() []byte {
	first, _, _ := bytes.Cut(r.ids, []byte(","))
	return first
}

// subject names the events, for a refusal.
func (r *request) subject() string {
	var names []string
	for _, table := range r.tables[:min(len(r.tables), maxNamedTables)] {
		names = append(names, strconv.Quote(table.Name.String()))
	}
	if len(r.tables) > maxNamedTables {
		names = append(names, "and others")
	}
	if names == nil {
		return "event " + string(r.firstID())
	}
	if len(r.events) == 1 {
		return fmt.Sprintf("event %s of table %s", r.firstID(), names[0])
	}
	return fmt.Sprintf("the %d events from %s (of %s)", len(r.events), r.firstID(), strings.Join(names, ", "))
}
