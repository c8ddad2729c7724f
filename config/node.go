package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// DefaultListen is where the API listens, and where commands look for it.
const DefaultListen = "127.0.0.1:8083"

// Node is a configuration file.
type Node struct {
	DataDir string `yaml:"data_dir"`
	Listen  string `yaml:"listen"`
	Token   string `yaml:"token"`
	// Auth is "none" to let anyone who can reach the API use it.
	Auth string `yaml:"auth"`
	// AllowedHosts are further names that the API may be called by.
	AllowedHosts Addresses `yaml:"allowed_hosts"`
	// AllowedVariables, which may be patterns, and AllowedFolders are what settings that come over the API may refer to.
	AllowedVariables Addresses `yaml:"allowed_variables"`
	AllowedFolders   Addresses `yaml:"allowed_folders"`
	TLS              TLS       `yaml:"tls"`
	// LogFormat is "text" or "json".
	LogFormat string `yaml:"log_format"`
	// LogLevel is "debug", "info", "warn" or "error".
	LogLevel string `yaml:"log_level"`
	// LogLimit is shared evenly among the pipelines. 0 means half of the free disk.
	LogLimit  Size       `yaml:"log_limit"`
	Cluster   Cluster    `yaml:"cluster"`
	Kafka     Broker     `yaml:"kafka"`
	Connect   Connect    `yaml:"connect"`
	Pipelines []Pipeline `yaml:"pipelines"`

	// File is the absolute path of the YAML file that the settings are from, if any.
	File string `yaml:"-"`
	// HealthIsPublic allows listening beyond loopback without a token. Only the health routes answer there.
	HealthIsPublic bool `yaml:"-"`
}

// Level returns a valid node's log level.
func (n Node) Level() (level slog.Level) {
	_ = level.UnmarshalText([]byte(n.LogLevel)) // an empty one leaves info
	return level
}

// TLS has the PEM files that the API is served with.
type TLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Connect has the settings of Kafka Connect's API.
type Connect struct {
	ShowPasswords bool `yaml:"show_passwords"`
}

// Cluster has no peers on a single node.
type Cluster struct {
	Node   string            `yaml:"node"`
	Listen string            `yaml:"listen"`
	Peers  map[string]string `yaml:"peers"`
	Secret string            `yaml:"secret"`
	// PreviousSecret is also accepted, while the nodes are given a new one in turn.
	PreviousSecret string `yaml:"previous_secret"`
}

// Resolve fills in the node's own references and defaults, and checks the result. Its pipelines keep their references.
func (n Node) Resolve() (Node, error) {
	n.readEnvironment()
	if err := n.resolveReferences(); err != nil {
		return n, err
	}
	host, _ := os.Hostname()
	n.Cluster.Node = cmp.Or(strings.TrimSpace(n.Cluster.Node), host, "local")
	n.Listen = strings.TrimSpace(n.Listen)
	n.Connect.ShowPasswords = n.Connect.ShowPasswords || os.Getenv("ROWRELAY_SHOW_PASSWORDS") == "true"
	return n, n.Validate()
}

// readEnvironment reads the ROWRELAY_* variables. One fills in a setting that is empty, or adds to a list.
func (n *Node) readEnvironment() {
	n.Token = cmp.Or(n.Token, os.Getenv("ROWRELAY_TOKEN"))
	n.Auth = cmp.Or(n.Auth, os.Getenv("ROWRELAY_AUTH"))
	n.LogFormat = cmp.Or(n.LogFormat, os.Getenv("ROWRELAY_LOG_FORMAT"))
	n.LogLevel = cmp.Or(n.LogLevel, os.Getenv("ROWRELAY_LOG_LEVEL"))
	// Spaces divide hosts too.
	n.AllowedHosts = strings.Fields(strings.Join(n.AllowedHosts.with("ROWRELAY_ALLOWED_HOSTS"), " "))
	n.AllowedVariables = n.AllowedVariables.with("ROWRELAY_ALLOWED_VARIABLES")
	n.AllowedFolders = n.AllowedFolders.with("ROWRELAY_ALLOWED_FOLDERS")
}

func (n *Node) resolveReferences() error {
	var r resolver
	for i := range n.AllowedFolders {
		r.text(&n.AllowedFolders[i])
	}
	n.AllowedFolders = slices.DeleteFunc(n.AllowedFolders, func(folder string) bool { return folder == "" })
	r.text(&n.TLS.CertFile, &n.TLS.KeyFile, &n.DataDir, &n.Listen, &n.Token)
	r.text(&n.Cluster.Node, &n.Cluster.Listen, &n.Cluster.Secret, &n.Cluster.PreviousSecret)
	n.Kafka.Brokers = Addresses{strings.Join(n.Kafka.Brokers, ",")}
	r.text(&n.Kafka.Brokers[0], &n.Kafka.CAFile, &n.Kafka.Username, &n.Kafka.Password)
	n.Cluster.Peers = r.values(n.Cluster.Peers)
	return r.err
}

// Validate checks a resolved node's own settings.
func (n Node) Validate() error {
	switch {
	case n.Auth != "" && n.Auth != "none" && n.Auth != "token":
		return fmt.Errorf(`auth (ROWRELAY_AUTH) is %q; write "none", or leave it out`, n.Auth)
	case n.Auth == "none" && n.Token != "":
		return errors.New("there is a token, yet auth (ROWRELAY_AUTH) is none; leave one of them out")
	case n.LogFormat != "" && n.LogFormat != "text" && n.LogFormat != "json":
		return fmt.Errorf(`the log format is %q; write "text" or "json"`, n.LogFormat)
	case !slices.Contains([]string{"", "debug", "info", "warn", "error"}, n.LogLevel):
		return fmt.Errorf(`the log level is %q; write "debug", "info", "warn" or "error"`, n.LogLevel)
	case (n.TLS.CertFile == "") != (n.TLS.KeyFile == ""):
		return errors.New("tls needs both cert_file and key_file")
	}
	for _, pattern := range n.AllowedVariables {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf(`allowed_variables has the malformed pattern %q; write a name, or a pattern such as "SHOP_*"`, pattern)
		}
	}
	return n.Cluster.validate()
}

const minSecretLength = 16

func (c Cluster) validate() error {
	if len(c.Peers) == 0 {
		if c.Secret+c.PreviousSecret+c.Listen != "" {
			return errors.New(`"cluster" has no peers; list every node under "peers", or leave "cluster" out`)
		}
		return nil
	}
	if _, listed := c.Peers[c.Node]; !listed {
		return fmt.Errorf("this node is called %q, which isn't among the peers; set cluster.node to one of %s",
			c.Node, strings.Join(slices.Sorted(maps.Keys(c.Peers)), ", "))
	}
	const example = `such as the output of "openssl rand -hex 32"`
	if c.Secret == "" {
		return errors.New("the cluster has no secret; give every node the same cluster.secret, " + example)
	}
	if utf8.RuneCountInString(strings.TrimSpace(c.Secret)) < minSecretLength {
		return fmt.Errorf("cluster.secret is too short to resist guessing; give every node the same one of at least %d characters, %s, "+
			"and in a running cluster keep the short one as cluster.previous_secret until all have it", minSecretLength, example)
	}
	return nil
}
