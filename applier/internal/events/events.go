// Package events is what the event targets share: reading a feed as Debezium's messages.
package events

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

// Reader turns one feed into messages.
type Reader struct {
	feed     applier.Feed
	encoder  *debezium.Encoder
	warnings *Warnings
	nextBeat time.Time
	reached  schema.Position
}

// Start starts a feed. The warnings are those of the target's earlier feeds.
func Start(feed applier.Feed, options debezium.Options, warnings *Warnings) (*Reader, error) {
	warnings.start(feed.Owner().Log)
	options.Substituted = warnings.substituted
	return &Reader{feed: feed, encoder: debezium.NewEncoder(options), warnings: warnings, nextBeat: time.Now()}, feed.Start(nil)
}

// Next waits for a batch. If a heartbeat is due first, it returns that instead, and an empty batch.
func (r *Reader) Next(ctx context.Context) (batch applier.Batch, heartbeat []debezium.Message, err error) {
	r.warnings.show(r.feed)
	every := r.encoder.Heartbeat
	if every == 0 {
		batch, err = r.feed.Next(ctx)
		return batch, nil, err
	}
	if now := time.Now(); !now.Before(r.nextBeat) {
		// Whoever watches heartbeats takes them to mean that the source is being read.
		if r.nextBeat = now.Add(every); r.feed.Capturing() {
			heartbeat, err = r.encoder.Beat(now)
		}
		return batch, heartbeat, err
	}
	waiting, cancel := context.WithDeadline(ctx, r.nextBeat)
	defer cancel()
	if batch, err = r.feed.Next(waiting); err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return applier.Batch{}, nil, nil
	}
	return batch, nil, err
}

// Encode returns a record's messages, which are valid until the next call of any method.
func (r *Reader) Encode(epoch uint64, record *schema.Record) ([]debezium.Message, error) {
	r.reach(epoch, record.Seq-1)
	r.warnings.note(epoch, record)
	messages, err := r.encoder.Encode(record)
	if err != nil {
		return nil, &applier.Refusal{Err: err, Seq: record.Seq}
	}
	return messages, nil
}

// Taken says that the target has taken all of a record's messages.
func (r *Reader) Taken(epoch uint64, record *schema.Record) { r.reach(epoch, record.Seq) }

func (r *Reader) reach(epoch uint64, seq uint64) {
	if !r.encoder.InTransaction() {
		r.reached = schema.Position{Epoch: epoch, Seq: seq}
	}
}

// Reached returns where the target may resume once the messages that it has taken are delivered.
func (r *Reader) Reached() schema.Position {
	r.warnings.show(r.feed)
	return r.reached
}
