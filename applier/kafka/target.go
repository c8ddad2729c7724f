package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

type target struct {
	options Options
	brokers string
	client  []kgo.Opt
	codec   kgo.CompressionCodec
	security
	// largest is the most bytes that a message may have, whatever its topic allows.
	largest int
}

// isConnector reports whether the messages and their topics have to be Debezium's.
func (t *target) isConnector() bool { return t.options.Format != nil }

func (t *target) Check(ctx context.Context, _ string, tables []*schema.Table) (warnings []string, err error) {
	if t.isConnector() {
		overlaps := newOverlaps(t.options.Format)
		for _, table := range tables {
			if warning := overlaps.add(table); warning != "" {
				warnings = append(warnings, warning)
			}
		}
	}
	client, err := t.connect(ctx, nil)
	if err == nil {
		client.Close()
	}
	return warnings, err
}

// lessons are what a broker's refusals have taught about topics whose settings can't be read, or have changed.
type lessons struct {
	// window, if not 0, is how many bytes may be sent before all must be acknowledged.
	window     int
	batchBytes map[string]int
	compacted  map[string]bool
}

// Apply waits out a broker's outage by itself once it is connected.
//
// A broker refuses a whole batch for one message in it, or for its size. The feed is then
// sent again in smaller runs, until those pass or a change is refused by itself.
func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	kept, err := loadRegister(feed)
	if err != nil {
		return err
	}
	learned := &lessons{batchBytes: map[string]int{}, compacted: map[string]bool{}}
	for {
		p := &producer{
			target: t, register: kept, lessons: learned,
			topics: map[string]*openTopic{}, homes: map[schema.TableID]string{}, named: map[*schema.Table]string{},
		}
		if err := p.recoverFrom(p.send(ctx, feed)); err != nil {
			return err
		}
	}
}

// recoverFrom returns nil if another connection may get further.
func (p *producer) recoverFrom(err error) error {
	const narrowing = 8
	failed, _ := errors.AsType[*sendError](err)
	tooLarge := errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
	switch {
	case errors.Is(err, errTopicChanged):
	case failed != nil && isLoss(err):
		return p.lose(failed)
	case failed == nil || !tooLarge && !errors.Is(err, kerr.InvalidRecord):
		return p.explain(err)
	case p.alone == nil && tooLarge:
		p.batchBytes[failed.record.Topic] = p.topics[failed.record.Topic].batchBytes / narrowing
	case p.alone == nil:
		p.window = max(1, cmp.Or(p.window, usualBatchBytes)/narrowing)
	case p.alone.Table == nil:
		return p.explain(err)
	case !tooLarge && p.isTruncation(p.alone) && !p.compacted[failed.record.Topic]:
		p.compacted[failed.record.Topic] = true
	default:
		cause := fmt.Errorf("%s: %w", describeMessage(failed.record), failed.err)
		return &applier.Refusal{Err: p.explain(cause), Seq: p.alone.Seq, Part: p.alone.Part}
	}
	return nil
}

const raiseLimit = "raise the topic's max.message.bytes, and any max-message-bytes in the target's URL " +
	"(a connector's producer.override.max.request.size)"

// explain makes a fault of what needs a person.
func (t *target) explain(err error) error {
	refusal, _ := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || fault.Of(err) != nil || errors.Is(err, context.Canceled):
		return err
	case untrusted:
		return fault.Setup(fmt.Errorf("connect to Kafka at %s: %w", t.brokers, err),
			"give ssl-ca the authority that signed the broker's certificate")
	case errors.Is(err, errNoTLS):
		return fault.Setup(fmt.Errorf("connect to Kafka at %s: %w", t.brokers, err),
			"name a listener that has TLS, or to do without it, which may expose a password, put tls=false in the URL "+
				`(in a node's file, "tls: false"; in a connector, security.protocol=SASL_PLAINTEXT)`)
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
