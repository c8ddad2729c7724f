package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/delivery"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
)

const (
	// cleanUpTimeout is how long a removal waits for each server.
	cleanUpTimeout = 15 * time.Second
	// drainTimeout is how long a target that is to be dropped gets to take the events that are on their way.
	drainTimeout = 3 * time.Second
)

// Removal says what to remove of a pipeline.
type Removal struct {
	// Target is the one target to remove. Empty means the whole pipeline.
	Target string `json:"target,omitempty"`
	// Force gives up undelivered events, and forgets the pipeline even if its source can't be cleaned up.
	Force bool `json:"force,omitempty"`
}

// Remove takes a pipeline or one of its targets away, and says what it had to leave behind.
func (s *Supervisor) Remove(name string, request Removal) (notes []string, err error) {
	err = s.command(func() error {
		entry, err := s.registry.Get(name)
		if err != nil {
			return err
		}
		if request.Target != "" {
			notes, err = s.removeTarget(entry, request.Target, request.Force)
		} else {
			notes, err = s.removePipeline(entry, request.Force)
		}
		return err
	})
	return notes, err
}

func (s *Supervisor) removeTarget(entry registry.Entry, name string, force bool) ([]string, error) {
	targets := entry.Config.Targets
	at := slices.IndexFunc(targets, func(t config.Target) bool { return t.Name == name })
	if at < 0 {
		return nil, noSuchTarget(s.options.compile(entry.Config), name)
	}
	if len(targets) == 1 {
		return nil, fmt.Errorf("%s is the only target of pipeline %s; leave out --target to remove the pipeline", name, entry.Config.Name)
	}
	dropped := targets[at : at+1]
	if !force {
		if err := s.checkDropping(entry, dropped); err != nil {
			return nil, err
		}
	}
	remaining := entry.Config
	remaining.Targets = slices.Concat(targets[:at], targets[at+1:])
	if err := s.replace(entry.Edited(remaining)); err != nil {
		return nil, err
	}
	return s.release(entry, dropped), nil
}

func (s *Supervisor) removePipeline(entry registry.Entry, force bool) (notes []string, err error) {
	if !force {
		if err := s.checkDropping(entry, entry.Config.Targets); err != nil {
			return nil, err
		}
	}
	name := entry.Config.Name
	s.halt(name)
	if err := s.cleanSource(entry); err != nil {
		if !force {
			s.launch(entry)
			const kept = "nothing was removed, since the source couldn't be cleaned up (--force forgets the pipeline anyway): %w"
			return nil, fmt.Errorf(kept, err)
		}
		notes = append(notes, fmt.Sprintf("The source couldn't be cleaned up: %v. %s", err, s.Leftovers(name)))
	}
	notes = append(notes, s.release(entry, entry.Config.Targets)...)
	write, err := state.Removal(s.node.Store(), entry.Keys)
	if err != nil {
		return nil, err
	}
	entry.Remove(&write)
	defer s.changed.Raise()
	return notes, s.term.Write(s.ctx, write)
}

// sourceWith returns the value of one of a pipeline's keys and, unless that is nil, the source that it is for.
func (s *Supervisor) sourceWith(entry registry.Entry, key string) (replicator.Source, []byte, error) {
	stored, err := s.node.Store().Get(key)
	if err != nil || stored == nil {
		return nil, nil, err
	}
	source, err := s.options.compile(entry.Config).Source.Open()
	return source, stored, err
}

func (s *Supervisor) cleanSource(entry registry.Entry) error {
	source, metadata, err := s.sourceWith(entry, entry.Keys.SourceMetadata())
	if err != nil || metadata == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, cleanUpTimeout)
	defer cancel()
	return source.Remove(ctx, metadata)
}

// Leftovers says what a pipeline keeps in its source while it is stopped, if anything.
func (s *Supervisor) Leftovers(name string) string {
	entry, err := s.registry.Get(name)
	if err != nil {
		return ""
	}
	source, metadata, err := s.sourceWith(entry, entry.Keys.SourceMetadata())
	if err != nil || metadata == nil {
		return ""
	}
	return s.Mask(name).Text(source.Leftovers(metadata))
}

// checkDropping refuses to drop targets that have yet to get events, which nothing could send them later.
// A database loses nothing that a copy wouldn't bring. The caller holds commanding.
func (s *Supervisor) checkDropping(entry registry.Entry, targets []config.Target) error {
	if len(targets) == 0 {
		return nil
	}
	r := s.runOf(entry.Config.Name)
	isRunning := r != nil && !s.options.Idle
	if r == nil {
		loaded, err := s.load(entry)
		if err != nil {
			return fmt.Errorf("can't tell whether the targets have all their events (--force drops them anyway): %w", err)
		}
		defer loaded.stop(ErrRestarting)
		r = loaded
	}
	var needEveryChange delivery.Group
	for _, target := range targets {
		if d := r.deliveries.Named(target.Name); !r.state.Target(d.ID()).Can.SkipsToCopy {
			needEveryChange = append(needEveryChange, d)
		}
	}
	end := r.state.End()
	if isRunning && len(needEveryChange) > 0 {
		end = r.drain(needEveryChange)
	}
	for _, d := range needEveryChange {
		if lacks := d.Undelivered(end); lacks != "" {
			cause := fmt.Errorf("nothing was changed, since pipeline %s would drop target %s (%s), which has %s",
				r.settings.Name, d.Name(), r.settings.Target(d.Name()).URL, lacks)
			return fault.Setup(cause, "let it take them first, or give them up with --force")
		}
	}
	return nil
}

// drain gives targets a moment to get all that the source has committed by now, and returns where the log has that.
// Of a source that doesn't answer, only what was captured counts.
func (r *run) drain(targets delivery.Group) (end uint64) {
	reading, cancel := context.WithTimeout(r.ctx, drainTimeout)
	defer cancel()
	_, _ = r.capture.AwaitHead(reading)
	end = r.state.End()
	isUnderWay := func(d *delivery.Delivery) bool { return d.Report().Delivered < end && !d.Health().IsFailing() }
	delivering, cancel := context.WithTimeout(r.ctx, drainTimeout)
	defer cancel()
	_ = r.log.Await(delivering, func() bool { return !slices.ContainsFunc(targets, isUnderWay) })
	return end
}

// release gives up the tables of targets that were dropped. One that is gone for good must not block its removal.
func (s *Supervisor) release(entry registry.Entry, targets []config.Target) (notes []string) {
	// A file that was a target before the node joined a cluster is released too.
	settings := spec.Compile(entry.Config, spec.Node{})
	for _, target := range targets {
		dropped := *settings.Target(target.Name)
		if !dropped.Capabilities().KeepsCheckpoint {
			continue
		}
		if err := s.releaseDatabase(entry, dropped); err != nil {
			notes = append(notes, fmt.Sprintf("Target %s still lists its tables as this pipeline's: %v.", target.Name, err))
		}
	}
	return notes
}

func (s *Supervisor) releaseDatabase(entry registry.Entry, target spec.Target) error {
	ctx, cancel := context.WithTimeout(s.ctx, cleanUpTimeout)
	defer cancel()
	database, err := delivery.OpenDatabase(target)
	if err != nil {
		return err
	}
	owner := applier.Owner{Log: entry.Keys.Log(), Pipeline: entry.Config.Name, Target: entry.TargetID(target.Name), Fence: s.term.Fence()}
	return database.Release(ctx, owner)
}
