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
	largest int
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
//
// A broker refuses a whole batch for one message in it, or for its size. The feed is then
// sent again in smaller runs, until those pass or a change is refused by itself.
func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	const narrowing = 8
	for window := 0; ; {
		p := &producer{target: t, window: window, topics: map[string]bool{}}
		err := p.send(ctx, feed)
		switch {
		case !isAboutMessages(err) || p.alone != nil && p.alone.Table == nil:
			return t.explain(err)
		case p.alone != nil:
			return &applier.Refusal{Err: t.explain(err), Seq: p.alone.Seq}
		}
		window = max(1, cmp.Or(window, t.largest)/narrowing)
	}
}

func isAboutMessages(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}

// producer hands one feed's messages to the client.
type producer struct {
	*target
	ctx      context.Context
	kafka    *kgo.Client
	format   *debezium.Format
	reader   *events.Reader
	topics   map[string]bool // those that are known to exist
	progress progress
	flight   *flight
	// room is where the next keys and values go. The client keeps them until they are acknowledged.
	room []byte

	// window, if not 0, is how many bytes may be sent before all must be acknowledged. queued counts them.
	window, queued int
	// alone is the record whose messages are the only ones in flight, if there is one.
	alone *schema.Record
	// proven says that the broker has taken a change. The first goes alone, so that
	// nothing behind a change that is refused again and again is repeated.
	proven bool
}

func (p *producer) send(outer context.Context, feed applier.Feed) (err error) {
	p.kafka, err = p.connect(outer)
	if err != nil {
		return err
	}
	defer p.kafka.Close()
	p.format = cmp.Or(p.options.Format, debezium.Native(feed.Owner().Pipeline, p.options.OmitSchema, p.options.Names))
	p.reader, err = events.Start(feed, debezium.Options{Format: p.format})
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(outer)
	p.ctx, p.progress.feed, p.progress.fail = ctx, p.reader.Feed(), fail
	var watcher sync.WaitGroup
	watcher.Go(func() {
		p.progress.watch(ctx, p.brokers, func(ctx context.Context) error { return p.explain(p.kafka.Ping(ctx)) })
	})
	fail(p.run())
	watcher.Wait()
	p.progress.close()
	feed.Waiting("")
	return context.Cause(ctx)
}

func (p *producer) run() error {
	for {
		batch, heartbeat, err := p.reader.Next(p.ctx)
		if err != nil {
			return err
		}
		p.flight = p.progress.begin()
		err = p.produce(&schema.Record{}, heartbeat)
		for i := 0; i < len(batch.Records) && err == nil; i++ {
			err = p.produceRecord(batch.Epoch, &batch.Records[i])
		}
		p.progress.end(p.flight, p.reader.Reached())
		if err == nil {
			continue
		}
		// What came before a message that can't be sent is delivered, so that a retry doesn't repeat it.
		if err := p.kafka.Flush(p.ctx); err != nil {
			return err
		}
		return err
	}
}

func (p *producer) produceRecord(epoch uint64, record *schema.Record) error {
	messages, err := p.reader.Encode(epoch, record)
	if err != nil {
		return err
	}
	if err := p.produce(record, messages); err != nil {
		return err
	}
	p.reader.Taken(epoch, record)
	return nil
}

// settle waits until all that was sent is acknowledged.
func (p *producer) settle() error {
	p.progress.end(p.flight, p.reader.Reached())
	p.flight, p.queued = p.progress.begin(), 0
	if err := p.kafka.Flush(p.ctx); err != nil {
		return err
	}
	return context.Cause(p.ctx)
}

// toFirstPartition is the Partition of a record that has to go to partition 0.
const toFirstPartition = -2

func (p *producer) produce(record *schema.Record, messages []debezium.Message) error {
	if len(messages) == 0 {
		return context.Cause(p.ctx)
	}
	records, size, err := p.render(record.Seq, messages)
	if err != nil {
		return err
	}
	if p.window > 0 && p.queued > 0 && p.queued+size > p.window {
		if err := p.settle(); err != nil {
			return err
		}
	}
	if !p.proven || p.window > 0 && size >= p.window {
		p.alone = record
	}
	for i := range records {
		p.flight.waiting.Add(1)
		p.kafka.Produce(p.ctx, &records[i], p.flight.acknowledge)
	}
	p.queued += size
	if p.alone == nil {
		return context.Cause(p.ctx)
	}
	if err := p.settle(); err != nil {
		return err
	}
	p.alone, p.proven = nil, p.proven || record.Table != nil
	return nil
}

// render returns the messages as the client takes them, with their size.
func (p *producer) render(seq uint64, messages []debezium.Message) (records []kgo.Record, total int, err error) {
	// A batch and a record take at most so many bytes besides keys, values and headers.
	const framing = 200
	records = make([]kgo.Record, len(messages))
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
			return nil, 0, &applier.Refusal{Err: fault.Refused(cause, raiseLimit), Seq: seq}
		}
		if err := p.ensureTopic(m.Topic); err != nil {
			return nil, 0, err
		}
		total += size
	}
	return records, total, nil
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
