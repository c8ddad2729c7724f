package pipeline

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"rowrelay/internal/config"
	"rowrelay/wal"
)

// Change is what applying a pipeline's settings does.
type Change struct {
	Pipeline string `json:"pipeline"`
	// Action is "create", "update" or "none".
	Action  string   `json:"action"`
	Details []string `json:"details,omitempty"`

	spec spec
}

const (
	create = "create"
	update = "update"
	none   = "none"
)

// Apply creates or updates pipelines, or with dryRun only says what it would do.
func (s *Supervisor) Apply(pipelines []config.Pipeline, dryRun bool) (changes []Change, err error) {
	if err := config.Validate(pipelines, s.options.Clustered); err != nil {
		return nil, err
	}
	err = s.command(func() error {
		if changes, err = s.plan(pipelines); err != nil || dryRun {
			return err
		}
		for _, change := range changes {
			if change.Action == none {
				continue
			}
			if err := s.replace(change.spec); err != nil {
				return err
			}
		}
		s.locked(func() { s.warnings = nil })
		return nil
	})
	return changes, err
}

// command runs a change to the pipelines in its turn.
func (s *Supervisor) command(do func() error) error {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	if s.term == nil || s.ctx.Err() != nil {
		return ErrRestarting
	}
	err := do()
	if err != nil && s.ctx.Err() != nil {
		return ErrRestarting
	}
	return err
}

// replace stores a pipeline's new settings, and runs it with them.
func (s *Supervisor) replace(changed spec) error {
	if err := s.save(changed); err != nil {
		return err
	}
	s.halt(changed.Config.Name)
	s.launch(changed)
	return nil
}

func (s *Supervisor) save(changed spec) error {
	var write wal.Write
	put(&write, specPrefix+changed.Config.Name, changed)
	return s.term.Write(s.ctx, write)
}

func (s *Supervisor) plan(pipelines []config.Pipeline) (changes []Change, err error) {
	specs, err := s.specs()
	if err != nil {
		return nil, err
	}
	for _, wanted := range pipelines {
		stored, exists := specs[wanted.Name]
		wanted.NameTargets(stored.Config.Targets)
		change := Change{Pipeline: wanted.Name, Action: none, Details: differences(stored.Config, wanted)}
		if !exists {
			id := make([]byte, 16)
			_, _ = rand.Read(id) // it can't fail
			stored, change.Action = spec{Format: stateFormat, Log: keys(hex.EncodeToString(id))}, create
		} else if len(change.Details) > 0 {
			change.Action = update
		}
		stored.Config = wanted
		change.spec = stored
		changes = append(changes, change)
	}
	return changes, nil
}

func differences(stored, wanted config.Pipeline) (details []string) {
	if stored.Name != "" && (!sameJSON(stored.Source, wanted.Source) || !sameJSON(stored.Connector, wanted.Connector)) {
		details = append(details, "change the source")
	}
	if stored.Name != "" && stored.Retain != wanted.Retain {
		details = append(details, "change retain")
	}
	if stored.Name != "" && stored.Verify != wanted.Verify {
		details = append(details, "change verify")
	}
	named := func(name string) func(config.Target) bool {
		return func(t config.Target) bool { return t.Name == name }
	}
	for _, target := range wanted.Targets {
		if at := slices.IndexFunc(stored.Targets, named(target.Name)); at < 0 {
			details = append(details, "add target "+target.Name)
		} else if !sameJSON(stored.Targets[at], target) {
			details = append(details, "change target "+target.Name)
		}
	}
	for _, target := range stored.Targets {
		if !slices.ContainsFunc(wanted.Targets, named(target.Name)) {
			details = append(details, "remove target "+target.Name)
		}
	}
	return details
}

// sameJSON compares settings as they are stored, where an empty list is no list.
func sameJSON[T config.Source | config.Target | *config.Connector](a, b T) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// storeFile stores the file's pipelines, at this node's first leadership.
func (s *Supervisor) storeFile() error {
	if s.filed {
		return nil
	}
	changes, err := s.plan(s.options.Pipelines)
	if err != nil {
		return err
	}
	var warnings []string
	for _, change := range changes {
		removed, err := s.node.Store().Get(removedPrefix + change.Pipeline)
		switch {
		case err != nil || change.Action == none:
		case s.options.Clustered && (change.Action == update || removed != nil):
			warning := fmt.Sprintf(`the leader's file differs from the cluster, whose settings hold; "rowrelay apply --config FILE" would %s pipeline %s`, change.Action, change.Pipeline)
			s.options.Logger.Warn(warning)
			warnings = append(warnings, warning)
		default:
			err = s.save(change.spec)
		}
		if err != nil {
			return err
		}
	}
	s.filed = true
	s.locked(func() { s.warnings = warnings })
	return nil
}
