package config

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// Broker is the Kafka cluster that connectors write to.
type Broker struct {
	Brokers Addresses `yaml:"brokers"`
	// TLS, if nil, is on when there is a user or an authority.
	TLS      *bool  `yaml:"tls"`
	CAFile   string `yaml:"ca_file"`
	SASL     string `yaml:"sasl"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

// Brokers joins addresses as a URL has them. It drops the name of a listener, which Kafka's settings allow, as in PLAINTEXT://HOST.
func Brokers(addresses []string) string {
	var bare []string
	for _, address := range Addresses(addresses).items() {
		hostAndPort := strings.TrimSpace(address[strings.LastIndexByte(address, '/')+1:])
		if hostAndPort != "" {
			bare = append(bare, hostAndPort)
		}
	}
	return strings.Join(bare, ",")
}

// URL is empty if neither the settings nor BOOTSTRAP_SERVERS name a broker.
func (b Broker) URL() string {
	address := cmp.Or(Brokers(b.Brokers), Brokers([]string{os.Getenv("BOOTSTRAP_SERVERS")}))
	if address == "" {
		return ""
	}
	if b.Username != "" {
		address = url.UserPassword(b.Username, b.Password).String() + "@" + address
	}
	query := url.Values{}
	if b.CAFile != "" {
		query.Set("ssl-ca", b.CAFile)
	}
	if b.SASL != "" {
		query.Set("sasl", b.SASL)
	}
	if b.TLS != nil {
		query.Set("tls", strconv.FormatBool(*b.TLS))
	}
	return strings.TrimSuffix("kafka://"+address+"?"+query.Encode(), "?")
}
