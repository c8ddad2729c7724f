// Package config is what users write: a node's file, and its pipelines.
package config

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"rowrelay/applier"
	"rowrelay/replicator"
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

// Pipeline is stored as JSON in the replicated state, with its ${…} references unresolved.
type Pipeline struct {
	Name    string   `yaml:"name" json:"name"`
	Source  Source   `yaml:"source" json:"source"`
	Targets []Target `yaml:"targets" json:"targets"`
	// Retain is how long the log keeps delivered changes.
	Retain time.Duration `yaml:"retain" json:"retain,omitempty"`
	Verify Schedule      `yaml:"verify" json:"verify,omitzero"`
	// Connector, if set, has all the settings. Source and Targets are then only for show.
	Connector *Connector `yaml:"-" json:"connector,omitempty"`
}

// Schedule has databases compared with the source now and then, unless Every is 0.
type Schedule struct {
	Every time.Duration `yaml:"every" json:"every"`
	// Rate is the most rows to read from the source in a second.
	Rate   int  `yaml:"rate" json:"rate,omitempty"`
	Repair bool `yaml:"repair" json:"repair,omitempty"`
}

// Connector is a Debezium configuration.
type Connector struct {
	Name       string            `json:"name"`
	Properties map[string]string `json:"properties"`
	// Offset is where to start, if the pipeline has no position. MidSnapshot says that it is from an unfinished snapshot.
	Offset      replicator.Place `json:"offset,omitzero"`
	MidSnapshot bool             `json:"mid_snapshot,omitempty"`
	// Reset says that its offsets were deleted.
	Reset bool `json:"reset,omitempty"`

	allowance *Allowance
}

// Source is a pipeline's source.
type Source struct {
	URL             string   `yaml:"url" json:"url"`
	Tables          []string `yaml:"tables" json:"tables,omitempty"`
	ExcludeTables   []string `yaml:"exclude_tables" json:"exclude_tables,omitempty"`
	ExcludeColumns  []string `yaml:"exclude_columns" json:"exclude_columns,omitempty"`
	Slot            string   `yaml:"slot" json:"slot,omitempty"`
	Publication     string   `yaml:"publication" json:"publication,omitempty"`
	ReplicaIdentity string   `yaml:"replica_identity" json:"replica_identity,omitempty"`

	allowance *Allowance
}

// Filter returns what the source mirrors.
func (s Source) Filter() replicator.Filter {
	return replicator.Filter{Tables: s.Tables, ExcludeTables: s.ExcludeTables, ExcludeColumns: s.ExcludeColumns}
}

// Target is one of a pipeline's targets.
type Target struct {
	Name          string            `yaml:"name" json:"name"`
	URL           string            `yaml:"url" json:"url"`
	TargetSchema  string            `yaml:"target_schema" json:"target_schema,omitempty"`
	RenameSchemas map[string]string `yaml:"rename_schemas" json:"rename_schemas,omitempty"`
	RenameTables  map[string]string `yaml:"rename_tables" json:"rename_tables,omitempty"`
	// OmitSchema and OnGap are for event targets.
	OmitSchema bool      `yaml:"omit_schema" json:"omit_schema,omitempty"`
	OnGap      OnGap     `yaml:"on_gap" json:"on_gap,omitempty"`
	OnRefusal  OnRefusal `yaml:"on_refusal" json:"on_refusal,omitempty"`
	// Strict is nil unless the user wrote it. Ask [Target.IsStrict].
	Strict *bool `yaml:"strict" json:"strict,omitempty"`

	Database `yaml:",inline"`
	Endpoint `yaml:",inline"`

	allowance *Allowance
}

// OnRefusal is what becomes of a change that a target won't take.
type OnRefusal string

// The target waits there, which is the default, or goes on and keeps the change as a dead letter.
const (
	Hold OnRefusal = "hold"
	Park OnRefusal = "park"
)

// OnGap is what becomes of a table whose events leave changes out.
type OnGap string

// It is sent again, which is the default, or only named in the status.
const (
	Resend OnGap = "resend"
	Report OnGap = "report"
)

// Database has the settings of database targets alone.
type Database struct {
	Existing applier.Existing `yaml:"existing" json:"existing,omitempty"`
}

// Endpoint has the settings of HTTP targets alone.
type Endpoint struct {
	Headers     map[string]string `yaml:"headers" json:"headers,omitempty"`
	Username    string            `yaml:"username" json:"username,omitempty"`
	Password    string            `yaml:"password" json:"password,omitempty"`
	BearerToken string            `yaml:"bearer_token" json:"bearer_token,omitempty"`
	CAFile      string            `yaml:"ca_file" json:"ca_file,omitempty"`
	Timeout     time.Duration     `yaml:"timeout" json:"timeout,omitempty"`
	BatchSize   int               `yaml:"batch_size" json:"batch_size,omitempty"`
	InFlight    int               `yaml:"in_flight" json:"in_flight,omitempty"`
}

// IsStrict reports whether a value with no equal in the target holds it, rather than get a substitute.
func (t Target) IsStrict() bool { return t.Strict == nil || *t.Strict }

// Names returns what the target calls the source's tables.
func (t Target) Names() applier.Names {
	return applier.Names{Default: t.TargetSchema, Namespaces: t.RenameSchemas, Tables: t.RenameTables}
}

// Size is a number of bytes, written like "20GiB". It is also a flag.
type Size int64

// Set parses a size.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || int64(bytes) < 1<<20 {
		return fmt.Errorf(`%q is no size of 1 MiB or more; write it like "500MiB" or "20GiB"`, text)
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

// Type names the flag's value in help.
func (*Size) Type() string { return "size" }

// UnmarshalYAML parses a size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	if err := s.Set(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
