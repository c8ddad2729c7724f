package config

import (
	"time"

	"rowrelay/applier"
	"rowrelay/replicator"
)

// Pipeline is stored as JSON in the replicated state, with its ${…} references unresolved.
type Pipeline struct {
	Name    string   `yaml:"name" json:"name"`
	Source  Source   `yaml:"source" json:"source"`
	Targets []Target `yaml:"targets" json:"targets"`
	// Retain is how long the log keeps delivered changes.
	Retain time.Duration `yaml:"retain" json:"retain,omitempty"`
	Verify Schedule      `yaml:"verify" json:"verify,omitzero"`
	// Connector, if set, has all the settings. Source and Targets are then only for show. Package spec hides the difference.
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

	// allowance is nil unless the settings came over the API. See [Pipeline.Confined].
	allowance *Allowance
}

// Source has the settings of a pipeline's source.
type Source struct {
	URL             string   `yaml:"url" json:"url"`
	Tables          []string `yaml:"tables" json:"tables,omitempty"`
	ExcludeTables   []string `yaml:"exclude_tables" json:"exclude_tables,omitempty"`
	ExcludeColumns  []string `yaml:"exclude_columns" json:"exclude_columns,omitempty"`
	Slot            string   `yaml:"slot" json:"slot,omitempty"`
	Publication     string   `yaml:"publication" json:"publication,omitempty"`
	ReplicaIdentity string   `yaml:"replica_identity" json:"replica_identity,omitempty"`

	// allowance is nil unless the settings came over the API. See [Pipeline.Confined].
	allowance *Allowance
}

// Filter returns what the source mirrors.
func (s Source) Filter() replicator.Filter {
	return replicator.Filter{Tables: s.Tables, ExcludeTables: s.ExcludeTables, ExcludeColumns: s.ExcludeColumns}
}

// Target has the settings of one of a pipeline's targets.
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

	// allowance is nil unless the settings came over the API. See [Pipeline.Confined].
	allowance *Allowance
}

// OnRefusal is what becomes of a change that a target won't take.
type OnRefusal string

const (
	// Hold has the target wait at the change. It is the default.
	Hold OnRefusal = "hold"
	// Park has it go on, and keeps the change as a dead letter.
	Park OnRefusal = "park"
)

// OnGap is what becomes of a table whose events leave changes out.
type OnGap string

const (
	// Resend sends the table again. It is the default.
	Resend OnGap = "resend"
	// Report only names the table in the status.
	Report OnGap = "report"
)

// Database has the settings of database targets alone.
type Database struct {
	Existing applier.Existing `yaml:"existing" json:"existing,omitempty"`
}

// Endpoint has the settings of HTTP targets alone. Its fields are those of [applier.Endpoint].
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
