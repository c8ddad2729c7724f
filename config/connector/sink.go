package connector

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/http"
	"rowrelay/applier/kafka"
	"rowrelay/config"
	"rowrelay/internal/property"
)

// sink is a connector's side towards Kafka, or towards Debezium Server's endpoint.
type sink struct {
	TargetURL string
	endpoint  http.Options
	topics    func(name string) kafka.Topic
}

// Target opens the target. It tells used of each topic that it writes to.
func (c *Connector) Target(used func(topic string)) (applier.Target, error) {
	if config.KindOf(c.TargetURL) == config.Kind(kafka.Driver.URL.Name) {
		return kafka.New(kafka.Options{URL: c.TargetURL, Format: c.Format, Topics: c.topics, Using: used})
	}
	options := c.endpoint
	options.URL, options.Format = c.TargetURL, c.Format
	return http.New(options)
}

func readSink(r property.Reader, broker string) sink {
	if r.Choice("sink.type", "kafka", "http") == "kafka" {
		return sink{TargetURL: readProducer(r.Under("producer.override."), broker), topics: readTopics(r.Under("topic.creation."))}
	}
	r = r.Under("sink.http.")
	s := sink{TargetURL: r.Required("url"), endpoint: http.Options{
		Timeout:      time.Duration(r.Int("timeout.ms", 0)) * time.Millisecond,
		HeaderPrefix: cmp.Or(r.Text("headers.prefix"), "X-DEBEZIUM-"), PlainHeaders: !r.Bool("headers.encode.base64", true),
	}}
	if s.TargetURL != "" && config.KindOf(s.TargetURL) != config.Kind(http.Driver.URL.Name) {
		r.Fail("url", "it must start with http:// or https://")
	}
	if r.Bool("batch.enabled", false) {
		s.endpoint.BatchSize, s.endpoint.AlwaysArrays = r.Int("batch.max-size", 200), true
	}
	r.Refuse("authentication.type", "put a user and a password in the URL, or use a pipeline of rowrelay's own with a bearer_token")
	return s
}

var (
	jaasUser     = regexp.MustCompile(`\busername\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	jaasPassword = regexp.MustCompile(`\bpassword\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	escaped      = regexp.MustCompile(`\\(.)`)
)

func jaasValue(pattern *regexp.Regexp, text string) string {
	if found := pattern.FindStringSubmatch(text); found != nil {
		return escaped.ReplaceAllString(found[1], "$1") + found[2]
	}
	return ""
}

// readProducer returns the node's URL for Kafka with a producer's settings on top.
func readProducer(r property.Reader, broker string) string {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(broker, "kafka://"), "?")
	query, _ := url.ParseQuery(rawQuery)
	at := strings.LastIndexByte(address, '@') + 1
	user, hosts := address[:at], cmp.Or(config.Brokers(r.List("bootstrap.servers")), address[at:])
	if hosts == "" {
		r.Fail("bootstrap.servers", `no broker is known; set BOOTSTRAP_SERVERS for rowrelay, or "kafka.brokers" in its file`)
	}
	isForeign := func(host string) bool { return !slices.Contains(strings.Split(address[at:], ","), host) }
	borrows := user != "" && r.Text("sasl.jaas.config") == "" && slices.ContainsFunc(strings.Split(hosts, ","), isForeign)
	if r.Text("security.protocol") != "" && !readProtocol(r, query) {
		user, borrows = "", false
	}
	if borrows {
		r.Fail("bootstrap.servers", "the node's password is only for the node's brokers; give a login in sasl.jaas.config")
	}
	if login := r.Text("sasl.jaas.config"); login != "" {
		if jaasValue(jaasUser, login) == "" {
			r.Fail("sasl.jaas.config", "only a login with a username and a password is supported")
		}
		user = url.UserPassword(jaasValue(jaasUser, login), jaasValue(jaasPassword, login)).String() + "@"
	}
	if r.Text("sasl.mechanism") != "" && user != "" {
		query.Set("sasl", r.Choice("sasl.mechanism", "plain", "scram-sha-256", "scram-sha-512"))
	}
	for parameter, value := range map[string]string{
		"ssl-ca": pemFile(r, "ssl.truststore.location"), "ssl-cert": pemFile(r, "ssl.keystore.location"),
		"compression": strings.ToLower(r.Text("compression.type")), "max-message-bytes": r.Text("max.request.size"),
	} {
		if value != "" {
			query.Set(parameter, value)
		}
	}
	if query.Get("tls") == "false" && r.Text("ssl.truststore.location") != "" {
		r.Fail("ssl.truststore.location", "TLS is turned off; set security.protocol to SSL or SASL_SSL, or leave this out")
	}
	r.Refuse("partitioner.class", "leave it out, and keys are hashed as Java's producer does")
	r.Refuse("partitioner.ignore.keys", "leave it out, and keys are hashed as Java's producer does", "false")
	r.Refuse("interceptor.classes", "leave it out")
	r.Refuse("ssl.truststore.certificates", "put them in a PEM file, and name that in ssl.truststore.location")
	r.Refuse("ssl.keystore.key", "put it in a PEM file with its certificate, and name that in ssl.keystore.location")
	r.Refuse("ssl.engine.factory.class", "leave it out, and name PEM files in ssl.truststore.location and ssl.keystore.location")
	return strings.TrimSuffix("kafka://"+user+hosts+"?"+query.Encode(), "?")
}

// readProtocol puts a producer's security.protocol in place of the node's, and reports whether it has a login.
func readProtocol(r property.Reader, query url.Values) bool {
	protocol := r.Choice("security.protocol", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	encrypted, logsIn := strings.HasSuffix(protocol, "ssl"), strings.HasPrefix(protocol, "sasl")
	query.Set("tls", strconv.FormatBool(encrypted))
	if !encrypted {
		query.Del("ssl-ca")
	}
	if !logsIn {
		query.Del("sasl")
	}
	return logsIn
}

// readTopics returns nil if the connector leaves new topics to the broker. The
// broker checks a group's settings, and only when a topic is created with them.
func readTopics(r property.Reader) func(string) kafka.Topic {
	if r.Text("default.partitions", "default.replication.factor") == "" {
		return nil
	}
	type group struct {
		include, exclude property.Patterns
		topic            kafka.Topic
	}
	read := func(name string, base kafka.Topic) group {
		own := r.Under(name + ".")
		g := group{topic: kafka.Topic{
			Partitions: own.Int("partitions", base.Partitions), Replicas: own.Int("replication.factor", base.Replicas), Config: map[string]string{},
		}}
		for _, pattern := range own.List("include") {
			g.include = append(g.include, own.Compile("include", pattern))
		}
		for _, pattern := range own.List("exclude") {
			g.exclude = append(g.exclude, own.Compile("exclude", pattern))
		}
		for _, key := range own.Names() {
			if !slices.Contains([]string{"include", "exclude", "partitions", "replication.factor"}, key) {
				g.topic.Config[key] = own.Text(key)
			}
		}
		return g
	}
	usual, groups := read("default", kafka.Topic{Partitions: -1, Replicas: -1}).topic, []group{}
	for _, name := range r.List("groups") {
		groups = append(groups, read(name, usual))
	}
	return func(name string) kafka.Topic {
		if at := slices.IndexFunc(groups, func(g group) bool { return g.include.Match(name) && !g.exclude.Match(name) }); at >= 0 {
			return groups[at].topic
		}
		return usual
	}
}
