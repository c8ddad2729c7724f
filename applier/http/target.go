package http

import (
	"context"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

type target struct {
	options  Options
	endpoint endpoint
	warnings warnings
}

// Apply returns only when ctx ends, the feed fails, or a record can't be encoded.
func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	defer t.endpoint.transport.CloseIdleConnections()
	if err := feed.Start(nil); err != nil {
		return err
	}
	owner := feed.Owner()
	t.warnings.start(owner.Log)
	s := sender{target: t, feed: feed, log: owner.Log, open: make([]*request, max(t.options.InFlight, 1))}
	s.encoder = debezium.NewEncoder(debezium.Options{
		TopicPrefix: owner.Pipeline, OmitSchema: t.options.OmitSchema, Names: t.options.Names,
		Substituted: t.warnings.substituted,
	})
	s.lanes = startLanes(ctx, &t.endpoint, feed, len(s.open), s.batching())
	defer s.lanes.stop()
	for {
		batch, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		if err := s.send(ctx, batch); err != nil {
			return err
		}
	}
}

// sender renders one feed's events into requests, while the lanes post the earlier ones.
type sender struct {
	*target
	feed    applier.Feed
	log     string
	encoder *debezium.Encoder
	lanes   *lanes

	// open has the request that each lane is gathering, or nil.
	open []*request
	// reached is the position up to which every event is in a request.
	reached schema.Position
	// inOneLane says that all events not yet acknowledged went to lane 0, whatever their keys.
	inOneLane bool
	// unflushed counts the feed's batches since no request was open.
	unflushed int

	// Scratch space for one record, and for one event.
	events []debezium.Event
	values []schema.Value
	id     []byte
}

func (s *sender) batching() bool { return s.options.BatchSize > 1 }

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

func (s *sender) add(ctx context.Context, epoch uint32, record *schema.Record) error {
	// A record is delivered only with the last of its events.
	s.reached = schema.Position{Epoch: epoch, Seq: record.Seq - 1}
	s.warnings.note(epoch, record)
	s.events = s.encoder.Events(s.events[:0], record)
	lane, err := s.chooseLane(ctx, record)
	if err != nil {
		return err
	}
	for part, event := range s.events {
		s.id = appendID(s.id[:0], s.log, epoch, record.Seq, part)
		if err := s.render(ctx, lane, event, record.Table); err != nil {
			return err
		}
		if part == len(s.events)-1 {
			s.reached.Seq = record.Seq
		}
		if r := s.open[lane]; r.count >= s.options.BatchSize || len(r.body) >= maxBatchBytes {
			if err := s.submit(ctx, lane); err != nil {
				return err
			}
		}
	}
	s.reached.Seq = record.Seq
	return nil
}

// chooseLane returns the lane for a record's events. It first waits for what
// they mustn't overtake in the other lanes.
func (s *sender) chooseLane(ctx context.Context, record *schema.Record) (int, error) {
	spans := spansKeys(record, len(s.events))
	// A batch that is open in one lane is filled first, or frequent key changes would leave every batch tiny.
	if len(s.open) == 1 || !spans && (len(s.events) == 0 || s.inOneLane && s.open[0] != nil) {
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
func (s *sender) render(ctx context.Context, lane int, event debezium.Event, table *schema.Table) error {
	r := s.open[lane]
	if r == nil {
		r = newRequest(s.reached, s.batching())
	}
	body, err := r.bodyWith(s.encoder, event, s.id)
	if err != nil {
		if err := s.drain(ctx); err != nil {
			return err
		}
		return err
	}
	if r.count > 0 && len(body)+len("]") > maxBatchBytes {
		next := newRequest(s.reached, true)
		body = append(append(next.body, '['), body[len(r.body)+len(","):]...)
		if err := s.submit(ctx, lane); err != nil {
			return err
		}
		r = next
	}
	if r.accept(body, s.id, table); r.count == 1 {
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

func (s *sender) report() {
	s.warnings.show(s.feed)
	s.lanes.progress.reach(s.reached)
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
