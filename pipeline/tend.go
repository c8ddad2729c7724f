package pipeline

import (
	"context"
)

// tend does what no command asks for, every few seconds until ctx ends.
func (s *Supervisor) tend(ctx context.Context) {
	for {
		s.learnFormat(ctx)
		// It fails only with the leadership, or with a write that the next round repeats.
		_ = s.command(func() error {
			if err := s.migrate(); err != nil {
				return err
			}
			return s.launchMissing()
		})
		if sleep(ctx, faultPause) != nil {
			return
		}
	}
}

// learnFormat finds out whether pipelines may be stored in this release's format: not while an older node may lead next.
func (s *Supervisor) learnFormat(ctx context.Context) {
	if s.format.Load() < stateFormat {
		s.format.Store(int32(min(s.node.CommonFormat(ctx), stateFormat)))
	}
}

// formatFor returns the format in which to store a pipeline. It never goes back.
func (s *Supervisor) formatFor(stored spec) int { return max(stored.Format, int(s.format.Load())) }

// migrate stores the pipelines in the newest format that all nodes read. One that is running uses it from its next start.
func (s *Supervisor) migrate() error {
	specs, err := s.specs()
	if err != nil {
		return err
	}
	for _, stored := range specs {
		if stored.Format == s.formatFor(stored) {
			continue
		}
		if err := s.save(stored.edited(stored.Config)); err != nil {
			return err
		}
	}
	return nil
}

// launchMissing starts the pipelines that aren't running, which includes those that failed to load.
func (s *Supervisor) launchMissing() error {
	specs, err := s.specs()
	if err != nil {
		return err
	}
	for name, stored := range specs {
		var running bool
		s.locked(func() { running = s.pipelines[name] != nil })
		if !running {
			s.launch(stored)
		}
	}
	return nil
}
