package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/config"
	"rowrelay/wal"
)

// cleanUpPatience is how long a removal waits for each server.
const cleanUpPatience = 15 * time.Second

// Wait returns once a pipeline's targets have all that its source has committed by now. Its notes say what they have gone on without.
func (s *Supervisor) Wait(ctx context.Context, name string) (notes []string, err error) {
	p, err := s.running(name)
	if err != nil {
		return nil, err
	}
	return p.wait(ctx)
}

// Pause stops a pipeline's delivery, and returns once its targets are left alone. Capture goes on.
func (s *Supervisor) Pause(name string) error { return s.SetMode(name, ModePaused) }

// Resume undoes Pause.
func (s *Supervisor) Resume(name string) error { return s.SetMode(name, ModeRunning) }

// Resync asks for new copies, and returns the names of the tables.
func (s *Supervisor) Resync(name string, request Resync) (tables []string, err error) {
	err = s.command(func() error {
		p, err := s.running(name)
		if err == nil {
			tables, err = p.resync(request)
		}
		return err
	})
	return tables, err
}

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
		stored, err := s.stored(name)
		switch {
		case err != nil:
		case request.Target != "":
			notes, err = s.removeTarget(stored, request.Target, request.Force)
		default:
			notes, err = s.removePipeline(stored, request.Force)
		}
		return err
	})
	return notes, err
}

func (s *Supervisor) removeTarget(stored spec, name string, force bool) ([]string, error) {
	at := slices.IndexFunc(stored.Config.Targets, func(t config.Target) bool { return t.Name == name })
	if at < 0 {
		return nil, noSuchTarget(s.options.compile(stored.Config), name)
	}
	if len(stored.Config.Targets) == 1 {
		return nil, fmt.Errorf("%s is the only target of pipeline %s; leave out --target to remove the pipeline", name, stored.Config.Name)
	}
	remaining := stored.Config
	remaining.Targets = slices.Delete(slices.Clone(remaining.Targets), at, at+1)
	dropped := stored.Config.Targets[at : at+1]
	if !force {
		if err := s.checkDropping(stored, dropped); err != nil {
			return nil, err
		}
	}
	if err := s.replace(stored.edited(remaining)); err != nil {
		return nil, err
	}
	return s.release(stored, dropped), nil
}

func (s *Supervisor) removePipeline(stored spec, force bool) (notes []string, err error) {
	if !force {
		if err := s.checkDropping(stored, stored.Config.Targets); err != nil {
			return nil, err
		}
	}
	name := stored.Config.Name
	s.halt(name)
	if err := s.cleanSource(stored); err != nil {
		if !force {
			s.launch(stored)
			return nil, fmt.Errorf("nothing was removed, since the source couldn't be cleaned up (--force forgets the pipeline anyway): %w", err)
		}
		notes = append(notes, fmt.Sprintf("The source couldn't be cleaned up: %v. %s", err, s.Leftovers(name)))
	}
	notes = append(notes, s.release(stored, stored.Config.Targets)...)
	held, err := heldLogs(s.node.Store(), stored.Log)
	if err != nil {
		return nil, err
	}
	write := wal.Write{Deletes: []string{specPrefix + name}, DeletePrefixes: []string{stored.Log.all()}, DropLogs: append(held, stored.Log.log())}
	putBytes(&write, removedPrefix+name, present)
	defer s.changed.raise()
	return notes, s.term.Write(s.ctx, write)
}

func (s *Supervisor) cleanSource(stored spec) error {
	memo, err := s.node.Store().Get(stored.Log.memo())
	if err != nil || memo == nil {
		return err
	}
	source, err := s.options.compile(stored.Config).Source.Open()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, cleanUpPatience)
	defer cancel()
	return source.Remove(ctx, memo)
}

// Leftovers says what a pipeline keeps in its source while it is stopped, if anything.
func (s *Supervisor) Leftovers(name string) string {
	stored, err := s.stored(name)
	if err != nil {
		return ""
	}
	memo, memoErr := s.node.Store().Get(stored.Log.memo())
	source, sourceErr := s.options.compile(stored.Config).Source.Open()
	if memo == nil || errors.Join(memoErr, sourceErr) != nil {
		return ""
	}
	return s.Mask(name).Text(source.Leftovers(memo))
}
