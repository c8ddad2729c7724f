// Package events is what the event targets share. A new target writes a [Sink], and gets from here
//
//   - the loop from a feed to Debezium's messages, with heartbeats ([Stream]),
//   - the position that counts as delivered (the stream's [acks.Tracker]),
//   - the counts of what its events leave out, which show in the status,
//   - the pauses between attempts ([RetryPolicy]), and the error that refuses one change ([Refusal]),
//   - and a trial of rows for `rowrelay check` ([RowCheck]).
package events

import (
	"context"
	"errors"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/acks"
	"rowrelay/schema"
)

// Sink is a target's half of a [Stream]. It sends messages without waiting for their acknowledgement, and puts each into a
// group of the stream's tracker first. The messages that it is handed are valid only during the call.
type Sink interface {
	// Begin starts a batch of the feed. It gets the messages of a heartbeat, if one is due.
	Begin(ctx context.Context, heartbeat []debezium.Message) error
	// Send takes a record's messages, which may be none.
	Send(ctx context.Context, epoch uint64, record *schema.Record, messages []debezium.Message) error
	// End finishes a batch. The feed may have no other for a long time.
	End(ctx context.Context) error
	// Drain comes in place of End after an error, and waits until all that was sent is acknowledged.
	Drain(ctx context.Context) error
}

// Stream turns one feed into messages.
type Stream struct {
	feed              *notingFeed
	encoder           *debezium.Encoder
	acks              *acks.Tracker
	heartbeatInterval time.Duration
	nextHeartbeat     time.Time
	position          schema.Position
	// seq is the record that is being encoded.
	seq uint64
}

// Start starts a feed, from its last Delivered.
func Start(feed applier.Feed, options debezium.Options) (*Stream, error) {
	s := &Stream{feed: &notingFeed{Feed: feed}, heartbeatInterval: options.Format.Heartbeat, nextHeartbeat: time.Now()}
	s.acks = acks.NewTracker(s.feed)
	options.Strict = feed.Owner().StrictEvents
	options.Substituted = func(table *schema.Table, column, reason string) {
		s.feed.add(omission{seq: s.seq, table: table, column: column, reason: reason})
	}
	s.encoder = debezium.NewEncoder(options)
	return s, feed.Start(nil)
}

// Acks returns the tracker through which the target reports to the feed.
func (s *Stream) Acks() *acks.Tracker { return s.acks }

// Position returns where the target may resume once it has delivered the messages of every Send that has returned.
// During a Send, it therefore lies before that record.
func (s *Stream) Position() schema.Position { return s.position }

// Run hands the feed to a sink until ctx ends or something fails.
func (s *Stream) Run(ctx context.Context, sink Sink) error {
	for {
		batch, heartbeat, err := s.next(ctx)
		if err != nil {
			return err
		}
		if err := s.send(ctx, sink, batch, heartbeat); err != nil {
			// What came before a record that can't be sent is delivered, so that a retry doesn't repeat it.
			if drainErr := sink.Drain(ctx); drainErr != nil {
				return drainErr
			}
			return err
		}
		if err := sink.End(ctx); err != nil {
			return err
		}
	}
}

// next waits for a batch. If a heartbeat is due first, it returns that instead, and an empty batch.
func (s *Stream) next(ctx context.Context) (batch applier.Batch, heartbeat []debezium.Message, err error) {
	interval := s.heartbeatInterval
	if interval == 0 {
		batch, err = s.feed.Next(ctx)
		return batch, nil, err
	}
	if now := time.Now(); !now.Before(s.nextHeartbeat) {
		s.nextHeartbeat = now.Add(interval)
		// Whoever watches heartbeats takes them to mean that the source is being read.
		if s.feed.Capturing() {
			heartbeat, err = s.encoder.Beat(now)
		}
		return batch, heartbeat, err
	}
	waiting, cancel := context.WithDeadline(ctx, s.nextHeartbeat)
	defer cancel()
	batch, err = s.feed.Next(waiting)
	if errors.Is(err, context.DeadlineExceeded) && waiting.Err() != nil && ctx.Err() == nil {
		return applier.Batch{}, nil, nil
	}
	return batch, nil, err
}

func (s *Stream) send(ctx context.Context, sink Sink, batch applier.Batch, heartbeat []debezium.Message) error {
	if err := sink.Begin(ctx, heartbeat); err != nil {
		return err
	}
	for i := range batch.Records {
		record := &batch.Records[i]
		s.moveTo(positionBefore(batch.Epoch, record))
		messages, err := s.encode(record)
		if err != nil {
			return err
		}
		if err := sink.Send(ctx, batch.Epoch, record, messages); err != nil {
			return err
		}
		s.moveTo(positionAfter(batch.Epoch, record))
	}
	return nil
}

func (s *Stream) encode(record *schema.Record) ([]debezium.Message, error) {
	s.seq = record.Seq
	if record.Op == schema.Cascade {
		s.feed.add(omission{seq: record.Seq, table: record.Table})
	}
	messages, err := s.encoder.Encode(record)
	if err != nil {
		s.feed.forget(record.Seq)
		return nil, Refusal(record, err)
	}
	return messages, nil
}

// moveTo does nothing while later messages depend on the records so far, since no target could resume there.
func (s *Stream) moveTo(position schema.Position) {
	if !s.encoder.InTransaction() {
		s.position = position
	}
}

func positionBefore(epoch uint64, record *schema.Record) schema.Position {
	return schema.Position{Epoch: epoch, Seq: record.Seq - 1, Part: max(record.Part, 1) - 1}
}

func positionAfter(epoch uint64, record *schema.Record) schema.Position {
	if record.Part > 0 { // one row of a cascade, and more may follow
		return schema.Position{Epoch: epoch, Seq: record.Seq - 1, Part: record.Part}
	}
	return schema.Position{Epoch: epoch, Seq: record.Seq}
}

// Refusal returns the error of a target that won't take one record, but would take others.
func Refusal(record *schema.Record, cause error) error {
	return &applier.Refusal{Err: cause, Seq: record.Seq, Part: record.Part}
}
