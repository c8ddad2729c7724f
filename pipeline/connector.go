package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"rowrelay/config"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/wal"
)

// Mode is what the user wants of a pipeline.
type Mode string

// The modes. The last two are for Kafka Connect's API: nothing runs, and all is kept.
const (
	ModeRunning Mode = ""
	ModePaused  Mode = "paused"
	ModeStopped Mode = "stopped"
	ModeDeleted Mode = "deleted"
)

// halted says why a pipeline in this mode doesn't run, or is nil if it does.
func (m Mode) halted(name string) error {
	switch m {
	case ModeStopped:
		return fault.Setup(errors.New("the connector is stopped"), `"rowrelay resume `+name+`" starts it`)
	case ModeDeleted:
		return fault.Setup(errors.New("the connector was deleted, and its position and any slot are kept"), `create it again, or run "rowrelay remove `+name+`"`)
	}
	return nil
}

// Stored is a pipeline's stored settings and mode.
type Stored struct {
	config.Pipeline
	Mode Mode
}

// Pipelines returns all that are stored, in any mode and in no order.
func (s *Supervisor) Pipelines() ([]Stored, error) {
	specs, err := s.specs()
	var all []Stored
	for _, stored := range specs {
		all = append(all, Stored{stored.Config, stored.Mode})
	}
	return all, err
}

// Put creates or changes a pipeline with settings that came over the API, and that the caller has checked.
// It calls edit in its turn among the commands, with the stored pipeline or with nil. If edit changes nothing, nothing restarts.
func (s *Supervisor) Put(name string, edit func(earlier *Stored) (Stored, error)) error {
	return s.command(func() error {
		var earlier *Stored
		stored, err := s.stored(name)
		if err == nil {
			earlier = &Stored{stored.Config, stored.Mode}
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		wanted, err := edit(earlier)
		if err != nil {
			return err
		}
		changes, err := s.plan([]config.Pipeline{s.confine(wanted.Pipeline, stored.Config)})
		if err != nil || changes[0].Action == none && wanted.Mode == stored.Mode {
			return err
		}
		changes[0].spec.Mode = wanted.Mode
		return s.replace(changes[0].spec)
	})
}

// SetMode also starts or halts the pipeline.
func (s *Supervisor) SetMode(name string, mode Mode) error {
	return s.command(func() error {
		stored, err := s.stored(name)
		if err != nil {
			return err
		}
		if stored.Mode == ModeDeleted {
			return stored.Mode.halted(name)
		}
		p, _ := s.running(name)
		if stored.Mode = mode; p == nil || mode.halted(name) != nil {
			return s.replace(stored)
		}
		if err := s.save(stored); err != nil {
			return err
		}
		p.setPaused(mode == ModePaused)
		return nil
	})
}

// Restart makes a pipeline connect again, with no wait after a failure.
func (s *Supervisor) Restart(name string) error {
	return s.rewrite(name, func(*spec) (wal.Write, error) { return wal.Write{}, nil })
}

// rewrite changes a pipeline's spec and its keys in one step, while it is halted.
func (s *Supervisor) rewrite(name string, change func(*spec) (wal.Write, error)) error {
	return s.command(func() error {
		stored, err := s.stored(name)
		if err != nil {
			return err
		}
		s.halt(name)
		changed := stored
		write, err := change(&changed)
		if err == nil {
			put(&write, specPrefix+name, changed)
			if err = s.term.Write(s.ctx, write); err == nil {
				stored = changed
			}
		}
		s.launch(stored)
		return err
	})
}

// Place returns how far a pipeline has read its source, or nil if it hasn't begun.
func (s *Supervisor) Place(name string) (*replicator.Place, error) {
	stored, err := s.stored(name)
	if err != nil {
		return nil, err
	}
	position, err := s.node.Store().Get(stored.Log.position())
	if position == nil || err != nil {
		return nil, err
	}
	source, err := s.options.compile(stored.Config).Source.Open()
	if err != nil {
		return nil, err
	}
	place, err := source.Locate(position)
	return &place, err
}

// ErrNotStopped refuses to move a connector that runs.
var ErrNotStopped = errors.New("the connector is not stopped")

// ResetPosition gives up a stopped pipeline's position, and what it has yet to deliver. In the same step it stores the settings that edit returns.
func (s *Supervisor) ResetPosition(name string, edit func(config.Pipeline) (config.Pipeline, error)) error {
	if stored, err := s.stored(name); err != nil || stored.Mode != ModeStopped {
		return errors.Join(err, ErrNotStopped)
	}
	return s.rewrite(name, func(stored *spec) (write wal.Write, err error) {
		stored.Config, err = edit(stored.Config)
		if err != nil {
			return write, err
		}
		k := stored.Log
		if write.DropLogs, err = heldLogs(s.node.Store(), k); err != nil {
			return write, err
		}
		source, err := get[sourceRecord](s.node.Store(), k.source())
		put(&write, k.source(), sourceRecord{Identity: source.Identity, LastTableID: source.LastTableID})
		// With no record of it, the target joins anew.
		write.Deletes, write.DeletePrefixes = []string{k.position()}, []string{k.allHeld(), k.targets()}
		return write, err
	})
}

// Topics returns those that a pipeline has written to, if its settings ask for that list.
func (s *Supervisor) Topics(name string) ([]string, error) {
	stored, err := s.stored(name)
	if err != nil {
		return nil, err
	}
	found, err := s.node.Store().List(stored.Log.topics())
	topics := slices.AppendSeq([]string{}, maps.Keys(found))
	for i, key := range topics {
		topics[i] = strings.TrimPrefix(key, stored.Log.topics())
	}
	slices.Sort(topics)
	return topics, err
}

// ForgetTopics empties that list.
func (s *Supervisor) ForgetTopics(name string) error {
	return s.rewrite(name, func(stored *spec) (wal.Write, error) {
		return wal.Write{DeletePrefixes: []string{stored.Log.topics()}}, nil
	})
}

// topicUsed adds to that list.
func (p *pipeline) topicUsed(topic string) {
	// A write that fails ends the pipeline by itself.
	_ = p.ledger.update(p.ctx, func(e *edit) { putBytes(&e.raw, p.ledger.keys.topics()+topic, present) })
}

// runPolicy does what the source's policy asks for beside capture and delivery.
func (p *pipeline) runPolicy(ctx context.Context, policy compiled.Policy) {
	if policy.CopiesAtEachStart && p.ledger.sourceState().LastTableID > 0 {
		_, _ = p.resync(Resync{}) // it fails only with the pipeline
	}
	for policy.Heartbeat != nil && sleep(ctx, policy.Heartbeat.Every) == nil {
		warning := ""
		if err := policy.Heartbeat.Run(ctx); err != nil && ctx.Err() == nil {
			warning = err.Error()
		}
		p.source.warn("heartbeat", warning)
	}
}
