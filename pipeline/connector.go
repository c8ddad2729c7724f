package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/connector"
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

// Connector is a pipeline that was made from a Debezium configuration.
type Connector struct {
	config.Pipeline
	Mode Mode
}

// Connectors returns them by their own names, deleted ones too.
func (s *Supervisor) Connectors() (map[string]Connector, error) {
	specs, err := s.specs()
	all := map[string]Connector{}
	for _, stored := range specs {
		if stored.Config.Connector != nil {
			all[stored.Config.Connector.Name] = Connector{stored.Config, stored.Mode}
		}
	}
	return all, err
}

// ErrTaken is in the chain of the error about a name that another pipeline has.
var ErrTaken = errors.New("a pipeline has that name already")

// PutConnector creates a connector in some mode, or unless onlyNew is set gives it new properties.
func (s *Supervisor) PutConnector(wanted config.Pipeline, mode Mode, onlyNew bool) (created bool, err error) {
	err = s.command(func() error {
		earlier, err := s.stored(wanted.Name)
		switch created = errors.Is(err, ErrNotFound) || earlier.Mode == ModeDeleted; {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return err
		case earlier.Config.Connector == nil || onlyNew && !created:
			return ErrTaken
		default:
			settings := *earlier.Config.Connector
			settings.Properties = wanted.Connector.Properties
			wanted.Connector = &settings
		}
		changes, err := s.plan([]config.Pipeline{s.confine(wanted, earlier.Config)})
		if err != nil || changes[0].Action == none && !created {
			return err
		}
		if created {
			changes[0].spec.Mode = mode
		}
		return s.replace(changes[0].spec)
	})
	return created, err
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
	source, err := openSource(stored.Config, &s.options)
	if err != nil {
		return nil, err
	}
	place, err := source.Locate(position)
	return &place, err
}

// ErrNotStopped refuses to move a connector that runs.
var ErrNotStopped = errors.New("the connector is not stopped")

// StartAt gives up a stopped connector's position, and what it has yet to deliver, for an offset. With nil it starts anew.
func (s *Supervisor) StartAt(name string, offset *connector.Offset) error {
	if stored, err := s.stored(name); err != nil || stored.Mode != ModeStopped {
		return errors.Join(err, ErrNotStopped)
	}
	return s.rewrite(name, func(stored *spec) (write wal.Write, err error) {
		settings, k := *stored.Config.Connector, stored.Log
		if err := connector.StartAt(&settings, offset); err != nil {
			return write, err
		}
		stored.Config.Connector = &settings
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

// Topics returns those that a connector has written to.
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

func (p *pipeline) openConnectorTarget() (applier.Target, error) {
	c, err := connector.Read(p.config.Connector, p.options.Broker)
	if err != nil {
		return nil, asSetup(err)
	}
	return c.Target(func(topic string) {
		// A write that fails ends the pipeline by itself.
		_ = p.ledger.update(p.ctx, func(e *edit) { putBytes(&e.raw, p.ledger.keys.topics()+topic, present) })
	})
}

// connector returns nil for a pipeline of rowrelay's own, and for properties that don't read, which its source reports.
func (p *pipeline) connector() *connector.Connector {
	if p.config.Connector == nil {
		return nil
	}
	c, err := connector.Read(p.config.Connector, p.options.Broker)
	if err != nil {
		return nil
	}
	return c
}

// runConnector does what a connector's properties ask for beside capture and delivery.
func (p *pipeline) runConnector(ctx context.Context, c *connector.Connector) {
	if c.CopiesAlways && p.ledger.sourceState().LastTableID > 0 {
		_, _ = p.resync(Resync{}) // it fails only with the pipeline
	}
	for c.HeartbeatQuery != "" && c.Format.Heartbeat > 0 && sleep(ctx, c.Format.Heartbeat) == nil {
		warning := ""
		if err := c.Execute(ctx, c.HeartbeatQuery); err != nil && ctx.Err() == nil {
			warning = fmt.Sprintf("heartbeat.action.query fails: %v", err)
		}
		p.source.warn("heartbeat", warning)
	}
}
