package kafka

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/property"
)

// cluster is a kafka:// URL in parts.
type cluster struct {
	// login is "USER:PASSWORD@", or empty.
	login string
	hosts string
	query url.Values
}

// parseCluster takes the node's own URL apart, which is well formed or empty.
func parseCluster(nodeURL string) cluster {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(nodeURL, "kafka://"), "?")
	query, _ := url.ParseQuery(rawQuery)
	hosts := strings.LastIndexByte(address, '@') + 1
	return cluster{login: address[:hosts], hosts: address[hosts:], query: query}
}

func (c cluster) url() string {
	return strings.TrimSuffix("kafka://"+c.login+c.hosts+"?"+c.query.Encode(), "?")
}

func (c *cluster) dropLogin() {
	c.login = ""
	c.query.Del("sasl")
}

// readProducer returns the node's URL with a producer's settings on top. The node's password never goes to other brokers:
// a confined connector that names others goes without it, and any other connector must bring a login of its own.
func readProducer(r property.Reader, nodeURL string, confined bool) string {
	c := parseCluster(nodeURL)
	nodeHosts := strings.Split(c.hosts, ",")
	c.hosts = cmp.Or(config.Brokers(r.List("bootstrap.servers")), c.hosts)
	if c.hosts == "" {
		r.Fail("bootstrap.servers", `no broker is known; set BOOTSTRAP_SERVERS for rowrelay, or "kafka.brokers" in its file`)
	}
	namesOthers := slices.ContainsFunc(strings.Split(c.hosts, ","), func(host string) bool { return !slices.Contains(nodeHosts, host) })
	if namesOthers && confined && c.login != "" {
		c.dropLogin()
	}
	c.readProtocol(r)
	if namesOthers && c.login != "" && r.Text("sasl.jaas.config") == "" {
		r.Fail("bootstrap.servers", "the node's password is only for the node's brokers; give a login in sasl.jaas.config")
	}
	c.readLogin(r)
	c.readParameters(r)
	r.Refuse("partitioner.class", "leave it out, and keys are hashed as Java's producer does")
	r.Refuse("partitioner.ignore.keys", "leave it out, and keys are hashed as Java's producer does", "false")
	r.Refuse("interceptor.classes", "leave it out")
	r.Refuse("ssl.truststore.certificates", "put them in a PEM file, and name that in ssl.truststore.location")
	r.Refuse("ssl.keystore.key", "put it in a PEM file with its certificate, and name that in ssl.keystore.location")
	r.Refuse("ssl.engine.factory.class", "leave it out, and name PEM files in ssl.truststore.location and ssl.keystore.location")
	return c.url()
}

// readProtocol puts a producer's security.protocol, if it has one, in place of the node's.
func (c *cluster) readProtocol(r property.Reader) {
	if r.Text("security.protocol") == "" {
		return
	}
	protocol := r.Choice("security.protocol", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	encrypted := strings.HasSuffix(protocol, "ssl")
	c.query.Set("tls", strconv.FormatBool(encrypted))
	if !encrypted {
		c.query.Del("ssl-ca")
	}
	if !strings.HasPrefix(protocol, "sasl") {
		c.dropLogin()
	}
}

func (c *cluster) readLogin(r property.Reader) {
	if jaas := r.Text("sasl.jaas.config"); jaas != "" {
		user := jaasValue(jaasUser, jaas)
		if user == "" {
			r.Fail("sasl.jaas.config", "only a login with a username and a password is supported")
		}
		c.login = url.UserPassword(user, jaasValue(jaasPassword, jaas)).String() + "@"
	}
	if r.Text("sasl.mechanism") != "" && c.login != "" {
		c.query.Set("sasl", r.Choice("sasl.mechanism", "plain", "scram-sha-256", "scram-sha-512"))
	}
}

func (c *cluster) readParameters(r property.Reader) {
	set := func(parameter, value string) {
		if value != "" {
			c.query.Set(parameter, value)
		}
	}
	set("ssl-ca", r.PEMFile("ssl.truststore.location"))
	set("ssl-cert", r.PEMFile("ssl.keystore.location"))
	set("compression", strings.ToLower(r.Text("compression.type")))
	set("max-message-bytes", r.Text("max.request.size"))
	if c.query.Get("tls") == "false" && r.Text("ssl.truststore.location") != "" {
		r.Fail("ssl.truststore.location", "TLS is turned off; set security.protocol to SSL or SASL_SSL, or leave this out")
	}
}

// A value in a JAAS configuration is in double quotes, with backslash escapes, or in single quotes.
var (
	jaasUser     = regexp.MustCompile(`\busername\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	jaasPassword = regexp.MustCompile(`\bpassword\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	escaped      = regexp.MustCompile(`\\(.)`)
)

func jaasValue(pattern *regexp.Regexp, jaas string) string {
	found := pattern.FindStringSubmatch(jaas)
	if found == nil {
		return ""
	}
	return escaped.ReplaceAllString(found[1], "$1") + found[2]
}
