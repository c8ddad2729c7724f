package applier

import (
	"time"

	"rowrelay/internal/urlkind"
)

// Driver describes one kind of target. Each target's package exports one, and config/drivers.go lists them.
type Driver struct {
	URL          urlkind.Kind
	Capabilities Capabilities
	// Takes has the settings that a user may give it, beyond those of every target.
	Takes SettingGroups
	// Open checks the settings. It does no network I/O.
	Open func(Settings) (Target, error)
}

// SettingGroups is a set of groups of settings.
type SettingGroups uint

// The groups of settings that only some targets take.
const (
	// TableSettings is existing.
	TableSettings SettingGroups = 1 << iota
	// EventSettings are omit_schema and on_gap.
	EventSettings
	// EndpointSettings are those of [Endpoint].
	EndpointSettings
)

// Has reports whether the set has a group.
func (g SettingGroups) Has(group SettingGroups) bool { return g&group != 0 }

// Settings are a target's, with their references resolved. Those of a group that its driver doesn't take are zero.
type Settings struct {
	URL   string
	Names Names
	// Strict stops at a value that has no equal in the target, instead of writing a substitute.
	Strict   bool
	Existing Existing
	// OmitSchema sends each event's payload alone.
	OmitSchema bool
	Endpoint   Endpoint
}

// Endpoint has the settings of a target that gets HTTP requests.
type Endpoint struct {
	Headers     map[string]string
	Username    string
	Password    string
	BearerToken string
	CAFile      string
	Timeout     time.Duration
	BatchSize   int
	InFlight    int
}

// DatabaseDriver returns the driver of a [Database] that mirrors the source's tables.
func DatabaseDriver(url urlkind.Kind, open func(DatabaseOptions) (Database, error)) Driver {
	return Driver{
		URL:          url,
		Capabilities: Mirror,
		Takes:        TableSettings,
		Open: func(s Settings) (Target, error) {
			return open(DatabaseOptions{URL: s.URL, Existing: s.Existing, Strict: s.Strict, Names: s.Names})
		},
	}
}
