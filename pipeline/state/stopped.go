package state

import (
	"maps"
	"slices"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/schema"
	"rowrelay/wal"
)

// This file reads and changes the state of a pipeline that isn't running, and so has no [State].

// Summary is what the status shows of such a pipeline.
type Summary struct {
	Source  Source
	Targets map[string]Target
	Tables  int
	Changes int64
}

// Summarize leaves out what can't be read, since [Load] reports that.
func Summarize(store *wal.Store, keys Keys) Summary {
	summary := Summary{Targets: map[string]Target{}}
	summary.Source, _ = kv.Get[Source](store, keys.source())
	summary.Changes, _ = kv.Get[int64](store, keys.Changes())
	targets, _ := kv.List[storedTarget](store, keys.targets())
	for _, target := range targets {
		summary.Targets[target.ID] = target.decoded()
	}
	definitions, _ := kv.List[definition](store, keys.definitions())
	dropped := map[schema.TableID]bool{}
	for _, d := range definitions {
		dropped[d.Table.ID] = dropped[d.Table.ID] || d.Table.Dropped
	}
	for _, isDropped := range dropped {
		if !isDropped {
			summary.Tables++
		}
	}
	return summary
}

// PreparedLogs returns the logs of the prepared transactions that await their outcome.
func PreparedLogs(store *wal.Store, keys Keys) ([]string, error) {
	prepared, err := store.List(keys.allPrepared())
	return slices.Collect(maps.Keys(prepared)), err
}

// Removal returns the write that deletes all of a pipeline's keys and logs.
func Removal(store *wal.Store, keys Keys) (wal.Write, error) {
	prepared, err := PreparedLogs(store, keys)
	return wal.Write{DeletePrefixes: []string{keys.All()}, DropLogs: append(prepared, keys.Log())}, err
}

// Reset returns the write that gives up the source's position, and all that the targets have yet to get.
func Reset(store *wal.Store, keys Keys) (wal.Write, error) {
	prepared, err := PreparedLogs(store, keys)
	if err != nil {
		return wal.Write{}, err
	}
	source, err := kv.Get[Source](store, keys.source())
	if err != nil {
		return wal.Write{}, err
	}
	write := wal.Write{
		DropLogs: prepared,
		Deletes:  []string{keys.SourcePosition()},
		// A target without a record joins the log anew.
		DeletePrefixes: []string{keys.allPrepared(), keys.targets()},
	}
	kv.Put(&write, keys.source(), kv.Encode(Source{Identity: source.Identity, LastTableID: source.LastTableID}))
	return write, nil
}
