package replicator

import "rowrelay/internal/urlkind"

// Driver describes one kind of source. Each source's package exports one, and config/drivers.go lists them.
type Driver struct {
	URL urlkind.Kind
	// HasSlots says that it takes the settings slot, publication and replica_identity.
	HasSlots bool
	// Open checks the options. It does no network I/O.
	Open func(Options) (Source, error)
}
