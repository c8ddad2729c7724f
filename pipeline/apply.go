package pipeline

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"

	"rowrelay/config"
	"rowrelay/wal"
)

// Change is what applying a pipeline's settings does.
type Change struct {
	Pipeline string `json:"pipeline"`
	// Action is "create", "update" or "none".
	Action  string   `json:"action"`
	Details []string `json:"details,omitempty"`

	// spec is the pipeline after the change, and stored before it.
	spec, stored spec
}

const (
	create = "create"
	update = "update"
	none   = "none"
)

// Application asks for pipelines to be created or updated.
type Application struct {
	Pipelines []config.Pipeline `json:"pipelines"`
	// DryRun only says what would change.
	DryRun bool `json:"dry_run,omitempty"`
	// Force drops targets even if they have undelivered events.
	Force bool `json:"force,omitempty"`
}

// Apply carries all of an application out, or refuses all of it. Its notes say what it had to leave behind.
func (s *Supervisor) Apply(a Application) (changes []Change, notes []string, err error) {
	if err := config.Validate(a.Pipelines, s.options.Clustered); err != nil {
		return nil, nil, err
	}
	err = s.command(func() error {
		admitted, err := s.admit(a.Pipelines)
		if err != nil {
			return err
		}
		changes, err = s.plan(admitted)
		if err == nil {
			err = s.checkChanges(changes, a.Force)
		}
		if err == nil {
			err = s.checkExclusions(changes)
		}
		if err != nil || a.DryRun {
			return err
		}
		for _, change := range changes {
			if change.Action == none {
				continue
			}
			if err := s.replace(change.spec); err != nil {
				return err
			}
			notes = append(notes, s.release(change.stored, change.stored.droppedIn(change.spec))...)
		}
		s.locked(func() { s.warnings = nil })
		return nil
	})
	return changes, notes, err
}

// checkChanges refuses those that would lose events.
func (s *Supervisor) checkChanges(changes []Change, force bool) error {
	for _, change := range changes {
		for name, identity := range change.spec.Identities {
			if name != identity.ID && s.formatFor(change.stored) == firstFormat {
				return fmt.Errorf("target %s of pipeline %s is renamed or replaced, which a node of an older release would get wrong; "+
					"have every node upgraded and running first", name, change.Pipeline)
			}
		}
		if force {
			continue
		}
		err := s.checkDropping(change.stored, change.stored.droppedIn(change.spec))
		if err != nil && len(change.spec.droppedIn(change.stored)) > 0 {
			return fmt.Errorf(`%w; if it has only moved, give its name beside the new URL, as "name" in a file`, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	changed.Format = s.formatFor(changed)
	if err := s.save(changed); err != nil {
		return err
	}
	s.halt(changed.Config.Name)
	s.launch(changed)
	return nil
}

func (s *Supervisor) save(changed spec) error {
	changed.Format = s.formatFor(changed)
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
		change := Change{Pipeline: wanted.Name, Action: none, stored: stored, spec: stored.edited(wanted)}
		change.Details = differences(stored, change.spec)
		if !exists {
			id := make([]byte, 16)
			_, _ = rand.Read(id) // it can't fail
			change.spec.Log, change.Action = keys(hex.EncodeToString(id)), create
		} else if len(change.Details) > 0 {
			change.Action = update
		}
		changes = append(changes, change)
	}
	return changes, checkGrowth(specs, changes)
}

func differences(stored, wanted spec) (details []string) {
	before, after := stored.Config, wanted.Config
	if before.Name != "" && !before.SameSource(after) {
		details = append(details, "change the source")
	}
	if before.Name != "" && before.Retain != after.Retain {
		details = append(details, "change retain")
	}
	if before.Name != "" && before.Verify != after.Verify {
		details = append(details, "change verify")
	}
	for _, target := range after.Targets {
		identity := wanted.identityOf(target)
		earlier := stored.targetWithID(identity.ID)
		switch {
		case earlier == nil:
			details = append(details, "add target "+target.Name)
		case earlier.Name != target.Name:
			details = append(details, "rename target "+earlier.Name+" to "+target.Name)
		case !earlier.SameSettings(target) || stored.identityOf(*earlier) != identity:
			details = append(details, "change target "+target.Name)
		}
	}
	for _, target := range stored.droppedIn(wanted) {
		details = append(details, "remove target "+target.Name)
	}
	return details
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
	// In a cluster the file only creates pipelines, which drops nothing.
	if !s.options.Clustered {
		if err := s.checkChanges(changes, s.options.Force); err != nil {
			return err
		}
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
			err = s.storeChange(change)
		}
		if err != nil {
			return err
		}
	}
	s.filed = true
	s.locked(func() { s.warnings = warnings })
	return nil
}

func (s *Supervisor) storeChange(change Change) error {
	if err := s.save(change.spec); err != nil {
		return err
	}
	for _, note := range s.release(change.stored, change.stored.droppedIn(change.spec)) {
		s.options.Logger.With("pipeline", change.Pipeline).Warn(note)
	}
	return nil
}
