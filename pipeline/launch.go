package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/registry"
	"rowrelay/wal"
)

// This file starts and stops runs. Its callers hold commanding, but for maintain and relaunch, which take it.

func (s *Supervisor) startAll() error {
	// A cluster's leader doesn't wait for the others' answers.
	if !s.options.Clustered {
		s.learnFormat(s.ctx)
	}
	if err := s.migrate(); err != nil {
		return err
	}
	if err := s.storeFile(); err != nil {
		return err
	}
	if err := s.setLogLimit(); err != nil {
		return err
	}
	return s.launchMissing()
}

func (s *Supervisor) setLogLimit() error {
	entries, err := s.registry.All()
	if err != nil {
		return err
	}
	free, err := s.node.Store().FreeDisk()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		free += s.node.Store().Bounds(entry.Keys.Log()).Bytes
	}
	s.logLimit.Store(cmp.Or(s.options.LogLimit, free/2))
	return nil
}

// maintain does what no command asks for, every few seconds until ctx ends.
func (s *Supervisor) maintain(ctx context.Context) {
	for {
		s.learnFormat(ctx)
		// It fails only with the leadership, or with a write that the next round repeats.
		_ = s.command(func() error {
			if err := s.migrate(); err != nil {
				return err
			}
			return s.launchMissing()
		})
		if err := notify.Sleep(ctx, health.FaultPause); err != nil {
			return
		}
	}
}

// launchMissing starts the pipelines that have no run, which includes those that failed to load.
func (s *Supervisor) launchMissing() error {
	entries, err := s.registry.All()
	if err != nil {
		return err
	}
	for name, entry := range entries {
		if s.runOf(name) == nil {
			s.launch(entry)
		}
	}
	return nil
}

func (s *Supervisor) runOf(name string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[name]
}

func (s *Supervisor) load(entry registry.Entry) (*run, error) {
	return load(s.ctx, environment{
		options:      &s.options,
		term:         s.term,
		store:        s.node.Store(),
		sizeLimit:    s.logShare.Load,
		olderMayLead: func() bool { return s.registry.OlderMayLead(entry.Config.Name) },
	}, entry)
}

// launch starts a pipeline that has no run.
func (s *Supervisor) launch(entry registry.Entry) {
	name := entry.Config.Name
	if why := entry.Mode.WhyHalted(name); why != nil {
		s.locked(func() { s.notRunning[name] = why })
		return
	}
	r, err := s.load(entry)
	if err != nil {
		var earlier error
		s.locked(func() {
			earlier = s.notRunning[name]
			s.notRunning[name] = err
		})
		if s.ctx.Err() == nil && (earlier == nil || earlier.Error() != err.Error()) {
			s.options.Logger.Error(err.Error(), "pipeline", name)
		}
		return
	}
	s.locked(func() {
		delete(s.notRunning, name)
		s.runs[name] = r
		s.shareLogLimit()
	})
	if !s.options.Idle {
		r.start()
	}
	context.AfterFunc(r.ctx, func() { s.relaunch(r) })
}

// shareLogLimit is called with mu held.
func (s *Supervisor) shareLogLimit() {
	s.logShare.Store(s.logLimit.Load() / int64(max(1, len(s.runs))))
}

// relaunch replaces a run that stopped by itself, after a write that failed.
func (s *Supervisor) relaunch(r *run) {
	cause := context.Cause(r.ctx)
	if errors.Is(cause, ErrRestarting) {
		return
	}
	s.commanding.Lock()
	defer s.commanding.Unlock()
	name := r.settings.Name
	if current, _ := s.running(name); current != r {
		return
	}
	if err := notify.Sleep(s.ctx, time.Second); err != nil {
		return
	}
	r.logger.Warn("starting again after a failed write to the log: " + cause.Error())
	s.halt(name)
	if entry, err := s.registry.Get(name); err == nil {
		s.launch(entry)
	}
}

// halt ends a pipeline's run, if it has one.
func (s *Supervisor) halt(name string) {
	var r *run
	s.locked(func() {
		r = s.runs[name]
		delete(s.runs, name)
		delete(s.notRunning, name)
		s.shareLogLimit()
	})
	if r != nil {
		r.halt()
	}
}

// replace stores a pipeline's new entry, and runs it with that.
func (s *Supervisor) replace(entry registry.Entry) error {
	entry.Format = s.formatFor(entry)
	if err := s.save(entry); err != nil {
		return err
	}
	s.halt(entry.Config.Name)
	s.launch(entry)
	return nil
}

func (s *Supervisor) save(entry registry.Entry) error {
	entry.Format = s.formatFor(entry)
	var write wal.Write
	entry.Store(&write)
	return s.term.Write(s.ctx, write)
}

// learnFormat finds out whether pipelines may be stored in this release's format: not while an older node may lead next.
func (s *Supervisor) learnFormat(ctx context.Context) {
	if s.format.Load() < registry.LatestFormat {
		s.format.Store(int32(min(s.node.CommonFormat(ctx), registry.LatestFormat)))
	}
}

// formatFor returns the format in which to store a pipeline. It never goes back.
func (s *Supervisor) formatFor(entry registry.Entry) int {
	return max(entry.Format, int(s.format.Load()))
}

// migrate stores the pipelines in the newest format that all nodes read. One that is running uses it from its next start.
func (s *Supervisor) migrate() error {
	entries, err := s.registry.All()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Format == s.formatFor(entry) {
			continue
		}
		if err := s.save(entry.Edited(entry.Config)); err != nil {
			return err
		}
	}
	return nil
}
