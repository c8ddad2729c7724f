package http

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/schema"
)

type target struct {
	options  Options
	endpoint endpoint
}

// Apply returns only when ctx ends, the feed fails, or a record can't be encoded.
func (t *target) Apply(ctx context.Context, feed applier.Feed) (err error) {
	defer t.endpoint.transport.CloseIdleConnections()
	t.endpoint.reportExposure(ctx)
	owner := feed.Owner()
	s := sender{target: t, feed: feed, log: owner.Log, open: make([]*request, max(t.options.InFlight, 1))}
	s.format = cmp.Or(t.options.Format, debezium.Native(owner.Pipeline, t.options.OmitSchema, t.options.Names))
	s.reader, err = events.Start(feed, debezium.Options{Format: s.format, NoKeys: t.options.Format == nil})
	if err != nil {
		return err
	}
	s.lanes = startLanes(ctx, &t.endpoint, s.reader.Feed(), len(s.open), s.batching())
	defer s.lanes.stop()
	for {
		batch, heartbeat, err := s.reader.Next(ctx)
		for i := 0; i < len(heartbeat) && err == nil; i++ {
			err = s.render(ctx, 0, &heartbeat[i], strconv.AppendInt([]byte(s.log+"-heartbeat-"), time.Now().UnixMilli(), 10), &schema.Record{})
		}
		if err == nil {
			err = s.send(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
}

// sender renders one feed's events into requests, while the lanes post the earlier ones.
type sender struct {
	*target
	feed   applier.Feed
	log    string
	format *debezium.Format
	reader *events.Reader
	lanes  *lanes

	// open has the request that each lane is gathering, or nil.
	open []*request
	// inOneLane says that all events not yet acknowledged went to lane 0, whatever their keys.
	inOneLane bool
	// unflushed counts the feed's batches since no request was open.
	unflushed int

	// Scratch space for one record, and for one event.
	values []schema.Value
	id     []byte
}

func (s *sender) batching() bool { return s.options.BatchSize > 1 || s.options.AlwaysArrays }

// send renders a batch of records. No request is left waiting for records that the log doesn't have yet.
func (s *sender) send(ctx context.Context, batch applier.Batch) error {
	for i := range batch.Records {
		if err := s.add(ctx, batch.Epoch, &batch.Records[i]); err != nil {
			return err
		}
	}
	// One batch can't fill a request in every lane. The limit keeps a quiet lane from holding the position back.
	if s.unflushed++; s.unflushed < len(s.open) && s.feed.Ready() {
		s.report()
		return nil
	}
	return s.flush(ctx)
}

func (s *sender) add(ctx context.Context, epoch uint64, record *schema.Record) error {
	messages, err := s.reader.Encode(epoch, record)
	if err != nil {
		return cmp.Or(s.drain(ctx), err)
	}
	// A tombstone has no body to post.
	messages = slices.DeleteFunc(messages, func(m debezium.Message) bool { return s.format.Value.IsNull(m.Value) })
	lane, err := s.chooseLane(ctx, record, len(messages))
	if err != nil {
		return err
	}
	for part := range messages {
		s.id = appendID(s.id[:0], s.log, epoch, record, part)
		if err := s.render(ctx, lane, &messages[part], s.id, record); err != nil {
			return err
		}
		// A record is delivered only with the last of its events.
		if part == len(messages)-1 {
			s.reader.Taken(epoch, record)
		}
		if s.isFull(s.open[lane]) {
			if err := s.submit(ctx, lane); err != nil {
				return err
			}
		}
	}
	s.reader.Taken(epoch, record)
	return nil
}

func (s *sender) isFull(r *request) bool {
	return r != nil && (r.count >= s.options.BatchSize || len(r.body) >= maxBatchBytes)
}

// chooseLane returns the lane for a record's events. It first waits for what
// they mustn't overtake in the other lanes.
func (s *sender) chooseLane(ctx context.Context, record *schema.Record, events int) (int, error) {
	spans := spansKeys(record, events)
	// A batch that is open in one lane is filled first, or frequent key changes would leave every batch tiny.
	if len(s.open) == 1 || !spans && (events == 0 || s.inOneLane && s.open[0] != nil) {
		return 0, nil
	}
	if spans != s.inOneLane {
		if err := s.drain(ctx); err != nil {
			return 0, err
		}
		s.inOneLane = spans
	}
	if spans {
		return 0, nil
	}
	row := record.After
	if record.Op == schema.Delete {
		row = record.Before
	}
	s.values = row.Values(s.values[:0])
	return int(hashKey(record.Table, s.values) % uint32(len(s.open))), nil
}

// render adds an event to a lane's open request, or to the next if that gets too large.
func (s *sender) render(ctx context.Context, lane int, m *debezium.Message, id []byte, record *schema.Record) error {
	if s.isFull(s.open[lane]) {
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
	}
	r := s.open[lane]
	if r == nil {
		r = newRequest(s.reader.Reached(), s.batching())
	}
	body, err := s.format.Value.Append(r.bodyForNext(), m.Topic, m.Value)
	if err != nil {
		return err
	}
	if r.isArray && s.options.Format == nil {
		body = append(append(append(body[:len(body)-len("}")], `,"event_id":"`...), id...), `"}`...)
	}
	if r.count > 0 && len(body)+len("]") > maxBatchBytes {
		next := newRequest(s.reader.Reached(), true)
		body = append(append(next.body, '['), body[len(r.body)+len(","):]...)
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
		r = next
	}
	if r.accept(body, id, event{from: s.reader.Reached(), seq: record.Seq, part: record.Part, table: record.Table}); r.count == 1 {
		r.header, err = s.headersOf(m)
		if err != nil {
			return err
		}
		s.open[lane] = r
		s.lanes.progress.opened(r)
	}
	return nil
}

// submit hands a lane its open request, if it has one.
func (s *sender) submit(ctx context.Context, lane int) error {
	r := s.open[lane]
	if r == nil {
		return nil
	}
	s.open[lane] = nil
	r.seal()
	s.report()
	return s.lanes.submit(ctx, lane, r)
}

func (s *sender) report() { s.lanes.progress.reach(s.reader.Reached()) }

// headersOf returns a message's own, as Debezium Server names them.
func (s *sender) headersOf(m *debezium.Message) (header http.Header, err error) {
	for _, h := range m.Headers {
		name := s.options.HeaderPrefix + strings.ToUpper(h.Name)
		if s.format.Header.IsNull(h.Value) || !headerName.MatchString(name) {
			continue
		}
		value, err := s.format.Header.Append(nil, m.Topic, h.Value)
		if err != nil {
			return nil, err
		}
		if !s.options.PlainHeaders || controlBytes.Match(value) {
			value = base64.StdEncoding.AppendEncode(nil, value)
		}
		if header == nil {
			header = http.Header{}
		}
		header[name] = []string{string(value)}
	}
	return header, nil
}

func (s *sender) flush(ctx context.Context) error {
	s.unflushed = 0
	for lane := range s.open {
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
	}
	s.report()
	return nil
}

// drain waits until every event so far is acknowledged.
func (s *sender) drain(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.lanes.awaitIdle(ctx)
}
