// Package kafka is the target that writes a log's changes to Kafka as Debezium's messages,
// in order for each key and at least once. docs/kafka.md says what it gets.
package kafka

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/internal/fault"
)

const (
	// usualBatchBytes is within a broker's limit unless that was lowered. Larger batches would be no faster.
	usualBatchBytes = 1 << 20
	// leastBatchBytes is the lowest limit that the client takes.
	leastBatchBytes = 512
	// mostMessageBytes is within what a broker reads of one request. It hangs up on more, and gives no reason.
	mostMessageBytes = 100_000_000
	bufferBytes      = 16 << 20
)

// Options are a Kafka target's settings. Only URL is required.
type Options struct {
	// URL is kafka://[USER:PASSWORD@]HOST:PORT[,HOST:PORT], with the parameters of docs/kafka.md.
	URL string
	// Format, if nil, is the native one, with OmitSchema and Names.
	Format     *debezium.Format
	OmitSchema bool
	Names      applier.Names
	// Topics returns the settings for a topic that has to be created. Without it they are the broker's.
	Topics func(name string) Topic
	// Using, if set, is told of each topic before a connection first writes to it.
	Using func(topic string)
}

// Topic has a new topic's settings. A number that is -1 is the broker's own.
type Topic struct {
	Partitions, Replicas int
	Config               map[string]string
}

// New checks the options and reads any certificates. It does no network I/O.
func New(options Options) (applier.Target, error) {
	t := &target{options: options}
	brokers, user, query, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	t.brokers = strings.Join(brokers, ",")
	t.largest, err = strconv.Atoi(cmp.Or(query.Get("max-message-bytes"), strconv.Itoa(mostMessageBytes)))
	if err != nil || t.largest < 1<<10 || t.largest > 1<<29 {
		return nil, badOption("has a max-message-bytes that is no number from 1024 to 536870912", "correct it")
	}
	codec, known := codecs[query.Get("compression")]
	if !known {
		return nil, badOption("has an unknown compression", "use none, gzip, snappy, lz4 or zstd")
	}
	t.codec = codec
	// The client is idempotent, waits for all replicas, and retries for ever by default.
	t.client = []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("rowrelay"), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(codec),
		kgo.RecordPartitioner(partitioner{kgo.StickyKeyPartitioner(nil)}), kgo.MaxBufferedRecords(1 << 20),
		kgo.BrokerMaxWriteBytes(1 << 30), kgo.StopProducerOnDataLossDetected(),
	}
	if err := t.secure(user, query); err != nil {
		return nil, err
	}
	return t, nil
}

var codecs = map[string]kgo.CompressionCodec{
	"": kgo.NoCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func badOption(problem, cure string) error {
	return fault.Setup(errors.New("the Kafka target "+problem), cure)
}

var (
	urlParts   = regexp.MustCompile(`^kafka://([^/?#]*@)?([^@/?#]+)/?(\?[^#]*)?$`)
	parameters = []string{"tls", "ssl-ca", "ssl-cert", "ssl-key", "sasl", "compression", "max-message-bytes"}
)

// parseURL never quotes the URL: in a malformed one, any part may be the password.
func parseURL(text string) (brokers []string, user *url.Userinfo, query url.Values, err error) {
	malformed := badOption("has a malformed URL", "write kafka://HOST:PORT, with commas between brokers, and any of @ : / ? # % in a password percent-encoded")
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, nil, nil, malformed
	}
	rest, err := url.Parse("kafka://" + parts[1] + "brokers" + parts[3])
	if err != nil {
		return nil, nil, nil, malformed
	}
	for broker := range strings.SplitSeq(parts[2], ",") {
		if broker = strings.TrimSpace(broker); !strings.Contains(broker, ":") {
			broker += ":9092"
		}
		host, port, err := net.SplitHostPort(broker)
		if number, _ := strconv.ParseUint(port, 10, 17); err != nil || host == "" || number == 0 || number > 65535 {
			return nil, nil, nil, malformed
		}
		brokers = append(brokers, broker)
	}
	for name := range rest.Query() {
		if !slices.Contains(parameters, name) {
			return nil, nil, nil, badOption("has an unknown parameter in its URL", "use only "+strings.Join(parameters, ", "))
		}
	}
	return brokers, rest.User, rest.Query(), nil
}
