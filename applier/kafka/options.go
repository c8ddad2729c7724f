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
	"rowrelay/applier/kafka/internal/catalog"
	"rowrelay/internal/fault"
)

const (
	// defaultBatchBytes is within a broker's limit unless that was lowered. Larger batches would be no faster.
	defaultBatchBytes = 1 << 20
	// minBatchBytes is the lowest limit that the client takes.
	minBatchBytes = 512
	// defaultMessageBytes is within what a broker reads of one request. It disconnects on more, and gives no reason.
	defaultMessageBytes = 100_000_000
	// bufferBytes bounds what is sent and not acknowledged.
	bufferBytes = 16 << 20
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
type Topic = catalog.Settings

// New checks the options and reads any certificates. It does no network I/O.
func New(options Options) (applier.Target, error) {
	seeds, user, query, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("max-message-bytes"), strconv.Itoa(defaultMessageBytes)))
	if err != nil || limit < 1<<10 || limit > 1<<29 {
		return nil, badOption("has a max-message-bytes that is no number from 1024 to 536870912", "correct it")
	}
	codec, known := codecs[query.Get("compression")]
	if !known {
		return nil, badOption("has an unknown compression", "use none, gzip, snappy, lz4 or zstd")
	}
	security, err := readSecurity(user, query)
	if err != nil {
		return nil, err
	}
	return &target{options: options, brokers: newBrokers(seeds, codec, security), maxMessageBytes: limit}, nil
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
	malformed := badOption("has a malformed URL",
		"write kafka://HOST:PORT, with commas between brokers, and any of @ : / ? # % in a password percent-encoded")
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, nil, nil, malformed
	}
	rest, err := url.Parse("kafka://" + parts[1] + "brokers" + parts[3])
	if err != nil {
		return nil, nil, nil, malformed
	}
	for broker := range strings.SplitSeq(parts[2], ",") {
		broker = strings.TrimSpace(broker)
		if !strings.Contains(broker, ":") {
			broker += ":9092"
		}
		host, port, err := net.SplitHostPort(broker)
		number, _ := strconv.ParseUint(port, 10, 17) // what is no number is out of range
		if err != nil || host == "" || number == 0 || number > 65535 {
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
