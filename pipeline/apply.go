package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/config"
	"rowrelay/pipeline/registry"
	"rowrelay/replicator"
)

// exclusionTimeout is how long an application waits for the sources to check their exclusions.
const exclusionTimeout = 10 * time.Second

// Application asks for pipelines to be created or updated.
type Application struct {
	Pipelines []config.Pipeline `json:"pipelines"`
	// DryRun only says what would change.
	DryRun bool `json:"dry_run,omitempty"`
	// Force drops targets even if they have undelivered events.
	Force bool `json:"force,omitempty"`
}

// Apply carries all of an application out, or refuses all of it. Its notes say what it had to leave behind.
func (s *Supervisor) Apply(a Application) (changes []registry.Change, notes []string, err error) {
	if err := config.Validate(a.Pipelines, s.options.Clustered); err != nil {
		return nil, nil, err
	}
	err = s.command(func() error {
		admitted, err := s.registry.Admit(a.Pipelines)
		if err != nil {
			return err
		}
		changes, err = s.registry.Plan(admitted)
		if err != nil {
			return err
		}
		if err := s.checkTargets(changes, a.Force); err != nil {
			return err
		}
		if err := s.checkExclusions(changes); err != nil || a.DryRun {
			return err
		}
		for _, change := range changes {
			if change.Action == registry.None {
				continue
			}
			if err := s.replace(change.After); err != nil {
				return err
			}
			notes = append(notes, s.release(change.Before, change.DroppedTargets())...)
		}
		s.locked(func() { s.warnings = nil })
		return nil
	})
	return changes, notes, err
}

// checkTargets refuses the changes that would lose events.
func (s *Supervisor) checkTargets(changes []registry.Change, force bool) error {
	for _, change := range changes {
		for _, target := range change.After.Config.Targets {
			if change.After.TargetID(target.Name) != target.Name && s.formatFor(change.Before) == registry.FirstFormat {
				return fmt.Errorf("target %s of pipeline %s is renamed or replaced, which a node of an older release would get wrong; "+
					"have every node upgraded and running first", target.Name, change.Pipeline)
			}
		}
		if force {
			continue
		}
		err := s.checkDropping(change.Before, change.DroppedTargets())
		if err != nil && len(change.After.TargetsNotIn(change.Before)) > 0 {
			return fmt.Errorf(`%w; if it has only moved, give its name beside the new URL, as "name" in a file`, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkExclusions refuses an added exclusion that keeps nothing out, while the old settings still run.
// If the source doesn't answer now, it refuses the exclusion itself when it starts.
func (s *Supervisor) checkExclusions(changes []registry.Change) error {
	ctx, cancel := context.WithTimeout(s.ctx, exclusionTimeout)
	defer cancel()
	for _, change := range changes {
		added := change.AddedExclusions()
		if len(added) == 0 {
			continue
		}
		source, err := s.options.compile(change.After.Config).Source.Open()
		if err != nil {
			continue
		}
		_, err = source.Check(ctx)
		if refusal := refusalOf(added, err); refusal != nil {
			return fmt.Errorf("pipeline %s: %w", change.Pipeline, refusal)
		}
	}
	return nil
}

// refusalOf finds among joined errors the first that is about one of some exclusions.
func refusalOf(exclusions []replicator.Exclusion, err error) error {
	if joined, is := err.(interface{ Unwrap() []error }); is {
		for _, part := range joined.Unwrap() {
			if refusal := refusalOf(exclusions, part); refusal != nil {
				return refusal
			}
		}
		return nil
	}
	if idle, is := errors.AsType[*replicator.IdleExclusion](err); is && slices.Contains(exclusions, idle.Exclusion) {
		return err
	}
	return nil
}

// storeFile stores the pipelines of the node's file, at its first leadership.
func (s *Supervisor) storeFile() error {
	if s.hasStoredFile {
		return nil
	}
	changes, err := s.registry.Plan(s.options.Pipelines)
	if err != nil {
		return err
	}
	// In a cluster the file only creates pipelines, which drops nothing.
	if !s.options.Clustered {
		if err := s.checkTargets(changes, s.options.Force); err != nil {
			return err
		}
	}
	var warnings []string
	for _, change := range changes {
		if change.Action == registry.None {
			continue
		}
		wasRemoved, err := s.registry.WasRemoved(change.Pipeline)
		if err != nil {
			return err
		}
		if s.options.Clustered && (change.Action == registry.Update || wasRemoved) {
			warning := fmt.Sprintf(`the leader's file differs from the cluster, whose settings hold; `+
				`"rowrelay apply --config FILE" would %s pipeline %s`, change.Action, change.Pipeline)
			s.options.Logger.Warn(warning)
			warnings = append(warnings, warning)
			continue
		}
		if err := s.save(change.After); err != nil {
			return err
		}
		for _, note := range s.release(change.Before, change.DroppedTargets()) {
			s.options.Logger.With("pipeline", change.Pipeline).Warn(note)
		}
	}
	s.hasStoredFile = true
	s.locked(func() { s.warnings = warnings })
	return nil
}
