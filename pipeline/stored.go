package pipeline

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/wal"
)

// This file reads and changes single stored pipelines, running or not. Kafka Connect's API is built on it.

// ErrNotStopped refuses to move the position of a pipeline that runs.
var ErrNotStopped = errors.New("the connector is not stopped")

// Stored is a pipeline's stored settings and mode.
type Stored struct {
	config.Pipeline
	Mode registry.Mode
}

// Pipelines returns all that are stored, in any mode and in no order.
func (s *Supervisor) Pipelines() ([]Stored, error) {
	entries, err := s.registry.All()
	var all []Stored
	for _, entry := range entries {
		all = append(all, Stored{entry.Config, entry.Mode})
	}
	return all, err
}

// Confine returns settings that came over the API as they would be stored, for trying them out.
func (s *Supervisor) Confine(wanted config.Pipeline) (config.Pipeline, error) {
	entries, err := s.registry.All()
	return s.registry.Confine(wanted, entries[wanted.Name].Config), err
}

// Put creates or changes a pipeline with settings that came over the API, and that the caller has checked.
// It calls edit in its turn among the commands, with the stored pipeline or with nil. If edit changes nothing, nothing restarts.
func (s *Supervisor) Put(name string, edit func(earlier *Stored) (Stored, error)) error {
	return s.command(func() error {
		entry, err := s.registry.Get(name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		var earlier *Stored
		if err == nil {
			earlier = &Stored{entry.Config, entry.Mode}
		}
		wanted, err := edit(earlier)
		if err != nil {
			return err
		}
		changes, err := s.registry.Plan([]config.Pipeline{s.registry.Confine(wanted.Pipeline, entry.Config)})
		if err != nil {
			return err
		}
		change := changes[0]
		if change.Action == registry.None && wanted.Mode == entry.Mode {
			return nil
		}
		change.After.Mode = wanted.Mode
		return s.replace(change.After)
	})
}

// Pause stops a pipeline's delivery, and returns once its targets are left alone. Capture goes on.
func (s *Supervisor) Pause(name string) error { return s.SetMode(name, registry.Paused) }

// Resume undoes Pause.
func (s *Supervisor) Resume(name string) error { return s.SetMode(name, registry.Running) }

// SetMode also starts or halts the pipeline.
func (s *Supervisor) SetMode(name string, mode registry.Mode) error {
	return s.command(func() error {
		entry, err := s.registry.Get(name)
		if err != nil {
			return err
		}
		if entry.Mode == registry.Deleted {
			return entry.Mode.WhyHalted(name)
		}
		entry.Mode = mode
		r := s.runOf(name)
		if r == nil || mode.WhyHalted(name) != nil {
			return s.replace(entry)
		}
		if err := s.save(entry); err != nil {
			return err
		}
		r.deliveries.SetPaused(mode == registry.Paused)
		return nil
	})
}

// Restart makes a pipeline connect again, with no wait after a failure.
func (s *Supervisor) Restart(name string) error {
	return s.rewrite(name, func(*registry.Entry) (wal.Write, error) { return wal.Write{}, nil })
}

// rewrite changes a pipeline's entry and its keys in one step, while it is halted.
func (s *Supervisor) rewrite(name string, change func(*registry.Entry) (wal.Write, error)) error {
	return s.command(func() error {
		entry, err := s.registry.Get(name)
		if err != nil {
			return err
		}
		s.halt(name)
		defer func() { s.launch(entry) }()
		changed := entry
		write, err := change(&changed)
		if err != nil {
			return err
		}
		changed.Store(&write)
		if err := s.term.Write(s.ctx, write); err != nil {
			return err
		}
		entry = changed
		return nil
	})
}

// Place returns how far a pipeline has read its source, or nil if it hasn't begun.
func (s *Supervisor) Place(name string) (*replicator.Place, error) {
	entry, err := s.registry.Get(name)
	if err != nil {
		return nil, err
	}
	source, position, err := s.sourceWith(entry, entry.Keys.SourcePosition())
	if err != nil || position == nil {
		return nil, err
	}
	place, err := source.Locate(position)
	return &place, err
}

// ResetPosition gives up a stopped pipeline's position, and what it has yet to deliver.
// In the same step it stores the settings that edit returns.
func (s *Supervisor) ResetPosition(name string, edit func(config.Pipeline) (config.Pipeline, error)) error {
	if entry, err := s.registry.Get(name); err != nil || entry.Mode != registry.Stopped {
		return errors.Join(err, ErrNotStopped)
	}
	return s.rewrite(name, func(entry *registry.Entry) (write wal.Write, err error) {
		entry.Config, err = edit(entry.Config)
		if err != nil {
			return write, err
		}
		return state.Reset(s.node.Store(), entry.Keys)
	})
}

// Topics returns those that a pipeline has written to, if its settings ask for that list.
func (s *Supervisor) Topics(name string) ([]string, error) {
	entry, err := s.registry.Get(name)
	if err != nil {
		return nil, err
	}
	prefix := entry.Keys.UsedTopics()
	found, err := s.node.Store().List(prefix)
	topics := []string{}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		topics = append(topics, strings.TrimPrefix(key, prefix))
	}
	return topics, err
}

// ForgetTopics empties that list.
func (s *Supervisor) ForgetTopics(name string) error {
	return s.rewrite(name, func(entry *registry.Entry) (wal.Write, error) {
		return wal.Write{DeletePrefixes: []string{entry.Keys.UsedTopics()}}, nil
	})
}
