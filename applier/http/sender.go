package http

import (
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

// sender is the [events.Sink] that renders one feed's events into requests, while the lanes post the earlier ones.
type sender struct {
	options Options
	feed    applier.Feed
	// log is the log's identity, with which each event's id starts.
	log    string
	format *debezium.Format
	stream *events.Stream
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

func (s *sender) Begin(ctx context.Context, heartbeat []debezium.Message) error {
	for i := range heartbeat {
		id := strconv.AppendInt([]byte(s.log+"-heartbeat-"), time.Now().UnixMilli(), 10)
		if err := s.render(ctx, 0, &heartbeat[i], id, &schema.Record{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) Send(ctx context.Context, epoch uint64, record *schema.Record, messages []debezium.Message) error {
	// A tombstone has no body to post.
	messages = slices.DeleteFunc(messages, func(m debezium.Message) bool { return s.format.Value.IsNull(m.Value) })
	lane, err := s.chooseLane(ctx, record, len(messages))
	if err != nil {
		return err
	}
	for i := range messages {
		s.id = appendID(s.id[:0], s.log, epoch, record, i)
		if err := s.render(ctx, lane, &messages[i], s.id, record); err != nil {
			return err
		}
		if err := s.submitIfFull(ctx, lane); err != nil {
			return err
		}
	}
	return nil
}

// End leaves no request waiting for records that the log doesn't have yet.
func (s *sender) End(ctx context.Context) error {
	s.unflushed++
	// One batch can't fill a request in every lane. The limit keeps a quiet lane from holding the position back.
	if s.unflushed < len(s.open) && s.feed.Ready() {
		s.reportPosition()
		return nil
	}
	return s.flush(ctx)
}

func (s *sender) Drain(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.lanes.awaitIdle(ctx)
}

// chooseLane returns the lane for a record's events. It first waits for what
// they mustn't overtake in the other lanes.
func (s *sender) chooseLane(ctx context.Context, record *schema.Record, eventCount int) (int, error) {
	if len(s.open) == 1 {
		return 0, nil
	}
	spans := spansKeys(record, eventCount)
	// A batch that is open in one lane is filled first, or frequent key changes would leave every batch tiny.
	filling := s.inOneLane && s.open[0] != nil
	if !spans && (eventCount == 0 || filling) {
		return 0, nil
	}
	if spans != s.inOneLane {
		if err := s.Drain(ctx); err != nil {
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
	if err := s.submitIfFull(ctx, lane); err != nil {
		return err
	}
	r := s.open[lane]
	if r == nil {
		r = newRequest(s.options.sendsArrays())
	}
	body, err := s.format.Value.Append(r.bodyForNext(), m.Topic, m.Value)
	if err != nil {
		return err
	}
	if r.isArray && s.options.Format == nil {
		body = appendIDField(body, id)
	}
	if len(r.events) > 0 && len(body)+len("]") > maxBatchBytes {
		rendered := body[len(r.body)+len(","):]
		r = newRequest(true)
		body = append(r.bodyForNext(), rendered...)
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
	}
	from := s.stream.Position()
	r.accept(body, id, event{from: from, seq: record.Seq, part: record.Part, table: record.Table})
	if len(r.events) > 1 {
		return nil
	}
	r.header, err = s.headersOf(m)
	if err != nil {
		return err
	}
	s.open[lane] = r
	s.stream.Acks().Open(&r.ack, from)
	return nil
}

// appendIDField adds a field to the JSON object with which a body ends.
func appendIDField(body, id []byte) []byte {
	body = append(body[:len(body)-len("}")], `,"event_id":"`...)
	body = append(body, id...)
	return append(body, `"}`...)
}

// headersOf returns a message's own headers, as Debezium Server names them.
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

func (s *sender) submitIfFull(ctx context.Context, lane int) error {
	r := s.open[lane]
	if r == nil || len(r.events) < s.options.BatchSize && len(r.body) < maxBatchBytes {
		return nil
	}
	return s.submit(ctx, lane)
}

// submit hands a lane its open request, if it has one.
func (s *sender) submit(ctx context.Context, lane int) error {
	r := s.open[lane]
	if r == nil {
		return nil
	}
	s.open[lane] = nil
	r.seal()
	s.reportPosition() // before the lane may make this wait
	return s.lanes.submit(ctx, lane, r)
}

func (s *sender) flush(ctx context.Context) error {
	s.unflushed = 0
	for lane := range s.open {
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
	}
	s.reportPosition()
	return nil
}

func (s *sender) reportPosition() { s.stream.Acks().Reach(s.stream.Position()) }
