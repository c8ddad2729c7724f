package config

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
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

// Addresses is a list, or a text with commas.
type Addresses []string

// UnmarshalYAML takes either.
func (a *Addresses) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*a = Addresses{node.Value}
		return nil
	}
	return node.Decode((*[]string)(a))
}

// Brokers joins addresses as a URL has them, without the names of listeners that Kafka's settings allow.
func Brokers(addresses []string) string {
	var bare []string
	for address := range strings.SplitSeq(strings.Join(addresses, ","), ",") {
		if address = strings.TrimSpace(address[strings.LastIndexByte(address, '/')+1:]); address != "" {
			bare = append(bare, address)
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
	for name, value := range map[string]string{"ssl-ca": b.CAFile, "sasl": b.SASL} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if b.TLS != nil {
		query.Set("tls", strconv.FormatBool(*b.TLS))
	}
	return strings.TrimSuffix("kafka://"+address+"?"+query.Encode(), "?")
}
