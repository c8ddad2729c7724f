package http

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

// maxBatchBytes bounds a batch's body, unless one event alone is larger. It is
// the default limit of several web servers.
const maxBatchBytes = 1 << 20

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
	s := sender{target: t, feed: feed, log: owner.Log}
	s.encoder = debezium.NewEncoder(debezium.Options{
		TopicPrefix: owner.Pipeline, OmitSchema: t.options.OmitSchema, Names: t.options.Names,
		Substituted: t.warnings.substituted,
	})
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

// sender gathers one feed's events into requests.
type sender struct {
	*target
	feed    applier.Feed
	log     string
	encoder *debezium.Encoder

	// The open request: its events' count, JSON, ids and tables.
	count  int
	body   []byte
	ids    []byte
	tables []*schema.Table
	// reached is the position that is delivered once the open request is.
	reached schema.Position

	// Scratch space for one record, and for one event.
	events    []debezium.Event
	id, event []byte
}

func (s *sender) batching() bool { return s.options.BatchSize > 1 }

// send delivers a whole batch of records, so that no request waits for more to come.
func (s *sender) send(ctx context.Context, batch applier.Batch) error {
	for i := range batch.Records {
		if err := s.add(ctx, batch.Epoch, &batch.Records[i]); err != nil {
			return err
		}
	}
	if cap(s.event)+cap(s.body) > 8*maxBatchBytes {
		defer func() { s.event, s.body = nil, nil }() // one huge row mustn't hold memory for good
	}
	return s.flush(ctx)
}

func (s *sender) add(ctx context.Context, epoch uint32, record *schema.Record) error {
	// A record is delivered only with the last of its events.
	s.reached = schema.Position{Epoch: epoch, Seq: record.Seq - 1}
	s.warnings.note(epoch, record)
	s.events = s.encoder.Events(s.events[:0], record)
	for part, event := range s.events {
		s.id = appendID(s.id[:0], s.log, epoch, record.Seq, part)
		var failed error
		if s.event, failed = s.encoder.AppendValue(s.event[:0], event); failed != nil {
			if err := s.flush(ctx); err != nil {
				return err
			}
			return failed
		}
		if err := s.enqueue(ctx, record.Table); err != nil {
			return err
		}
		if part == len(s.events)-1 {
			s.reached.Seq = record.Seq
		}
		if s.count >= s.options.BatchSize {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
	}
	s.reached.Seq = record.Seq
	return nil
}

// appendID writes an event's id. part tells apart the events of one record.
func appendID(dst []byte, log string, epoch uint32, seq uint64, part int) []byte {
	dst = append(dst, log...)
	for _, number := range [...]uint64{uint64(epoch), seq, uint64(part)} {
		dst = strconv.AppendUint(append(dst, '-'), number, 10)
	}
	return dst
}

// enqueue adds the event in the scratch space to the open request, or to the next if that is too full.
func (s *sender) enqueue(ctx context.Context, table *schema.Table) error {
	if s.batching() {
		s.event = append(s.event[:len(s.event)-1], `,"event_id":"`...)
		s.event = append(append(s.event, s.id...), `"}`...)
		if s.count > 0 && len(s.body)+len(s.event)+len("[,]") > maxBatchBytes {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
	}
	if s.count == 0 {
		s.body, s.event = s.event, s.body
	} else {
		s.body = append(append(s.body, ','), s.event...)
		s.ids = append(s.ids, ',')
	}
	s.count++
	s.ids = append(s.ids, s.id...)
	if !slices.Contains(s.tables, table) {
		s.tables = append(s.tables, table)
	}
	return nil
}

// flush posts the open request, if it has events, and reports the position reached.
func (s *sender) flush(ctx context.Context) error {
	s.warnings.show(s.feed)
	if s.count > 0 {
		if err := s.endpoint.deliver(ctx, s.request(), s.feed.Stalled); err != nil {
			return err
		}
		s.count, s.body, s.ids, s.tables = 0, s.body[:0], s.ids[:0], s.tables[:0]
	}
	s.feed.Delivered(s.reached)
	return nil
}

func (s *sender) request() request {
	if !s.batching() {
		return request{key: string(s.ids), body: bytes.Clone(s.body), subject: s.subject}
	}
	// A range wouldn't do as the key: on a repeat it may lack the events of a table gone stale.
	digest := sha256.Sum256(s.ids)
	return request{
		key:     fmt.Sprintf("%s-%x", s.firstID(), digest[:12]),
		body:    slices.Concat([]byte("["), s.body, []byte("]")),
		subject: s.subject,
	}
}

func (s *sender) firstID() []byte {
	first, _, _ := bytes.Cut(s.ids, []byte(","))
	return first
}

func (s *sender) subject() string {
	const mostNamed = 3
	var names []string
	for _, table := range s.tables[:min(len(s.tables), mostNamed)] {
		names = append(names, strconv.Quote(table.Name.String()))
	}
	if len(s.tables) > mostNamed {
		names = append(names, "and others")
	}
	if s.count == 1 {
		return fmt.Sprintf("event %s of table %s", s.firstID(), names[0])
	}
	return fmt.Sprintf("the %d events from %s (of %s)", s.count, s.firstID(), strings.Join(names, ", "))
}
