// Package registry is the replicated list of a cluster's pipelines, with their settings. It works out what an edit of
// those settings means: which target is which, what changes, and what the settings may take from the node.
// It returns writes, and leaves it to the leader to make them.
package registry

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/wal"
)

// The versions of a pipeline's keys and log entries. A node that reads only the first would give the
// second's records the wrong epochs, so a pipeline moves on only once all nodes read that.
const (
	FirstFormat  = 1
	LatestFormat = 2
)

const (
	entryPrefix = "pipeline/"
	// removedPrefix remembers names, so that a node's file doesn't bring a removed pipeline back.
	removedPrefix = "removed/"
)

// Entry is one stored pipeline.
type Entry struct {
	Format int `json:"format"`
	// Keys is the identity of its log.
	Keys   state.Keys      `json:"log"`
	Config config.Pipeline `json:"config"`
	Mode   Mode            `json:"mode,omitempty"`
	// Identities are the targets', by name.
	Identities map[string]identity `json:"identities,omitempty"`
	// Checked are the exclusions that were given to a release which refuses one that matches nothing.
	Checked []replicator.Exclusion `json:"checked,omitempty"`
	// FromAPI are the routes that the node's owner didn't write. An older node drops the list, as it resolves everything anyway.
	FromAPI []config.Route `json:"from_api,omitempty"`
}

// Mode is what the user wants of a pipeline.
type Mode string

// The modes. The last two are for Kafka Connect's API: nothing runs, and all is kept.
const (
	Running Mode = ""
	Paused  Mode = "paused"
	Stopped Mode = "stopped"
	Deleted Mode = "deleted"
)

// WhyHalted says why a pipeline in this mode doesn't run. It is nil if it does.
func (m Mode) WhyHalted(name string) error {
	switch m {
	case Stopped:
		return fault.Setup(errors.New("the connector is stopped"), `"rowrelay resume `+name+`" starts it`)
	case Deleted:
		cause := errors.New("the connector was deleted, and its position and any slot are kept")
		return fault.Setup(cause, `create it again, or run "rowrelay remove `+name+`"`)
	}
	return nil
}

// Store adds to a write what stores the entry.
func (e Entry) Store(write *wal.Write) { kv.Put(write, entryPrefix+e.Config.Name, kv.Encode(e)) }

// Remove adds to a write what removes the entry.
func (e Entry) Remove(write *wal.Write) {
	write.Deletes = append(write.Deletes, entryPrefix+e.Config.Name)
	kv.Put(write, removedPrefix+e.Config.Name, kv.Present)
}

// Registry reads the entries, as far as this node has them.
type Registry struct {
	store     *wal.Store
	allowance *config.Allowance
	clustered bool
}

// New takes what settings that came over the API may take from this node.
func New(store *wal.Store, allowance *config.Allowance, clustered bool) *Registry {
	return &Registry{store: store, allowance: allowance, clustered: clustered}
}

// All returns the entries by name.
func (r *Registry) All() (map[string]Entry, error) {
	stored, err := kv.List[Entry](r.store, entryPrefix)
	entries := map[string]Entry{}
	for _, entry := range stored {
		entries[entry.Config.Name] = r.confined(entry)
	}
	return entries, err
}

// Get fails with [state.ErrNotFound] for an unknown name.
func (r *Registry) Get(name string) (Entry, error) {
	entries, err := r.All()
	if err != nil {
		return Entry{}, err
	}
	if entry, exists := entries[name]; exists {
		return entry, nil
	}
	known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(entries)), ", "), "none")
	return Entry{}, fmt.Errorf("%w pipeline %q; this node has %s", state.ErrNotFound, name, known)
}

// WasRemoved reports whether a pipeline of this name has ever been removed.
func (r *Registry) WasRemoved(name string) (bool, error) {
	removed, err := r.store.Get(removedPrefix + name)
	return removed != nil, err
}

// OlderMayLead reports whether a pipeline is still stored in the first format, or can't be read.
func (r *Registry) OlderMayLead(name string) bool {
	encoded, err := r.store.Get(entryPrefix + name)
	var entry Entry
	return err != nil || json.Unmarshal(encoded, &entry) != nil || entry.Format <= FirstFormat
}

func newKeys() state.Keys {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it can't fail
	return state.Keys(hex.EncodeToString(id))
}
