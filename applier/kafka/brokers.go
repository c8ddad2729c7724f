package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/internal/fault"
)

const dialTimeout = 10 * time.Second

// brokers is the way to a Kafka cluster.
type brokers struct {
	seeds    []string
	codec    kgo.CompressionCodec
	security *security
	// options are given to every client.
	options []kgo.Opt
}

func newBrokers(seeds []string, codec kgo.CompressionCodec, security *security) *brokers {
	// The client is idempotent, waits for all replicas, and retries for ever by default.
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID("rowrelay"), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(codec),
		kgo.RecordPartitioner(partitioner{kgo.StickyKeyPartitioner(nil)}), kgo.MaxBufferedRecords(1 << 20),
		kgo.BrokerMaxWriteBytes(1 << 30), kgo.StopProducerOnDataLossDetected(),
	}
	if security.sasl != nil {
		options = append(options, kgo.SASL(security.sasl))
	}
	return &brokers{seeds: seeds, codec: codec, security: security, options: options}
}

func (b *brokers) String() string { return strings.Join(b.seeds, ",") }

// connect returns a client that a broker has answered. With a lease it writes only while that can be had.
func (b *brokers) connect(ctx context.Context, lease *lease, options ...kgo.Opt) (*kgo.Client, error) {
	for _, broker := range b.seeds {
		b.security.reportExposure(ctx, broker)
	}
	dial := func(dialing context.Context, network, broker string) (net.Conn, error) {
		// The brokers that the first one names may be on other hosts.
		b.security.reportExposure(ctx, broker)
		dialing, cancel := context.WithTimeout(dialing, dialTimeout)
		defer cancel()
		conn, err := new(net.Dialer).DialContext(dialing, network, broker)
		if err != nil {
			return nil, err
		}
		if tcp, isTCP := conn.(*net.TCPConn); isTCP && lease != nil {
			// Otherwise the kernel would go on sending what is left, long after a cut-off leader has closed the connection.
			_ = tcp.SetLinger(0) // it fails only on a connection that is closed
			conn = leasedConn{conn, lease}
		}
		return b.security.encrypt(dialing, conn, broker)
	}
	client, err := kgo.NewClient(slices.Concat(b.options, options, []kgo.Opt{kgo.Dialer(dial)})...)
	if err != nil {
		return nil, fault.Setup(err, "correct the Kafka target's URL")
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, b.explain(err)
	}
	return client, nil
}

const raiseLimit = "raise the topic's max.message.bytes, and any max-message-bytes in the target's URL " +
	"(a connector's producer.override.max.request.size)"

// explain makes a fault of what needs a person.
func (b *brokers) explain(err error) error {
	refusal, _ := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || fault.Of(err) != nil || errors.Is(err, context.Canceled):
		return err
	case untrusted:
		return fault.Setup(fmt.Errorf("connect to Kafka at %s: %w", b, err),
			"give ssl-ca the authority that signed the broker's certificate")
	case errors.Is(err, errNoTLS):
		return fault.Setup(fmt.Errorf("connect to Kafka at %s: %w", b, err),
			"name a listener that has TLS, or to do without it, which may expose a password, put tls=false in the URL "+
				`(in a node's file, "tls: false"; in a connector, security.protocol=SASL_PLAINTEXT)`)
	case refusal == nil || refusal.Retriable:
		return fmt.Errorf("write to Kafka at %s: %w", b, err)
	}
	err = fmt.Errorf("the broker at %s refuses: %w", b, err)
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
