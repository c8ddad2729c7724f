package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

type target struct {
	options Options
	brokers string
	client  []kgo.Opt
	// largest is the most bytes that a message may have.
	largest  int
	warnings events.Warnings
}

func (t *target) Check(ctx context.Context, _ string, _ []*schema.Table) ([]string, error) {
	client, err := t.connect(ctx)
	if err == nil {
		client.Close()
	}
	return nil, err
}

func (t *target) connect(ctx context.Context) (*kgo.Client, error) {
	client, err := kgo.NewClient(t.client...)
	if err != nil {
		return nil, fault.Setup(err, "correct the Kafka target's URL")
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, t.explain(err)
	}
	return client, nil
}

// Apply waits out a broker's outage by itself once it is connected.
func (t *target) Apply(outer context.Context, feed applier.Feed) error {
	client, err := t.connect(outer)
	if err != nil {
		return err
	}
	defer client.Close()
	format := cmp.Or(t.options.Format, debezium.Native(feed.Owner().Pipeline, t.options.OmitSchema, t.options.Names))
	reader, err := events.Start(feed, debezium.Options{Format: format}, &t.warnings)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(outer)
	p := &producer{target: t, ctx: ctx, kafka: client, format: format, topics: map[string]bool{}, progress: progress{feed: feed, fail: fail}}
	var watcher sync.WaitGroup
	watcher.Go(func() { p.progress.watch(ctx, func(ctx context.Context) error { return t.explain(client.Ping(ctx)) }) })
	fail(p.run(reader))
	watcher.Wait()
	p.progress.close()
	return t.explain(context.Cause(ctx))
}

// producer hands one feed's messages to the client.
type producer struct {
	*target
	ctx      context.Context
	kafka    *kgo.Client
	format   *debezium.Format
	topics   map[string]bool // those that are known to exist
	progress progress
	// room is where the next keys and values go. The client keeps them until they are acknowledged.
	room []byte
}

func (p *producer) run(reader *events.Reader) error {
	for {
		batch, heartbeat, err := reader.Next(p.ctx)
		if err != nil {
			return err
		}
		f := p.progress.begin()
		err = p.produce(f, 0, heartbeat)
		for i := 0; i < len(batch.Records) && err == nil; i++ {
			var messages []debezium.Message
			if messages, err = reader.Encode(batch.Epoch, &batch.Records[i]); err == nil {
				err = p.produce(f, batch.Records[i].Seq, messages)
			}
			if err == nil {
				reader.Taken(batch.Epoch, &batch.Records[i])
			}
		}
		// What came before a message that can't be sent is delivered, so that a retry doesn't repeat it.
		if p.progress.end(f, reader.Reached()); err != nil {
			return cmp.Or(p.kafka.Flush(p.ctx), err)
		}
	}
}

// toFirstPartition is the Partition of a record that has to go to partition 0.
const toFirstPartition = -2

func (p *producer) produce(f *flight, seq uint64, messages []debezium.Message) error {
	// A batch and a record take at most so many bytes besides keys, values and headers.
	const framing = 200
	records := make([]kgo.Record, len(messages))
	for i := range messages {
		m, r := &messages[i], &records[i]
		r.Topic, r.Key, r.Value = m.Topic, p.keep(p.format.Key, m.Key), p.keep(p.format.Value, m.Value)
		size := framing + len(r.Topic) + len(r.Key) + len(r.Value)
		r.Headers = make([]kgo.RecordHeader, len(m.Headers))
		for h, header := range m.Headers {
			r.Headers[h] = kgo.RecordHeader{Key: header.Name, Value: p.keep(p.format.Header, header.Value)}
			size += len(header.Name) + len(r.Headers[h].Value) + 6
		}
		if m.FirstPartition {
			r.Partition = toFirstPartition
		}
		if size > p.largest {
			cause := fmt.Errorf("the message for %s with the key %s has %d bytes, over the limit of %d", m.Topic, payloadOf(r.Key), size, p.largest)
			return &applier.Refusal{Err: fault.Refused(cause, raiseLimit), Seq: seq}
		}
		if err := p.ensureTopic(m.Topic); err != nil {
			return err
		}
	}
	for i := range records {
		f.waiting.Add(1)
		p.kafka.Produce(p.ctx, &records[i], f.acknowledge)
	}
	return context.Cause(p.ctx)
}

const raiseLimit = "raise the topic's max.message.bytes, and max-message-bytes in the target's URL (a connector's producer.override.max.request.size)"

// payloadOf returns the end of a key, which is where its values are.
func payloadOf(key []byte) []byte { return key[max(0, len(key)-80):] }

func (p *producer) keep(converter debezium.Converter, d debezium.Datum) []byte {
	const roomBytes, usual = 256 << 10, 16 << 10
	if converter.IsNull(d) {
		return nil
	}
	if cap(p.room) < usual {
		p.room = make([]byte, 0, roomBytes)
	}
	kept := converter.Append(p.room, d)
	p.room = kept[len(kept):]
	return kept[:len(kept):len(kept)]
}

// partitioner is Java's, but for the messages that go to partition 0.
type partitioner struct{ kgo.Partitioner }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.Partitioner.ForTopic(topic)}
}

// topicPartitioner also hides OnNewBatch, so that messages without a key stay in one partition, and so in order.
type topicPartitioner struct{ kgo.TopicPartitioner }

func (topicPartitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (p topicPartitioner) Partition(r *kgo.Record, partitions int) int {
	if r.Partition == toFirstPartition || r.Key == nil {
		return 0
	}
	return p.TopicPartitioner.Partition(r, partitions)
}

// explain makes a fault of what needs a person.
func (t *target) explain(err error) error {
	refusal, _ := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || fault.Of(err) != nil || errors.Is(err, context.Canceled):
		return err
	case untrusted:
		return fault.Setup(fmt.Errorf("connect to Kafka at %s: %w", t.brokers, err), "give ssl-ca the authority that signed the broker's certificate")
	case refusal == nil || refusal.Retriable:
		return fmt.Errorf("write to Kafka at %s: %w", t.brokers, err)
	}
	err = fmt.Errorf("the broker at %s refuses: %w", t.brokers, err)
	switch refusal {
	case kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState:
		return fault.Setup(err, "check the user, the password and the SASL mechanism")
	case kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed:
		return fault.Setup(err, "allow this user to describe, create and write the topic")
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return fault.Refused(err, raiseLimit)
	}
	return fault.Refused(err, "correct the topic's settings, or those that it is created with")
}
